//! The policies that apply to every playbook: budgets, freezes, modes and limits.
//!
//! A policy from a file applies in every cluster that its `clusters` allow, and in every namespace if it has
//! none of its own. One found in a cluster applies there only.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Playbook, Selector};
use crate::decision::named_enum;
use crate::{Name, Span, Timestamp};

/// The label of a policy that a watcher read from its own `--policy` file.
pub const FROM_AGENT_FILE: &str = "salve.dev/from-agent-file";

named_enum! {
    /// How far Salve may go, least first.
    Mode {
        Observe = "observe",
        Approve = "approve",
        Enforce = "enforce",
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Amount {
    Count(u32),
    Percent(u32, Rounding),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rounding {
    Down,
    Up,
}

impl Amount {
    pub fn of(self, total: u32) -> u32 {
        let share = match self {
            Self::Count(count) => return count,
            Self::Percent(percent, Rounding::Down) => u64::from(percent) * u64::from(total) / 100,
            Self::Percent(percent, Rounding::Up) => (u64::from(percent) * u64::from(total)).div_ceil(100),
        };
        share.try_into().unwrap_or(u32::MAX)
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(f, "{count}"),
            Self::Percent(percent, _) => write!(f, "{percent}%"),
        }
    }
}

/// What a selector is matched against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Population {
    Nodes,
    Machines,
    Pods,
}

/// From a file, it is one budget over all of its clusters together.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Budget {
    pub generation: i64,
    /// Empty for all.
    pub clusters: Vec<Name>,
    pub population: Population,
    /// Of the Machines or pods; empty for all.
    pub namespaces: Vec<Name>,
    pub selector: Selector,
    pub limit: BudgetLimit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BudgetLimit {
    MaxUnavailable(Amount),
    MinAvailable(Amount),
}

/// In force between `start` and `end`, where given, and then only in the `weekly` hours, if there are any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Freeze {
    /// Empty for all.
    pub clusters: Vec<Name>,
    /// Empty for all.
    pub playbooks: Vec<Playbook>,
    pub reason: String,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub weekly: Vec<Weekly>,
    /// An IANA name.
    pub time_zone: Name,
    /// It also holds the disruptions that others ask the gate for.
    pub evictions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weekly {
    /// The days on which it begins; Monday is 1. Empty for all.
    pub days: Vec<u8>,
    pub from_minute: u16,
    /// On the next day, unless it is later than `from_minute`.
    pub to_minute: u16,
}

/// One found in a cluster can lower that cluster's modes, and set those of its limits that no file sets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FleetPolicy {
    /// The first that matches applies.
    pub modes: Vec<ModeRule>,
    pub limits: Limits,
    /// The watcher is to ask the control plane's etcd members.
    pub asks_etcd: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModeRule {
    /// Empty for all.
    pub clusters: Vec<Name>,
    /// Empty for all.
    pub playbooks: Vec<Playbook>,
    pub mode: Mode,
}

/// `None` keeps the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits {
    pub cluster_rate: Option<Rate>,
    pub restorative_rate: Option<Rate>,
    pub in_flight: Option<Amount>,
    pub cool_down: Option<Span>,
    pub back_off: Option<Span>,
    pub attempts: Option<u32>,
    /// This and the next two are read from files only.
    pub fleet_rate: Option<Rate>,
    /// In how many clusters one fault must appear, within `fleet_fault_window`, to stop its repairs.
    pub fleet_fault_clusters: Option<Amount>,
    pub fleet_fault_window: Option<Span>,
    /// A zone is down when at least this many of its nodes, and over this share of them, are not Ready.
    pub zone_outage_nodes: Option<u32>,
    pub zone_outage_percent: Option<u32>,
}

/// A token bucket that gains one token `every` so often. Zero lifts the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate {
    pub burst: u32,
    pub every: Span,
}
