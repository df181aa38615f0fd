//! Salve's RemediationPolicy.

use salve_proto::Span;
use salve_proto::kinds::{IntOrPercent, RemediationPolicySpec};
use salve_proto::wire::machines::Policy;
use salve_proto::wire::{Body, Population, Rounding};
use serde_json::Value;

use super::steps::ladder;
use super::{fields, fleet};
use crate::alerts::query;
use crate::strict;
use crate::strict::Invalid;

/// After a reboot, or a restart of Alertmanager, an alert is gone for a scrape and an evaluation or two.
const ALERT_RETURNS: Span = Span::minutes(2);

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
    let alerts = query::of(&spec.unhealthy_alerts, spec.alert_source.as_ref())?.map(Box::new);
    let (node_rules, healthy_delay) = match (&spec.unhealthy_conditions, &alerts) {
        (Some(conditions), _) => (fields::rules(conditions), alerts.as_ref().map(|_| ALERT_RETURNS)),
        (None, Some(_)) => (Vec::new(), Some(ALERT_RETURNS)),
        (None, None) => (fields::not_ready_for_five_minutes(), None),
    };
    Ok(Body::MachinePolicy(Box::new(Policy {
        clusters: fields::clusters("spec.clusters", &spec.clusters)?,
        population,
        node_rules,
        alerts,
        startup_timeout,
        gate: fields::max_unhealthy(spec.max_unhealthy.or(Some(IntOrPercent::Percent(40)))),
        workers: ladder(&spec.steps, "spec.steps")?,
        control_plane: ladder(&spec.control_plane_steps, "spec.controlPlaneSteps")?,
        mode: spec.mode,
        in_flight: spec.max_in_flight.map(|limit| limit.rounded(Rounding::Up)),
        cool_down: fields::span(spec.cool_down),
        healthy_delay: fields::span(spec.healthy_delay).or(healthy_delay).unwrap_or_default(),
        ignores_new_machines,
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}
