//! What the out-of-service taint has yet to clear from a node.

use salve_adapters::api::{CLAIM, POD, Scope, VOLUME_ATTACHMENT};
use salve_adapters::json::Json;
use salve_proto::wire::qualified;
use serde_json::Value;

use crate::cluster::Live;
use crate::context::Stop;

/// Names a pod or a volume attachment from before the taint, if one is left.
pub(super) async fn first(node: &Live, taint: &Value) -> Result<Option<String>, Stop> {
    let is_older = |object: &Value| {
        taint.time("timeAdded").is_none_or(|added| object.time("metadata.creationTimestamp") <= Some(added))
    };
    let scope = Scope { fields: format!("spec.nodeName={}", node.name()), ..Scope::default() };
    let mut pods = Vec::new();
    node.api.list_each(&POD, &scope, &mut |pod| pods.push(pod)).await?;
    pods.retain(|pod| !["Succeeded", "Failed"].contains(&pod.text("status.phase")));
    let (staying, leaving): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| stays(pod, taint));
    if let Some(pod) = leaving.into_iter().find(|pod| is_older(pod)) {
        return Ok(Some(format!(
            "Pod {}",
            qualified(pod.text("metadata.namespace"), pod.text("metadata.name"))
        )));
    }

    let mut attachments = Vec::new();
    let mut keep = |attachment: Value| {
        if attachment.text("spec.nodeName") == node.name() && is_older(&attachment) {
            attachments.push(attachment);
        }
    };
    node.api.list_each(&VOLUME_ATTACHMENT, &Scope::default(), &mut keep).await?;
    for pod in staying {
        for volume in volumes(node, pod).await? {
            attachments.retain(|attachment| attachment.text("spec.source.persistentVolumeName") != volume);
        }
    }
    Ok(attachments.first().map(|attachment| format!("VolumeAttachment {}", attachment.text("metadata.name"))))
}

/// Such a pod is never started elsewhere, and waiting for it would have no end.
fn stays(pod: &Value, taint: &Value) -> bool {
    let tolerates = |toleration: &Value| {
        let is_open_or_same = |field| toleration.opt_text(field).is_none_or(|own| own == taint.text(field));
        is_open_or_same("key")
            && is_open_or_same("effect")
            && (toleration["operator"] == "Exists" || toleration.text("value") == taint.text("value"))
    };
    let is_static = pod.annotation("kubernetes.io/config.mirror").is_some();
    pod.opt_text("metadata.deletionTimestamp").is_none()
        && (is_static || pod.items("spec.tolerations").iter().any(tolerates))
}

/// The names of a pod's PersistentVolumes.
async fn volumes(node: &Live, pod: &Value) -> Result<Vec<String>, Stop> {
    let mut names = Vec::new();
    for volume in pod.items("spec.volumes") {
        let claim = match volume.opt_text("persistentVolumeClaim.claimName") {
            Some(claim) => claim.to_owned(),
            None if volume["ephemeral"].is_object() => {
                format!("{}-{}", pod.text("metadata.name"), volume.text("name"))
            }
            None => continue,
        };
        let claim = node.api.get(&CLAIM, pod.text("metadata.namespace"), &claim).await?;
        names.extend(claim.and_then(|claim| claim.opt_text("spec.volumeName").map(str::to_owned)));
    }
    Ok(names)
}
