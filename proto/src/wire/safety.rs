//! SafetyChecks, and their answers. Sources and expressions stay with the watcher.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::pods::Pod;
use super::{Amount, Body, Key, Kind, Meta, Selector};
use crate::{Name, Span, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "SafetyObject")]
pub enum Object {
    Check(Check),
    Answer(Answer),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "SafetyCheck")]
pub struct Check {
    /// Empty for all. A check in a namespace selects only there.
    pub namespaces: Vec<Name>,
    pub selector: Selector,
    pub max_unavailable: Amount,
    /// All the members on one node count as one.
    pub counts_nodes: bool,
    pub every: Span,
    /// A digest of its `spec`.
    pub version: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "SafetyAnswer")]
pub struct Answer {
    pub says: Says,
    pub reason: String,
    /// When it was first given. It is published again only when it changes.
    pub since: Timestamp,
    /// That of the check which was asked.
    pub version: u64,
    /// Who was Ready just before the source was read. No clock is needed to tell that an answer is too old.
    pub members: Roster,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Says {
    /// The source could not be read, or the expression failed.
    Nothing,
    No,
    Yes,
}

/// A digest of a set of Ready pods, in any order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roster(u64);

impl Roster {
    /// Adds the pod if it is Ready, or takes it out again.
    pub fn toggle(&mut self, meta: &Meta, pod: &Pod) {
        if pod.ready && meta.deleting.is_none() {
            let life = format!("{}/{}/{}/{}", meta.namespace, meta.name, meta.uid, pod.ready_since.millis());
            self.0 ^= digest(&life);
        }
    }
}

pub fn digest(text: &str) -> u64 {
    Uuid::new_v5(&Uuid::nil(), text.as_bytes()).as_u64_pair().0
}

impl Check {
    /// `own` is the check's metadata.
    pub fn selects(&self, own: &Meta, pod: &Meta) -> bool {
        (own.namespace.is_empty() || own.namespace == pod.namespace)
            && (self.namespaces.is_empty() || self.namespaces.contains(&pod.namespace))
            && self.selector.matches(pod)
    }
}

impl Answer {
    pub fn key(check: &Meta) -> Key {
        Key::new(Kind::SafetyAnswer, &check.namespace, &format!("{}/{}", check.kind, check.name))
    }

    pub fn to(self, check: &Meta) -> super::Object {
        let Key { kind, namespace, name } = Self::key(check);
        let body = Body::Safety(Box::new(Object::Answer(self)));
        super::Object { meta: Meta::new(kind, &namespace, &name), body }
    }
}
