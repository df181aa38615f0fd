//! Why there is no decision on a pod or a workload.

use salve_proto::wire::Place;

use super::workload::{policy_of, workload_object};
use super::{POD, Pods, SeenPod};
use crate::status::Checkup;
use crate::view::View;

const UNSELECTED: &str = "No WorkloadPolicy selects it.";
const SEE_THE_OTHER: &str = "`salve status` lists the incident that covers it, if there is one yet.";

pub(super) fn of(pods: &Pods, view: &View) -> Option<Checkup> {
    let (subject, world) = (view.subject, view.world);
    let (pod, checkup) = if subject.kind == POD {
        let pod = SeenPod::get(world, &subject.cluster, &subject.namespace, &subject.name)?;
        (Some(pod), of_pod(pods, pod, view).citing([pod.seq]))
    } else {
        let (pod, object) = (pods.any_pod(subject, world), workload_object(subject, world));
        if pod.is_none() && object.is_none() {
            return None;
        }
        let (total, unhealthy) = pods.census(subject, view);
        let checkup = Checkup::of_group(subject, "pods", unhealthy, total);
        (pod, checkup.citing(object.map(|(object, _)| object.seq)))
    };
    // A policy selects pods, so nothing can be said of a workload that has none.
    let Some(pod) = pod else { return Some(checkup) };
    if let Some(database) = crate::mongodb::database_of(world, &subject.cluster, pod.meta) {
        let message = format!("It belongs to {database}, whose members are repaired as a replica set.");
        return Some(Checkup::waiting(message, "Give a member's name to `salve explain`."));
    }
    let policy = policy_of(&subject.cluster, pod, world).map(|(policy, _)| policy);
    if let (None, Some(group)) = (policy, view.playbooks.fdb.group_in(&Place::of(&subject.cluster, pod.meta)))
    {
        let message = format!("{UNSELECTED} Its database is repaired by process group, such as {group}.");
        return Some(
            Checkup::uncovered(message, "Give that group's name to `salve explain`.").citing([pod.seq]),
        );
    }
    Some(checkup.citing(policy.map(|policy| policy.seq)).under(policy.map(|policy| &policy.meta), UNSELECTED))
}

fn of_pod(pods: &Pods, pod: SeenPod, view: &View) -> Checkup {
    let (cluster, name, since) = (&view.subject.cluster, pod.meta.qualified_name(), pod.spec.ready_since);
    if pod.spec.is_finished() {
        return Checkup::gone(format!("Pod {name} has finished, so there is nothing to restart."));
    }
    let symptom = pods.symptom(cluster, pod, view.now);
    let fact = match &symptom {
        Some(symptom) => format!("Pod {name} {}. That began at {}.", symptom.description, symptom.since),
        None if pod.spec.ready => {
            return Checkup::healthy(format!("Pod {name} has been Ready since {since}."));
        }
        None => format!("Pod {name} has not been Ready since {since}."),
    };
    let timeout = policy_of(cluster, pod, view.world).map(|(_, policy)| policy.timeout);
    match (pods.spoken_for(pod, view), symptom.zip(timeout)) {
        (Some(why), _) => Checkup::waiting(format!("{fact} {why}"), SEE_THE_OTHER),
        (None, Some((symptom, timeout))) => {
            Checkup::pending(format!("{fact} The timeout is {timeout}."), symptom.since + timeout)
        }
        (None, None) => Checkup::waiting(
            fact,
            "Look at its readiness probe. Salve restarts no pod for that alone, unless `salve request` asks.",
        ),
    }
}
