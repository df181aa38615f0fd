//! Which of a workload's revisions is the new one.

use std::collections::BTreeMap;

use salve_proto::wire::pods::Run;
use salve_proto::wire::{Playbook, Subject};
use salve_proto::{Name, Timestamp};
use serde::{Deserialize, Serialize};

use super::pods::{SeenPod, replica_set, workload_object, workload_of};
use super::workloads::{WorkloadPods, Workloads};
use crate::state::world::{Change, World};

/// By workload.
#[derive(Default, Serialize, Deserialize)]
pub struct Revisions(BTreeMap<Subject, History>);

/// What a workload's present pods no longer show.
#[derive(Default, Serialize, Deserialize)]
struct History {
    /// The revisions of the last two kinds of pod that went, newest first.
    departed: [Option<Name>; 2],
    /// A pod of this revision has run well, so its later faults are not the rollout's.
    proven: Option<Name>,
}

impl Revisions {
    pub(super) fn remember(&mut self, change: &Change, now: Timestamp, workloads: &Workloads, world: &World) {
        let old = change.old.and_then(SeenPod::new);
        let workload = match old {
            Some(old) => workload_of(change.cluster, old),
            None if change.new.is_none() => Some(Subject::of(Playbook::Pods, change.cluster, change.meta)),
            None => None,
        };
        let Some(workload) = workload else { return };
        if workloads.get(&workload).is_none() && workload_object(&workload, world).is_none() {
            self.0.remove(&workload);
            return;
        }
        let Some((old, revision)) = old.and_then(|old| Some((old, old.spec.revision.clone()?))) else {
            return;
        };
        if old.is_steady(now) && old.spec.ready_since + Run::LONG <= now {
            self.0.entry(workload.clone()).or_default().proven = Some(revision.clone());
        }
        if change.new.is_none_or(|new| new.meta.uid != old.meta.uid) {
            let [last, earlier] = &mut self.0.entry(workload).or_default().departed;
            if last.as_ref() != Some(&revision) {
                *earlier = last.replace(revision);
            }
        }
    }

    pub fn is_new(&self, workload: &Subject, pods: &WorkloadPods, revision: &Name, world: &World) -> bool {
        let history = self.0.get(workload);
        if history.is_some_and(|history| history.proven.as_ref() == Some(revision)) {
            return false;
        }
        let rolling_to = workload_object(workload, world).and_then(|(_, spec)| spec.rolling_to.as_ref());

        let mut departed = history.iter().flat_map(|history| history.departed.iter().flatten());
        let follows_another = pods.revisions.len() > 1 || departed.any(|other| other != revision);
        rolling_to == Some(revision) || follows_another && is_latest(workload, pods, revision, world)
    }
}

/// By its controller's numbers. Only without them by the age of pods, since an old revision gets new pods too.
fn is_latest(workload: &Subject, pods: &WorkloadPods, revision: &Name, world: &World) -> bool {
    let spec = workload_object(workload, world).map(|(_, spec)| spec);
    if let Some(rolling_to) = spec.and_then(|spec| spec.rolling_to.as_ref()) {
        return rolling_to == revision;
    }
    let of_youngest_pod = || {
        let (_, name) = pods.revisions.get(revision)?.last()?;
        SeenPod::get(world, &workload.cluster, &workload.namespace, name)?.spec.revision_number
    };
    let number =
        replica_set(workload, revision, world).map_or_else(of_youngest_pod, |set| set.revision_number);
    if let Some((number, latest)) = number.zip(spec.and_then(|spec| spec.revision_number)) {
        return number >= latest;
    }
    let began = |revision: &Name| pods.revisions.get(revision)?.first().map(|(created, _)| *created);
    pods.revisions.keys().all(|other| began(other) <= began(revision))
}
