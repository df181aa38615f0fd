//! The `database` guard: whether FoundationDB can stand a step, its own or another playbook's.

use std::collections::BTreeSet;

use salve_proto::wire::fdb::{RemovalMode, START_JITTER, Shortfall, Status, Step as Do, is_stateful};
use salve_proto::wire::{Action, Effect, Kind, Place, Playbook, Subject, numbers};
use salve_proto::{Guard, Name, Span, Timestamp};

use super::member::Member;
use super::memory::Fdb;
use super::site_view::{SiteView, some_of};
use super::{proof, rollout};
use crate::contract::{Veto, View};
use crate::model::{Hold, Step, count};
use crate::state::topology::{PodHost, hosts_of};
use crate::state::world::World;

/// The operator's own limits: each change causes a recovery, and recoveries that pile up stop a database.
const GENERATIONS_MAX: u32 = 10;
const RECOVERY_PAUSE: Span = Span::seconds(120);
const UNFORCED_CHANGE_PAUSE: Span = Span::seconds(300);
/// More replacements than this that never joined show that another will not either.
const NEVER_JOINED_MAX: usize = 3;

type Verdict = Result<(), Box<Hold>>;

impl Veto for Fdb {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let verdict = match &step.effect {
            Effect::Fdb(effect) => {
                let (place, id) = self.owner(view.subject)?;
                let site = SiteView::at(self, &place, view)?;
                own_step(&site, id.and_then(|id| site.memory.members.get(id)), &effect.step, step)
            }
            _ => {
                let hosts = hosts_of(step, view.world);
                let on_hosts = hosts
                    .iter()
                    .flat_map(|host| names(host, view.world))
                    .filter_map(|name| self.by_node.get(name));
                let beside_pods =
                    step.places.iter().flat_map(|place| self.sites_in(&place.cluster, &place.key.namespace));
                let places: BTreeSet<_> = on_hosts.flatten().chain(beside_pods).collect();
                let mut sites = places.into_iter().filter_map(|place| SiteView::at(self, place, view));
                sites.try_for_each(|site| other_step(&site, step, &hosts))
            }
        };
        verdict.err().map(|hold| *hold)
    }
}

/// The names by which pods and volumes may refer to a node.
fn names<'a>(host: &'a PodHost, world: &'a World) -> impl Iterator<Item = &'a str> {
    let node = world.objects(&host.cluster).get(Kind::Node, "", &host.name);
    [host.name.as_str()].into_iter().chain(node.and_then(|node| node.meta.label("kubernetes.io/hostname")))
}

fn host(site: &SiteView, member: &Member) -> Option<PodHost> {
    Some(PodHost { cluster: site.place.cluster.clone(), name: member.node()?.clone() })
}

/// Salve's own steps count before any status or pod shows them.
pub(super) fn is_disturbed(site: &SiteView, member: &Member) -> bool {
    site.view.disturbed(&site.pod_place(member))
        || host(site, member).is_some_and(|host| site.view.disturbed(&host.place()))
}

fn require(holds: bool, hold: impl FnOnce() -> Hold) -> Verdict {
    if holds { Ok(()) } else { Err(Box::new(hold())) }
}

/// A machine's or a pod's repair. What is down already costs nothing, unless its data would go.
fn other_step(site: &SiteView, step: &Step, hosts: &BTreeSet<PodHost>) -> Verdict {
    let sites = site.sites();
    let members = || sites.iter().flat_map(|part| part.members().map(move |member| (part, member)));
    let is_needed = |part: &SiteView, member: &Member| {
        let is_in_use = |status: &Status| {
            member.processes(status).any(|it| !it.excluded || it.has_roles || status.is_coordinator(it))
                || status.unlisted_coordinators().next().is_some()
        };
        member.group.class != "test" && (!member.is_drained() || part.source.status().is_some_and(is_in_use))
    };
    // Names are compared first, since this is asked of every member for every step.
    let on_step = |part: &SiteView, member: &Member| {
        let is_its_pod =
            |place: &Place| place.key.name == member.group.pod && *place == part.pod_place(member);
        let is_its_host =
            |host: &PodHost| member.node() == Some(&host.name) && host.cluster == part.place.cluster;
        step.places.iter().any(is_its_pod) || hosts.iter().any(is_its_host)
    };
    let may_serve = |part: &SiteView, member: &Member| {
        member.may_serve()
            || host(part, member).is_some_and(|host| part.view.returning_until(&host).is_some())
    };
    let stopped: Vec<_> = members()
        .filter(|(part, it)| on_step(part, it) && may_serve(part, it) && is_needed(part, it))
        .collect();
    let loses_data = |part: &SiteView, member: &Member| {
        let mut taken = hosts
            .iter()
            .filter(|host| host.cluster == part.place.cluster)
            .flat_map(|it| names(it, part.view.world));
        step.destroys()
            && !member.is_drained()
            && taken.any(|name| member.data_hosts().any(|host| host == name))
    };
    let may_lose_unknown_volume =
        step.destroys() || matches!(step.action(), Action::Drain | Action::RestartPod);
    if let Some((part, member)) =
        members().find(|(part, it)| may_lose_unknown_volume && it.lacks_volume() && on_step(part, it))
    {
        let why = format!("the volume of {} cannot be found, so the step might destroy it", member.id());
        return Err(Box::new(part.hold(why)));
    }
    let destroyed: Vec<_> = members().filter(|(part, member)| loses_data(part, member)).collect();
    let domains: BTreeSet<_> = stopped.iter().chain(&destroyed).map(|(_, member)| member.domain()).collect();
    let Some(domain) = domains.first() else { return Ok(()) };

    for part in &sites {
        let stale = || {
            Hold::new(
                Guard::StaleView,
                part.fdb.scope(part.place),
                format!(
                    "Cluster {}, which holds part of FoundationDB {}, is not fully seen.",
                    part.place.cluster,
                    site.name()
                ),
            )
        };
        require(site.view.world.is_whole_for(&part.place.cluster, Playbook::Fdb), stale)?;
    }
    let status = site.status()?;
    // One that is not marked yet goes first, so that the groups of a host are drained together.
    let down = destroyed.iter().filter(|(_, member)| !member.may_serve());
    if let Some((part, member)) = down.min_by_key(|(_, member)| member.is_marked()) {
        return Err(Box::new(proof::demand(part, member)));
    }
    if !stopped.is_empty() {
        no_bad_rollout(site)?;
        require(domains.len() == 1, || {
            site.hold(format!("the step would take {} fault domains at once", domains.len()))
        })?;
        only_domain(site, domain)?;
    }
    full_tolerance(site, status)?;
    let has_spare =
        stopped.is_empty() || status.redundancy.is_some_and(|redundancy| redundancy.replicas() > 1);
    require(has_spare, || site.hold("single redundancy leaves no process to spare"))?;
    keeps_quorum(site, status, stopped.iter().map(|(_, member)| *member))?;
    if stopped.iter().any(|(_, member)| is_stateful(&member.group.class)) {
        claims_tolerance(site, status)?;
    }
    require(!status.may_ignore_failures(), || {
        site.hold("status claims less than full fault tolerance, and this watcher cannot say why. Upgrade its agent")
    })?;
    if destroyed.is_empty() {
        return Ok(());
    }
    // A drain excuses this for a restart, but it could hide that every copy of a range is on this host.
    require(!status.is_healing(), || site.hold(Shortfall::Healing))?;
    for part in &sites {
        if let Some(missing) = part.missing_data() {
            let hold = part.hold("some data has had no running replica, and may not be back");
            return Err(Box::new(Hold { until: missing.ends(part.source.policy.status_lag), ..hold }));
        }
    }
    settled(site)
}

/// Status's own figure never vouches for a step, but it knows of limits that Salve does not.
fn claims_tolerance(site: &SiteView, status: &Status) -> Verdict {
    match status.claimed_tolerance {
        Some((data, availability)) => {
            require(data.min(availability) > 0, || site.hold("status claims to survive the loss of no zone"))
        }
        None => Err(Box::new(site.hold(Shortfall::Unreported("its fault tolerance")))),
    }
}

/// Pods move and stay coordinators, so one fault domain can come to hold several. One that status does not list
/// may be in any pod.
fn keeps_quorum<'a>(site: &SiteView, status: &Status, stopped: impl Iterator<Item = &'a Member>) -> Verdict {
    let (mut known, mut others) = (0, 0);
    for member in stopped {
        let own = member.processes(status).filter(|process| status.is_coordinator(process)).count();
        known += own;
        others += usize::from(own == 0);
    }
    leaves_majority(site, status, known + others.min(status.unlisted_coordinators().count()))
}

fn leaves_majority(site: &SiteView, status: &Status, lost: usize) -> Verdict {
    let total = status.coordinators.len();
    require(2 * lost < total, || {
        site.hold(format!("the step could stop {lost} of {total} coordinators, which leaves no majority"))
            .with(numbers([("stopped", count(lost)), ("coordinators", count(total))]))
    })
}

fn own_step(site: &SiteView, member: Option<&Member>, action: &Do, step: &Step) -> Verdict {
    if let Do::Restart(_) = action {
        return Ok(());
    }
    let status = site.status()?;
    require(status.available, || site.hold(Shortfall::Unavailable))?;
    let domain = step.slots.first().and_then(|slot| slot.domain.as_ref());
    if let Some(domain) = domain {
        only_domain(site, domain)?;
        full_tolerance(site, status)?;
    }
    match (action, member) {
        (Do::Mark { .. }, Some(member)) => replaceable(site, status, member),
        (Do::Exclude(_), Some(member)) => {
            replaceable(site, status, member)?;
            enough_others(site, status, member)?;
            not_during(site, Action::ChangeCoordinators)?;
            calm(site, status, RECOVERY_PAUSE)
        }
        (Do::Unblock(_) | Do::Remove { .. }, Some(member)) => removable(site, status, member),
        (Do::ChangeCoordinators { .. }, _) => {
            not_during(site, Action::Exclude)?;
            calm(site, status, if domain.is_some() { UNFORCED_CHANGE_PAUSE } else { RECOVERY_PAUSE })
        }
        (Do::Bounce { processes, minimum_uptime }, _) => {
            bounceable(site, status, domain, *minimum_uptime)?;
            let mut bounced =
                status.processes.iter().filter(|it| processes.iter().any(|(at, _)| at == it.endpoint()));
            leaves_majority(site, status, bounced.clone().filter(|it| status.is_coordinator(it)).count())?;
            if bounced.any(|process| is_stateful(&process.class) && process.has_roles) {
                claims_tolerance(site, status)?;
            }
            let told_apart = processes.iter().map(|(_, started)| *started + START_JITTER * 2).max();
            not_before(site, told_apart, || {
                "uptimes could not confirm a bounce so soon after a start".to_owned()
            })
        }
        _ => Ok(()),
    }
}

/// Pods and Salve's own repairs say which fault domains are away, whatever status still claims.
fn only_domain(site: &SiteView, domain: &Name) -> Verdict {
    let sites = site.sites();
    let away = sites.iter().flat_map(|part| {
        part.members()
            .filter(move |it| it.matters() && it.domain() != domain && (!it.up || is_disturbed(part, it)))
    });
    let away: Vec<_> = away.collect();
    require(away.is_empty(), || {
        let domains: BTreeSet<_> = away.iter().map(|member| member.domain()).collect();
        let why = format!(
            "one fault domain is disrupted at a time, and others are down or under repair: {} ({})",
            some_of(&domains),
            some_of(away.iter().map(|member| member.id()))
        );
        site.hold(why).with(numbers([("domainsDown", count(domains.len())), ("limit", 1)]))
    })
}

fn full_tolerance(site: &SiteView, status: &Status) -> Verdict {
    let Err(shortfall) = status.full_tolerance() else { return Ok(()) };
    let figures = match shortfall {
        Shortfall::Replicas { remaining, wanted } => numbers([("replicas", remaining), ("wanted", wanted)]),
        Shortfall::Coordinators { reachable, total } => {
            numbers([("reachable", count(reachable)), ("coordinators", count(total))])
        }
        _ => Vec::new(),
    };
    Err(Box::new(site.hold(shortfall).with(figures)))
}

fn settled(site: &SiteView) -> Verdict {
    let Some(until) = site.unsettled_until() else { return Ok(()) };
    Err(Box::new(site.hold("status may not show the latest loss of a process yet").until(until)))
}

fn no_bad_rollout(site: &SiteView) -> Verdict {
    require(site.sites().iter().all(|part| rollout::broken(part).is_empty()), || {
        site.hold("a new pod would not come back from a bad rollout")
    })
}

fn not_before(site: &SiteView, due: Option<Timestamp>, why: impl FnOnce() -> String) -> Verdict {
    match due.filter(|due| *due > site.view.now) {
        Some(due) => Err(Box::new(
            site.hold(why()).until(due).with(numbers([("secondsLeft", (due - site.view.now).as_seconds())])),
        )),
        None => Ok(()),
    }
}

fn calm(site: &SiteView, status: &Status, pause: Span) -> Verdict {
    let generations = status.generations.unwrap_or(0);
    require(generations <= GENERATIONS_MAX, || {
        site.hold(format!("{generations} generations of logs are active"))
    })?;
    not_before(site, status.recovered_at.map(|at| at + pause), || {
        format!("the last recovery was less than {pause} ago")
    })
}

/// Status shows a recovery only afterwards, and a command that meets one times out.
fn not_during(site: &SiteView, action: Action) -> Verdict {
    let is_under_way = |subject: Subject| {
        let last = site.view.ledger.repairs.get(&subject).and_then(|repair| repair.last());
        last.is_some_and(|last| last.is_open() && last.action() == action)
    };
    let is_busy = |part: &SiteView| {
        let groups = part.members().filter_map(|member| part.fdb.group_subject(part.place, member.id()));
        groups.chain([part.subject()]).any(is_under_way)
    };
    require(!site.sites().iter().any(is_busy), || {
        site.hold(format!("the step `{action}` is under way, and may cause a recovery"))
    })
}

fn replaceable(site: &SiteView, status: &Status, member: &Member) -> Verdict {
    no_bad_rollout(site)?;
    let is_in_maintenance = status.maintenance_zone.is_some() && status.maintenance_zone == member.zone;
    require(!is_in_maintenance, || site.hold(format!("{} is under maintenance", member.domain())))?;
    let never_joined = |member: &Member| member.seen_as.is_none() && member.group.zone.is_none();
    let unjoined = site.members().filter(|it| it.is_marked() && never_joined(it)).count();
    require(!never_joined(member) || unjoined < NEVER_JOINED_MAX, || Hold {
        guard: Guard::Futile,
        ..site.hold(format!("{unjoined} groups that never joined are being replaced already"))
    })
}

/// Each replica needs a zone of its own to move to.
fn enough_others(site: &SiteView, status: &Status, member: &Member) -> Verdict {
    let (class, own) = (&member.group.class, member.exclusion());
    let holds_data = is_stateful(class) && class != "coordinator";
    let others = status.processes.iter().filter(|it| {
        !it.excluded && !own.covers(it) && (!holds_data || it.class == *class || it.class == "unset")
    });
    let zones: BTreeSet<_> =
        others.map(|process| process.zone.as_ref().unwrap_or(&process.address)).collect();
    let needed = status.redundancy.filter(|_| holds_data).map_or(1, |redundancy| redundancy.replicas());
    require(count(zones.len()) >= needed, || {
        let why = format!(
            "without {} there would be {class} processes in {} zones, and it takes {needed}",
            member.id(),
            zones.len()
        );
        site.hold(why).with(numbers([("zones", count(zones.len())), ("needed", needed)]))
    })
}

fn removable(site: &SiteView, status: &Status, member: &Member) -> Verdict {
    settled(site)?;
    let coordinates = member.processes(status).any(|process| status.is_coordinator(process));
    require(!coordinates, || site.hold(format!("{} is still a coordinator", member.id())))?;
    if let Some(unlisted) = status.unlisted_coordinators().next() {
        let why =
            format!("coordinator {} is no listed process, and may be {}", unlisted.address, member.id());
        return Err(Box::new(site.hold(why)));
    }
    let (policy, sites) = (site.source.policy, site.sites());
    let is_apart =
        |domain: &Name| domain != member.domain() || policy.removal_mode == RemovalMode::ProcessGroup;
    let earlier = sites
        .iter()
        .filter_map(|part| part.memory.last_removal.as_ref())
        .filter(|(_, domain)| is_apart(domain));
    let due = earlier.map(|(at, _)| *at + policy.removal_wait).max();
    not_before(site, due, || format!("removals are {} apart", policy.removal_wait))
        .map_err(|hold| Box::new(Hold { guard: Guard::InFlight, ..*hold }))
}

fn bounceable(site: &SiteView, status: &Status, domain: Option<&Name>, minimum_uptime: Span) -> Verdict {
    no_bad_rollout(site)?;
    // Until the operator has seen a change, no condition says that the pods lack it.
    let delivered = site.memory.parameters_changed.map(|at| at + site.source.policy.status_lag);
    not_before(site, delivered, || "the new parameters may not have reached the pods yet".to_owned())?;
    let in_zone = || site.members().filter(|member| member.matters() && Some(member.domain()) == domain);
    let behind =
        some_of(in_zone().filter(|member| member.group.outdated_config || !member.up).map(Member::id));
    require(behind.is_empty(), || {
        site.hold(format!("{behind} must be running with the new configuration first"))
    })?;
    require(status.clean_bounce != Some(false), || {
        site.hold("status says that a bounce would not be clean")
    })?;
    calm(site, status, minimum_uptime)?;
    let youngest = status
        .processes
        .iter()
        .filter(|it| !it.excluded && it.class != "test")
        .filter_map(|it| it.started)
        .max();
    not_before(site, youngest.map(|at| at + minimum_uptime), || {
        format!("a process has been up for less than {minimum_uptime}")
    })
}
