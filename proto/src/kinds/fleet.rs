//! The kinds that apply to every playbook: DisruptionBudget, FreezeWindow and FleetPolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, IntOrPercent, LabelSelector, Mode, Targets};
use crate::{Timestamp, wire};

/// Limits how much of a selection may be unavailable. Where budgets overlap, the strictest wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DisruptionBudgetSpec {
    /// What the selector is matched against. Default: Nodes.
    pub targets: Option<Targets>,
    pub selector: LabelSelector,
    /// Of the Machines or pods. Default: all.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// For a budget in a file: the clusters that share it. Default: all.
    #[serde(default)]
    pub clusters: Vec<String>,
    /// A percentage rounds down. Give this or minAvailable.
    pub max_unavailable: Option<IntOrPercent>,
    /// A percentage rounds up.
    pub min_available: Option<IntOrPercent>,
}

/// Pauses repairs between two instants, in certain hours of the week, or both.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FreezeWindowSpec {
    /// For a window in a file: the clusters in which it applies. Default: all.
    #[serde(default)]
    pub clusters: Vec<String>,
    /// Default: all.
    #[serde(default)]
    pub playbooks: Vec<Playbook>,
    /// Shown in the decisions that it holds.
    #[serde(default)]
    pub reason: String,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    #[serde(default)]
    pub weekly: Vec<WeeklyHours>,
    /// The IANA zone of the weekly hours, such as Europe/Berlin. Default: UTC.
    pub time_zone: Option<String>,
    /// Also refuse every eviction and reservation that the gate is asked for.
    #[serde(default)]
    pub evictions: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct WeeklyHours {
    /// The days on which the hours begin. Default: every day.
    #[serde(default)]
    pub days: Vec<Day>,
    /// HH:MM.
    pub from: String,
    /// HH:MM, on the next day unless it is later than `from`.
    pub to: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Monday = 1,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Playbook {
    Machines,
    Pods,
    Mongodb,
    Foundationdb,
}

impl From<Playbook> for wire::Playbook {
    fn from(playbook: Playbook) -> Self {
        match playbook {
            Playbook::Machines => Self::Machines,
            Playbook::Pods => Self::Pods,
            Playbook::Mongodb => Self::Mongodb,
            Playbook::Foundationdb => Self::Fdb,
        }
    }
}

/// Sets modes by cluster and playbook, and the limits of the guards.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct FleetPolicySpec {
    /// The first rule that matches applies. The planner's --mode is the ceiling.
    #[serde(default)]
    pub modes: Vec<ModeRule>,
    /// Repairs in one cluster. Default: a burst of 3, then one every 10s.
    pub cluster_rate: Option<Rate>,
    /// Repairs in the whole fleet; read from files only. Default: a burst of 20, then one every 1s.
    pub fleet_rate: Option<Rate>,
    /// Restorative steps in one cluster.
    pub restorative_rate: Option<Rate>,
    /// Unverified repairs in one pool. A percentage rounds up. Default: 10%, and at least 1.
    pub max_in_flight: Option<IntOrPercent>,
    /// How long repairs stay stopped after a short circuit reopens. Default: 60s.
    pub cool_down: Option<GoDuration>,
    /// The wait after a repair that did not help. It doubles each time. Default: 30s.
    pub back_off: Option<GoDuration>,
    /// How many repairs may fail before a person is asked. Default: 3.
    pub max_attempts: Option<u32>,
    /// A fault that appears in this many clusters at once stops its repairs; read from files only.
    pub fleet_fault_clusters: Option<IntOrPercent>,
    /// What "at once" means for fleetFaultClusters; read from files only.
    pub fleet_fault_window: Option<GoDuration>,
    /// How many of a zone's nodes must be not Ready for an outage. Default: 3.
    pub zone_outage_nodes: Option<u32>,
    /// In an outage, over this share of the zone's nodes is not Ready; 100 turns the rule off. Default: 55.
    pub zone_outage_percent: Option<u32>,
    /// Lets the control plane's veto ask the etcd members, instead of counting Ready nodes.
    pub etcd: Option<EtcdAccess>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct EtcdAccess {
    /// Client URLs, of which one must answer. Default: https on port 2379 of each control-plane node.
    #[serde(default)]
    pub endpoints: Vec<String>,
    /// A Secret in Salve's namespace with `ca.crt`, `tls.crt` and `tls.key`.
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct ModeRule {
    /// Default: all.
    #[serde(default)]
    pub clusters: Vec<String>,
    /// Default: all.
    #[serde(default)]
    pub playbooks: Vec<Playbook>,
    pub mode: Mode,
}

/// A token bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Rate {
    pub burst: u32,
    /// The time in which it gains one token; 0s lifts the limit.
    pub every: GoDuration,
}
