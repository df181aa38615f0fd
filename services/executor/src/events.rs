//! Kubernetes Events, so that `kubectl describe` shows what Salve did.

use salve_adapters::api::{ApiError, EVENT};
use salve_adapters::json::Json;
use salve_proto::OutcomeKind;
use salve_proto::wire::machines::Change;
use salve_proto::wire::{Command, CommandResult, Effect, Kind, Notice, ObjectRef};
use serde_json::json;

use crate::cluster::Cluster;
use crate::conditions;

/// The API server's limit for newer Events; older ones follow it too.
const MESSAGE_BYTES_MAX: usize = 1024;

/// The Event for what a command changed, or failed to. The reasons are OpenShift's where it has one.
pub(crate) fn about(command: &Command, result: &CommandResult, has_acted: bool) -> Option<Notice> {
    let warning = match result.outcome {
        OutcomeKind::Done if has_acted => false,
        OutcomeKind::Failed | OutcomeKind::Unknown => true,
        _ => return None,
    };
    let (about, (done, failed)) = match &command.effect {
        Effect::Machines(effect) => {
            (effect.machine.clone().or(effect.node.clone())?, reasons(&effect.change))
        }
        _ => {
            let kinds =
                [Kind::Pod, Kind::PerconaServerMongoDB, Kind::FoundationDBCluster, Kind::PersistentVolume];
            let kind = kinds.into_iter().find(|kind| kind.as_str() == command.target.kind)?;
            let (namespace, name) = (command.target.namespace.clone(), command.target.name.clone());
            (
                ObjectRef { kind, namespace, name, uid: command.uid.clone() },
                ("RepairStepDone", "RepairStepFailed"),
            )
        }
    };
    let message = format!("{}: {} (decision {})", command.action, result.message, command.id);
    Some(Notice { about, warning, reason: if warning { failed } else { done }.into(), message })
}

fn reasons(change: &Change) -> (&'static str, &'static str) {
    match change {
        Change::Cordon => ("Cordoned", "CordonFailed"),
        Change::Drain => ("Drained", "DrainFailed"),
        Change::Reboot(_) => ("ExternalAnnotationAdded", "ExternalAnnotationFailed"),
        Change::Delete => ("MachineDeleted", "MachineDeletionFailed"),
        Change::AskOwner => ("MachineMarkedUnhealthy", "MachineMarkingFailed"),
        Change::Remediate { .. } => ("RemediationCreated", "RemediationCreationFailed"),
        Change::Fence(_) => ("Fenced", "FenceFailed"),
        Change::Run(_) => ("RepairRan", "RepairFailed"),
        Change::DeleteNode => ("NodeDeleted", "NodeDeletionFailed"),
        Change::PowerOn(_) => ("PoweredOn", "PowerOnFailed"),
        Change::Unfence => ("Unfenced", "UnfenceFailed"),
        Change::Uncordon => ("Uncordoned", "UncordonFailed"),
        Change::Withdraw { .. } => ("RemediationRemoved", "RemediationRemovalFailed"),
    }
}

pub(crate) async fn post(
    cluster: &Cluster,
    Notice { about, warning, reason, message }: &Notice,
) -> Result<(), ApiError> {
    let Some(watched) = salve_adapters::Watched::of_kind(about.kind).filter(|_| !about.uid.is_empty()) else {
        return Ok(());
    };
    // The object may be gone by now, and its Event is still wanted.
    let live = cluster.named(about.kind, &about.namespace, &about.name).await?;
    let preferred = format!("{}/{}", watched.group, watched.versions[0]);
    let api_version =
        live.as_ref().map_or(preferred.trim_start_matches('/'), |live| live.object.text("apiVersion"));
    let namespace = if about.kind == Kind::Node { "" } else { about.namespace.as_str() };
    let now = conditions::now();
    let event = json!({
        "metadata": {"generateName": "salve-"},
        "involvedObject": {
            "apiVersion": api_version, "kind": about.kind.as_str(), "namespace": namespace, "name": about.name, "uid": about.uid,
        },
        "type": if *warning { "Warning" } else { "Normal" },
        "reason": reason,
        "message": message[..message.floor_char_boundary(MESSAGE_BYTES_MAX)],
        "source": {"component": "salve"},
        "reportingComponent": "salve",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    let api = live.as_ref().map_or(&cluster.api, |live| &live.api);
    api.create(&EVENT, if namespace.is_empty() { "default" } else { namespace }, &event).await.map(drop)
}
