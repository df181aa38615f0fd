//! Salve's RemediationPolicy.

use salve_proto::kinds::{IntOrPercent, RemediationPolicySpec};
use salve_proto::wire::machines::Policy;
use salve_proto::wire::{Body, Population, Rounding};
use serde_json::Value;

use super::steps::ladder;
use super::{fields, fleet};
use crate::strict;
use crate::strict::Invalid;

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    let spec: RemediationPolicySpec = strict::spec(object)?;
    let population = fleet::population(spec.targets);
    let startup_timeout = match (population, spec.node_startup_timeout) {
        (Population::Pods, _) => return Err(Invalid::new("spec.targets", "use a WorkloadPolicy for pods")),
        (Population::Nodes, Some(_)) => {
            return Err(Invalid::new("spec.nodeStartupTimeout", "this needs `targets: Machines`"));
        }
        (Population::Nodes, None) => None,
        (Population::Machines, timeout) => fields::startup_timeout(fields::span(timeout)),
    };
    let ignores_new_machines = spec.ignore_new_machines.unwrap_or(false);
    if ignores_new_machines && population != Population::Machines {
        return Err(Invalid::new("spec.ignoreNewMachines", "this needs `targets: Machines`"));
    }
    if spec.steps.is_empty() && spec.control_plane_steps.is_empty() {
        return Err(Invalid::new("spec.steps", "at least one step is required"));
    }
    Ok(Body::MachinePolicy(Box::new(Policy {
        clusters: fields::clusters("spec.clusters", &spec.clusters)?,
        population,
        node_rules: spec
            .unhealthy_conditions
            .as_deref()
            .map_or_else(fields::not_ready_for_five_minutes, fields::rules),
        startup_timeout,
        gate: fields::max_unhealthy(spec.max_unhealthy.or(Some(IntOrPercent::Percent(40)))),
        workers: ladder(&spec.steps, "spec.steps")?,
        control_plane: ladder(&spec.control_plane_steps, "spec.controlPlaneSteps")?,
        mode: spec.mode,
        in_flight: spec.max_in_flight.map(|limit| limit.rounded(Rounding::Up)),
        cool_down: fields::span(spec.cool_down),
        healthy_delay: fields::span(spec.healthy_delay).unwrap_or_default(),
        ignores_new_machines,
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}
