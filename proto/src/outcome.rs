//! What came of a command, as it is published.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::open_enum::open_enum;
use crate::{Target, Timestamp};

/// What came of the command that an `act` decision sent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Outcome {
    /// The decision's id.
    pub decision: Uuid,
    /// The outcome's own position in the journal.
    pub seq: u64,
    pub time: Timestamp,
    pub cluster: String,
    pub target: Target,
    pub action: String,
    pub result: OutcomeKind,
    pub message: String,
}

open_enum! {
    OutcomeKind {
        /// The step took effect.
        Done = "done",
        /// The step began and has more to do, like a drain with pods left.
        Unfinished = "unfinished",
        /// The executor declined, and nothing ran.
        Refused = "refused",
        /// The step was rejected, and had no effect.
        Failed = "failed",
        /// It may or may not have taken effect. A later outcome may say which.
        Unknown = "unknown",
    }
}
