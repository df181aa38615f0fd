//! Pods: restarts, and rollouts that cannot start.

mod memory;
mod restart;
mod standing;
#[cfg(test)]
pub mod tests;
mod veto;
mod workload;

use std::collections::BTreeMap;

use salve_proto::wire::{Action, Command, Ending, Kind, Playbook, Subject};
use salve_proto::{Name, Timestamp};

use crate::contract::{Rules, View};
use crate::model::{Assessment, Circuit, POD, Standing, in_cluster};
use crate::state::State;
use crate::state::ledger::Repair;
use crate::state::schedule::{Schedule, WOKEN_AT_ONCE_MAX};
use crate::state::topology::{PodHost, PodOwners, SeenPod, Topology, deployment_of, workload_of};
use crate::state::world::{Change, Move, World};

pub use memory::Pods;

fn pod_subject(of: &Subject, name: &str) -> Subject {
    Subject::new(Playbook::Pods, &of.cluster, POD, &of.namespace, name)
}

impl Pods {
    fn index(
        &mut self,
        direction: Move,
        change: &Change,
        State { topology, ledger, .. }: &State,
        wake: &mut Schedule,
    ) {
        let pod = direction.version(change).and_then(SeenPod::new);
        let Some(pod) = pod.filter(|pod| !pod.spec.is_finished()) else { return };
        if wake.is_deaf() && pod.spec.owner.is_some() {
            return;
        }
        let subject = Subject::of(Playbook::Pods, change.cluster, pod.meta);
        if let Some(workload) = workload_of(change.cluster, pod) {
            self.note_change(workload, topology, wake);
        } else if direction == Move::In && pod.is_suspect() {
            self.strays.insert(subject.clone(), ());
        } else {
            self.strays.remove(&subject);
        }
        if pod.is_suspect() || ledger.knows(&subject) {
            wake.subject(subject);
        }
    }

    fn note_change(&self, workload: Subject, topology: &Topology, wake: &mut Schedule) {
        let suspects = topology.workloads.get(&workload).map_or(0, |pods| pods.suspects.len());
        if suspects > WOKEN_AT_ONCE_MAX {
            wake.pool(workload.clone());
            wake.sweep_in_time(workload, suspects);
        } else {
            self.wake_workload(workload, topology, wake);
        }
    }

    fn wake_workload(&self, workload: Subject, topology: &Topology, wake: &mut Schedule) {
        for name in self.restarts.get(&workload).into_iter().flat_map(BTreeMap::keys) {
            wake.subject(pod_subject(&workload, name));
        }
        // Whether a rollout is bad depends on all of its pods.
        if let Some(pods) = topology.workloads.get(&workload).filter(|pods| pods.revisions.len() > 1) {
            wake.subjects(pods.suspects.iter().map(|name| pod_subject(&workload, name)));
        }
        wake.waiters(&workload);
        wake.pool(workload.clone());
        wake.subject(workload);
    }
}

impl Rules for Pods {
    fn before(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        self.index(Move::Out, change, state, wake);
    }

    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        let (cluster, topology) = (change.cluster, &state.topology);
        self.index(Move::In, change, state, wake);
        if wake.is_deaf() {
            return;
        }
        match change.meta.kind {
            Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet => {
                self.note_change(Subject::of(Playbook::Pods, cluster, change.meta), topology, wake);
            }
            Kind::ReplicaSet => {
                if let Some(deployment) = deployment_of(cluster, change.meta) {
                    self.note_change(deployment, topology, wake);
                }
            }
            Kind::WorkloadPolicy | Kind::DatabasePolicy | Kind::PerconaServerMongoDB => {
                self.wake_all(cluster, state, wake);
            }
            Kind::Node => {
                let host = PodHost { cluster: cluster.clone(), name: change.meta.name.clone() };
                for pod in topology.hosts.pods_on(&host, &state.world).filter(SeenPod::is_suspect) {
                    wake.subject(Subject::of(Playbook::Pods, cluster, pod.meta));
                    wake.subjects(workload_of(cluster, pod));
                }
            }
            _ => {}
        }
    }

    fn remember(&mut self, change: &Change, _: Timestamp, _: &State, _: &mut Schedule) {
        if let Some(new) = change.new.and_then(SeenPod::new).filter(|_| !change.is_same_life()) {
            self.note_replacement(change.cluster, new);
        } else if change.new.is_none() && change.meta.kind == Kind::Pod {
            self.heirs.remove(&Subject::of(Playbook::Pods, change.cluster, change.meta));
        }
    }

    fn wake_all(&self, cluster: &Name, State { topology, .. }: &State, wake: &mut Schedule) {
        for workload in topology.workloads.troubled_in(cluster) {
            wake.subjects(topology.workloads.suspects(workload).map(|name| pod_subject(workload, name)));
            self.wake_workload(workload.clone(), topology, wake);
        }
        wake.subjects(in_cluster(&self.strays, Playbook::Pods, cluster).map(|(stray, ())| stray.clone()));
    }

    fn sweep(&self, workload: &Subject, state: &State, wake: &mut Schedule) {
        self.wake_workload(workload.clone(), &state.topology, wake);
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        if subject.kind == POD {
            self.assess_pod(subject, view)
        } else {
            workload::assess_workload(subject, view)
        }
    }

    fn circuit(&self, pool: &Subject, view: &View) -> Option<Circuit> {
        Some(workload::workload_circuit(pool, view))
    }

    fn taken(&mut self, command: &Command, _: Timestamp, state: &State, _: &mut Schedule) {
        self.note_restart(&command.target, &state.world);
    }

    fn ended(
        &mut self,
        subject: &Subject,
        repair: &Repair,
        _: Ending,
        _: Timestamp,
        _: &State,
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

    fn standing(&self, _: &Subject, view: &View) -> Option<Standing> {
        standing::of(self, view)
    }

    fn lines_in<'a>(&'a self, cluster: &'a Name) -> Vec<(&'a Subject, &'a Subject)> {
        in_cluster(&self.heirs, Playbook::Pods, cluster).collect()
    }

    fn requestable(&self, subject: &Subject) -> &'static [Action] {
        if subject.kind == POD { &[Action::RestartPod] } else { &[] }
    }

    fn find(&self, cluster: &Name, name: &str, world: &World, owners: &dyn PodOwners) -> Vec<Subject> {
        let kinds = [Kind::Pod, Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
        let found = kinds.into_iter().flat_map(|kind| world.objects(cluster).named(kind, name));
        let own = found.filter(|found| owners.database_of(cluster, &found.meta, world).is_none());
        own.map(|found| Subject::of(Playbook::Pods, cluster, &found.meta)).collect()
    }
}
