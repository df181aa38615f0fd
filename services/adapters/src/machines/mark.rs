//! Salve's mark on a health check. To the stock controller it is a pause; to Salve it is none.

use salve_proto::wire::Kind;
use serde_json::{Value, json};

use super::CAPI_PAUSED;
use crate::json::Json;

pub const MARK: &str = "salve.dev";

/// The pauses of the stock controller, Salve's among them.
fn pauses(kind: Kind, check: &Value) -> Vec<&str> {
    match kind {
        Kind::NodeHealthCheck => check.items("spec.pauseRequests").iter().filter_map(Value::as_str).collect(),
        Kind::OpenShiftHealthCheck | Kind::CapiHealthCheck => Vec::from_iter(check.annotation(CAPI_PAUSED)),
        _ => Vec::new(),
    }
}

pub fn is_on(kind: Kind, check: &Value) -> bool {
    pauses(kind, check).contains(&MARK)
}

/// A merge patch that adds the mark, or why it cannot be added.
pub(crate) fn adding(kind: Kind, check: &Value) -> Result<Value, String> {
    match (kind, pauses(kind, check).as_slice()) {
        (Kind::NodeHealthCheck, others) => {
            Ok(json!({"spec": {"pauseRequests": ([others, &[MARK]].concat())}}))
        }
        (Kind::LegacyHealthCheck, _) => {
            Err("the controller of 2019 has no pause; save it to a --policy file, and delete it".to_owned())
        }
        (_, []) => Ok(json!({"metadata": {"annotations": {CAPI_PAUSED: MARK}}})),
        (_, [other, ..]) => Err(format!(
            "someone else has paused it with {CAPI_PAUSED}={other:?}; adopt it once that pause has ended"
        )),
    }
}

/// A merge patch for a check that has the mark.
pub(crate) fn removing(kind: Kind, check: &Value) -> Value {
    if kind == Kind::NodeHealthCheck {
        let others: Vec<&str> = pauses(kind, check).into_iter().filter(|pause| *pause != MARK).collect();
        json!({"spec": {"pauseRequests": (!others.is_empty()).then_some(others)}})
    } else {
        json!({"metadata": {"annotations": {CAPI_PAUSED: null}}})
    }
}
