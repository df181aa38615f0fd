//! The conditions that a health check looks for. The stock CRDs take any type and any status.

use salve_proto::Span;
use salve_proto::kinds::{ConditionStatus, GoDuration};
use salve_proto::wire::machines::Rule;
use serde::Deserialize;
use serde_json::Value;

use super::fields;
use crate::input::document::Document;
use crate::json::{Json, scalar_text};
use crate::problem::Problem;

const STATUSES: [(&str, ConditionStatus); 3] = [
    ("True", ConditionStatus::True),
    ("False", ConditionStatus::False),
    ("Unknown", ConditionStatus::Unknown),
];
/// The kubelet's, node-problem-detector's, and that of OpenShift's termination handler.
const NODE_TYPES: [&str; 8] = [
    "Ready",
    "MemoryPressure",
    "DiskPressure",
    "PIDPressure",
    "NetworkUnavailable",
    "KernelDeadlock",
    "ReadonlyFilesystem",
    "Terminating",
];
const NODE_LISTS: [&str; 2] = ["spec.unhealthyConditions", "spec.checks.unhealthyNodeConditions"];

#[derive(Deserialize)]
pub(super) struct Condition {
    r#type: String,
    status: String,
    timeout: GoDuration,
}

pub(super) fn rules(conditions: &[Condition]) -> Vec<Rule> {
    conditions.iter().filter_map(|it| rule(&it.r#type, &it.status, it.timeout.span())).collect()
}

/// `None` for a condition that no Node can have. Some are written so on purpose, to repair only missing Nodes.
pub(super) fn rule(kind: &str, status: &str, timeout: Span) -> Option<Rule> {
    let (_, status) = known_status(status).filter(|_| !kind.is_empty())?;
    Some(fields::rule(kind, status, timeout))
}

/// An unquoted `status: False` arrives as a boolean, without its capital.
fn known_status(text: &str) -> Option<(&'static str, ConditionStatus)> {
    STATUSES.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(text))
}

/// For a machine policy of any family.
pub(crate) fn warnings(document: &Document) -> Vec<Problem> {
    let mut problems = Vec::new();
    for list in NODE_LISTS {
        for (index, condition) in document.value.items(list).iter().enumerate() {
            for (field, doubt) in [("type", doubt_type(condition)), ("status", doubt_status(condition))] {
                problems
                    .extend(doubt.map(|doubt| document.warning(&format!("{list}[{index}].{field}"), doubt)));
            }
        }
    }
    problems
}

fn doubt_type(condition: &Value) -> Option<String> {
    let kind = condition.text("type");
    let is_meant = |known: &&str| {
        kind.len() <= known.len() + 3
            && strsim::damerau_levenshtein(&kind.trim().to_lowercase(), &known.to_lowercase()) <= 1
    };
    if kind.is_empty() {
        Some("without a type, this never matches".to_owned())
    } else if kind.eq_ignore_ascii_case("NotReady") {
        Some(format!("`{kind}` never matches; a Node that is not ready has `Ready` False or Unknown"))
    } else {
        let meant = NODE_TYPES.into_iter().find(is_meant).filter(|meant| *meant != kind)?;
        Some(format!("`{kind}` never matches; `{meant}` is probably meant"))
    }
}

fn doubt_status(condition: &Value) -> Option<String> {
    let status = scalar_text(&condition["status"]);
    match known_status(status) {
        None => Some(format!("{} never matches; a status is True, False or Unknown", condition["status"])),
        Some((_, ConditionStatus::True)) if condition.text("type") == "Ready" => {
            Some("every healthy Node has Ready True, and would be repaired".to_owned())
        }
        Some((name, _)) if name != status && condition["status"].is_string() => {
            Some(format!("Salve reads this as `{name}`; for a stock controller, `{status}` never matches"))
        }
        Some(_) => None,
    }
}
