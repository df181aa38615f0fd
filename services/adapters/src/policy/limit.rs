//! A MachineHealthCheck's limit, which its CRD lets lie outside 0% to 100%.

use salve_proto::kinds::IntOrPercent;
use serde::Deserialize;
use serde_json::Value;

use crate::input::document::Document;
use crate::json::{Json, integer};
use crate::problem::Problem;

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Limit(pub IntOrPercent);

impl TryFrom<Value> for Limit {
    type Error = serde_json::Error;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match clamped(&value) {
            Some((limit, _)) => Ok(Self(limit)),
            None => serde_json::from_value(value).map(Self),
        }
    }
}

/// What a limit that is out of range comes to.
fn clamped(value: &Value) -> Option<(IntOrPercent, &'static str)> {
    let share = value.as_str().and_then(|text| text.strip_suffix('%')?.parse::<i32>().ok());
    match (integer(value), share) {
        (Some(..0), _) | (_, Some(..0)) => {
            Some((IntOrPercent::Int(0), "a negative limit acts as 0, which stops every repair"))
        }
        (_, Some(101..)) => Some((IntOrPercent::Percent(100), "this acts as 100%, which stops no repair")),
        _ => None,
    }
}

pub(super) fn warning(document: &Document, field: &str) -> Option<Problem> {
    clamped(document.value.at(field)).map(|(_, effect)| document.warning(field, effect))
}
