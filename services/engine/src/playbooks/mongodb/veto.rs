//! MongoDB's side of the `database` guard: what a step would take from each set, in addition.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::mongodb::{Member, State, Status, Sums};
use salve_proto::wire::{Action, Kind, Numbers, numbers};
use salve_proto::{Guard, Name};

use super::catalog::{SetId, set_of};
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::{Veto, View};
use crate::model::{Hold, Step, count};
use crate::state::topology::{PodHost, SeenPod, claim_volume, hosts_of};

/// What a step takes from one set.
#[derive(Default)]
struct Loss {
    pods: BTreeSet<Name>,
    /// The claims whose volumes it destroys, whether or not a pod uses them.
    claims: BTreeSet<Name>,
    destroys_a_copy: bool,
    /// A claim of those pods whose volume is not seen, so that nobody knows whether the step destroys it.
    unfound_claim: Option<Name>,
}

impl Veto for Mongodb {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let by_loss = losses(self, step, view).into_iter().find_map(|(id, loss)| {
            let set = Set::new(self, id, view)?;
            judge(&set, &loss, step.action()).or_else(|| just_ready(&set, &loss))
        });
        let under_pods = step.places.iter().filter_map(|place| {
            let pod = SeenPod::at(view.world, place)?;
            set_of(view.world, &place.cluster, pod.meta)?;
            Some(PodHost { cluster: place.cluster.clone(), name: pod.spec.node.clone()? })
        });
        by_loss.or_else(|| {
            under_pods.chain(hosts_of(step, view.world)).find_map(|host| just_returned(self, &host, view))
        })
    }
}

/// Status still shows a member as down while it starts again, and it may be the one that restores the majority.
fn just_returned(mongodb: &Mongodb, host: &PodHost, view: &View) -> Option<Hold> {
    let (world, pods) = (view.world, &view.topology.hosts);
    let until = view.returning_until(host)?;
    let by_pod = pods.pods_on(host, world).filter_map(|pod| set_of(world, &host.cluster, pod.meta));
    let claims = pods.volumes_on(host, world).filter_map(|volume| volume.claim.as_ref());
    let by_claim =
        claims.filter_map(|claim| set_of_claim(mongodb, &host.cluster, &claim.namespace, &claim.name, view));
    let mut sets = by_pod.chain(by_claim).filter_map(|id| Set::new(mongodb, id, view));
    let set = sets.find(lacks_majority)?;
    Some(may_be_back(&set, &format!("its member on {}", host.name)).until(until))
}

/// The same for a pod that has started again on a host that never left.
fn just_ready(set: &Set, loss: &Loss) -> Option<Hold> {
    let returning = |name| Some((name, set.view.pod_returning_until(set.pod(name)?.spec)?));
    let (name, until) = loss.pods.iter().map(Name::as_str).find_map(returning)?;
    lacks_majority(set).then(|| may_be_back(set, name).until(until))
}

fn lacks_majority(set: &Set) -> bool {
    set.status().is_ok_and(|status| !status.sums(|_| true).hold())
}

fn may_be_back(set: &Set, member: &str) -> Hold {
    let message = format!("{} lacks a majority, and {member} may be coming back.", set.id.title());
    Hold::new(Guard::Database, set.id.subject(), message)
}

fn losses(mongodb: &Mongodb, step: &Step, view: &View) -> BTreeMap<SetId, Loss> {
    let (world, pods) = (view.world, &view.topology.hosts);
    let mut losses: BTreeMap<SetId, Loss> = BTreeMap::new();
    let mut lose_pod = |cluster: &Name, pod: SeenPod| {
        if let Some(id) = set_of(world, cluster, pod.meta) {
            let loss = losses.entry(id).or_default();
            loss.pods.insert(pod.meta.name.clone());
            loss.destroys_a_copy |= loses_data(step, cluster, pod, view);
            let is_unfound =
                |claim: &&Name| claim_volume(world, cluster, &pod.meta.namespace, claim).is_none();
            if let Some(claim) = pod.spec.claims.iter().find(is_unfound).filter(|_| step.destroys()) {
                loss.unfound_claim = Some(claim.clone());
            }
        }
    };
    let hosts = hosts_of(step, world);
    for place in &step.places {
        if let Some(pod) = SeenPod::at(world, place) {
            lose_pod(&place.cluster, pod);
        }
    }
    for host in &hosts {
        for pod in pods.pods_on(host, world) {
            lose_pod(&host.cluster, pod);
        }
    }
    for host in hosts.iter().filter(|_| step.destroys()) {
        for claim in pods.volumes_on(host, world).filter_map(|volume| volume.claim.as_ref()) {
            if let Some(id) = set_of_claim(mongodb, &host.cluster, &claim.namespace, &claim.name, view) {
                let loss = losses.entry(id).or_default();
                loss.claims.insert(claim.name.clone());
                loss.destroys_a_copy = true;
            }
        }
    }
    losses
}

/// A StatefulSet names a claim `<template>-<pod>`, and gives it the labels of its selector.
fn is_claim_of(claim: &str, pod: &str) -> bool {
    claim.strip_suffix(pod).is_some_and(|template| template.ends_with('-'))
}

fn set_of_claim(
    mongodb: &Mongodb,
    cluster: &Name,
    namespace: &Name,
    claim: &str,
    view: &View,
) -> Option<SetId> {
    let object = view.world.objects(cluster).get(Kind::PersistentVolumeClaim, namespace, claim);
    object.and_then(|claim| set_of(view.world, cluster, &claim.meta)).or_else(|| {
        let known = mongodb.memories.range(SetId::first_in(cluster)..);
        let mut near = known
            .take_while(|(id, _)| id.cluster == *cluster)
            .filter(|(id, _)| id.database.namespace == *namespace);
        near.find(|(_, memory)| memory.hosts.keys().any(|pod| is_claim_of(claim, pod)))
            .map(|(id, _)| id.clone())
    })
}

/// Without a claim, a member's data goes with its pod. A volume that is not seen is taken to be local.
fn loses_data(step: &Step, cluster: &Name, pod: SeenPod, view: &View) -> bool {
    let is_local = |claim: &Name| {
        claim_volume(view.world, cluster, &pod.meta.namespace, claim).is_none_or(|volume| volume.local)
    };
    match pod.spec.claims.as_slice() {
        [] => {
            step.destroys() || matches!(step.action(), Action::RestartPod | Action::StepDown | Action::Drain)
        }
        claims => step.destroys() && claims.iter().any(is_local),
    }
}

fn judge(set: &Set, loss: &Loss, action: Action) -> Option<Hold> {
    let title = set.id.title();
    if let Some(stale) = set.view.stale_cluster(&set.id.cluster) {
        return Some(stale);
    }
    if let Some(why) = set.busy() {
        return Some(Hold::new(
            Guard::Database,
            set.id.database_subject(),
            format!("{title} is left alone because {why}."),
        ));
    }
    let holds_nothing =
        |pod: &Name| set.memory.is_some_and(|memory| memory.configured.get(pod) == Some(&false));
    // Members that were once seen in a set may yet have its data.
    let was_always_empty = set.has_never_joined() && set.memory.is_some_and(|memory| !memory.was_readable);
    if was_always_empty && loss.pods.iter().all(holds_nothing)
        || (set.database.stopped || set.is_lone_member_stranded()) && !loss.destroys_a_copy
    {
        return None;
    }
    let status = match set.status() {
        Ok(status) => status,
        Err(stale) => return Some(*stale),
    };
    let after = AfterLoss::new(set, status, loss);
    if !loss.destroys_a_copy && after.takes_nothing_more() {
        return None;
    }
    let is_primary_unplaced = status.primary().is_some_and(|primary| set.pod_of(primary).is_none());
    if action == Action::RestartPod && after.unplaced > 0 && is_primary_unplaced {
        let message = format!(
            "No pod is known to be the primary of {title}, so this one may be, and has not stepped down."
        );
        return Some(Hold::new(Guard::Database, set.id.subject(), message));
    }
    let remaining = loss.pods.iter().filter_map(|name| set.pod(name)).find(|_| !after.takes_nothing_more());
    let rollout = remaining.and_then(|pod| {
        let rollouts = set.bad_rollouts();
        let is_broken = rollouts.iter().any(|rollout| rollout.includes(pod));
        Some(rollouts.first().filter(|_| !is_broken)?.hold(set.id.database_subject(), pod))
    });
    let unfound = || {
        let claim = loss.unfound_claim.as_ref()?;
        Some(format!(
            "has a member whose volume cannot be found (claim {claim}), so the step might destroy it"
        ))
    };
    rollout.or_else(|| {
        let message = format!("{title} {}.", after.objection().or_else(unfound)?);
        Some(Hold::new(Guard::Database, set.id.subject(), message).with(figures(after.sums_after())))
    })
}

fn figures(sums: Sums) -> Numbers {
    let Sums { voters, votes_needed, writers, writers_needed } = sums;
    numbers([
        ("voters", voters),
        ("votesNeeded", votes_needed),
        ("writers", writers),
        ("writersNeeded", writers_needed),
    ])
}

/// A set, imagined without what a step takes.
struct AfterLoss<'a> {
    set: &'a Set<'a>,
    status: &'a Status,
    taken: Vec<&'a Member>,
    /// Pods and claims that cannot be placed, and so may be any live member that has no known pod.
    unplaced: u32,
}

impl<'a> AfterLoss<'a> {
    fn new(set: &'a Set<'a>, status: &'a Status, loss: &Loss) -> Self {
        let name = |member: &'a Member| {
            set.pod_of(member).map_or(member.host.split(['.', ':']).next().unwrap_or_default(), Name::as_str)
        };
        let uses = |member: &'a Member, claim: &Name| is_claim_of(claim, name(member));
        let is_taken = |member: &&'a Member| {
            set.pod_of(member).is_some_and(|pod| loss.pods.contains(pod))
                || loss.claims.iter().any(|claim| uses(member, claim))
        };
        let taken: Vec<_> = status.members.iter().filter(is_taken).collect();
        let mounted = |claim: &Name| {
            loss.pods.iter().filter_map(|pod| set.pod(pod)).any(|pod| pod.spec.claims.contains(claim))
        };
        let pods = loss.pods.iter().filter(|pod| set.member_on(pod).is_none());
        let claims = loss
            .claims
            .iter()
            .filter(|claim| !mounted(claim) && !taken.iter().any(|member| uses(member, claim)));
        let candidates = status
            .members
            .iter()
            .filter(|member| member.state != State::Down && set.pod_of(member).is_none());
        let unplaced = count(pods.chain(claims).count().min(candidates.count()));
        Self { set, status, taken, unplaced }
    }

    fn takes_nothing_more(&self) -> bool {
        self.unplaced == 0 && self.taken.iter().all(|member| member.state == State::Down)
    }

    fn is_taken(&self, member: &Member) -> bool {
        self.taken.iter().any(|taken| taken.host == member.host)
    }

    /// Asks the cluster that holds the member's pod, if Salve sees one.
    fn at_home(&self, member: &Member, ask: impl Fn(&Set, &Name) -> bool) -> bool {
        let there = |part: &Set| part.pod_of(member).map(|pod| ask(part, pod));
        there(self.set).or_else(|| self.set.other_parts().find_map(|part| there(&part))).unwrap_or(false)
    }

    fn is_under_repair(&self, member: &Member) -> bool {
        self.at_home(member, |part, pod| part.is_under_repair(pod))
    }

    /// A status lags, so a member whose pod is gone or silent, or that Salve is repairing, does not count.
    fn remains(&self, member: &Member) -> bool {
        let is_absent =
            |part: &Set, pod: &Name| part.view.world.is_fresh(&part.id.cluster) && !part.is_present(pod);
        !self.is_taken(member) && !self.at_home(member, is_absent) && !self.is_under_repair(member)
    }

    fn sums_after(&self) -> Sums {
        self.status.sums(|member| self.remains(member)).less(self.unplaced)
    }

    /// A predicate on the set's name.
    fn objection(&self) -> Option<String> {
        let others = || self.status.members.iter().filter(|member| !self.is_taken(member));
        if let Some(busy) = self.taken.iter().find(|member| member.state.is_catching_up()) {
            return Some(format!("has {} {}, and such a member is left alone", busy.name(), busy.state));
        }
        let sums = self.sums_after();
        if !sums.hold() {
            let lacking = others().filter(|member| !member.is_healthy() || !self.remains(member));
            let lacking: Vec<_> = lacking.map(|member| member.name().as_str()).collect();
            let already = if lacking.is_empty() {
                String::new()
            } else {
                format!(", since it is without {}", lacking.join(", "))
            };
            return Some(format!("would be left with {sums}{already}"));
        }
        let Some(primary) = self.status.primary() else { return Some("has no primary".to_owned()) };
        if self.takes_nothing_more() {
            return None;
        }
        if let Some(repaired) = others().find(|member| self.is_under_repair(member)) {
            return Some(format!(
                "loses one member at a time, and {} is reserved or under repair",
                repaired.name()
            ));
        }
        let has_successor = others().any(|member| member.can_take_over() && self.remains(member));
        (!self.remains(primary) && !has_successor)
            .then(|| "has no secondary that could take over as primary".to_owned())
    }
}
