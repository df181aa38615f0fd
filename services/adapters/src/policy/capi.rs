//! Cluster API's MachineHealthCheck, v1beta1 and v1beta2.

use salve_proto::Span;
use salve_proto::kinds::{ConditionStatus, GoDuration, LabelSelector, UnhealthyCondition};
use salve_proto::wire::machines::{Gate, Policy, Remedy};
use salve_proto::wire::{Body, Kind, Requirement};
use serde::Deserialize;
use serde_json::Value;

use super::conditions::{self, Condition};
use super::fields::{self, Reference, only};
use super::limit::{self, Limit};
use crate::input::document::Document;
use crate::json::Json;
use crate::machines::{
    CAPI_CLUSTER_LABEL, EXTERNALLY_REMEDIATED, HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, mark,
};
use crate::problem::Problem;
use crate::strict;
use crate::strict::Invalid;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct V1Beta1 {
    cluster_name: String,
    selector: LabelSelector,
    #[serde(default)]
    unhealthy_conditions: Vec<Condition>,
    #[serde(default)]
    unhealthy_machine_conditions: Vec<UnhealthyCondition>,
    node_startup_timeout: Option<GoDuration>,
    max_unhealthy: Option<Limit>,
    unhealthy_range: Option<Range>,
    remediation_template: Option<Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct V1Beta2 {
    cluster_name: String,
    selector: LabelSelector,
    #[serde(default)]
    checks: Checks,
    #[serde(default)]
    remediation: Remediation,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Checks {
    node_startup_timeout_seconds: Option<u32>,
    unhealthy_node_conditions: Vec<Check<String>>,
    unhealthy_machine_conditions: Vec<Check<ConditionStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Check<Status> {
    r#type: String,
    status: Status,
    timeout_seconds: u32,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Remediation {
    trigger_if: Trigger,
    template_ref: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trigger {
    unhealthy_less_than_or_equal_to: Option<Limit>,
    unhealthy_in_range: Option<Range>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct Range(u32, u32);

impl TryFrom<Value> for Range {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        // Without quotes, YAML reads `[3-5]` as a list.
        let inner = match value.as_array().map(Vec::as_slice) {
            Some([only]) => only.as_str(),
            _ => value.as_str().and_then(|text| text.strip_prefix('[')?.strip_suffix(']')),
        };
        let ends = inner.and_then(|inner| inner.split_once('-'));
        let range = ends.and_then(|(low, high)| Some(Self(low.parse().ok()?, high.parse().ok()?)));
        range.ok_or("expected a range such as \"[3-5]\"")
    }
}

pub(crate) fn health_check(object: &Value) -> Result<Body, Invalid> {
    let policy = if is_v1beta1(object) { v1beta1(object) } else { v1beta2(object) };
    policy.map(|policy| Body::MachinePolicy(Box::new(policy)))
}

fn is_v1beta1(object: &Value) -> bool {
    object.text("apiVersion").ends_with("/v1beta1")
}

fn v1beta1(object: &Value) -> Result<Policy, Invalid> {
    let spec: V1Beta1 = strict::spec(object)?;
    let template = spec.remediation_template.map(|template| template.remedy("spec.remediationTemplate", ""));
    Ok(Policy {
        node_rules: conditions::rules(&spec.unhealthy_conditions),
        machine_rules: fields::rules(&spec.unhealthy_machine_conditions),
        startup_timeout: fields::startup_timeout(fields::span(spec.node_startup_timeout)),
        gate: gate(spec.max_unhealthy, spec.unhealthy_range),
        ..common(object, &spec.cluster_name, &spec.selector, template.transpose()?)?
    })
}

fn v1beta2(object: &Value) -> Result<Policy, Invalid> {
    let V1Beta2 { cluster_name, selector, checks, remediation } = strict::spec(object)?;
    let seconds = |count: u32| Span::seconds(count.into());
    let node_rule =
        |it: &Check<String>| conditions::rule(&it.r#type, &it.status, seconds(it.timeout_seconds));
    let rule = |it: &Check<ConditionStatus>| fields::rule(&it.r#type, it.status, seconds(it.timeout_seconds));
    let Remediation { trigger_if, template_ref } = remediation;
    let template = template_ref.map(|template| template.remedy("spec.remediation.templateRef", ""));
    Ok(Policy {
        node_rules: checks.unhealthy_node_conditions.iter().filter_map(node_rule).collect(),
        machine_rules: checks.unhealthy_machine_conditions.iter().map(rule).collect(),
        startup_timeout: fields::startup_timeout(checks.node_startup_timeout_seconds.map(seconds)),
        gate: gate(trigger_if.unhealthy_less_than_or_equal_to, trigger_if.unhealthy_in_range),
        ..common(object, &cluster_name, &selector, template.transpose()?)?
    })
}

fn common(
    object: &Value,
    cluster: &str,
    selector: &LabelSelector,
    remedy: Option<Remedy>,
) -> Result<Policy, Invalid> {
    let mut selector = fields::selector(selector)?;
    if selector.0.is_empty() {
        return Err(Invalid::new("spec.selector", "Cluster API does not allow an empty selector"));
    }
    if cluster.is_empty() {
        return Err(Invalid::new("spec.clusterName", "a name is required"));
    }
    selector.0.push(Requirement::equals(CAPI_CLUSTER_LABEL, cluster));
    let ladder = only(remedy.unwrap_or(Remedy::Replace));
    let paused = fields::paused_by_annotation(object);
    let adopted = mark::is_on(Kind::CapiHealthCheck, object);
    Ok(Policy {
        paused,
        adopted,
        workers: ladder.clone(),
        control_plane: ladder,
        ..fields::base(object, selector)
    })
}

fn gate(limit: Option<Limit>, range: Option<Range>) -> Gate {
    range.map_or_else(
        || fields::max_unhealthy(limit.map(|Limit(limit)| limit)),
        |Range(low, high)| Gate::UnhealthyInRange(low, high),
    )
}

/// What Cluster API's own validation refuses although the meaning is plain, and what is seldom meant.
pub(crate) fn check(document: &Document) -> Vec<Problem> {
    let object = &document.value;
    let Ok(Body::MachinePolicy(policy)) = health_check(object) else { return Vec::new() };
    let (startup, limit, range, machine_rules) = match is_v1beta1(object) {
        true => (
            "spec.nodeStartupTimeout",
            "spec.maxUnhealthy",
            "spec.unhealthyRange",
            "spec.unhealthyMachineConditions",
        ),
        false => (
            "spec.checks.nodeStartupTimeoutSeconds",
            "spec.remediation.triggerIf.unhealthyLessThanOrEqualTo",
            "spec.remediation.triggerIf.unhealthyInRange",
            "spec.checks.unhealthyMachineConditions",
        ),
    };
    let mut problems = Vec::from_iter(limit::warning(document, limit));
    if matches!(policy.gate, Gate::UnhealthyInRange(low, high) if low > high) {
        problems.push(
            document
                .warning(range, "no count is in this range, so nothing is repaired; put the lowest first"),
        );
    }
    if policy.startup_timeout.is_some_and(|timeout| timeout < Span::seconds(30)) {
        problems.push(document.error(startup, "Cluster API needs 0, or at least 30 seconds"));
    }
    if object.opt_text(limit).is_some_and(|text| !text.ends_with('%')) {
        problems.push(
            document.warning(limit, "Salve reads this as a count; Cluster API refuses a count in quotes"),
        );
    }
    let derived = ["Ready", "Available", HEALTH_CHECK_SUCCEEDED, OWNER_REMEDIATED, EXTERNALLY_REMEDIATED];
    for (index, rule) in
        policy.machine_rules.iter().enumerate().filter(|(_, rule)| derived.contains(&rule.kind.as_str()))
    {
        let message =
            format!("{} follows from the health check itself, so Cluster API forbids it here", rule.kind);
        problems.push(document.error(&format!("{machine_rules}[{index}].type"), message));
    }
    problems
}
