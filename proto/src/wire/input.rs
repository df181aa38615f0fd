//! Everything that can change a decision.

use serde::{Deserialize, Serialize};

use super::gate::Disruption;
use super::{CommandResult, Event, Mode, Note, Output, Policy, Subject, Vocabulary, campaign};
use crate::{Decision, Guard, Name, Outcome, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Record {
    Input(Input),
    Output(Output),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Input {
    /// A planner takes the lead. Every view turns stale, and it serves as a checkpoint.
    Epoch(u64),
    /// Everything is looked at again, so replay can start from a snapshot taken just before it.
    Checkpoint,
    /// A deadline is due.
    Tick,
    Configure(Box<Config>),
    Event {
        cluster: Name,
        event: Event,
    },
    View {
        cluster: Name,
        fresh: bool,
    },
    Result(Box<CommandResult>),
    Request(Box<Request>),
    /// What the cluster's executor knows has changed.
    Executor {
        cluster: Name,
        knows: Box<Vocabulary>,
    },
    /// Follows the epoch of the first planner to lead under these rules.
    Rules(Box<RulesCheckpoint>),
    /// The cluster's watcher is heard and its executor is not, or is again.
    ExecutorSilence {
        cluster: Name,
        is_silent: bool,
    },
    /// Someone asks the gate, and the answer is not the one that stands already.
    Disruption(Box<Disruption>),
    /// Whoever was refused has stopped asking.
    DisruptionDropped(Subject),
    /// Follows an epoch. A journal that is restored goes on otherwise than it once did, so later ids derive from this too.
    Branch(u64),
    /// The journal's time was wrong, and is now that of this record.
    ClockSet {
        was: Timestamp,
    },
    /// A sentence on why the planner takes no heartbeat of this cluster.
    Distrusted {
        cluster: Name,
        cause: String,
    },
}

/// What the planner remembered when new rules took over. Each release applies old records in its own way, so only
/// this lets a standby, an import and a replay go on from the very state that the leader did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RulesCheckpoint {
    pub rules: u32,
    /// A piece of the memory, in base64.
    pub memory: String,
    pub is_last: bool,
}

/// The planner's flags.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Config {
    pub mode: Mode,
    /// Each stands in for any cluster's policy of the same kind, namespace and name.
    pub policies: Vec<Policy>,
    /// What is wrong with the files as they are now. `policies` are then the last good ones.
    pub fault: Option<String>,
}

impl Config {
    pub fn new(mode: Mode, policies: Vec<Policy>) -> Self {
        Self { mode, policies, fault: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub actor: Name,
    pub reason: String,
    pub ask: Ask,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ask {
    Pause {
        reach: Reach,
        until: Option<Timestamp>,
    },
    Resume(Reach),
    /// Answers the step for which the target awaits approval.
    Approve {
        target: Subject,
        until: Timestamp,
    },
    Deny {
        target: Subject,
        until: Timestamp,
    },
    /// Without an action, the policy's own steps.
    Repair {
        target: Subject,
        action: Option<Name>,
        overrides: Vec<Guard>,
        until: Timestamp,
    },
    /// Ends the target's repair and frees its slot.
    Release(Subject),
    /// Forgets the failed repairs that stop this target, or that were counted on this pool or workload.
    Reset(Subject),
    /// Drops a cluster that has left the fleet.
    Forget(Name),
    Campaign {
        name: Name,
        change: campaign::Change,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Reach {
    Fleet,
    Cluster(Name),
    /// `name` is as a decision's `policy` shows it.
    Policy {
        cluster: Option<Name>,
        name: Name,
    },
    Target(Subject),
}

impl Record {
    pub fn decision(&self, seq: u64, time: Timestamp) -> Option<Decision> {
        match self {
            Self::Output(Output::Ruling(ruling)) => Some(ruling.published(seq, time)),
            _ => None,
        }
    }

    /// A command's result, as an executor reported it or as the world showed it.
    pub fn result(&self) -> Option<&CommandResult> {
        match self {
            Self::Input(Input::Result(result)) | Self::Output(Output::Note(Note::Observed(result))) => {
                Some(result)
            }
            _ => None,
        }
    }

    pub fn outcome(&self, seq: u64, time: Timestamp) -> Option<Outcome> {
        self.result().map(|result| result.published(seq, time))
    }
}
