//! The `database` guard: whether FoundationDB can stand a step, its own or another playbook's.

use std::collections::BTreeSet;

use salve_proto::wire::fdb::{RemovalMode, START_JITTER, Shortfall, Status, Step as Do, is_stateful};
use salve_proto::wire::{Effect, Kind, numbers};
use salve_proto::{Guard, Name, Span, Timestamp};

use super::member::Member;
use super::scene::{Scene, some_of};
use super::{Fdb, rollout};
use crate::playbook::{Database, Hold, Step};
use crate::pods::{Host, hosts_of};
use crate::tally::count;
use crate::view::View;
use crate::world::World;

/// The operator's own limits: each change causes a recovery, and recoveries that pile up stop a database.
const GENERATIONS_MAX: u32 = 10;
const RECOVERY_PAUSE: Span = Span::seconds(120);
const UNFORCED_CHANGE_PAUSE: Span = Span::seconds(300);
/// More replacements than this that never joined show that another will not either.
const STILLBORN_MAX: usize = 3;

type Verdict = Result<(), Box<Hold>>;

impl Database for Fdb {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let verdict = match &step.effect {
            Effect::Fdb(effect) => {
                let (place, id) = self.owner(view.subject)?;
                let scene = Scene::at(self, &place, view)?;
                own_step(&scene, id.and_then(|id| scene.site.members.get(id)), &effect.step, step)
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
                let mut scenes = places.into_iter().filter_map(|place| Scene::at(self, place, view));
                scenes.try_for_each(|scene| other_step(&scene, step, &hosts))
            }
        };
        verdict.err().map(|hold| *hold)
    }
}

/// The names by which pods and volumes may refer to a node.
fn names<'a>(host: &'a Host, world: &'a World) -> impl Iterator<Item = &'a str> {
    let node = world.objects(&host.cluster).get(Kind::Node, "", &host.name);
    [host.name.as_str()].into_iter().chain(node.and_then(|node| node.meta.label("kubernetes.io/hostname")))
}

fn host(scene: &Scene, member: &Member) -> Option<Host> {
    Some(Host { cluster: scene.place.cluster.clone(), name: member.node()?.clone() })
}

/// Salve's own steps count before any status or pod shows them.
pub(super) fn is_disturbed(scene: &Scene, member: &Member) -> bool {
    scene.view.disturbed(&scene.pod_place(member))
        || host(scene, member).is_some_and(|host| host.is_disturbed(scene.view))
}

fn require(holds: bool, hold: impl FnOnce() -> Hold) -> Verdict {
    if holds { Ok(()) } else { Err(Box::new(hold())) }
}

/// A machine's or a pod's repair. What is down already costs nothing, unless its data would go.
fn other_step(scene: &Scene, step: &Step, hosts: &BTreeSet<Host>) -> Verdict {
    let sites = scene.sites();
    let members = || sites.iter().flat_map(|site| site.members().map(move |member| (site, member)));
    let is_needed = |site: &Scene, member: &Member| {
        let is_in_use = |status: &Status| {
            member.processes(status).any(|it| !it.excluded || it.has_roles || status.is_coordinator(it))
                || status.unlisted_coordinators().next().is_some()
        };
        member.group.class != "test" && (!member.is_drained() || site.source.status().is_some_and(is_in_use))
    };
    let on_step = |site: &Scene, member: &Member| {
        step.places.contains(&site.pod_place(member))
            || host(site, member).is_some_and(|host| hosts.contains(&host))
    };
    let may_serve = |site: &Scene, member: &Member| {
        member.may_serve() || host(site, member).is_some_and(|host| host.returning_until(site.view).is_some())
    };
    let stopped: Vec<_> = members()
        .filter(|(site, it)| may_serve(site, it) && on_step(site, it) && is_needed(site, it))
        .collect();
    let loses_data = |site: &Scene, member: &Member| {
        let mut taken = hosts
            .iter()
            .filter(|host| host.cluster == site.place.cluster)
            .flat_map(|it| names(it, site.view.world));
        step.destroys
            && !member.is_drained()
            && taken.any(|name| member.data_hosts().any(|host| host == name))
    };
    let destroyed: Vec<_> = members().filter(|(site, member)| loses_data(site, member)).collect();
    let domains: BTreeSet<_> = stopped.iter().chain(&destroyed).map(|(_, member)| member.domain()).collect();
    let Some(domain) = domains.first() else { return Ok(()) };

    for site in &sites {
        let stale = || {
            Hold::new(
                Guard::StaleView,
                site.fdb.scope(site.place),
                format!(
                    "Cluster {}, which holds part of FoundationDB {}, is not fully seen.",
                    site.place.cluster,
                    scene.name()
                ),
            )
        };
        require(scene.view.world.is_whole(&site.place.cluster), stale)?;
    }
    let status = scene.status()?;
    if !stopped.is_empty() {
        no_bad_rollout(scene)?;
        require(domains.len() == 1, || {
            scene.hold(format!("the step would take {} fault domains at once", domains.len()))
        })?;
        only_domain(scene, domain)?;
    }
    full_tolerance(scene, status)?;
    let has_spare =
        stopped.is_empty() || status.redundancy.is_some_and(|redundancy| redundancy.replicas() > 1);
    require(has_spare, || scene.hold("single redundancy leaves no process to spare"))?;
    keeps_quorum(scene, status, stopped.iter().map(|(_, member)| *member))?;
    if destroyed.is_empty() {
        return Ok(());
    }
    // A drain excuses this for a restart, but it could hide that every copy of a range is on this host.
    require(!status.is_healing(), || scene.hold(Shortfall::Healing))?;
    settled(scene)
}

/// Pods move and stay coordinators, so one fault domain can come to hold several. One that status does not list
/// may be in any pod.
fn keeps_quorum<'a>(scene: &Scene, status: &Status, stopped: impl Iterator<Item = &'a Member>) -> Verdict {
    let (mut known, mut others) = (0, 0);
    for member in stopped {
        let own = member.processes(status).filter(|process| status.is_coordinator(process)).count();
        known += own;
        others += usize::from(own == 0);
    }
    let total = status.coordinators.len();
    let lost = known + others.min(status.unlisted_coordinators().count());
    require(2 * lost < total, || {
        scene
            .hold(format!("the step could stop {lost} of {total} coordinators, which leaves no majority"))
            .with(numbers([("stopped", count(lost)), ("coordinators", count(total))]))
    })
}

fn own_step(scene: &Scene, member: Option<&Member>, action: &Do, step: &Step) -> Verdict {
    if let Do::Restart(_) = action {
        return Ok(());
    }
    let status = scene.status()?;
    require(status.available, || scene.hold(Shortfall::Unavailable))?;
    let domain = step.slots.first().and_then(|slot| slot.domain.as_ref());
    if let Some(domain) = domain {
        only_domain(scene, domain)?;
        full_tolerance(scene, status)?;
    }
    match (action, member) {
        (Do::Mark { .. }, Some(member)) => replaceable(scene, status, member),
        (Do::Exclude(_), Some(member)) => {
            replaceable(scene, status, member)?;
            enough_others(scene, status, member)?;
            calm(scene, status, RECOVERY_PAUSE)
        }
        (Do::Unblock(_) | Do::Remove { .. }, Some(member)) => removable(scene, status, member),
        (Do::ChangeCoordinators { .. }, _) => {
            calm(scene, status, if domain.is_some() { UNFORCED_CHANGE_PAUSE } else { RECOVERY_PAUSE })
        }
        (Do::Bounce { processes, minimum_uptime }, _) => {
            bounceable(scene, status, domain, *minimum_uptime)?;
            let told_apart = processes.iter().map(|(_, started)| *started + START_JITTER * 2).max();
            not_before(scene, told_apart, || {
                "uptimes could not confirm a bounce so soon after a start".to_owned()
            })
        }
        _ => Ok(()),
    }
}

/// Pods and Salve's own repairs say which fault domains are away, whatever status still claims.
fn only_domain(scene: &Scene, domain: &Name) -> Verdict {
    let sites = scene.sites();
    let away = sites.iter().flat_map(|site| {
        site.members()
            .filter(move |it| it.matters() && it.domain() != domain && (!it.up || is_disturbed(site, it)))
    });
    let away: Vec<_> = away.collect();
    require(away.is_empty(), || {
        let domains: BTreeSet<_> = away.iter().map(|member| member.domain()).collect();
        let why = format!(
            "one fault domain is disrupted at a time, and others are down or under repair: {} ({})",
            some_of(&domains),
            some_of(away.iter().map(|member| member.id()))
        );
        scene.hold(why).with(numbers([("domainsDown", count(domains.len())), ("limit", 1)]))
    })
}

fn full_tolerance(scene: &Scene, status: &Status) -> Verdict {
    let Err(shortfall) = status.full_tolerance() else { return Ok(()) };
    let figures = match shortfall {
        Shortfall::Replicas { remaining, wanted } => numbers([("replicas", remaining), ("wanted", wanted)]),
        Shortfall::Coordinators { reachable, total } => {
            numbers([("reachable", count(reachable)), ("coordinators", count(total))])
        }
        _ => Vec::new(),
    };
    Err(Box::new(scene.hold(shortfall).with(figures)))
}

fn settled(scene: &Scene) -> Verdict {
    let Some(until) = scene.unsettled_until() else { return Ok(()) };
    Err(Box::new(scene.hold("status may not show the latest loss of a process yet").until(until)))
}

fn no_bad_rollout(scene: &Scene) -> Verdict {
    require(scene.sites().iter().all(|site| rollout::broken(site).is_empty()), || {
        scene.hold("a new pod would not come back from a bad rollout")
    })
}

fn not_before(scene: &Scene, due: Option<Timestamp>, why: impl FnOnce() -> String) -> Verdict {
    match due.filter(|due| *due > scene.view.now) {
        Some(due) => Err(Box::new(
            scene
                .hold(why())
                .until(due)
                .with(numbers([("secondsLeft", (due - scene.view.now).as_seconds())])),
        )),
        None => Ok(()),
    }
}

fn calm(scene: &Scene, status: &Status, pause: Span) -> Verdict {
    let generations = status.generations.unwrap_or(0);
    require(generations <= GENERATIONS_MAX, || {
        scene.hold(format!("{generations} generations of logs are active"))
    })?;
    not_before(scene, status.recovered_at.map(|at| at + pause), || {
        format!("the last recovery was less than {pause} ago")
    })
}

fn replaceable(scene: &Scene, status: &Status, member: &Member) -> Verdict {
    no_bad_rollout(scene)?;
    let is_in_maintenance = status.maintenance_zone.is_some() && status.maintenance_zone == member.zone;
    require(!is_in_maintenance, || scene.hold(format!("{} is under maintenance", member.domain())))?;
    let never_joined = |member: &Member| member.seen_as.is_none() && member.group.zone.is_none();
    let stillborn = scene.members().filter(|it| it.is_marked() && never_joined(it)).count();
    require(!never_joined(member) || stillborn < STILLBORN_MAX, || Hold {
        guard: Guard::Futile,
        ..scene.hold(format!("{stillborn} groups that never joined are being replaced already"))
    })
}

/// Each replica needs a zone of its own to move to.
fn enough_others(scene: &Scene, status: &Status, member: &Member) -> Verdict {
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
        scene.hold(why).with(numbers([("zones", count(zones.len())), ("needed", needed)]))
    })
}

fn removable(scene: &Scene, status: &Status, member: &Member) -> Verdict {
    settled(scene)?;
    let coordinates = member.processes(status).any(|process| status.is_coordinator(process));
    require(!coordinates, || scene.hold(format!("{} is still a coordinator", member.id())))?;
    if let Some(unlisted) = status.unlisted_coordinators().next() {
        let why =
            format!("coordinator {} is no listed process, and may be {}", unlisted.address, member.id());
        return Err(Box::new(scene.hold(why)));
    }
    let (policy, sites) = (scene.source.policy, scene.sites());
    let is_apart =
        |domain: &Name| domain != member.domain() || policy.removal_mode == RemovalMode::ProcessGroup;
    let earlier = sites
        .iter()
        .filter_map(|site| site.site.last_removal.as_ref())
        .filter(|(_, domain)| is_apart(domain));
    let due = earlier.map(|(at, _)| *at + policy.removal_wait).max();
    not_before(scene, due, || format!("removals are {} apart", policy.removal_wait))
        .map_err(|hold| Box::new(Hold { guard: Guard::InFlight, ..*hold }))
}

fn bounceable(scene: &Scene, status: &Status, domain: Option<&Name>, minimum_uptime: Span) -> Verdict {
    no_bad_rollout(scene)?;
    // Until the operator has seen a change, no condition says that the pods lack it.
    let delivered = scene.site.parameters_changed.map(|at| at + scene.source.policy.status_lag);
    not_before(scene, delivered, || "the new parameters may not have reached the pods yet".to_owned())?;
    let in_zone = || scene.members().filter(|member| member.matters() && Some(member.domain()) == domain);
    let behind =
        some_of(in_zone().filter(|member| member.group.outdated_config || !member.up).map(Member::id));
    require(behind.is_empty(), || {
        scene.hold(format!("{behind} must be running with the new configuration first"))
    })?;
    require(status.clean_bounce != Some(false), || {
        scene.hold("status says that a bounce would not be clean")
    })?;
    calm(scene, status, minimum_uptime)?;
    let youngest = status
        .processes
        .iter()
        .filter(|it| !it.excluded && it.class != "test")
        .filter_map(|it| it.started)
        .max();
    not_before(scene, youngest.map(|at| at + minimum_uptime), || {
        format!("a process has been up for less than {minimum_uptime}")
    })
}
