//! A report in the words of each policy family.

use salve_adapters::json::Json;
use salve_adapters::machines::mark;
use salve_proto::wire::{BudgetReport, Kind, PoolReport, Report};
use serde_json::{Map, Value, json};

use crate::cluster::changes;
use crate::conditions::{self, Condition, whole_seconds};
use crate::machines::health_check;

/// Cluster API's schema allows no more.
const TARGETS_MAX: usize = 10_000;

/// A merge patch for the live object's status, or `None` to leave it.
pub(super) fn status(report: &Report, unhealthy_nodes: &[Value], live: &Value) -> Option<Value> {
    match report {
        Report::Pool(pool) => pool_status(pool, unhealthy_nodes, live),
        Report::Budget(budget) => Some(budget_status(budget, live)),
        Report::MachineHealth { fault, .. } => {
            Some(conditions::set_for_cluster_api(live, &[health_check(fault.as_ref())]))
        }
    }
}

fn pool_status(pool: &PoolReport, unhealthy_nodes: &[Value], live: &Value) -> Option<Value> {
    let allowed = match pool.open {
        true => Condition::new("RemediationAllowed", true, "RemediationAllowed", ""),
        false => Condition::new("RemediationAllowed", false, "TooManyUnhealthy", &pool.message),
    };
    let paused = Condition::new("Paused", pool.paused, if pool.paused { "Paused" } else { "NotPaused" }, "");
    let live_conditions = live.items("status.conditions");
    let mut status = match pool.policy.kind {
        // The planner goes by the operator's word on this, so it must stand.
        Kind::NodeHealthCheck if live.text("status.phase") == "Disabled" => return None,
        Kind::NodeHealthCheck => return Some(node_health_check(pool, unhealthy_nodes, live)),
        Kind::LegacyHealthCheck => {
            return Some(json!({"expectedMachines": pool.expected, "currentHealthy": pool.healthy}));
        }
        Kind::OpenShiftHealthCheck if pool.paused => return None,
        Kind::OpenShiftHealthCheck => json!({"conditions": conditions::older(live_conditions, &[allowed])}),
        Kind::CapiHealthCheck => {
            let mut status = conditions::cluster_api_status(live, |list, is_newer| match is_newer {
                // On an adopted check, Paused is the stock controller's word that it has stopped.
                true if mark::is_on(pool.policy.kind, live) => conditions::newer(list, &[allowed]),
                true => conditions::newer(list, &[allowed, paused]),
                false => conditions::older(list, &[allowed]),
            });
            status["targets"] = or_null(&pool.targets[..pool.targets.len().min(TARGETS_MAX)]);
            status
        }
        _ => json!({"conditions": conditions::newer(live_conditions, &[allowed, paused])}),
    };
    if pool.policy.kind != Kind::OpenShiftHealthCheck {
        status["observedGeneration"] = pool.generation.into();
    }
    status["expectedMachines"] = pool.expected.into();
    status["currentHealthy"] = pool.healthy.into();
    status["remediationsAllowed"] = pool.remediations_allowed.into();
    Some(status)
}

fn or_null<T: Clone + ToString>(names: &[T]) -> Value {
    if names.is_empty() { Value::Null } else { names.iter().map(ToString::to_string).collect() }
}

fn node_health_check(pool: &PoolReport, nodes: &[Value], live: &Value) -> Value {
    let is_remediating = nodes.iter().any(|node| !node.items("remediations").is_empty());
    let (phase, reason) = match (pool.paused, is_remediating) {
        (true, _) => ("Paused", "Salve is paused for this NodeHealthCheck"),
        (false, true) => ("Remediating", "Salve is remediating nodes"),
        (false, false) => ("Enabled", "Salve is watching the nodes"),
    };
    let flag = |kind, is_set, message| {
        Condition::new(kind, is_set, if is_set { "TooManyUnhealthy" } else { "Healthy" }, message)
    };
    let flags = [
        Condition::new("Disabled", false, "NodeHealthCheckEnabled", ""),
        flag("StormActive", !pool.open, if pool.open { "" } else { &pool.message }),
        flag("StormCooldownActive", pool.cooling_down, ""),
    ];
    let mut status = json!({
        "observedNodes": pool.expected,
        "healthyNodes": pool.healthy,
        "unhealthyNodes": (!nodes.is_empty()).then_some(nodes),
        "phase": phase,
        "reason": reason,
        "conditions": conditions::newer(live.items("status.conditions"), &flags),
    });
    if changes(&live["status"], &status) {
        status["lastUpdateTime"] = json!(conditions::now());
    }
    status
}

fn budget_status(budget: &BudgetReport, live: &Value) -> Value {
    // A merge patch keeps the keys of a map unless it names them.
    let earlier = live.at("status.disruptedMachines").as_object().into_iter().flatten();
    let mut disrupted: Map<String, Value> = earlier.map(|(name, _)| (name.clone(), Value::Null)).collect();
    disrupted.extend(
        budget.disrupted.iter().map(|(name, since)| (name.to_string(), json!(whole_seconds(*since)))),
    );
    json!({
        "observedGeneration": budget.generation,
        "expectedMachines": budget.expected,
        "currentHealthy": budget.healthy,
        "desiredHealthy": budget.desired_healthy,
        "disruptionsAllowed": budget.disruptions_allowed,
        "disruptedMachines": (!budget.disrupted.is_empty()).then_some(disrupted),
    })
}
