//! The unfinished pods of each controller.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::pods::Phase;
use salve_proto::wire::{Playbook, Subject};
use salve_proto::{Name, Timestamp};

use super::pods::{SeenPod, workload_object, workload_of};
use crate::model::{Lookup, Sorted, count, in_cluster, remove_from};
use crate::state::world::{Move, Seen, World};

#[derive(Default)]
pub struct Workloads {
    all: Lookup<Subject, Box<WorkloadPods>>,
    troubled: BTreeMap<Subject, ()>,
}

#[derive(Default)]
pub struct WorkloadPods {
    /// Oldest first. Pods without a revision are under the empty name.
    pub revisions: Sorted<Name, BTreeSet<(Timestamp, Name)>>,
    /// Those that are not plainly healthy. Only these are ever looked through.
    pub suspects: BTreeSet<Name>,
    /// The suspects again, by revision and then by when each is steady.
    steady_from: BTreeMap<Name, BTreeSet<(Steadiness, Name)>>,
    deleting: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Steadiness {
    From(Timestamp),
    ReadyButGoing,
    Unready,
}

impl Steadiness {
    fn of(pod: SeenPod) -> Self {
        match (pod.spec.ready, pod.meta.deleting) {
            (false, _) => Self::Unready,
            (true, Some(_)) => Self::ReadyButGoing,
            (true, None) => Self::From(
                pod.spec.containers.iter().filter_map(|it| it.steady_from()).max().unwrap_or_default(),
            ),
        }
    }
}

impl WorkloadPods {
    pub fn has_ready(&self, revision: &Name) -> bool {
        self.has_as_well_as(revision, Steadiness::ReadyButGoing)
    }

    pub fn has_steady(&self, revision: &Name, now: Timestamp) -> bool {
        self.has_as_well_as(revision, Steadiness::From(now))
    }

    fn has_as_well_as(&self, revision: &Name, least: Steadiness) -> bool {
        let (all, suspects) = (self.revisions.get(revision), self.steady_from.get(revision));
        all.map_or(0, BTreeSet::len) > suspects.map_or(0, BTreeSet::len)
            || suspects.and_then(BTreeSet::first).is_some_and(|(best, _)| *best <= least)
    }

    fn unsteady(&self, now: Timestamp) -> u32 {
        let steady = |suspects: &BTreeSet<(Steadiness, Name)>| {
            suspects.iter().take_while(|(it, _)| *it <= Steadiness::From(now)).count()
        };
        count(self.suspects.len() - self.steady_from.values().map(steady).sum::<usize>())
    }

    fn index_suspect(&mut self, direction: Move, revision: &Name, pod: SeenPod) {
        let (entry, deleting) =
            ((Steadiness::of(pod), pod.meta.name.clone()), u32::from(pod.meta.deleting.is_some()));
        if direction == Move::In {
            self.suspects.insert(pod.meta.name.clone());
            self.steady_from.entry(revision.clone()).or_default().insert(entry);
            self.deleting += deleting;
        } else {
            self.suspects.remove(&pod.meta.name);
            remove_from(&mut self.steady_from, revision, &entry);
            self.deleting -= deleting;
        }
    }
}

impl Workloads {
    pub(super) fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen) {
        let Some(pod) = SeenPod::new(seen).filter(|pod| !pod.spec.is_finished()) else { return };
        let Some(workload) = workload_of(cluster, pod) else { return };
        let pods = self.all.get_or_default(&workload);
        let revision = pod.spec.revision.clone().unwrap_or_default();
        let (entry, of_revision) =
            ((pod.meta.created, pod.meta.name.clone()), pods.revisions.get_or_default(&revision));
        if direction == Move::In {
            of_revision.insert(entry);
        } else if of_revision.remove(&entry) && of_revision.is_empty() {
            pods.revisions.remove(&revision);
        }
        if pod.is_suspect() {
            pods.index_suspect(direction, &revision, pod);
            if pods.suspects.is_empty() {
                self.troubled.remove(&workload);
            } else {
                self.troubled.insert(workload.clone(), ());
            }
        }
        if pods.revisions.is_empty() {
            self.all.remove(&workload);
        }
    }

    pub fn get(&self, workload: &Subject) -> Option<&WorkloadPods> {
        Some(self.all.get(workload)?)
    }

    /// Those that have suspects.
    pub fn troubled_in<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = &'a Subject> {
        in_cluster(&self.troubled, Playbook::Pods, cluster).map(|(workload, ())| workload)
    }

    pub fn suspects<'a>(&'a self, workload: &Subject) -> impl Iterator<Item = &'a Name> + use<'a> {
        self.get(workload).into_iter().flat_map(|pods| &pods.suspects)
    }

    pub fn suspect_pods<'a>(
        &'a self,
        workload: &'a Subject,
        world: &'a World,
    ) -> impl Iterator<Item = SeenPod<'a>> {
        self.suspects(workload)
            .filter_map(|name| SeenPod::get(world, &workload.cluster, &workload.namespace, name))
    }

    pub fn any_pod<'a>(&self, workload: &Subject, world: &'a World) -> Option<SeenPod<'a>> {
        let oldest = || Some(&self.get(workload)?.revisions.values().next()?.first()?.1);
        let name = self.suspects(workload).next().or_else(oldest)?;
        SeenPod::get(world, &workload.cluster, &workload.namespace, name)
    }

    /// How many pods it should have and does not.
    pub fn missing(&self, workload: &Subject, world: &World) -> Option<u32> {
        let (_, spec) = workload_object(workload, world)?;
        Some(spec.desired.saturating_sub(self.size(workload)))
    }

    pub fn size(&self, workload: &Subject) -> u32 {
        self.get(workload).map_or(0, |pods| count(pods.revisions.values().map(BTreeSet::len).sum()))
    }

    /// How many pods it should have, and how many of those are unhealthy or missing.
    pub fn census(&self, workload: &Subject, world: &World, now: Timestamp) -> (u32, u32) {
        let pods = self.size(workload);
        let (unsteady, deleting) = self.get(workload).map_or((0, 0), |all| (all.unsteady(now), all.deleting));
        let (healthy, staying) = (pods.saturating_sub(unsteady), pods.saturating_sub(deleting));
        let total = workload_object(workload, world).map_or(pods, |(_, spec)| spec.desired.max(staying));
        (total, total.saturating_sub(healthy))
    }

    /// A broken pod that is deleted shows no fault while its like is starting, which is no recovery.
    pub fn is_unsettled(&self, workload: &Subject, world: &World) -> bool {
        self.suspect_pods(workload, world)
            .any(|pod| pod.meta.deleting.is_some() || pod.spec.phase == Phase::Pending)
    }
}
