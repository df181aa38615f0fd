//! Empties a cordoned node through the Eviction API, so that PodDisruptionBudgets hold.

use salve_adapters::api::{Eviction, POD, Scope};
use salve_adapters::json::Json;
use salve_adapters::{machines, meta};
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::qualified;
use serde_json::Value;

use super::host::Host;
use super::rounds::Rounds;
use crate::cluster::Live;
use crate::context::Stop;

const PODS_NAMED_MAX: usize = 5;

pub(super) async fn drain(mut host: Host<'_>) -> Result<String, Stop> {
    let rounds = Rounds::begin(&host);
    loop {
        let left = round(&host).await?;
        if left.is_empty() {
            return Ok(format!("drained {}", host.node()?.name()));
        }
        let named = left[..left.len().min(PODS_NAMED_MAX)].join("; ");
        host = rounds.next(&host, format!("pods left: {}. {named}", left.len())).await?;
    }
}

/// Says why each pod that is left is still there.
async fn round(host: &Host<'_>) -> Result<Vec<String>, Stop> {
    let node = host.node()?;
    if machines::node(&node.object).cordon == Cordon::None {
        return Err(Stop::Refused(format!("{} is not cordoned", node.name())));
    }
    let pods = movable_pods(node).await?;
    if !pods.is_empty() {
        host.expect_fault()?;
        // Waiting for pods is draining too. Reported as refused, a drain that evicts none would never time out.
        host.cx.permit()?;
    }
    let mut left = Vec::new();
    for pod in pods {
        let cause = evict(host, node, &pod).await?;
        let name = qualified(pod.text("metadata.namespace"), pod.text("metadata.name"));
        left.extend(cause.map(|cause| format!("{name}: {cause}")));
    }
    Ok(left)
}

/// A DaemonSet's pod and a static pod would come straight back, and a finished one holds nothing.
async fn movable_pods(node: &Live) -> Result<Vec<Value>, Stop> {
    let scope = Scope { fields: format!("spec.nodeName={}", node.name()), ..Scope::default() };
    let mut pods = Vec::new();
    node.api.list_each(&POD, &scope, &mut |pod| pods.push(pod)).await?;
    pods.retain(|pod| {
        meta::controller(pod).is_none_or(|owner| owner.text("kind") != "DaemonSet")
            && pod.annotation("kubernetes.io/config.mirror").is_none()
            && !["Succeeded", "Failed"].contains(&pod.text("status.phase"))
    });
    Ok(pods)
}

async fn evict(host: &Host<'_>, node: &Live, pod: &Value) -> Result<Option<String>, Stop> {
    let cause = if pod.opt_text("metadata.deletionTimestamp").is_some() {
        "it is still stopping".to_owned()
    } else if meta::controller(pod).is_none() {
        "it has no controller, so Salve never evicts it".to_owned()
    } else if meta::is_paused(pod) {
        "it is annotated as paused".to_owned()
    } else {
        match host.cx.write(node.api.evict(pod)).await {
            Ok(Eviction::Gone) => return Ok(None),
            Ok(Eviction::Done) => "it is still stopping".to_owned(),
            Ok(Eviction::Blocked(cause)) | Err(Stop::Failed(cause) | Stop::Unknown(cause)) => cause,
            Err(Stop::Conflict) => "it changed as it was being evicted".to_owned(),
            Err(stop) => return Err(stop),
        }
    };
    Ok(Some(cause))
}
