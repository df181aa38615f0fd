//! Medik8s' NodeHealthCheck.

use salve_proto::Span;
use salve_proto::kinds::{GoDuration, IntOrPercent, LabelSelector};
use salve_proto::wire::machines::{Gate, Policy, Remedy, Rung};
use salve_proto::wire::{Body, Kind, Population, Rounding};
use serde::Deserialize;
use serde_json::Value;

use super::conditions;
use super::fields::{self, Reference};
use crate::input::document::Document;
use crate::json::Json;
use crate::machines::mark::{self, MARK};
use crate::problem::Problem;
use crate::strict;
use crate::strict::Invalid;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    selector: LabelSelector,
    unhealthy_conditions: Option<Vec<Condition>>,
    min_healthy: Option<IntOrPercent>,
    max_unhealthy: Option<IntOrPercent>,
    remediation_template: Option<Reference>,
    #[serde(default)]
    escalating_remediations: Vec<Escalation>,
    #[serde(default)]
    pause_requests: Vec<String>,
    healthy_delay: Option<String>,
    storm_cooldown_duration: Option<GoDuration>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
    duration: GoDuration,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Escalation {
    remediation_template: Reference,
    order: i64,
    timeout: GoDuration,
}

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    let spec: Spec = strict::spec(object)?;
    let gate = match (spec.min_healthy, spec.max_unhealthy) {
        (Some(limit), None) => Gate::MinHealthy(limit.rounded(Rounding::Up)),
        (None, Some(limit)) => Gate::MaxUnhealthy(limit.rounded(Rounding::Up)),
        // Until mid-2025 the API server filled this in, so manifests of that time leave it out.
        (None, None) => Gate::MinHealthy(IntOrPercent::Percent(51).rounded(Rounding::Up)),
        _ => return Err(fields::exactly_one("minHealthy", "maxUnhealthy")),
    };
    let rule = |condition: &Condition| {
        conditions::rule(&condition.r#type, &condition.status, condition.duration.span())
    };
    let node_rules =
        spec.unhealthy_conditions.as_ref().map(|conditions| conditions.iter().filter_map(rule).collect());
    let ladder = ladder(&spec)?;
    let pauses: Vec<&str> = spec.pause_requests.iter().map(String::as_str).filter(|by| *by != MARK).collect();
    Ok(Body::MachinePolicy(Box::new(Policy {
        population: Population::Nodes,
        node_rules: node_rules.unwrap_or_else(fields::not_ready_for_five_minutes),
        startup_timeout: None,
        gate,
        paused: (!pauses.is_empty()).then(|| format!("pauseRequests ({})", pauses.join(", "))),
        adopted: mark::is_on(Kind::NodeHealthCheck, object),
        workers: ladder.clone(),
        control_plane: ladder,
        cool_down: fields::span(spec.storm_cooldown_duration),
        healthy_delay: healthy_delay(spec.healthy_delay.as_deref().unwrap_or("0"))?,
        disabled: object.text("status.phase") == "Disabled",
        ..fields::base(object, fields::selector(&spec.selector)?)
    })))
}

fn ladder(spec: &Spec) -> Result<Vec<Rung>, Invalid> {
    match (&spec.remediation_template, spec.escalating_remediations.as_slice()) {
        (Some(template), []) => Ok(fields::only(remedy(template, "spec.remediationTemplate")?)),
        (None, escalations @ [_, ..]) => {
            let mut rungs = std::collections::BTreeMap::new();
            for (index, escalation) in escalations.iter().enumerate() {
                let field = format!("spec.escalatingRemediations[{index}]");
                let remedy =
                    remedy(&escalation.remediation_template, &format!("{field}.remediationTemplate"))?;
                if rungs
                    .insert(escalation.order, Rung { remedy, timeout: Some(escalation.timeout.span()) })
                    .is_some()
                {
                    return Err(Invalid::new(
                        format!("{field}.order"),
                        "another remediation has the same order",
                    ));
                }
            }
            Ok(rungs.into_values().collect())
        }
        _ => Err(fields::exactly_one("remediationTemplate", "escalatingRemediations")),
    }
}

fn remedy(template: &Reference, field: &str) -> Result<Remedy, Invalid> {
    template.remedy(field, template.namespace.as_deref().unwrap_or_default())
}

/// A negative delay lasts until a person confirms the node's health.
fn healthy_delay(text: &str) -> Result<Span, Invalid> {
    let length = text.strip_prefix('-').unwrap_or(text).parse::<GoDuration>();
    let length = length.map_err(|cause| Invalid::new("spec.healthyDelay", cause))?.span();
    Ok(if text.starts_with('-') && length != Span::ZERO { Span::FOREVER } else { length })
}

/// What the operator's own validation refuses although the meaning is plain, and what is seldom meant.
pub(crate) fn check(document: &Document) -> Vec<Problem> {
    let Ok(spec) = strict::spec::<Spec>(&document.value) else { return Vec::new() };
    let escalations = spec.escalating_remediations.iter().enumerate();
    let too_short = escalations.filter(|(_, escalation)| escalation.timeout.span() < Span::seconds(60)).map(
        |(index, _)| {
            document.error(
                &format!("spec.escalatingRemediations[{index}].timeout"),
                "NodeHealthCheck needs at least 60s",
            )
        },
    );
    let unlimited = (spec.min_healthy.is_none() && spec.max_unhealthy.is_none()).then(|| {
        document
            .warning("spec", "Salve takes minHealthy as 51%; newer operators need minHealthy or maxUnhealthy")
    });
    let mut problems: Vec<Problem> = too_short.chain(unlimited).collect();
    problems.extend(fields::absent_selector(document, "Node"));
    if spec.unhealthy_conditions.as_ref().is_some_and(Vec::is_empty) {
        problems.push(document.warning("spec.unhealthyConditions", "without any, nothing is repaired"));
    }
    let single = spec.remediation_template.iter().map(|template| ("spec".to_owned(), template));
    let ladder = spec.escalating_remediations.iter().enumerate();
    let ladder =
        ladder.map(|(index, it)| (format!("spec.escalatingRemediations[{index}]"), &it.remediation_template));
    for (parent, template) in single.chain(ladder) {
        if template.namespace.as_deref().is_none_or(str::is_empty) {
            let message = "without one, the template's kind must be cluster-scoped";
            problems.push(document.warning(&format!("{parent}.remediationTemplate.namespace"), message));
        }
    }
    problems
}
