//! The steps of the FoundationDB playbook, with what the executor must find before it takes them.

use serde::{Deserialize, Serialize};

use super::{Fdbcli, Process};
use crate::wire::Action;
use crate::{Name, Span, Timestamp, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbEffect")]
pub struct Effect {
    pub namespace: Name,
    /// The cluster object, or the policy of a database that has none.
    pub name: Name,
    /// The cluster object's; `None` with the direct driver.
    pub uid: Option<Uid>,
    pub connection: Connection,
    pub step: Step,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    pub fdbcli: Fdbcli,
    /// Running pods in which to try fdbcli.
    pub pods: Vec<Name>,
    /// The identity that live status must show: the step was decided for these coordinators.
    pub identity: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbStep")]
pub enum Step {
    /// Sets Retain, and notes the volume's own reclaim policy on it.
    ProtectVolume {
        volume: Name,
        uid: Uid,
    },
    /// Gives a removed group's volume its own reclaim policy back.
    ReleaseVolume {
        volume: Name,
        uid: Uid,
    },
    /// Lists a group for removal and blocks its teardown, in one write.
    Mark {
        group: Name,
    },
    /// Blocks the teardown of a group that someone else marked.
    Block {
        group: Name,
    },
    /// Lets the operator tear a drained group down.
    Unblock(Exclusion),
    /// Takes its `leftovers` off the cluster object's lists.
    Delist,
    /// Withdraws a removal from the cluster object.
    Unmark {
        group: Name,
    },
    Exclude(Exclusion),
    /// A blocking exclude of what is excluded already, with status checked before and after.
    VerifyDrain(Exclusion),
    /// Deletes a drained group's claims and pod, each named with its UID.
    Remove {
        exclusion: Exclusion,
        pod: Option<(Name, Uid)>,
        claims: Vec<(Name, Uid)>,
    },
    Include(Exclusion),
    ChangeCoordinators {
        addresses: Vec<Name>,
    },
    /// Kills processes through fdbcli, unless one has restarted since the time given with its address.
    Bounce {
        processes: Vec<(Name, Timestamp)>,
        minimum_uptime: Span,
    },
    /// Restarts fdbserver inside pods, which keep their addresses, while the database is unavailable.
    Restart(Restart),
    Restore(Restore),
    StopRollout {
        newest_pod: Timestamp,
    },
    ResumeRollout,
}

impl Step {
    pub fn action(&self) -> Action {
        match self {
            Self::ProtectVolume { .. } => Action::ProtectVolume,
            Self::ReleaseVolume { .. } => Action::ReleaseVolume,
            Self::Mark { .. } => Action::ReplaceGroup,
            Self::Block { .. } => Action::BlockRemoval,
            Self::Unblock(_) | Self::Remove { .. } => Action::RemoveGroup,
            Self::Delist => Action::Delist,
            Self::Unmark { .. } => Action::CancelRemoval,
            Self::Exclude(_) => Action::Exclude,
            Self::VerifyDrain(_) => Action::VerifyDrain,
            Self::Include(_) => Action::Include,
            Self::ChangeCoordinators { .. } => Action::ChangeCoordinators,
            Self::Bounce { .. } | Self::Restart(_) => Action::Bounce,
            Self::Restore(_) => Action::RestorePod,
            Self::StopRollout { .. } => Action::StopRollout,
            Self::ResumeRollout => Action::ResumeRollout,
        }
    }
}

/// One process group, as `exclude` and `include` name it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Exclusion {
    pub group: Name,
    pub entries: Vec<Name>,
}

impl Exclusion {
    pub const LOCALITY: &str = "locality_instance_id:";

    pub fn covers(&self, process: &Process) -> bool {
        process.group.as_ref() == Some(&self.group)
            || self.entries.iter().any(|entry| Self::matches(entry, process))
    }

    pub fn matches(entry: &str, process: &Process) -> bool {
        match entry.strip_prefix(Self::LOCALITY) {
            Some(group) => process.group.as_deref() == Some(group),
            None => entry == process.endpoint() || entry == process.ip(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbRestart")]
pub struct Restart {
    /// False for the stateless processes, which go first.
    pub storage: bool,
    pub pods: Vec<(Name, Uid)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restore {
    pub group: Name,
    pub class: Name,
    pub pod: Name,
    /// The claim's name, and the name and UID of the volume that holds the group's data.
    pub storage: Option<(Name, Name, Uid)>,
    /// A pod of the same class to copy, once the operator has failed to bring this one back.
    pub copy_of: Option<Name>,
}
