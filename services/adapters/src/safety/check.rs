//! What the planner is told of a SafetyCheck. A fault in its source or its expression is no reason to drop its veto,
//! so those are found later, and make the answer.

use salve_proto::Span;
use salve_proto::kinds::IntOrPercent;
use salve_proto::kinds::safety::{CountBy, SafetyCheckSpec};
use salve_proto::wire::safety::{Check, Object, digest};
use salve_proto::wire::{Body, Rounding};
use serde_json::{Value, json};

use crate::policy::fields;
use crate::strict::{self, Invalid};

const EVERY: Span = Span::seconds(10);

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    Ok(Body::Safety(Box::new(Object::Check(check(&strict::spec(object)?)?))))
}

pub(super) fn check(spec: &SafetyCheckSpec) -> Result<Check, Invalid> {
    let selector = fields::selector(&spec.selector)?;
    if selector.0.is_empty() {
        return Err(Invalid::new("spec.selector", "is empty, so every pod would be taken for a member"));
    }
    Ok(Check {
        namespaces: spec.namespaces.iter().map(Into::into).collect(),
        selector,
        max_unavailable: spec.max_unavailable.unwrap_or(IntOrPercent::Int(1)).rounded(Rounding::Down),
        counts_nodes: spec.count_by == Some(CountBy::Nodes),
        every: spec.every.map_or(EVERY, |every| every.span()),
        version: digest(&json!([spec.source, spec.safe_when]).to_string()),
    })
}
