//! How a planner stands, for probes and the API.

use salve_proto::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Starting,
    Leader,
    Follower,
    Halted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    pub role: Role,
    pub epoch: u64,
    /// The last record in the local journal.
    pub seq: u64,
    /// Why it has halted, or can neither follow nor lead.
    pub cause: Option<String>,
}

impl Health {
    pub fn is_ready(&self) -> bool {
        matches!(self.role, Role::Leader | Role::Follower)
    }
}

/// The planner can neither lead nor follow, so what it shows is not the present.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outage {
    pub cause: String,
    /// The time of its last record.
    pub since: Timestamp,
}
