//! The ConfigMap by which kubectl pauses a whole cluster.

use serde_json::Value;

use crate::json::scalar_text;
use crate::meta;

pub const BRAKE_NAME: &str = "salve";

pub fn is_braking(config_map: &Value) -> bool {
    config_map["data"].get("paused").map(scalar_text).is_some_and(meta::is_on) || meta::is_paused(config_map)
}

/// Of its `gate` key, or of a pod's annotation.
pub fn opens_gate(value: &str) -> bool {
    value.trim().eq_ignore_ascii_case("open")
}
