//! The fleet as the planner sees it, for people.

use std::collections::BTreeMap;

use salve_proto::wire::{Mode, Reach};
use salve_proto::{Decision, Guard, Target, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::databases::DatabaseStatus;
pub use super::listing::{Clusters, Page, Window, cluster_of};
pub use super::nodes::MappedNode;
pub use super::offers::{Offer, full_name};
pub use super::outlook::Outlook;
pub use super::present::Reason;
pub use super::related::Related;
pub use super::search::{Bookmark, Found};
pub use crate::model::{DatabaseMember, TargetState};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub time: Timestamp,
    /// The planner's `--mode`, which no policy can exceed.
    pub mode: Mode,
    pub incidents: u32,
    pub repairs: u32,
    pub clusters: Vec<ClusterStatus>,
    pub pools: Vec<PoolStatus>,
    pub budgets: Vec<BudgetStatus>,
    pub pauses: Vec<PauseStatus>,
    /// The latest machines that something else removed while Salve held their repair.
    pub removed_by_others: Vec<Removal>,
    pub reservations: Vec<ReservationStatus>,
    /// The decisions that refuse a disruption which is still being asked for.
    pub refusals: Vec<Decision>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub name: String,
    pub fresh: bool,
    pub stale_since: Option<Timestamp>,
    /// What cannot be read, and why.
    pub problems: Vec<String>,
    /// By playbook.
    pub modes: BTreeMap<String, Mode>,
    pub nodes: u32,
    pub nodes_not_ready: u32,
    pub machines: u32,
    pub pods: u32,
    pub databases: u32,
    pub incidents: u32,
    pub zones: Vec<ZoneStatus>,
    /// The release of its watcher.
    #[serde(default)]
    pub watcher: Option<String>,
    /// The release of its executor, once that has been heard.
    #[serde(default)]
    pub executor: Option<String>,
    /// Set while Salve may act there and hears no executor.
    #[serde(default)]
    pub no_executor_since: Option<Timestamp>,
    /// Its incidents that are escalated or await approval.
    #[serde(default)]
    pub needs_person: u32,
    /// It is paused as a whole, by itself or with the fleet.
    #[serde(default)]
    pub paused: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneStatus {
    /// Empty for nodes without a zone.
    pub name: String,
    pub nodes: u32,
    pub nodes_not_ready: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub cluster: String,
    pub kind: String,
    pub name: String,
    pub total: u32,
    pub unhealthy: u32,
    pub limit: u32,
    pub open: bool,
    pub cooling_until: Option<Timestamp>,
    pub in_flight: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetStatus {
    /// `_fleet` for a budget that spans clusters.
    pub cluster: String,
    pub kind: String,
    pub name: String,
    pub total: u32,
    pub unavailable: u32,
    pub limit: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseStatus {
    pub scope: String,
    /// Absent for a pause that reaches into every cluster.
    #[serde(default)]
    pub cluster: Option<String>,
    #[serde(skip)]
    pub reach: Option<Reach>,
    /// Absent for a pause that was set with kubectl.
    pub actor: Option<String>,
    pub reason: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Removal {
    pub cluster: String,
    pub target: Target,
    pub time: Timestamp,
    pub guard: Option<Guard>,
    /// Why Salve held.
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IncidentStatus {
    pub opened: Timestamp,
    /// A repair is open and holds its slot.
    pub repairing: bool,
    /// The target looks healthy, and the incident closes if that lasts.
    pub recovering: bool,
    pub decision: Decision,
    /// How it stands now. Given for the first 200 rows of a list.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub now: Option<Outlook>,
}

/// In the order in which a person should look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    Escalated,
    AwaitingApproval,
    Acting,
    Held,
}

/// A pod or a Node that counts as down, because the gate has let someone disrupt it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReservationStatus {
    pub cluster: String,
    pub target: Target,
    pub holder: String,
    /// Empty for an eviction.
    pub reason: String,
    pub since: Timestamp,
    /// Absent for a pod, whose reservation ends once it has a healthy successor.
    pub until: Option<Timestamp>,
}
