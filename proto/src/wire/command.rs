//! What the planner tells an executor, and what it hears back.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::text::{MESSAGE_BYTES_MAX, clipped};
use super::{Action, Class, Notice, Report, Subject, fdb, machines, mongodb, pods};
use crate::{Name, Outcome, OutcomeKind, Timestamp, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    Command {
        command: Box<Command>,
        epoch: u64,
    },
    /// Do not start this command, and stop it if it is a drain. Its result is still expected.
    Cancel(Uuid),
    Report(Report),
    Notice(Notice),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Command {
    /// The id of the decision that made it.
    pub id: Uuid,
    /// Where it runs. A database's subject may belong to several clusters.
    pub cluster: Name,
    pub target: Subject,
    pub uid: Uid,
    pub action: Name,
    pub restorative: bool,
    pub effect: Effect,
    pub expires: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Machines(machines::Effect),
    Pods(pods::Effect),
    /// Never sent. It keeps the positions of those after it.
    Unused,
    Mongodb(mongodb::Effect),
    Fdb(fdb::Effect),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandResult {
    pub id: Uuid,
    pub cluster: Name,
    pub target: Subject,
    pub uid: Uid,
    pub action: Name,
    pub outcome: OutcomeKind,
    pub message: String,
    /// It was refused for a reason that time will not remove.
    pub needs_person: bool,
}

impl Effect {
    /// Whether it can destroy what is stored on its target, at worst.
    pub fn destroys(&self) -> bool {
        if let Self::Machines(effect) = self { effect.change.destroys() } else { self.action().destroys() }
    }

    /// It is what an effect does that counts, never the label on its command.
    pub fn action(&self) -> Action {
        match self {
            Self::Machines(effect) => effect.change.action(),
            Self::Pods(pods::Effect::Evict { .. }) => Action::RestartPod,
            // Executors refuse it. Until then it counts as the worst.
            Self::Unused => Action::ReplaceMachine,
            Self::Mongodb(effect) => effect.step.action(),
            Self::Fdb(effect) => effect.step.action(),
        }
    }
}

impl Command {
    /// Its effect says so, whatever its label does.
    pub fn class(&self) -> Class {
        self.effect.action().class()
    }

    pub fn result(&self, outcome: OutcomeKind, message: impl Into<String>) -> CommandResult {
        CommandResult {
            id: self.id,
            cluster: self.cluster.clone(),
            target: self.target.clone(),
            uid: self.uid.clone(),
            action: self.action.clone(),
            outcome,
            message: clipped(&message.into(), MESSAGE_BYTES_MAX),
            needs_person: false,
        }
    }
}

impl CommandResult {
    pub fn published(&self, seq: u64, time: Timestamp) -> Outcome {
        Outcome {
            decision: self.id,
            seq,
            time,
            cluster: self.cluster.to_string(),
            target: self.target.target(&self.uid),
            action: self.action.to_string(),
            result: self.outcome,
            message: self.message.clone(),
        }
    }
}
