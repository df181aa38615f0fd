//! The pods of one controller, their policy, and their short circuit.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::pods::{self, Policy, Workload};
use salve_proto::wire::{Kind, Playbook, Subject};
use salve_proto::{Name, Timestamp};

use super::{Pods, SeenPod, body};
use crate::playbook::Gate;
use crate::schedule::remove_from;
use crate::tally::{Move, count};
use crate::view::View;
use crate::world::{Seen, World};

/// The unfinished pods of a workload.
#[derive(Default)]
pub(super) struct Group {
    /// Oldest first. Pods without a revision are under the empty name.
    pub revisions: BTreeMap<Name, BTreeSet<(Timestamp, Name)>>,
    /// Those that are not plainly healthy. Only these are ever looked through.
    pub suspects: BTreeSet<Name>,
}

impl Group {
    pub fn index(&mut self, direction: Move, pod: SeenPod) {
        let (revision, name) = (pod.spec.revision.clone().unwrap_or_default(), &pod.meta.name);
        let entry = (pod.meta.created, name.clone());
        if direction == Move::In {
            self.revisions.entry(revision).or_default().insert(entry);
            self.suspects.extend(pod.is_suspect().then(|| name.clone()));
        } else {
            remove_from(&mut self.revisions, &revision, &entry);
            self.suspects.remove(name);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.revisions.is_empty()
    }

    fn len(&self) -> u32 {
        count(self.revisions.values().map(BTreeSet::len).sum())
    }
}

pub fn workload_of(cluster: &Name, pod: SeenPod) -> Option<Subject> {
    let owner = pod.spec.owner.as_ref()?;
    Some(Subject::new(Playbook::Pods, cluster, &owner.kind, &pod.meta.namespace, &owner.name))
}

/// `None` too for the kinds of controller that are not watched.
pub(super) fn workload_object<'a>(workload: &Subject, world: &'a World) -> Option<(&'a Seen, &'a Workload)> {
    let kinds = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
    let kind = kinds.into_iter().find(|kind| kind.as_str() == workload.kind)?;
    let object = world.objects(&workload.cluster).get(kind, &workload.namespace, &workload.name)?;
    if let pods::Object::Workload(spec) = body(object)? { Some((object, spec)) } else { None }
}

/// Of several that select the pod, the one that allows least.
pub(super) fn policy_of<'a>(cluster: &str, pod: SeenPod, world: &'a World) -> Option<(&'a Seen, &'a Policy)> {
    let selecting = world.policies(cluster, Kind::WorkloadPolicy).filter_map(|object| {
        let pods::Object::Policy(policy) = body(object)? else { return None };
        let namespace = &object.meta.namespace;
        let in_namespace = namespace.is_empty() || *namespace == pod.meta.namespace;
        (in_namespace && policy.selector.matches(pod.meta)).then_some((object, policy))
    });
    let objects = world.objects(cluster);
    selecting
        .min_by_key(|(object, policy)| (!objects.pauses(&object.meta), policy.mode.is_none(), policy.mode))
}

impl Pods {
    pub(super) fn any_pod<'a>(&self, workload: &Subject, world: &'a World) -> Option<SeenPod<'a>> {
        let oldest = || Some(&self.groups.get(workload)?.revisions.values().next()?.first()?.1);
        SeenPod::get(
            world,
            &workload.cluster,
            &workload.namespace,
            self.suspects(workload).next().or_else(oldest)?,
        )
    }

    pub(super) fn suspect_pods<'a>(
        &'a self,
        workload: &'a Subject,
        world: &'a World,
    ) -> impl Iterator<Item = SeenPod<'a>> {
        self.suspects(workload)
            .filter_map(|name| SeenPod::get(world, &workload.cluster, &workload.namespace, name))
    }

    /// How many pods it should have, and how many of those are unhealthy or missing.
    pub(super) fn census(&self, workload: &Subject, view: &View) -> (u32, u32) {
        let pods = self.groups.get(workload).map_or(0, Group::len);
        let suspects = || self.suspect_pods(workload, view.world);
        let healthy = pods.saturating_sub(count(suspects().filter(|pod| !pod.is_steady(view.now)).count()));
        let staying =
            pods.saturating_sub(count(suspects().filter(|pod| pod.meta.deleting.is_some()).count()));
        let total = workload_object(workload, view.world).map_or(pods, |(_, spec)| spec.desired.max(staying));
        (total, total.saturating_sub(healthy))
    }

    pub(super) fn workload_gate(&self, workload: &Subject, view: &View) -> Gate {
        let pod = self.any_pod(workload, view.world);
        let pod = pod.filter(|pod| !crate::mongodb::has_member(view.world, &workload.cluster, pod.meta));
        let Some((object, policy)) = pod.and_then(|pod| policy_of(&workload.cluster, pod, view.world)) else {
            return Gate { open: true, ..Gate::default() };
        };
        let (total, unhealthy) = self.census(workload, view);
        let (most, limit) = (policy.max_unhealthy, policy.max_unhealthy.of(total));
        Gate {
            open: unhealthy <= limit,
            unhealthy,
            total,
            limit,
            message: format!(
                "{unhealthy} of {total} pods of {workload} are unhealthy and maxUnhealthy {most} allows {limit}."
            ),
            cool_down: None,
            mode: policy.mode,
            policy: (!view.world.is_from_file(object)).then(|| object.meta.reference()),
        }
    }
}
