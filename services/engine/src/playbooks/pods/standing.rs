//! Why there is no decision on a pod or a workload.

use salve_proto::wire::Place;

use super::memory::Pods;
use super::workload::policy_of;
use crate::contract::View;
use crate::model::{POD, Standing};
use crate::state::topology::{SeenPod, workload_object};

const UNSELECTED: &str = "No WorkloadPolicy selects it.";
const SEE_THE_OTHER: &str = "`salve status` lists the incident that covers it, if there is one yet.";

pub(super) fn of(pods: &Pods, view: &View) -> Option<Standing> {
    let (subject, world) = (view.subject, view.world);
    let (pod, standing) = if subject.kind == POD {
        let pod = SeenPod::get(world, &subject.cluster, &subject.namespace, &subject.name)?;
        (Some(pod), of_pod(pods, pod, view).citing([pod.seq]))
    } else {
        let (pod, object) =
            (view.topology.workloads.any_pod(subject, world), workload_object(subject, world));
        if pod.is_none() && object.is_none() {
            return None;
        }
        let (total, unhealthy) = view.topology.workloads.census(subject, world, view.now);
        let standing = Standing::of_group(subject, "pods", unhealthy, total);
        (pod, standing.citing(object.map(|(object, _)| object.seq)))
    };
    // A policy selects pods, so nothing can be said of a workload that has none.
    let Some(pod) = pod else { return Some(standing) };
    if let Some(database) = view.database_of(&subject.cluster, pod) {
        let message = format!("It belongs to {database}, whose members are repaired as a replica set.");
        return Some(Standing::waiting(message, "Ask for a member by its name."));
    }
    let policy = policy_of(&subject.cluster, pod, world).map(|(policy, _)| policy);
    if let (None, Some(group)) = (policy, view.owners.member_in(&Place::of(&subject.cluster, pod.meta))) {
        let message = format!("{UNSELECTED} Its database is repaired by process group, such as {group}.");
        let advice = format!("See `salve explain {}`.", group.arguments());
        return Some(Standing::uncovered(message, advice).citing([pod.seq]));
    }
    Some(
        standing.citing(policy.map(|policy| policy.seq)).under(policy.map(|policy| &policy.meta), UNSELECTED),
    )
}

fn of_pod(pods: &Pods, pod: SeenPod, view: &View) -> Standing {
    let (cluster, name, since) = (&view.subject.cluster, pod.meta.qualified_name(), pod.spec.ready_since);
    if pod.spec.is_finished() {
        return Standing::gone(format!("Pod {name} has finished, so there is nothing to restart."));
    }
    let fault = view.fault_of(cluster, pod);
    let fact = match &fault {
        Some(fault) => format!("Pod {name} {}. That began at {}.", fault.description, fault.since),
        None if pod.spec.ready => {
            return Standing::healthy(format!("Pod {name} has been Ready since {since}."));
        }
        None => format!("Pod {name} has not been Ready since {since}."),
    };
    let timeout = policy_of(cluster, pod, view.world).map(|(_, policy)| policy.timeout);
    match (pods.spoken_for(pod, view), fault.zip(timeout)) {
        (Some(why), _) => Standing::waiting(format!("{fact} {why}"), SEE_THE_OTHER),
        (None, Some((fault, timeout))) => Standing::pending(
            format!("{fact} The timeout is {timeout}."),
            fault.since + timeout,
            view.subject,
        ),
        (None, None) => Standing::waiting(
            fact,
            format!(
                "Look at its readiness probe. Salve restarts no pod for that alone, unless `salve request {} --reason ...` asks.",
                view.subject.arguments()
            ),
        ),
    }
}
