//! The fields that several policy families share.

use salve_proto::kinds::{
    ConditionStatus, GoDuration, IntOrPercent, LabelSelector, SelectorOperator, UnhealthyCondition,
};
use salve_proto::wire::machines::{Gate, Policy, Remedy, Rule, Rung, Status, Template};
use salve_proto::wire::{Amount, Operator, Population, Requirement, Rounding, Selector};
use salve_proto::{Name, Span};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::input::document::Document;
use crate::json::Json;
use crate::machines::CAPI_PAUSED;
use crate::machines::mark::MARK;
use crate::problem::Problem;
use crate::strict::{self, Invalid};

pub(super) const STARTUP_TIMEOUT: Span = Span::minutes(10);

/// A MachineHealthCheck with no rule and no limit, whose remedy is to replace.
pub(super) fn base(object: &Value, selector: Selector) -> Policy {
    Policy {
        generation: generation(object),
        clusters: Vec::new(),
        population: Population::Machines,
        selector,
        node_rules: Vec::new(),
        machine_rules: Vec::new(),
        startup_timeout: Some(STARTUP_TIMEOUT),
        gate: max_unhealthy(None),
        paused: None,
        workers: only(Remedy::Replace),
        control_plane: only(Remedy::Replace),
        mode: None,
        in_flight: None,
        cool_down: None,
        healthy_delay: Span::ZERO,
        ignores_new_machines: false,
        disabled: false,
        adopted: false,
        alerts: None,
    }
}

/// For a kind whose CRD requires no field. A file that was cut off above its `spec` would select everything.
pub(super) fn written_spec<T: DeserializeOwned>(object: &Value) -> Result<T, Invalid> {
    if object["spec"].is_null() {
        return Err(Invalid::new("spec", "is missing or blank; write `spec: {}` if the defaults are meant"));
    }
    strict::spec(object)
}

pub(super) fn absent_selector(document: &Document, member: &str) -> Option<Problem> {
    let message = format!("without one, every {member} is selected; write `selector: {{}}` if that is meant");
    document.value.at("spec.selector").is_null().then(|| document.warning("spec.selector", message))
}

pub(super) fn generation(object: &Value) -> i64 {
    object.int("metadata.generation").unwrap_or_default()
}

pub(super) fn only(remedy: Remedy) -> Vec<Rung> {
    vec![Rung { remedy, timeout: None }]
}

pub(super) fn max_unhealthy(limit: Option<IntOrPercent>) -> Gate {
    Gate::MaxUnhealthy(
        limit.map_or(Amount::Percent(100, Rounding::Down), |limit| limit.rounded(Rounding::Down)),
    )
}

pub(super) fn startup_timeout(timeout: Option<Span>) -> Option<Span> {
    Some(timeout.unwrap_or(STARTUP_TIMEOUT)).filter(|timeout| *timeout != Span::ZERO)
}

pub(super) fn paused_by_annotation(object: &Value) -> Option<String> {
    object.annotation(CAPI_PAUSED).filter(|by| *by != MARK).map(|_| format!("the annotation {CAPI_PAUSED}"))
}

pub(super) fn names(texts: &[String]) -> Vec<Name> {
    texts.iter().map(Name::from).collect()
}

/// A name that no cluster can have would silently match none.
pub(super) fn clusters(field: &str, texts: &[String]) -> Result<Vec<Name>, Invalid> {
    let is_valid = |text: &str| {
        text.len() <= 63
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    };
    match texts.iter().find(|text| !is_valid(text)) {
        None => Ok(names(texts)),
        Some(text) => Err(Invalid::new(
            field,
            format!("{text:?} cannot name a cluster; use 1 to 63 letters, digits, - and _"),
        )),
    }
}

pub(super) fn rule(kind: &str, status: ConditionStatus, timeout: Span) -> Rule {
    let status = match status {
        ConditionStatus::True => Status::True,
        ConditionStatus::False => Status::False,
        ConditionStatus::Unknown => Status::Unknown,
    };
    Rule { kind: kind.into(), status, timeout, reasons: Vec::new() }
}

pub(super) fn rules(conditions: &[UnhealthyCondition]) -> Vec<Rule> {
    conditions
        .iter()
        .map(|it| Rule { reasons: names(&it.reasons), ..rule(&it.r#type, it.status, it.timeout.span()) })
        .collect()
}

pub(super) fn not_ready_for_five_minutes() -> Vec<Rule> {
    [ConditionStatus::False, ConditionStatus::Unknown]
        .map(|status| rule("Ready", status, Span::minutes(5)))
        .into()
}

pub(super) fn span(duration: Option<GoDuration>) -> Option<Span> {
    duration.map(GoDuration::span)
}

/// The selector at `spec.selector`.
pub(crate) fn selector(selector: &LabelSelector) -> Result<Selector, Invalid> {
    let labels = selector.match_labels.iter().map(|(key, value)| {
        label(&format!("spec.selector.matchLabels.{key}"), key, std::slice::from_ref(value))?;
        Ok(Requirement::equals(key, value))
    });
    let expressions = selector.match_expressions.iter().enumerate().map(|(index, expression)| {
        let (operator, takes_values) = match expression.operator {
            SelectorOperator::In => (Operator::In, true),
            SelectorOperator::NotIn => (Operator::NotIn, true),
            SelectorOperator::Exists => (Operator::Exists, false),
            SelectorOperator::DoesNotExist => (Operator::DoesNotExist, false),
        };
        label(&format!("spec.selector.matchExpressions[{index}]"), &expression.key, &expression.values)?;
        if takes_values == expression.values.is_empty() {
            let needs = if takes_values { "needs at least one value" } else { "takes no values" };
            let field = format!("spec.selector.matchExpressions[{index}].values");
            return Err(Invalid::new(field, format!("{operator:?} {needs}")));
        }
        Ok(Requirement { key: expression.key.as_str().into(), operator, values: names(&expression.values) })
    });
    labels.chain(expressions).collect::<Result<_, _>>().map(Selector)
}

/// No object can carry a label that the API server would refuse, so such a selector would silently match nothing.
fn label(field: &str, key: &str, values: &[String]) -> Result<(), Invalid> {
    let mut parts =
        key.splitn(2, '/').chain(values.iter().map(String::as_str).filter(|value| !value.is_empty()));
    let is_valid = |part: &&str| {
        let is_plain = |c: char| c.is_ascii_alphanumeric();
        part.starts_with(is_plain)
            && part.ends_with(is_plain)
            && part.chars().all(|c| is_plain(c) || "-_.".contains(c))
    };
    match parts.find(|part| !is_valid(part)) {
        None => Ok(()),
        Some(part) => {
            let rule = "use letters and digits, with - _ . only between them";
            Err(Invalid::new(field, format!("{part:?} cannot be part of a label; {rule}")))
        }
    }
}

/// A Kubernetes ObjectReference to a remediation template.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reference {
    api_version: String,
    kind: String,
    name: String,
    pub namespace: Option<String>,
    #[serde(rename = "uid")]
    _uid: Option<IgnoredAny>,
    #[serde(rename = "resourceVersion")]
    _resource_version: Option<IgnoredAny>,
    #[serde(rename = "fieldPath")]
    _field_path: Option<IgnoredAny>,
}

impl Reference {
    /// An empty namespace stands for the Machine's or, under a NodeHealthCheck, for a cluster-scoped template.
    pub fn remedy(&self, field: &str, namespace: &str) -> Result<Remedy, Invalid> {
        external(field, &self.api_version, &self.kind, namespace, &self.name)
    }
}

pub(super) fn external(
    field: &str,
    api_version: &str,
    kind: &str,
    namespace: &str,
    name: &str,
) -> Result<Remedy, Invalid> {
    if kind.strip_suffix("Template").is_none_or(str::is_empty) {
        return Err(Invalid::new(format!("{field}.kind"), "a remediation template's kind ends in Template"));
    }
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    if !group.contains('.') || version.is_empty() {
        return Err(Invalid::new(
            format!("{field}.apiVersion"),
            "expected a custom resource's GROUP/VERSION",
        ));
    }
    if name.is_empty() {
        return Err(Invalid::new(format!("{field}.name"), "a name is required"));
    }
    let (api_version, kind, namespace, name) =
        (api_version.into(), kind.into(), namespace.into(), name.into());
    Ok(Remedy::External(Template { api_version, kind, namespace, name }))
}

pub(super) fn exactly_one(first: &str, second: &str) -> Invalid {
    Invalid::new("spec", format!("give exactly one of {first} and {second}"))
}
