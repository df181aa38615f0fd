//! How a target stands, for a person. No decision depends on it.

use salve_proto::Timestamp;
use salve_proto::wire::{Meta, Subject};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TargetState {
    Healthy,
    /// It has a fault whose timeout has not passed.
    Pending,
    /// No policy selects it, or its policy has no rule for its fault.
    Uncovered,
    /// It is not healthy, and the next move is something else's.
    Waiting,
    /// Its cluster or its database cannot be seen well enough to tell.
    Unseen,
    /// It has an open incident.
    Incident,
    Gone,
}

/// A playbook's account of a target.
pub struct Standing {
    pub state: TargetState,
    pub message: String,
    pub advice: String,
    pub policy: Option<String>,
    pub due: Option<Timestamp>,
    pub evidence: Vec<u64>,
}

pub const FIND_THE_SILENCE: &str =
    "Find out why the watcher, the database or the source of alerts is not heard; `salve doctor` may say.";

impl Standing {
    fn new(state: TargetState, message: impl Into<String>, advice: impl Into<String>) -> Self {
        let (message, advice) = (message.into(), advice.into());
        Self { state, message, advice, policy: None, due: None, evidence: Vec::new() }
    }

    pub fn healthy(message: impl Into<String>) -> Self {
        Self::new(TargetState::Healthy, message, "Nothing.")
    }

    pub fn pending(message: impl Into<String>, due: Timestamp, target: &Subject) -> Self {
        let advice = format!(
            "Nothing yet: it may recover before its timeout. `salve request {} --reason ...` asks for a repair now.",
            target.arguments()
        );
        Self { due: Some(due), ..Self::new(TargetState::Pending, message, advice) }
    }

    pub fn waiting(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(TargetState::Waiting, message, advice)
    }

    pub fn uncovered(message: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::new(TargetState::Uncovered, message, advice)
    }

    pub fn unseen(message: impl Into<String>) -> Self {
        Self::new(TargetState::Unseen, message, FIND_THE_SILENCE)
    }

    pub fn gone(message: impl Into<String>) -> Self {
        Self::new(TargetState::Gone, message, "Nothing.")
    }

    /// For a pool, a workload or a database, whose `members` are judged one by one.
    pub fn of_group(name: impl std::fmt::Display, members: &str, unhealthy: u32, total: u32) -> Self {
        let message = format!("{unhealthy} of {total} {members} of {name} are unhealthy.");
        match unhealthy {
            0 => Self::healthy(message),
            _ => Self::waiting(message, "Each is judged by itself: ask for one by its name."),
        }
    }

    pub fn citing(mut self, evidence: impl IntoIterator<Item = u64>) -> Self {
        self.evidence.extend(evidence);
        self
    }

    /// Names its policy. Without one nothing is repaired, whatever else holds, and `lack` says so.
    pub fn under(self, policy: Option<&Meta>, lack: &str) -> Self {
        let message = format!("{lack} {}", self.message);
        match policy {
            Some(policy) => Self { policy: Some(policy.qualified_name()), ..self },
            None if matches!(self.state, TargetState::Unseen | TargetState::Gone) => self,
            None => {
                let advice =
                    "Give it a policy if Salve should repair it; `salve doctor` lists what is covered.";
                Self::uncovered(message, advice).citing(self.evidence)
            }
        }
    }
}
