//! Salve's RemediationPolicy.

use salve_proto::kinds::{IntOrPercent, RemediationPolicySpec, Step, StepAction};
use salve_proto::wire::machines::{Annotation, Policy, Remedy, Rung};
use salve_proto::wire::{Body, Population, Rounding};
use serde_json::Value;

use super::{fields, fleet};
use crate::strict;
use crate::strict::Invalid;

const REBOOT: &str = "salve.dev/reboot";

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
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

fn ladder(steps: &[Step], field: &str) -> Result<Vec<Rung>, Invalid> {
    let mut rungs: Vec<Rung> = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let field = format!("{field}[{index}]");
        let has = |remedy: Remedy| rungs.iter().any(|rung| rung.remedy == remedy);
        if has(Remedy::Replace) {
            return Err(Invalid::new(field, "no step can follow replace"));
        }
        let remedy = remedy(step, &field)?;
        // Evicted pods would come straight back to a node that is not cordoned.
        if remedy == Remedy::Drain && !has(Remedy::Cordon) {
            rungs.push(Rung { remedy: Remedy::Cordon, timeout: None });
        }
        rungs.push(Rung { remedy, timeout: fields::span(step.timeout) });
    }
    Ok(rungs)
}

fn remedy(step: &Step, field: &str) -> Result<Remedy, Invalid> {
    let wrong = |part: &str, message: &str| Err(Invalid::new(format!("{field}.{part}"), message));
    match (step.action, &step.annotation, &step.template) {
        (StepAction::Cordon, None, None) => Ok(Remedy::Cordon),
        (StepAction::Drain, None, None) => Ok(Remedy::Drain),
        (StepAction::Replace, None, None) => Ok(Remedy::Replace),
        (StepAction::Reboot, None, None) => {
            Ok(Remedy::Reboot(Annotation { on_machine: false, key: REBOOT.into(), value: "".into() }))
        }
        (StepAction::Reboot, Some(given), None) if given.key.is_empty() => {
            wrong("annotation.key", "a key is required")
        }
        (StepAction::Reboot, Some(given), None) => Ok(Remedy::Reboot(Annotation {
            on_machine: given.on_machine,
            key: given.key.as_str().into(),
            value: given.value.as_str().into(),
        })),
        (StepAction::Remediate, None, Some(template)) => {
            let namespace = template.namespace.as_deref().unwrap_or_default();
            fields::external(
                &format!("{field}.template"),
                &template.api_version,
                &template.kind,
                namespace,
                &template.name,
            )
        }
        (StepAction::Remediate, None, None) => wrong("template", "remediate needs a template"),
        (action, Some(_), _) if action != StepAction::Reboot => {
            wrong("annotation", "only reboot takes an annotation")
        }
        _ => wrong("template", "only remediate takes a template"),
    }
}
