//! Pods: what is wrong with them, restarts, and rollouts that cannot start.

mod checkup;
mod hosts;
mod restart;
mod rollout;
mod symptom;
#[cfg(test)]
pub mod tests;
mod workload;

use std::collections::BTreeMap;

use salve_proto::wire::pods::{self, Pod};
use salve_proto::wire::{Body, Command, Ending, Kind, Meta, Object, Place, Playbook, Subject};
use salve_proto::{Name, Timestamp};
use serde::{Deserialize, Serialize};

use self::hosts::ByHost;
use self::restart::Restart;
use self::rollout::History;
use self::symptom::CalmRestarts;
use self::workload::Group;
use crate::ledger::Repair;
use crate::playbook::{Assessment, Gate, Rules};
use crate::schedule::{Schedule, in_cluster};
use crate::status::Checkup;
use crate::tally::Move;
use crate::view::View;
use crate::world::{Change, Seen, World};
pub use hosts::{Host, claim_volume, hosts_of, volume};
pub use restart::{RESTART_POD, is_on_failed_node, left_alone, observed_eviction};
pub use rollout::{BadRollout, rollout_assessment};
pub use symptom::Symptom;
pub use workload::workload_of;

const POD: &str = Kind::Pod.as_str();

#[derive(Default, Serialize, Deserialize)]
pub struct Pods {
    calm: CalmRestarts,
    /// By workload.
    histories: BTreeMap<Subject, History>,
    /// The open repairs, by workload and then by the name of the evicted pod.
    restarts: BTreeMap<Subject, BTreeMap<Name, Restart>>,
    #[serde(skip)]
    groups: BTreeMap<Subject, Group>,
    /// The pods without a controller that may have a fault.
    #[serde(skip)]
    strays: BTreeMap<Subject, ()>,
    #[serde(skip)]
    by_host: ByHost,
}

/// A stored pod, with its body at hand.
#[derive(Clone, Copy)]
pub struct SeenPod<'a> {
    pub meta: &'a Meta,
    pub spec: &'a Pod,
    pub seq: u64,
}

fn body(object: &Object) -> Option<&pods::Object> {
    if let Body::Pods(body) = &object.body { Some(body) } else { None }
}

impl<'a> SeenPod<'a> {
    pub fn new(seen: &'a Seen) -> Option<Self> {
        let pods::Object::Pod(spec) = body(seen)? else { return None };
        Some(Self { meta: &seen.meta, spec, seq: seen.seq })
    }

    pub fn get(world: &'a World, cluster: &str, namespace: &str, name: &str) -> Option<Self> {
        Self::new(world.objects(cluster).get(Kind::Pod, namespace, name)?)
    }

    pub fn at(world: &'a World, place: &Place) -> Option<Self> {
        Self::new(world.at(place)?)
    }

    pub fn is_steady(&self, now: Timestamp) -> bool {
        self.meta.deleting.is_none() && self.spec.is_steady(now)
    }

    /// False only for a pod that is healthy whatever the time.
    fn is_suspect(&self) -> bool {
        let has_restarted = self.spec.containers.iter().any(|container| container.steady_from().is_some());
        !self.spec.ready || self.meta.deleting.is_some() || has_restarted
    }
}

fn pod_subject(of: &Subject, name: &str) -> Subject {
    Subject::new(Playbook::Pods, &of.cluster, POD, &of.namespace, name)
}

impl Pods {
    fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen, wake: &mut Schedule) {
        self.by_host.index(direction, cluster, seen);
        let Some(pod) = SeenPod::new(seen).filter(|pod| !pod.spec.is_finished()) else { return };
        let subject = Subject::of(Playbook::Pods, cluster, pod.meta);
        match (workload_of(cluster, pod), direction) {
            (Some(workload), _) => {
                let group = self.groups.entry(workload.clone()).or_default();
                group.index(direction, pod);
                if group.is_empty() {
                    self.groups.remove(&workload);
                }
                self.wake_workload(workload, wake);
            }
            (None, Move::In) if pod.is_suspect() => _ = self.strays.insert(subject.clone(), ()),
            (None, _) => _ = self.strays.remove(&subject),
        }
        wake.subject(subject);
    }

    fn wake_workload(&self, workload: Subject, wake: &mut Schedule) {
        let restarts = self.restarts.get(&workload).into_iter().flat_map(BTreeMap::keys);
        restarts.for_each(|name| wake.subject(pod_subject(&workload, name)));
        if self.groups.get(&workload).is_some_and(|group| group.revisions.len() > 1) {
            // Whether a rollout is bad depends on all of its pods.
            self.suspects(&workload).for_each(|name| wake.subject(pod_subject(&workload, name)));
        }
        wake.waiters(&workload);
        wake.pool(workload.clone());
        wake.subject(workload);
    }

    fn suspects<'a>(&'a self, workload: &Subject) -> impl Iterator<Item = &'a Name> + use<'a> {
        self.groups.get(workload).into_iter().flat_map(|group| &group.suspects)
    }
}

impl Rules for Pods {
    fn before(&mut self, change: &Change, _: &World, wake: &mut Schedule) {
        change.old.inspect(|old| self.index(Move::Out, change.cluster, old, wake));
    }

    fn after(&mut self, change: &Change, world: &World, wake: &mut Schedule) {
        change.new.inspect(|new| self.index(Move::In, change.cluster, new, wake));
        match change.meta.kind {
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => {
                self.wake_workload(Subject::of(Playbook::Pods, change.cluster, change.meta), wake);
            }
            Kind::WorkloadPolicy | Kind::DatabasePolicy | Kind::PerconaServerMongoDB => {
                self.wake_all(change.cluster, world, wake);
            }
            Kind::Node => {
                let host = Host { cluster: change.cluster.clone(), name: change.meta.name.clone() };
                let suspects = self.pods_on(&host, world).filter(SeenPod::is_suspect);
                suspects.for_each(|pod| wake.subject(Subject::of(Playbook::Pods, change.cluster, pod.meta)));
            }
            _ => {}
        }
    }

    fn remember(&mut self, change: &Change, now: Timestamp, world: &World, _: &mut Schedule) {
        let (old, new) = (change.old.and_then(SeenPod::new), change.new.and_then(SeenPod::new));
        let is_same_life = old.zip(new).is_some_and(|(old, new)| old.meta.uid == new.meta.uid);
        if old.or(new).is_some() {
            self.calm.remember(Place::of(change.cluster, change.meta), new, is_same_life);
        }
        self.remember_revisions(change, now, world);
        if let Some(new) = new.filter(|_| !is_same_life) {
            self.note_replacement(change.cluster, new);
        }
    }

    fn wake_all(&self, cluster: &Name, _: &World, wake: &mut Schedule) {
        for (workload, group) in in_cluster(&self.groups, Playbook::Pods, cluster) {
            group.suspects.iter().for_each(|name| wake.subject(pod_subject(workload, name)));
            if !group.suspects.is_empty() {
                self.wake_workload(workload.clone(), wake);
            }
        }
        in_cluster(&self.strays, Playbook::Pods, cluster).for_each(|(stray, ())| wake.subject(stray.clone()));
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        if subject.kind == POD { self.assess_pod(subject, view) } else { self.assess_workload(subject, view) }
    }

    fn gate(&self, pool: &Subject, view: &View) -> Option<Gate> {
        Some(self.workload_gate(pool, view))
    }

    fn taken(&mut self, command: &Command, _: Timestamp, world: &World, _: &mut Schedule) {
        self.note_restart(&command.target, world);
    }

    fn ended(
        &mut self,
        subject: &Subject,
        repair: &Repair,
        _: Ending,
        _: Timestamp,
        _: &World,
        _: &mut Schedule,
    ) {
        for workload in repair.claims.slots.iter().map(|slot| &slot.scope) {
            let restarts = self.restarts.entry(workload.clone()).or_default();
            restarts.remove(&subject.name);
            if restarts.is_empty() {
                self.restarts.remove(workload);
            }
        }
    }

    fn checkup(&self, _: &Subject, view: &View) -> Option<Checkup> {
        checkup::of(self, view)
    }

    fn requestable(&self, subject: &Subject) -> &'static [&'static str] {
        if subject.kind == POD { &[RESTART_POD] } else { &[] }
    }

    fn find(&self, cluster: &Name, name: &str, world: &World) -> Vec<Subject> {
        let kinds = [Kind::Pod, Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
        let found = kinds.into_iter().flat_map(|kind| world.objects(cluster).named(kind, name));
        let own = found.filter(|found| !crate::mongodb::has_member(world, cluster, &found.meta));
        own.map(|found| Subject::of(Playbook::Pods, cluster, &found.meta)).collect()
    }
}
