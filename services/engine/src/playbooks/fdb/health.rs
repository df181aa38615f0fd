//! Findings about a site as a whole, the gravest first.

use salve_proto::Guard;
use salve_proto::wire::fdb::{Restart, Status, Step as Do, is_stateful};
use salve_proto::wire::{Action, Ending, numbers};

use super::member::Member;
use super::site_view::{SiteView, some_of};
use super::{coordinators, drift, rollout};
use crate::model::{Assessment, Hold, Next, Step, count, soonest};

const UNAVAILABLE: &str = "database-unavailable";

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
        drift::assess,
    ];
    let mut assessment = rules.iter().find_map(|rule| rule(site)).unwrap_or_default();
    let due = [assessment.recheck, rollout::next_due(site), coordinators::next_due(site)];
    assessment.recheck = soonest(site.view.now, due);
    assessment
}

/// A subject of its own, so that it is reported once whatever else comes and goes.
pub(super) fn parameters(site: &SiteView) -> Assessment {
    let Some(cluster) = site.source.cluster().filter(|cluster| !cluster.monitor_only.is_empty()) else {
        return Next::Healthy.into();
    };
    let message = format!(
        "fdbmonitor keeps {} in the customParameters of {} for itself, so no command line ever has it.",
        some_of(&cluster.monitor_only),
        site.name()
    );
    let advice = "The operator will call the processes incorrect, and may bounce them, for ever. No bounce can help \
                  and Salve makes none for this. Take it out of customParameters.";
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
    let due = outage.since + site.source.outage_grace();
    if now < due {
        return Some(Assessment { recheck: Some(due), ..Next::Wait.into() });
    }
    let members: Vec<_> = site.members().filter(|member| member.matters()).collect();
    let (running, reachable) =
        (members.iter().filter(|member| member.up).count(), status.reachable_coordinators());
    let message = format!(
        "{} is unavailable: status says {}, {running} of {} pods run, and {reachable} of {} coordinators are reachable.",
        site.name(),
        reason(status),
        members.len(),
        status.coordinators.len()
    );
    let figures = [
        ("running", running),
        ("pods", members.len()),
        ("reachable", reachable),
        ("coordinators", status.coordinators.len()),
    ];
    let escalate = |advice: &str| {
        let advice = format!("Nothing is excluded or removed while this lasts. {advice}");
        Next::escalate(advice, numbers(figures.map(|(name, figure)| (name, count(figure)))))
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
        _ if !status.quorum_reachable => {
            escalate("No quorum of coordinators answers: check their pods, addresses and network.")
        }
        _ if running < members.len() || members.is_empty() => {
            escalate("Bring back the pods that do not run.")
        }
        (None, _) => escalate(
            "Restarting the stateless processes often ends this; restartWhenUnavailableFor lets Salve do so.",
        ),
        (Some(wait), restart) => {
            let due = restart.map_or(outage.since, |(at, _)| at.max(outage.since)) + wait;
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
    let status = site.source.live_status()?;
    let down =
        site.members().filter(|member| !member.up && !member.is_drained() && member.group.claim.is_some());
    let down = some_of(down.map(Member::id));
    let advice = match down.as_str() {
        "" => "Bring the lost processes back on their own volumes, and delete nothing.".to_owned(),
        down => format!("Bring {down} back on their own volumes, and delete nothing."),
    };
    let message = format!("Some data of {} has no replica on any running process.", site.name());
    (status.data_state.as_deref() == Some("missing_data"))
        .then(|| site.escalate("data-missing", message, advice, Vec::new()))
}

fn leftovers(site: &SiteView) -> Option<Assessment> {
    let cluster = site.source.cluster().filter(|cluster| !cluster.leftovers.is_empty())?;
    let message = format!("{} still lists {} for Salve.", site.name(), some_of(&cluster.leftovers));
    Some(site.found("left-over", message, site.step(Do::Delist, "Taking those entries out.")))
}
