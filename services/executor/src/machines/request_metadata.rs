//! The name, labels, annotations and owners that remediators expect of a request.

use salve_adapters::api::group_version;
use salve_adapters::json::Json;
use salve_adapters::machines::CAPI_CLUSTER_LABEL;
use salve_adapters::machines::remediation::{NODE_NAME, REQUESTED, TEMPLATE_NAME};
use salve_proto::wire::Kind;
use salve_proto::wire::machines::Template;
use serde_json::{Value, json};
use uuid::Uuid;

use super::host::Host;
use super::requests::About;
use crate::cluster::Live;
use crate::context::{COMMANDS, Stop};

/// The UID of the Node or Machine that the request was made for, since its name may be used again.
pub(super) const TARGET_UID: &str = "salve.dev/target-uid";
const SEVERAL_TEMPLATES: &str = "remediation.medik8s.io/multiple-templates-support";
/// NodeHealthCheck's operator repairs no other control-plane Node while a request has it.
const CONTROL_PLANE: &str = "remediation.medik8s.io/isControlPlaneNode";
const CONTROL_PLANE_ROLES: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];
const NODES_MACHINE: &str = "machine.openshift.io/machine";

/// `source` is the live template. The name is derived, so that a redelivery cannot make a second request.
pub(super) fn name(about: About, source: &Value) -> String {
    match about {
        About::Node(node) if source.annotation(SEVERAL_TEMPLATES).is_some() => {
            let digest = Uuid::new_v5(&Uuid::NAMESPACE_OID, source.text("metadata.name").as_bytes());
            format!("{node}-{}", &digest.simple().to_string()[..5])
        }
        _ => about.name().to_owned(),
    }
}

pub(super) async fn of(
    host: &Host<'_>,
    about: About<'_>,
    template: &Template,
    source: &Value,
) -> Result<Value, Stop> {
    let given =
        |field| source.at("spec.template.metadata").at(field).as_object().cloned().unwrap_or_default();
    let mut metadata =
        json!({"name": name(about, source), "labels": given("labels"), "annotations": given("annotations")});
    match about {
        About::Machine(_) => {
            as_machine_health_check(&mut metadata, host.machine()?, template);
            // Fence Agents Remediation would take the Machine's name for the Node's. A workload cluster's Node is left
            // out, since a remediator here would act on whichever of this cluster's Nodes has that name.
            if let Some(node) = host.effect.node.as_ref().filter(|node| node.namespace.is_empty()) {
                metadata["annotations"][NODE_NAME] = json!(node.name);
            }
        }
        About::Node(node) => {
            metadata["annotations"][NODE_NAME] = node.into();
            as_node_health_check(&mut metadata, host, source.text("metadata.namespace")).await?;
        }
    }
    metadata["annotations"][TEMPLATE_NAME] = json!(template.name);
    // Release 0.1.0 knows its own requests by the second of these.
    for mark in [REQUESTED, COMMANDS] {
        metadata["annotations"][mark] = json!(host.cx.command.id);
    }
    Ok(metadata)
}

fn as_machine_health_check(metadata: &mut Value, machine: &Live, template: &Template) {
    let (family, (group, _)) = (&machine.resource.group, group_version(&template.api_version));
    let annotations = &mut metadata["annotations"];
    annotations[format!("{family}/cloned-from-name")] = json!(template.name);
    annotations[format!("{family}/cloned-from-groupkind")] = format!("{}.{group}", template.kind).into();
    annotations[TARGET_UID] = machine.object.at("metadata.uid").clone();
    if let Some(cluster) = machine.object.label(CAPI_CLUSTER_LABEL) {
        metadata["labels"][CAPI_CLUSTER_LABEL] = cluster.into();
    }
    metadata["ownerReferences"] = json!([owner(machine)]);
}

async fn as_node_health_check(metadata: &mut Value, host: &Host<'_>, namespace: &str) -> Result<(), Stop> {
    let mut owners = Vec::new();
    if host.is_under(Kind::NodeHealthCheck) {
        metadata["labels"]["app.kubernetes.io/part-of"] = "node-healthcheck-controller".into();
        owners.extend(host.policy().ok().map(owner));
    }
    if let Ok(node) = host.node() {
        metadata["annotations"][TARGET_UID] = node.object.at("metadata.uid").clone();
        if CONTROL_PLANE_ROLES.iter().any(|role| node.object.label(role).is_some()) {
            metadata["labels"][CONTROL_PLANE] = "".into();
        }
    }
    // Metal3 finds the host through this owner. An owner cannot be in another namespace.
    let machine = machine_of(host).await?;
    owners.extend(machine.iter().filter(|it| it.object.text("metadata.namespace") == namespace).map(owner));
    metadata["ownerReferences"] = owners.into();
    Ok(())
}

async fn machine_of(host: &Host<'_>) -> Result<Option<Live>, Stop> {
    if let Ok(machine) = host.machine() {
        return Ok(Some(machine.clone()));
    }
    match host.node().ok().and_then(|node| node.object.annotation(NODES_MACHINE)?.split_once('/')) {
        Some((namespace, name)) => Ok(host.cx.cluster.named(Kind::OpenShiftMachine, namespace, name).await?),
        None => Ok(None),
    }
}

pub(super) fn owner(live: &Live) -> Value {
    let object = &live.object;
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": live.name(), "uid": object.at("metadata.uid")})
}
