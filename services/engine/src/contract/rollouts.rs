//! A new revision whose pods cannot start. Every pod that is lost meanwhile comes back broken.

use std::collections::BTreeSet;

use salve_proto::wire::pods::Phase;
use salve_proto::wire::{Kind, Place, Subject, numbers};
use salve_proto::{Guard, Name, Span, Timestamp};

use super::view::View;
use crate::model::{Assessment, Finding, Hold, Next, count, soonest};
use crate::state::topology::{Fault, SeenPod, replica_set, workload_object};

/// Holds begin at once, but nobody is paged for one failed pull.
const GRACE: Span = Span::minutes(1);
/// Kubernetes' default for a Deployment, and Salve's for the kinds that have none.
const PROGRESS_DEADLINE: Span = Span::minutes(10);
const PODS_NAMED_MAX: usize = 10;

pub struct BadRollout<'a> {
    pub workload: Subject,
    revision: &'a Name,
    broken: Vec<(SeenPod<'a>, Fault)>,
}

impl BadRollout<'_> {
    pub fn includes(&self, pod: SeenPod) -> bool {
        self.broken.iter().any(|(broken, _)| broken.meta.name == pod.meta.name)
    }

    /// A Deployment's old ReplicaSet makes its pods again from its own template. Other controllers use the new one.
    pub fn would_lose(&self, pod: SeenPod, view: &View) -> bool {
        let old = pod.spec.revision.as_ref().filter(|revision| *revision != self.revision);
        old.and_then(|old| replica_set(&self.workload, old, view.world)).is_none_or(|set| set.desired == 0)
    }

    pub fn hold(&self, cause: Subject, remaining: SeenPod) -> Hold {
        let message = format!(
            "The new pods of {} cannot start, and {} would not come back either.",
            self.workload, remaining.meta.name
        );
        Hold::new(Guard::Database, cause, message).with(numbers([("pods", count(self.broken.len()))]))
    }
}

/// One escalation for all of `rollouts`, on behalf of the workload or database `title`.
pub fn rollout_assessment(
    title: &str,
    rollouts: &[BadRollout],
    policy: Option<Name>,
    now: Timestamp,
) -> Assessment {
    let broken: Vec<_> = rollouts.iter().flat_map(|rollout| &rollout.broken).collect();
    let Some(since) = broken.iter().map(|(_, fault)| fault.since).min() else {
        return Assessment::default();
    };
    let recheck = soonest(now, broken.iter().map(|(_, fault)| fault.lapses).chain([Some(since + GRACE)]));
    if now < since + GRACE {
        return Assessment { recheck, ..Next::Wait.into() };
    }
    let named = || broken.iter().take(PODS_NAMED_MAX);
    let images: BTreeSet<_> = broken.iter().filter_map(|(_, fault)| fault.image.as_deref()).collect();
    let mut pods: Vec<_> = named().map(|(pod, _)| pod.meta.name.to_string()).collect();
    pods.extend(
        broken
            .len()
            .checked_sub(PODS_NAMED_MAX)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
    );
    let message = format!(
        "The new revision of {title} cannot start, with the image {}, in the pods {}: {} {}.",
        Vec::from_iter(images).join(", "),
        pods.join(", "),
        broken[0].0.meta.name,
        broken[0].1.description,
    );
    let advice = "Salve restarts none of them, and holds the machines under the pods that would not come back. Mend the \
                  cause, or roll back; a StatefulSet then needs its broken pods deleted.";
    let evidence = named().map(|(pod, _)| pod.seq).collect();
    Assessment {
        finding: Some(Finding { name: Name::new_static("bad-rollout"), since, policy, evidence, message }),
        recheck,
        ..Next::escalate(advice, numbers([("pods", count(broken.len()))])).into()
    }
}

/// FoundationDB's playbook reports the rollouts of its own pods.
fn is_reported_elsewhere(cluster: &Name, pod: SeenPod, view: &View) -> bool {
    pod.spec.owner.as_ref().is_some_and(|owner| owner.kind == Kind::FoundationDBCluster.as_str())
        || view.owners.member_in(&Place::of(cluster, pod.meta)).is_some()
}

/// Whether the rollout that this pod is part of has been escalated, on its workload or on its database.
fn is_reported(workload: &Subject, pod: SeenPod, view: &View) -> bool {
    let database = view.database_of(&workload.cluster, pod);
    view.ledger.incidents.get(database.as_ref().unwrap_or(workload)).is_some()
}

/// When a pod that is slow to start, and shows no other fault, counts as one that cannot.
pub fn start_deadline(workload: &Subject, pod: SeenPod, view: &View) -> Option<Timestamp> {
    let cluster = &workload.cluster;
    // A database's playbook knows better how long its members may take.
    if pod.spec.ready
        || pod.meta.deleting.is_some()
        || pod.is_on_failed_node(cluster, view.world)
        || view.database_of(cluster, pod).is_some()
    {
        return None;
    }
    let began = if pod.spec.phase == Phase::Running {
        let starts = pod.spec.containers.iter().filter_map(|container| container.running_since);
        // One that turned unready after it started has been Ready.
        starts.max().filter(|started| pod.spec.ready_since <= *started)?
    } else {
        (!pod.spec.awaited_mounts.is_empty()).then_some(pod.spec.ready_since)?
    };
    let allowed = workload_object(workload, view.world).and_then(|(_, spec)| spec.progress_deadline);
    Some(began + allowed.unwrap_or(PROGRESS_DEADLINE))
}

fn overdue(workload: &Subject, pod: SeenPod, view: &View) -> Option<Fault> {
    let deadline = start_deadline(workload, pod, view).filter(|deadline| *deadline <= view.now)?;
    let description = match pod.spec.awaited_mounts.as_slice() {
        [] => "runs, but has not become Ready".to_owned(),
        mounts => format!("has not started, and must first mount {}", mounts.join(", ")),
    };
    let image = pod.spec.containers.first().map(|container| container.image.clone());
    Some(Fault { image, ..Fault::new("never-ready", deadline - GRACE, description) })
}

/// No pod of its new revision is well yet, so if this one never starts, the rollout is reported and not the pod.
pub fn is_on_trial(workload: &Subject, pod: SeenPod, view: &View) -> bool {
    let Some((all, revision)) = view.topology.workloads.get(workload).zip(pod.spec.revision.as_ref()) else {
        return false;
    };
    start_deadline(workload, pod, view).is_some()
        && !is_reported_elsewhere(&workload.cluster, pod, view)
        && view.topology.revisions.is_new(workload, all, revision, view.world)
        && !all.has_ready(revision)
}

fn failure_to_start(workload: &Subject, pod: SeenPod, view: &View) -> Option<Fault> {
    let fault = view.fault_of(&workload.cluster, pod).filter(|fault| fault.image.is_some());
    fault.or_else(|| overdue(workload, pod, view))
}

/// Whether [`bad_rollout`] includes this pod, without a look at all the others.
pub fn is_in_bad_rollout(workload: &Subject, pod: SeenPod, view: &View) -> bool {
    let Some(all) = view.topology.workloads.get(workload) else { return false };
    let revision = pod.spec.revision.clone().unwrap_or_default();
    let has_healthy = all.has_steady(&revision, view.now);
    view.topology.revisions.is_new(workload, all, &revision, view.world)
        && !is_reported_elsewhere(&workload.cluster, pod, view)
        && (!has_healthy || is_reported(workload, pod, view))
        && failure_to_start(workload, pod, view).is_some_and(|fault| !has_healthy || fault.advice.is_some())
}

/// Some pods of a new revision cannot start, and none of it is healthy. Once reported, it lasts until the
/// last of them starts, since each kubelet pulls again in its own time.
pub fn bad_rollout<'a>(workload: &Subject, view: &View<'a>) -> Option<BadRollout<'a>> {
    let all = view.topology.workloads.get(workload).filter(|all| !all.suspects.is_empty())?;
    let mut new = all
        .revisions
        .iter()
        .filter(|(revision, _)| view.topology.revisions.is_new(workload, all, revision, view.world));
    new.find_map(|(revision, pods)| {
        let (mut broken, mut has_healthy) = (Vec::new(), false);
        for (_, name) in pods {
            let pod = SeenPod::get(view.world, &workload.cluster, &workload.namespace, name)?;
            let is_steady = pod.is_steady(view.now);
            if is_steady && !is_reported(workload, pod, view)
                || is_reported_elsewhere(&workload.cluster, pod, view)
            {
                return None;
            }
            has_healthy |= is_steady;
            broken.extend(failure_to_start(workload, pod, view).map(|fault| (pod, fault)));
        }
        // Beside a healthy pod of its revision, a crash is the pod's own, and a restart may help.
        broken.retain(|(_, fault)| !has_healthy || fault.advice.is_some());
        (!broken.is_empty()).then(|| BadRollout { workload: workload.clone(), revision, broken })
    })
}
