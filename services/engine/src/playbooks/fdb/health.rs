//! Findings about a site as a whole, the gravest first.

use salve_proto::wire::fdb::{Restart, Status, Step as Do, is_stateful};
use salve_proto::wire::{Action, Ending, numbers};
use salve_proto::{Guard, Span, Timestamp};

use super::member::Member;
use super::site_view::{SiteView, some_of};
use super::{coordinators, drift, rollout};
use crate::model::{Assessment, Hold, Next, Step, count, soonest};

const UNAVAILABLE: &str = "database-unavailable";
/// For the watcher to report the claim and the volume of a new pod.
const VOLUME_TIME: Span = Span::minutes(1);

pub(super) fn assess(site: &SiteView) -> Assessment {
    let rules = [
        rollout::assess,
        unbootstrapped,
        unavailable,
        unreadable,
        data_missing,
        drift::confirm,
        coordinators::too_few_zones,
        coordinators::assess,
        leftovers,
        upgrade_blocked,
        drift::assess,
        volume_not_found,
    ];
    let mut assessment = rules.iter().find_map(|rule| rule(site)).unwrap_or_default();
    let due = [assessment.recheck, rollout::next_due(site), coordinators::next_due(site)];
    let volumes_due = lacking_volumes(site).map(|(_, due)| Some(due));
    assessment.recheck = soonest(site.view.now, due.into_iter().chain(volumes_due));
    assessment
}

/// A subject of its own, so that it is reported once whatever else comes and goes.
pub(super) fn parameters(site: &SiteView) -> Assessment {
    let Some(cluster) = site.source.cluster().filter(|cluster| !cluster.monitor_only.is_empty()) else {
        return Next::Healthy.into();
    };
    let message = format!(
        "fdbmonitor keeps {} in the customParameters of {} for itself, and fdbserver does not know it.",
        some_of(&cluster.monitor_only),
        site.name()
    );
    let advice = "On the split image the operator will call the processes incorrect, and may bounce them, for ever. On \
                  the unified image it reaches fdbserver, which exits at its next start. No bounce can help and Salve \
                  makes none for this. Take it out of customParameters.";
    site.escalate("monitor-only-parameter", message, advice, Vec::new())
}

/// Too few zones explains why a new database has no status.
fn unbootstrapped(site: &SiteView) -> Option<Assessment> {
    site.source
        .cluster()
        .filter(|cluster| !cluster.bootstrapped)
        .and_then(|_| coordinators::too_few_zones(site))
}

fn unavailable(site: &SiteView) -> Option<Assessment> {
    let (now, outage) = (site.view.now, site.memory.outage.as_ref()?);
    let Some(status) = site.source.status().filter(|status| !status.available) else {
        let was_cured = site.source.live_status().is_some()
            && outage.restart.is_some_and(|(at, _)| {
                site.view.repair().is_some_and(|repair| repair.is_disruptive() && repair.started <= at)
            });
        return was_cured.then(|| Next::End(Ending::Helped).into());
    };
    // After a timeout the watcher waits for the full status, which takes half a minute more.
    let grace =
        if status.has_timed_out() { site.source.policy.status_lag } else { site.source.outage_grace() };
    let is_reported = site
        .view
        .ledger
        .incidents
        .get(site.view.subject)
        .is_some_and(|it| it.current.ruling.finding == UNAVAILABLE);
    let due = outage.since + if is_reported { site.source.outage_grace() } else { grace };
    if now < due {
        return Some(Assessment { recheck: Some(due), ..Next::Wait.into() });
    }
    let members: Vec<_> = site.members().filter(|member| member.matters()).collect();
    let (running, reachable) =
        (members.iter().filter(|member| member.up).count(), status.reachable_coordinators());
    let (name, pods, coordinators) = (site.name(), members.len(), status.coordinators.len());
    let message = if status.has_timed_out() {
        format!("{name} is unavailable: status timed out, and {running} of {pods} pods run.")
    } else {
        format!(
            "{name} is unavailable: status says {}, {running} of {pods} pods run, and {reachable} of {coordinators} \
             coordinators are reachable.",
            reason(status)
        )
    };
    let mut figures = vec![("running", running), ("pods", pods)];
    if !status.has_timed_out() {
        figures.extend([("reachable", reachable), ("coordinators", coordinators)]);
    }
    let escalate = |advice: &str| {
        let advice = format!("Nothing is excluded or removed while this lasts. {advice}");
        Next::escalate(advice, numbers(figures.iter().map(|&(name, figure)| (name, count(figure)))))
    };
    let pods = |is_chosen: fn(&str) -> bool| -> Vec<_> {
        let uid = |member: &Member| Some((member.group.pod.clone(), member.pod.as_ref()?.uid.clone()));
        members
            .iter()
            .filter(|member| is_chosen(&member.group.class))
            .filter_map(|member| uid(member))
            .collect()
    };
    let (stateless, storage) = (pods(|class| !is_stateful(class)), pods(|class| class == "storage"));
    let next = match (site.source.policy.restart_after, outage.restart) {
        _ if !status.quorum_reachable && !status.has_timed_out() => {
            escalate("No quorum of coordinators answers: check their pods, addresses and network.")
        }
        _ if running < members.len() || members.is_empty() => {
            escalate("Bring back the pods that do not run.")
        }
        _ if status.has_timed_out() && outage.unexplained_since.is_none() => escalate(
            "Whether a quorum of coordinators answers is not known. Run `status` in fdbcli, and give it a minute.",
        ),
        (None, _) => escalate(
            "Restarting the stateless processes often ends this; restartWhenUnavailableFor lets Salve do so.",
        ),
        (Some(wait), restart) => {
            let since = outage.unexplained_since.unwrap_or(outage.since);
            let due = restart.map_or(since, |(at, _)| at.max(since)) + wait;
            match restart {
                Some(_) if now < due => {
                    return Some(Assessment {
                        recheck: Some(due),
                        ..site.found(UNAVAILABLE, message, Next::Wait)
                    });
                }
                None if now < due => {
                    let why = format!("{message} It gets {wait} to recover by itself.");
                    Hold::new(Guard::CoolDown, site.subject(), why).until(due).of(Action::Bounce).into()
                }
                None if !stateless.is_empty() => {
                    restart_step(site, Restart { storage: false, pods: stateless })
                }
                None | Some((_, false)) if !storage.is_empty() => {
                    restart_step(site, Restart { storage: true, pods: storage })
                }
                _ => escalate(
                    "Restarting has not helped, and Salve will not try again. Read the cluster controller's trace log.",
                ),
            }
        }
    };
    Some(Assessment { finding: Some(site.finding(UNAVAILABLE, outage.since, message)), ..next.into() })
}

fn reason(status: &Status) -> String {
    let recovery = status.recovery_state.iter().filter(|state| *state != "fully_recovered");
    let said = some_of(status.messages.iter().chain(recovery));
    if said.is_empty() { "nothing of why".to_owned() } else { said }
}

/// All at once, since processes that started out of step are the trouble, and nothing is being served.
fn restart_step(site: &SiteView, restart: Restart) -> Next {
    let (needs_approval, class) = (restart.storage, if restart.storage { "storage" } else { "stateless" });
    let message = format!("Restarting fdbserver once in its {} {class} pods.", restart.pods.len());
    Step { needs_approval, ..site.step(Do::Restart(restart), message) }.into()
}

fn unreadable(site: &SiteView) -> Option<Assessment> {
    site.source.unreadable()?;
    let hold = *site.status().err()?;
    Some(site.found("status-unreadable", hold.message.clone(), hold))
}

fn data_missing(site: &SiteView) -> Option<Assessment> {
    if let Some(end) = site.missing_data()?.ends(site.source.policy.status_lag) {
        return Some(Assessment { recheck: Some(end), ..Next::Wait.into() });
    }
    let down =
        site.members().filter(|member| !member.up && !member.is_drained() && member.group.claim.is_some());
    let down = some_of(down.map(Member::id));
    let advice = match down.as_str() {
        "" => "Bring the lost processes back on their own volumes, and delete nothing.".to_owned(),
        down => format!("Bring {down} back on their own volumes, and delete nothing."),
    };
    let message = format!("Some data of {} has no replica on any running process.", site.name());
    Some(site.escalate("data-missing", message, advice, Vec::new()))
}

/// Each with the time from which that is a finding.
fn lacking_volumes<'a>(site: &SiteView<'a>) -> impl Iterator<Item = (&'a Member, Timestamp)> + use<'a> {
    let lacking = site.members().filter(|member| member.lacks_volume());
    lacking.filter_map(|member| Some((member, member.pod.as_ref()?.created + VOLUME_TIME)))
}

fn volume_not_found(site: &SiteView) -> Option<Assessment> {
    let lacking =
        some_of(lacking_volumes(site).filter(|(_, due)| *due <= site.view.now).map(|(it, _)| it.id()));
    let message = format!("The volume of {lacking} of {} cannot be found.", site.name());
    let advice = "Salve cannot protect it, and holds every step that would evict the pod or destroy its host. The pod \
                  needs a bound claim that is named after it, and Salve must be able to read claims and volumes.";
    (!lacking.is_empty()).then(|| site.escalate("volume-not-found", message, advice, Vec::new()))
}

fn upgrade_blocked(site: &SiteView) -> Option<Assessment> {
    site.source.cluster().filter(|cluster| cluster.upgrade_blocked)?;
    let message = format!(
        "The upgrade of {} changes the protocol, so every process must restart at once.",
        site.name()
    );
    let advice =
        "Only the operator does that. Set automationOptions.killProcesses to true until the upgrade is done.";
    Some(site.escalate("upgrade-blocked", message, advice, Vec::new()))
}

fn leftovers(site: &SiteView) -> Option<Assessment> {
    let cluster = site.source.cluster().filter(|cluster| !cluster.leftovers.is_empty())?;
    let message = format!("{} still lists {} for Salve.", site.name(), some_of(&cluster.leftovers));
    Some(site.found("left-over", message, site.step(Do::Delist, "Taking those entries out.")))
}
