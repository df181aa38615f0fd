//! OpenShift's MachineHealthCheck, its 2019 form, and MachineDisruptionBudget.

use salve_proto::kinds::{GoDuration, IntOrPercent, LabelSelector};
use salve_proto::wire::machines::{Annotation, BARE_METAL_REMEDIATION, Policy, Remedy, Rule};
use salve_proto::wire::{Amount, Body, Budget, BudgetLimit, Kind, Population};
use serde::Deserialize;
use serde_json::Value;

use super::conditions::{self, Condition};
use super::fields::{self, Reference, only};
use super::limit::{self, Limit};
use crate::input::document::Document;
use crate::json::Json;
use crate::machines::mark;
use crate::problem::Problem;
use crate::strict::Invalid;
use crate::{meta, strict};

pub(crate) const LEGACY: &str = "healthchecking.openshift.io";

const CONDITIONS: &str = "spec.unhealthyConditions";
const STRATEGY: &str = "machine.openshift.io/remediation-strategy";
const LEGACY_REBOOT: &str = "healthchecking.openshift.io/machine-remediation-reboot";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    selector: LabelSelector,
    unhealthy_conditions: Option<Vec<PartialCondition>>,
    max_unhealthy: Option<Limit>,
    node_startup_timeout: Option<GoDuration>,
    remediation_template: Option<Reference>,
}

/// This CRD requires none of the three.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialCondition {
    r#type: String,
    status: String,
    timeout: GoDuration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LegacySpec {
    selector: LabelSelector,
    unhealthy_conditions: Vec<Condition>,
    max_unhealthy: Option<Limit>,
    #[serde(default)]
    remediation_strategy: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BudgetSpec {
    #[serde(default)]
    selector: LabelSelector,
    min_available: Option<u32>,
    max_unavailable: Option<u32>,
}

pub(crate) fn health_check(object: &Value) -> Result<Body, Invalid> {
    let spec: Spec = fields::written_spec(object)?;
    let remedy = match (&spec.remediation_template, object.annotation(STRATEGY)) {
        (Some(template), _) => template.remedy("spec.remediationTemplate", "")?,
        (None, Some("external-baremetal")) => reboot(true, BARE_METAL_REMEDIATION),
        (None, _) => Remedy::Replace,
    };
    Ok(Body::MachinePolicy(Box::new(Policy {
        node_rules: rules(object, spec.unhealthy_conditions.as_deref())?,
        startup_timeout: fields::startup_timeout(fields::span(spec.node_startup_timeout)),
        gate: fields::max_unhealthy(spec.max_unhealthy.map(|Limit(limit)| limit)),
        paused: fields::paused_by_annotation(object),
        adopted: mark::is_on(Kind::OpenShiftHealthCheck, object),
        workers: only(remedy.clone()),
        control_plane: only(remedy),
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

pub(crate) fn legacy_health_check(object: &Value) -> Result<Body, Invalid> {
    let spec: LegacySpec = strict::spec(object)?;
    if spec.unhealthy_conditions.is_empty() {
        return Err(no_condition());
    }
    let limit = match (spec.max_unhealthy.map(|Limit(limit)| limit), object.at("spec.maxUnhealthy")) {
        (Some(IntOrPercent::Int(share)), Value::String(_)) => Some(IntOrPercent::Percent(share)),
        (limit, _) => limit,
    };
    let (workers, control_plane) = match is_reboot(&spec.remediation_strategy) {
        true => (only(reboot(false, LEGACY_REBOOT)), only(reboot(false, LEGACY_REBOOT))),
        false => (only(Remedy::Replace), Vec::new()),
    };
    Ok(Body::MachinePolicy(Box::new(Policy {
        node_rules: conditions::rules(&spec.unhealthy_conditions),
        gate: fields::max_unhealthy(limit),
        workers,
        control_plane,
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

pub(crate) fn budget(object: &Value) -> Result<Body, Invalid> {
    let spec: BudgetSpec = fields::written_spec(object)?;
    let limit = match (spec.min_available, spec.max_unavailable) {
        (_, Some(count)) => BudgetLimit::MaxUnavailable(Amount::Count(count)),
        (count, None) => BudgetLimit::MinAvailable(Amount::Count(count.unwrap_or(0))),
    };
    let namespace = meta::of(Kind::MachineDisruptionBudget, object).namespace;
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
    let object = &document.value;
    let is_legacy = object.text("apiVersion").starts_with(LEGACY);
    let mut problems = Vec::from_iter(fields::absent_selector(document, "Machine of its namespace"));
    problems.extend(limit::warning(document, "spec.maxUnhealthy"));
    let mut warn = |field: &str, message: &str| problems.push(document.warning(field, message));
    if let Some(share @ 0..) = object.int("spec.maxUnhealthy")
        && is_legacy
        && object.at("spec.maxUnhealthy").is_string()
    {
        let message = format!(
            "this version reads any quoted limit as a percentage: {share}%; drop the quotes for a count"
        );
        warn("spec.maxUnhealthy", &message);
    }
    if let Some(strategy) = object.annotation(STRATEGY).filter(|it| is_legacy || *it != "external-baremetal")
    {
        warn(&format!("metadata.annotations.{STRATEGY}"), &format!("{strategy:?} has no effect here"));
    }
    if let Some(strategy) = object.opt_text("spec.remediationStrategy").filter(|it| !is_reboot(it)) {
        warn("spec.remediationStrategy", &format!("{strategy:?} is not `reboot`, so Machines are deleted"));
    }
    if object.items(CONDITIONS).is_empty() {
        warn(CONDITIONS, "without any, only a Machine that has failed or has no Node is repaired");
    }
    for (index, condition) in object.items(CONDITIONS).iter().enumerate() {
        if condition.get("timeout").is_none() {
            warn(&format!("{CONDITIONS}[{index}].timeout"), "without one, a Machine is repaired at once");
        }
    }
    problems
}

pub(crate) fn budget_warnings(document: &Document) -> Vec<Problem> {
    let has = |field| !document.value.at(field).is_null();
    let limits = match (has("spec.minAvailable"), has("spec.maxUnavailable")) {
        (true, true) => Some(document.warning("spec.minAvailable", "has no effect beside maxUnavailable")),
        (false, false) => {
            Some(document.warning("spec", "without minAvailable or maxUnavailable, it holds nothing"))
        }
        _ => None,
    };
    limits.into_iter().chain(fields::absent_selector(document, "Machine of its namespace")).collect()
}

fn rules(object: &Value, listed: Option<&[PartialCondition]>) -> Result<Vec<Rule>, Invalid> {
    if object["spec"].get("unhealthyConditions").is_some() && listed.is_none_or(<[_]>::is_empty) {
        return Err(no_condition());
    }
    let has_blank = |condition: &Value| condition.get("timeout").is_some_and(Value::is_null);
    if let Some(index) = object.items(CONDITIONS).iter().position(has_blank) {
        let field = format!("{CONDITIONS}[{index}].timeout");
        return Err(Invalid::new(field, "is blank, which would repair at once; give a value"));
    }
    let rule = |it: &PartialCondition| conditions::rule(&it.r#type, &it.status, it.timeout.span());
    Ok(listed.into_iter().flatten().filter_map(rule).collect())
}

fn no_condition() -> Invalid {
    Invalid::new(CONDITIONS, "at least one condition is required")
}

fn is_reboot(strategy: &str) -> bool {
    strategy.eq_ignore_ascii_case("reboot")
}

fn reboot(on_machine: bool, key: &str) -> Remedy {
    Remedy::Reboot(Annotation { on_machine, key: key.into(), value: "".into() })
}
