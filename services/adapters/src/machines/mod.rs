//! Projections of Nodes, Machines and what stands around them.

pub mod mark;
pub mod remediation;
#[cfg(test)]
mod tests;

use salve_proto::wire::Body;
use salve_proto::wire::machines::{
    BARE_METAL_REMEDIATION, CapiCluster, Condition, Cordon, Detail, Machine, Node, Owner, OwnerKind, Status,
};
use salve_proto::{Name, Timestamp};
use serde_json::{Value, json};

use crate::json::{Json, bounded, one_line, scalar_text};
use crate::meta;
use crate::strict::Invalid;

pub const OPENSHIFT: &str = "machine.openshift.io";
pub const CAPI: &str = "cluster.x-k8s.io";
pub(crate) const CAPI_VERSIONS: &[&str] = &["v1beta2", "v1beta1"];
pub const CAPI_CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub(crate) const CAPI_PAUSED: &str = "cluster.x-k8s.io/paused";
/// Ends a NodeHealthCheck's healthyDelay.
pub const CONFIRMED_HEALTHY: &str = "remediation.medik8s.io/manually-confirmed-healthy";
/// Marks a cordon as Salve's.
pub const CORDONED: &str = "salve.dev/cordoned";
/// Asks the node agent for a reboot.
pub const REBOOT: &str = "salve.dev/reboot";
/// The boot that a request is meant to end. In any other, the request has been met.
pub const REBOOT_FROM: &str = "salve.dev/reboot-from";
/// The boot in which the node agent took the request up.
pub const REBOOTING: &str = "salve.dev/rebooting";
pub const OUT_OF_SERVICE: &str = "node.kubernetes.io/out-of-service";
/// Marks the out-of-service taint as Salve's.
pub const FENCED: &str = "salve.dev/fenced";
/// Names the reboot annotation that Salve set, so that it withdraws no one else's.
pub const REBOOT_REQUEST: &str = "salve.dev/reboot-request";

pub const HEALTH_CHECK_SUCCEEDED: &str = "HealthCheckSucceeded";
pub const OWNER_REMEDIATED: &str = "OwnerRemediated";
pub const EXTERNALLY_REMEDIATED: &str = "ExternallyRemediated";

pub(crate) fn project_node(object: &Value) -> Result<Body, Invalid> {
    Ok(Body::Node(node(object)))
}

pub fn node(object: &Value) -> Node {
    let cordon = match (object.flag("spec.unschedulable"), object.annotation(CORDONED)) {
        (false, _) => Cordon::None,
        (true, Some(_)) => Cordon::BySalve,
        (true, None) => Cordon::ByOther,
    };
    let boot = fnv(object.text("status.nodeInfo.bootID"));
    // Rules read conditions only, so a person's confirmation travels as one.
    let confirmed = object
        .annotation(CONFIRMED_HEALTHY)
        .map(|_| json!({"type": "ManuallyConfirmedHealthy", "status": "True"}));
    Node {
        conditions: conditions(
            object,
            object.items("status.conditions").iter().chain(&confirmed),
            is_routine,
        ),
        cordon,
        boot,
        fenced: object.annotation(FENCED).is_some(),
        reboot_request: object.annotation(REBOOT_REQUEST).map(bounded),
        updating: is_updating(object),
        boot_id: object.opt_text("status.nodeInfo.bootID").map(|id| one_line(id).as_str().into()),
        kernel: one_line(object.text("status.nodeInfo.kernelVersion")).into(),
    }
}

/// A daemon that has given up says Degraded, and then nobody is about to reboot the Node.
fn is_updating(node: &Value) -> bool {
    let config = |name: &str| node.annotation(&format!("machineconfiguration.openshift.io/{name}"));
    let differs = config("desiredConfig")
        .zip(config("currentConfig"))
        .is_some_and(|(desired, current)| desired != current);
    differs && !matches!(config("state"), Some("Degraded" | "Unreconcilable"))
}

/// The journal keeps this hash, so it must not change with the standard library's. No text gives zero.
fn fnv(text: &str) -> u32 {
    let hash =
        text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    if text.is_empty() { 0 } else { hash }
}

pub(crate) fn project_machine(object: &Value) -> Result<Body, Invalid> {
    Ok(Body::Machine(machine(object)))
}

/// A Machine of either family.
pub fn machine(object: &Value) -> Machine {
    let common = Machine {
        node: object.opt_text("status.nodeRef.name").map(bounded),
        owner: owner(object),
        ..Machine::default()
    };
    let machine = if object.text("apiVersion").starts_with(CAPI) {
        capi_machine(object, common)
    } else {
        Machine {
            starting_since: object.time("status.lastUpdated"),
            failed: object.text("status.phase") == "Failed",
            handed_over: object.annotation(BARE_METAL_REMEDIATION).is_some(),
            ..common
        }
    };
    // The clock matters only until a Node appears, and OpenShift restarts it on every change of status.
    Machine {
        starting_since: machine.starting_since.filter(|_| machine.node.is_none() || machine.failed),
        ..machine
    }
}

fn capi_machine(object: &Value, common: Machine) -> Machine {
    let status_of = |kind| object.condition("status.conditions", kind).map(status);
    let is_an_input = |condition: &&Value| {
        ![HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, EXTERNALLY_REMEDIATED].contains(&condition.text("type"))
    };
    // v1beta1 keeps the conditions that unhealthyMachineConditions names in a list of their own.
    let newer = object.items("status.v1beta2.conditions");
    let listed = if newer.is_empty() { object.items("status.conditions") } else { newer };
    Machine {
        starting_since: object
            .time("metadata.creationTimestamp")
            .max(true_since(object, "InfrastructureReady")),
        conditions: conditions(object, listed.iter().filter(is_an_input), |it| status(it) == Status::True),
        failed: object
            .opt_text("status.failureReason")
            .or(object.opt_text("status.failureMessage"))
            .is_some(),
        skipped: [CAPI_PAUSED, "cluster.x-k8s.io/skip-remediation"]
            .iter()
            .any(|key| object.annotation(key).is_some()),
        remediate_now: object.annotation("cluster.x-k8s.io/remediate-machine").is_some(),
        handed_over: status_of(OWNER_REMEDIATED) == Some(Status::False),
        health_check: status_of(HEALTH_CHECK_SUCCEEDED),
        owner_refusal: owner_refusal(object),
        ..common
    }
}

/// An owner that only defers says RemediationDeferred, and may yet act.
fn owner_refusal(machine: &Value) -> Option<Name> {
    const REASON_BYTES_MAX: usize = 300;
    let lists = ["status.conditions", "status.v1beta2.conditions"].into_iter();
    let mut answers = lists.filter_map(|list| machine.condition(list, OWNER_REMEDIATED));
    let refusal =
        answers.find(|it| status(it) == Status::False && it.text("reason") == "CannotBeRemediated")?;
    let message = refusal.opt_text("message").unwrap_or("it cannot be remediated");
    Some(message[..message.floor_char_boundary(REASON_BYTES_MAX)].into())
}

fn owner(object: &Value) -> Option<Owner> {
    let owner = meta::controller(object)?;
    let kind = match owner.text("kind") {
        "MachineSet" => OwnerKind::MachineSet,
        "KubeadmControlPlane" => OwnerKind::KubeadmControlPlane,
        "MachinePool" => OwnerKind::MachinePool,
        _ => OwnerKind::Other,
    };
    Some(Owner { kind, name: bounded(owner.text("name")) })
}

pub(crate) fn project_owner(object: &Value) -> Result<Body, Invalid> {
    let replicas = object.int("spec.replicas").unwrap_or(1);
    Ok(Body::MachineOwner { replicas: replicas.clamp(0, u32::MAX.into()) as u32 })
}

pub(crate) fn project_cluster(object: &Value) -> Result<Body, Invalid> {
    Ok(Body::CapiCluster(capi_cluster(object)))
}

pub fn capi_cluster(object: &Value) -> CapiCluster {
    CapiCluster {
        own_nodes: false,
        paused: object.flag("spec.paused")
            || object.annotation(CAPI_PAUSED).is_some()
            || meta::is_paused(object),
        infrastructure_ready: true_since(object, "InfrastructureReady"),
        control_plane_initialized: true_since(object, "ControlPlaneInitialized"),
    }
}

fn true_since(object: &Value, kind: &str) -> Option<Timestamp> {
    let condition =
        object.condition("status.conditions", kind).filter(|found| status(found) == Status::True)?;
    Some(since(object, condition))
}

/// Sorted, so that a kubelet that reorders them causes no event.
fn conditions<'v>(
    object: &Value,
    listed: impl Iterator<Item = &'v Value>,
    is_routine: fn(&Value) -> bool,
) -> Box<[Condition]> {
    let read = |entry: &Value| Condition {
        kind: bounded(entry.text("type")),
        status: status(entry),
        since: since(object, entry),
        detail: (!is_routine(entry)).then(|| {
            Box::new(Detail {
                reason: one_line(entry.text("reason")).into(),
                message: one_line(entry.text("message")),
            })
        }),
    };
    let mut conditions: Box<[Condition]> = listed.map(read).collect();
    conditions.sort_by(|a, b| a.kind.cmp(&b.kind));
    conditions
}

/// Nearly every Node has these, so their texts would be most of the planner's memory.
fn is_routine(condition: &Value) -> bool {
    const QUIET_WHEN_FALSE: [&str; 6] = [
        "MemoryPressure",
        "DiskPressure",
        "PIDPressure",
        "NetworkUnavailable",
        "KernelDeadlock",
        "ReadonlyFilesystem",
    ];
    match (condition.text("type"), status(condition)) {
        ("Ready", Status::True) => true,
        (kind, Status::False) => QUIET_WHEN_FALSE.contains(&kind),
        _ => false,
    }
}

fn since(object: &Value, condition: &Value) -> Timestamp {
    condition
        .time("lastTransitionTime")
        .or_else(|| object.time("metadata.creationTimestamp"))
        .unwrap_or_default()
}

fn status(condition: &Value) -> Status {
    match scalar_text(&condition["status"]) {
        "True" | "true" => Status::True,
        "False" | "false" => Status::False,
        _ => Status::Unknown,
    }
}
