//! The Kubernetes API as the model uses it: a real server in tests, a map in the simulator.

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    FoundationDbCluster,
    Node,
    Pod,
    Service,
    Claim,
    Volume,
}

/// A write that loses a race is dropped: the model's next step reads again.
pub trait Objects {
    /// Ordered by name.
    fn list(&self, kind: Kind) -> Vec<Value>;
    /// Fills in the UID and the creation time.
    fn create(&mut self, kind: Kind, object: Value);
    /// A merge patch, unless `live` has changed. One with a `status` key changes only the status.
    fn patch(&mut self, kind: Kind, live: &Value, patch: Value);
    /// At once, whatever its finalizers.
    fn remove(&mut self, kind: Kind, live: &Value);
}

pub(super) fn named<'a>(objects: &'a [Value], name: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["metadata"]["name"] == name)
}

pub(super) fn rfc3339(at_ms: i64) -> String {
    jiff::Timestamp::from_second(at_ms.div_euclid(1000)).unwrap_or_default().to_string()
}
