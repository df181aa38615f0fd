//! OpenShift's MachineHealthCheck, its 2019 form, and MachineDisruptionBudget.

use salve_proto::kinds::{GoDuration, IntOrPercent, LabelSelector, UnhealthyCondition};
use salve_proto::wire::machines::{Annotation, BARE_METAL_REMEDIATION, Policy, Remedy, Rule};
use salve_proto::wire::{Amount, Body, Budget, BudgetLimit, Population};
use serde::Deserialize;
use serde_json::Value;

use super::fields::{self, Reference, only};
use crate::input::document::Document;
use crate::json::{Json, integer};

use crate::problem::Problem;
use crate::strict::Invalid;
use crate::{meta, strict};

pub(crate) const LEGACY: &str = "healthchecking.openshift.io";

const STRATEGY: &str = "machine.openshift.io/remediation-strategy";
const LEGACY_REBOOT: &str = "healthchecking.openshift.io/machine-remediation-reboot";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    selector: LabelSelector,
    unhealthy_conditions: Vec<UnhealthyCondition>,
    max_unhealthy: Option<Value>,
    node_startup_timeout: Option<GoDuration>,
    remediation_template: Option<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LegacySpec {
    selector: LabelSelector,
    unhealthy_conditions: Vec<UnhealthyCondition>,
    max_unhealthy: Option<Value>,
    remediation_strategy: Option<LegacyStrategy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum LegacyStrategy {
    Reboot,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetSpec {
    selector: LabelSelector,
    min_available: Option<u32>,
    max_unavailable: Option<u32>,
}

pub(crate) fn health_check(object: &Value) -> Result<Body, Invalid> {
    let spec: Spec = strict::spec(object)?;
    let remedy = match (&spec.remediation_template, object.annotation(STRATEGY)) {
        (Some(template), _) => template.remedy("spec.remediationTemplate", "")?,
        (None, Some("external-baremetal")) => reboot(true, BARE_METAL_REMEDIATION),
        (None, _) => Remedy::Replace,
    };
    Ok(Body::MachinePolicy(Box::new(Policy {
        node_rules: rules(&spec.unhealthy_conditions)?,
        startup_timeout: fields::startup_timeout(fields::span(spec.node_startup_timeout)),
        gate: fields::max_unhealthy(limit(spec.max_unhealthy.as_ref())?),
        paused: fields::paused_by_annotation(object),
        workers: only(remedy.clone()),
        control_plane: only(remedy),
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

pub(crate) fn legacy_health_check(object: &Value) -> Result<Body, Invalid> {
    let spec: LegacySpec = strict::spec(object)?;
    let limit = match (limit(spec.max_unhealthy.as_ref())?, &spec.max_unhealthy) {
        (Some(IntOrPercent::Int(share)), Some(Value::String(_))) => Some(IntOrPercent::Percent(share)),
        (limit, _) => limit,
    };
    let (workers, control_plane) = match spec.remediation_strategy {
        Some(LegacyStrategy::Reboot) => {
            (only(reboot(false, LEGACY_REBOOT)), only(reboot(false, LEGACY_REBOOT)))
        }
        None => (only(Remedy::Replace), Vec::new()),
    };
    Ok(Body::MachinePolicy(Box::new(Policy {
        node_rules: rules(&spec.unhealthy_conditions)?,
        gate: fields::max_unhealthy(limit),
        workers,
        control_plane,
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

pub(crate) fn budget(object: &Value) -> Result<Body, Invalid> {
    let spec: BudgetSpec = strict::spec(object)?;
    let limit = match (spec.min_available, spec.max_unavailable) {
        (Some(count), None) => BudgetLimit::MinAvailable(Amount::Count(count)),
        (None, Some(count)) => BudgetLimit::MaxUnavailable(Amount::Count(count)),
        _ => return Err(fields::exactly_one("minAvailable", "maxUnavailable")),
    };
    let namespace = meta::of(salve_proto::wire::Kind::MachineDisruptionBudget, object).namespace;
    Ok(Body::Budget(Box::new(Budget {
        generation: fields::generation(object),
        clusters: Vec::new(),
        population: Population::Machines,
        namespaces: Some(namespace).filter(|namespace| !namespace.is_empty()).into_iter().collect(),
        selector: fields::selector(&spec.selector)?,
        limit,
    })))
}

/// Forms that are valid, and seldom what was meant.
pub(crate) fn warnings(document: &Document) -> Vec<Problem> {
    let (object, field) = (&document.value, "spec.maxUnhealthy");
    let is_legacy = object.text("apiVersion").starts_with(LEGACY);
    let limit = match object.int(field) {
        Some(..0) => Some("a negative limit acts as 0, which stops every repair".to_owned()),
        Some(share) if is_legacy && object.at(field).is_string() => Some(format!(
            "this version reads any quoted limit as a percentage: {share}%; drop the quotes for a count"
        )),
        _ => None,
    };
    let strategy =
        object.annotation(STRATEGY).filter(|strategy| is_legacy || *strategy != "external-baremetal");
    let strategy = strategy.map(|strategy| {
        document
            .warning(&format!("metadata.annotations.{STRATEGY}"), format!("{strategy:?} has no effect here"))
    });
    limit.map(|message| document.warning(field, message)).into_iter().chain(strategy).collect()
}

fn limit(value: Option<&Value>) -> Result<Option<IntOrPercent>, Invalid> {
    match value {
        Some(negative) if integer(negative).is_some_and(i64::is_negative) => Ok(Some(IntOrPercent::Int(0))),
        other => other.map(|value| strict::from_value(value, "spec.maxUnhealthy")).transpose(),
    }
}

fn rules(conditions: &[UnhealthyCondition]) -> Result<Vec<Rule>, Invalid> {
    if conditions.is_empty() {
        return Err(Invalid::new("spec.unhealthyConditions", "at least one condition is required"));
    }
    Ok(fields::rules(conditions))
}

fn reboot(on_machine: bool, key: &str) -> Remedy {
    Remedy::Reboot(Annotation { on_machine, key: key.into(), value: "".into() })
}
