//! Status conditions, in the older style with a severity and in the newer one without.

use salve_adapters::json::Json;
use salve_proto::Timestamp;
use serde_json::{Value, json};

#[derive(Clone, Copy)]
pub(crate) struct Condition<'c> {
    pub kind: &'c str,
    pub status: bool,
    pub reason: &'c str,
    /// The older style has other reasons, and none when the status is True.
    pub older_reason: &'c str,
    pub message: &'c str,
}

/// The API server keeps whole seconds, and a status must compare equal to what was written.
pub(crate) fn whole_seconds(time: Timestamp) -> Timestamp {
    Timestamp::from_seconds(time.millis() / 1000)
}

pub(crate) fn now() -> Timestamp {
    whole_seconds(Timestamp::now())
}

impl<'c> Condition<'c> {
    pub fn new(kind: &'c str, status: bool, reason: &'c str, message: &'c str) -> Self {
        Self { kind, status, reason, older_reason: reason, message }
    }

    fn entry(&self) -> Value {
        let status = if self.status { "True" } else { "False" };
        json!({"type": self.kind, "status": status, "reason": self.reason, "message": self.message})
    }

    fn older_entry(&self) -> Value {
        let mut entry = json!({"type": self.kind, "status": "True"});
        if !self.status {
            entry = json!({"type": self.kind, "status": "False", "severity": "Warning", "reason": self.older_reason});
            if !self.message.is_empty() {
                entry["message"] = self.message.into();
            }
        }
        entry
    }
}

/// The live list with these set. Other conditions stay, and so does the time of one whose status does.
pub(crate) fn newer(live: &[Value], conditions: &[Condition]) -> Value {
    merged(live, conditions.iter().map(Condition::entry))
}

pub(crate) fn older(live: &[Value], conditions: &[Condition]) -> Value {
    merged(live, conditions.iter().map(Condition::older_entry))
}

fn merged(live: &[Value], entries: impl Iterator<Item = Value>) -> Value {
    let mut list = live.to_vec();
    for mut entry in entries {
        let place = list.iter().position(|old| old["type"] == entry["type"]);
        let unchanged = place.map(|place| &list[place]).filter(|old| old["status"] == entry["status"]);
        entry["lastTransitionTime"] =
            unchanged.map_or_else(|| json!(now()), |old| old["lastTransitionTime"].clone());
        match place {
            Some(place) => list[place] = entry,
            None => list.push(entry),
        }
    }
    list.into()
}

/// Cluster API keeps both styles, in places that depend on the version. `change` gets each list, and whether
/// it is in the newer style.
pub(crate) fn cluster_api_status(object: &Value, change: impl Fn(&[Value], bool) -> Value) -> Value {
    let list = |path, is_newer| change(object.items(path), is_newer);
    if object.text("apiVersion").ends_with("/v1beta1") {
        let mut status = json!({"conditions": list("status.conditions", false)});
        // Releases before 1.9 have no such list, and would drop it from every write.
        if !object.at("status.v1beta2").is_null() {
            status["v1beta2"] = json!({"conditions": list("status.v1beta2.conditions", true)});
        }
        status
    } else {
        let mut status = json!({"conditions": list("status.conditions", true)});
        if !object.at("status.deprecated").is_null() {
            status["deprecated"] =
                json!({"v1beta1": {"conditions": list("status.deprecated.v1beta1.conditions", false)}});
        }
        status
    }
}

pub(crate) fn set_for_cluster_api(object: &Value, conditions: &[Condition]) -> Value {
    cluster_api_status(
        object,
        |live, is_newer| if is_newer { newer(live, conditions) } else { older(live, conditions) },
    )
}
