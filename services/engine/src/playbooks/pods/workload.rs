//! A workload's policy, its short circuit, and its rollouts.

use salve_proto::wire::pods::{self, Policy};
use salve_proto::wire::{Kind, Meta, Subject};

use crate::contract::{View, bad_rollout, is_on_trial, rollout_assessment, start_deadline};
use crate::model::{Assessment, Circuit, Next, soonest};
use crate::state::topology::{SeenPod, pod_body, workload_object};
use crate::state::world::{Seen, World};

/// Of several that select the pod, the one that allows least.
pub(super) fn policy_of<'a>(cluster: &str, pod: SeenPod, world: &'a World) -> Option<(&'a Seen, &'a Policy)> {
    let selecting = world
        .policies_over(cluster, &[Kind::WorkloadPolicy], &pod.meta.namespace)
        .into_iter()
        .filter_map(|object| {
            let pods::Object::Policy(policy) = pod_body(object)? else { return None };
            let namespace = &object.meta.namespace;
            let in_namespace = namespace.is_empty() || *namespace == pod.meta.namespace;
            (in_namespace && policy.selector.matches(pod.meta)).then_some((object, policy))
        });
    let objects = world.objects(cluster);
    selecting
        .min_by_key(|(object, policy)| (!objects.pauses(&object.meta), policy.mode.is_none(), policy.mode))
}

pub(super) fn workload_circuit(workload: &Subject, view: &View) -> Circuit {
    let pod = view.topology.workloads.any_pod(workload, view.world);
    let pod = pod.filter(|pod| view.database_of(&workload.cluster, *pod).is_none());
    let Some((object, policy)) = pod.and_then(|pod| policy_of(&workload.cluster, pod, view.world)) else {
        return Circuit { open: true, ..Circuit::default() };
    };
    let (total, unhealthy) = view.topology.workloads.census(workload, view.world, view.now);
    let (most, limit) = (policy.max_unhealthy, policy.max_unhealthy.of(total));
    Circuit {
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

pub(super) fn assess_workload(workload: &Subject, view: &View) -> Assessment {
    let object: Option<&Meta> = workload_object(workload, view.world).map(|(object, _)| &object.meta);
    let pod = view.topology.workloads.any_pod(workload, view.world);
    let assessment = match pod {
        None if object.is_none() => Next::Gone.into(),
        Some(pod) if view.database_of(&workload.cluster, pod).is_some() => {
            Assessment { why_over: Some("It is now repaired as part of its database."), ..Next::Gone.into() }
        }
        _ => {
            let policy = pod.and_then(|pod| policy_of(&workload.cluster, pod, view.world));
            let policy = policy.map(|(policy, _)| policy.meta.qualified_name().into());
            let rollout = bad_rollout(workload, view);
            let starting = || view.topology.workloads.suspect_pods(workload, view.world);
            let is_unsettled = || {
                view.topology.workloads.is_unsettled(workload, view.world)
                    || starting().any(|pod| is_on_trial(workload, pod, view))
            };
            let judged = match rollout {
                None if is_unsettled() => Next::Wait.into(),
                _ => rollout_assessment(&workload.to_string(), rollout.as_slice(), policy, view.now),
            };
            let deadlines = starting().map(|pod| start_deadline(workload, pod, view));
            Assessment { recheck: soonest(view.now, deadlines.chain([judged.recheck])), ..judged }
        }
    };
    Assessment {
        uid: object.map(|meta| meta.uid.clone()).unwrap_or_default(),
        object: object.map(Meta::reference),
        ..assessment
    }
}
