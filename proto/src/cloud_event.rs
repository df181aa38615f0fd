//! The envelope of everything on the subscribers' feed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Decision, Outcome, Timestamp};

/// A CloudEvents 1.0 event in structured JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct CloudEvent<T> {
    pub specversion: String,
    /// The same on every delivery, so that a subscriber can drop repeats.
    pub id: String,
    /// `/salve/<fleet>`.
    pub source: String,
    /// `dev.salve.decision`, `dev.salve.outcome` or `dev.salve.head`.
    #[serde(rename = "type")]
    pub kind: String,
    pub time: Timestamp,
    pub datacontenttype: String,
    pub data: T,
}

/// The journal's hash at one position. Kept elsewhere, it shows whether the journal was later cut or changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct JournalHead {
    pub journal: Uuid,
    pub seq: u64,
    /// SHA-256, in hex.
    pub hash: String,
    pub time: Timestamp,
}

#[doc(hidden)]
impl JournalHead {
    pub fn new(journal: Uuid, seq: u64, hash: String, time: Timestamp) -> Self {
        Self { journal, seq, hash, time }
    }

    pub fn into_event(self, fleet: &str) -> CloudEvent<Self> {
        envelope(fleet, "head", format!("{}-head-{}", self.journal, self.seq), self.time, self)
    }
}

#[doc(hidden)]
impl Decision {
    pub fn into_event(self, fleet: &str) -> CloudEvent<Self> {
        envelope(fleet, "decision", self.id.to_string(), self.time, self)
    }
}

#[doc(hidden)]
impl Outcome {
    pub fn into_event(self, fleet: &str) -> CloudEvent<Self> {
        envelope(fleet, "outcome", format!("{}-outcome-{}", self.decision, self.seq), self.time, self)
    }
}

fn envelope<T>(fleet: &str, kind: &str, id: String, time: Timestamp, data: T) -> CloudEvent<T> {
    CloudEvent {
        specversion: "1.0".into(),
        id,
        source: format!("/salve/{fleet}"),
        kind: format!("dev.salve.{kind}"),
        time,
        datacontenttype: "application/json".into(),
        data,
    }
}
