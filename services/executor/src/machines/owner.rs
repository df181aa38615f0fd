//! Cluster API's way: the owner deletes a Machine once HealthCheckSucceeded and OwnerRemediated are both False.

use salve_adapters::json::Json;
use salve_adapters::machines::{self, HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED};
use salve_proto::wire::machines::{Status, Still};
use serde_json::Value;

use super::host::Host;
use crate::conditions::{self, Condition};
use crate::context::Stop;

const WAITING: &str = "WaitingForRemediation";
const ASKED: &str = "Salve has asked for remediation";

pub(crate) fn health_check(fault: Option<&Still>) -> Condition<'static> {
    let (reason, older_reason, message) = match fault {
        None => return Condition::new(HEALTH_CHECK_SUCCEEDED, true, "Succeeded", ""),
        Some(Still::NodeCondition { .. }) => {
            ("UnhealthyNode", "UnhealthyNode", "A condition of the Node has timed out")
        }
        Some(Still::Alert(_)) => ("UnhealthyNode", "UnhealthyNode", "An alert fires for the Node"),
        Some(Still::MachineCondition { .. }) => {
            ("UnhealthyMachine", "UnhealthyMachine", "A condition of the Machine has timed out")
        }
        Some(Still::MachineFailed) => {
            ("UnhealthyMachine", "MachineHasFailure", "The Machine reports a failure")
        }
        Some(Still::NodeMissing) => ("NodeDeleted", "NodeNotFound", "The Node has been deleted"),
        Some(Still::NoNode) => ("NodeStartupTimeout", "NodeStartupTimeout", "No Node appeared in time"),
        Some(Still::RemediateNow | Still::Anything) => {
            ("HasRemediateAnnotation", "HasRemediateMachineAnnotation", "Remediation was requested")
        }
    };
    Condition { kind: HEALTH_CHECK_SUCCEEDED, status: false, reason, older_reason, message }
}

pub(super) async fn ask(host: &Host<'_>) -> Result<String, Stop> {
    if host.is_machine_gone() {
        return Ok("the Machine is already gone".to_owned());
    }
    let live = host.machine()?;
    let machine = machines::machine(&live.object);
    if live.is_deleting() || (machine.handed_over && machine.health_check == Some(Status::False)) {
        return Ok(format!("the owner of Machine {} has already been asked", live.name()));
    }
    host.expect_fault()?;
    let asked =
        [health_check(Some(&host.effect.still)), Condition::new(OWNER_REMEDIATED, false, WAITING, ASKED)];
    host.cx.write(live.update_status(conditions::set_for_cluster_api(&live.object, &asked))).await?;
    Ok(format!("asked the owner of Machine {} to replace it", live.name()))
}

pub(super) async fn withdraw(host: &Host<'_>) -> Result<Option<String>, Stop> {
    let is_waiting =
        |condition: &Value| condition.text("type") == OWNER_REMEDIATED && condition.text("status") == "False";
    let Ok(live) = host.machine() else { return Ok(None) };
    if live.is_deleting() || !live.object.items("status.conditions").iter().any(is_waiting) {
        return Ok(None);
    }
    let status = conditions::cluster_api_status(&live.object, |list, _| {
        list.iter().filter(|entry| !is_waiting(entry)).cloned().collect()
    });
    host.cx.write(live.update_status(status)).await?;
    Ok(Some(format!("withdrew the request to the owner of Machine {}", live.name())))
}
