//! Bars the steps that could leave the cluster without a Salve, since nobody would be left to undo them.

use salve_adapters::api::{ApiError, CLAIM, NODE, POD, Scope, VOLUME};
use salve_adapters::json::Json;
use salve_adapters::meta;
use salve_proto::wire::machines::Change;
use salve_proto::wire::{Command, Effect};
use serde_json::Value;

use crate::cluster::Cluster;
use crate::placement::{fits, is_ready, outlives_its_node};

/// The chart's pods that a repair needs.
const SERVICES: &str =
    "app.kubernetes.io/name=salve,app.kubernetes.io/component in (run,planner,watcher,executor)";

/// What a step does to the pods that it hits.
#[derive(Clone, Copy, PartialEq)]
enum Harm {
    /// A successor may start on the same node.
    Restarts,
    /// A successor has to start on another node.
    Displaces,
    /// Its node stops under it, perhaps for good.
    Halts,
}

/// Why the command could strand Salve, if it could.
pub(crate) async fn objection(cluster: &Cluster, command: &Command) -> Result<Option<String>, ApiError> {
    let (harm, field, name) = match &command.effect {
        _ if command.class() != salve_proto::wire::Class::Disruptive => return Ok(None),
        Effect::Pods(_) if command.target.namespace == cluster.own_namespace => {
            (Harm::Restarts, "metadata.name", &command.target.name)
        }
        Effect::Machines(effect) => {
            // A Node with a namespace is in a workload cluster.
            let Some(node) = effect.node.as_ref().filter(|node| node.namespace.is_empty()) else {
                return Ok(None);
            };
            // A Machine's controller drains and deletes the Node, which frees every kind of pod.
            let displaces =
                matches!(effect.change, Change::Cordon | Change::Drain | Change::Delete | Change::AskOwner);
            (if displaces { Harm::Displaces } else { Harm::Halts }, "spec.nodeName", &node.name)
        }
        _ => return Ok(None),
    };
    let running = running_pods(cluster).await?;
    let (hit, spared): (Vec<&Value>, Vec<&Value>) =
        running.iter().partition(|pod| pod.text(field) == name.as_str());
    for pod in hit {
        let has_stand_in = owner(pod).is_some() && spared.iter().any(|other| owner(other) == owner(pod));
        if !has_stand_in && let Some(why) = stranding(cluster, pod, harm).await? {
            let (name, node) = (pod.text("metadata.name"), pod.text("spec.nodeName"));
            return Ok(Some(format!(
                "Salve's own pod {}/{name} is on {node}, and {why}",
                cluster.own_namespace
            )));
        }
    }
    Ok(None)
}

fn owner(pod: &Value) -> Option<&str> {
    meta::controller(pod).map(|owner| owner.text("uid"))
}

/// A pod that is already down is no loss. This process runs, whatever its pod's status says.
async fn running_pods(cluster: &Cluster) -> Result<Vec<Value>, ApiError> {
    let mut pods = cluster.api.list(&POD, &cluster.own_namespace, SERVICES).await?;
    pods.retain(|pod| is_ready(pod) && pod.at("metadata.deletionTimestamp").is_null());
    if let Some(own) = cluster
        .own_pod
        .as_ref()
        .filter(|own| pods.iter().all(|pod| pod.text("metadata.name") != own.as_str()))
    {
        pods.extend(cluster.api.get(&POD, &cluster.own_namespace, own).await?);
    }
    Ok(pods)
}

async fn stranding(cluster: &Cluster, pod: &Value, harm: Harm) -> Result<Option<&'static str>, ApiError> {
    if meta::controller(pod).is_none() {
        return Ok(Some("no controller would create it again. Run Salve elsewhere, or repair this by hand"));
    }
    if !has_somewhere_to_go(cluster, pod, harm).await? {
        return Ok(Some(
            "no node that would be left could take it: see its node selector, affinity, tolerations and volume. \
             Give Salve somewhere else to run, or repair this by hand",
        ));
    }
    Ok((harm == Harm::Halts && !outlives_its_node(pod)).then_some(
        "nothing would replace it if that node stayed down. Drain the node first, by hand or with a drain step",
    ))
}

async fn has_somewhere_to_go(cluster: &Cluster, pod: &Value, harm: Harm) -> Result<bool, ApiError> {
    let mut volumes = Vec::new();
    for name in
        pod.items("spec.volumes").iter().filter_map(|it| it.opt_text("persistentVolumeClaim.claimName"))
    {
        let claim = cluster.api.get(&CLAIM, &cluster.own_namespace, name).await?;
        let Some(bound) = claim.as_ref().and_then(|claim| claim.opt_text("spec.volumeName")) else {
            return Ok(false);
        };
        let Some(volume) = cluster.api.get(&VOLUME, "", bound).await? else { return Ok(false) };
        volumes.push(volume);
    }
    let is_left =
        |node: &Value| harm == Harm::Restarts || node.text("metadata.name") != pod.text("spec.nodeName");
    let mut is_found = false;
    let mut look = |node: Value| is_found |= is_left(&node) && fits(pod, &volumes, &node);
    cluster.api.list_each(&NODE, &Scope::default(), &mut look).await?;
    Ok(is_found)
}
