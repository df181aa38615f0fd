//! FoundationDB: the operator's cluster object, `status json`, and the steps that Salve takes.

mod arguments;
mod effect;
mod safety;
mod status;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Meta, Mode, Selector};
use crate::{Name, Span, Timestamp};
pub use arguments::{Arguments, Difference, argument_name, differences, is_monitor_only};
pub use effect::{Connection, Effect, Exclusion, Restart, Restore, Step};
pub use safety::{Shortfall, Undrained};
pub use status::{Coordinator, Process, Status};

pub const GROUP_LABEL: &str = "foundationdb.org/fdb-process-group-id";
pub const CLASS_LABEL: &str = "foundationdb.org/fdb-process-class";
pub const CLUSTER_LABEL: &str = "foundationdb.org/fdb-cluster-name";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbObject")]
pub enum Object {
    Cluster(Cluster),
    Policy(Policy),
    /// Named as the database's cluster object or direct policy is. A database that is down has one too.
    Status(Status),
    /// Stands in for a status, with the reason that fdbcli gave none.
    Unreadable(String),
}

/// A FoundationDBCluster: the part of a database that runs in one Kubernetes cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cluster {
    /// Picks its pods and claims.
    pub selector: Selector,
    pub group_label: Name,
    pub class_label: Name,
    pub skip: bool,
    pub redundancy: Redundancy,
    pub regions: u32,
    /// Other cluster objects are part of the same database.
    pub partial: bool,
    pub fault_domain: FaultDomain,
    /// Classes that may be coordinators, with their priorities. Empty means every class with a disk.
    pub coordinator_classes: BTreeMap<Name, i64>,
    /// `customParameters` by class; `general` stands for the classes that have none.
    pub parameters: BTreeMap<Name, Arguments>,
    /// Keys in `customParameters` that fdbmonitor keeps for itself, as they were spelt.
    pub monitor_only: Vec<Name>,
    pub upgrading: bool,
    pub minimum_uptime: Span,
    pub failure_time: Span,
    /// The identities of its connection string and its seed: see `Status::identity`.
    pub identities: Vec<Name>,
    /// It has a connection string of its own, so coordinators were once chosen.
    pub bootstrapped: bool,
    /// The operator updates no pods, whoever has said so.
    pub updates_off: bool,
    pub rollout_stop: Option<RolloutStop>,
    pub groups: Vec<Group>,
    /// Groups that Salve's edits of the spec still name, though their removal is no longer Salve's to guard.
    pub leftovers: Vec<Name>,
    /// Its upgrade changes the protocol, so every process must restart at once, and the operator may kill none.
    pub upgrade_blocked: bool,
}

/// Salve has turned the operator's pod updates off.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RolloutStop {
    /// When the newest pod that had not come back was created. Only a newer one stops the rollout again.
    pub newest_pod: Timestamp,
    /// The merge patch that turns them on again.
    pub resume_patch: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Group {
    pub id: Name,
    pub class: Name,
    pub pod: Name,
    pub claim: Option<Name>,
    pub zone: Option<Name>,
    pub addresses: Vec<Name>,
    pub marked: bool,
    /// When the operator marked it, if it has.
    pub marked_at: Option<Timestamp>,
    /// The operator takes it for drained. That is a claim, not a proof.
    pub called_drained: bool,
    pub without_exclusion: bool,
    pub blocked: bool,
    /// Salve lifts no block but its own.
    pub blocked_by_salve: bool,
    /// The oldest of the conditions for which the operator would replace it.
    pub failing_since: Option<Timestamp>,
    /// The operator has yet to update its pod.
    pub outdated_pod: bool,
    /// Its pod has yet to receive the current configuration, so a bounce would change nothing.
    pub outdated_config: bool,
    pub bounce_forbidden: bool,
}

/// What a process's zone is, for the times when no status says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultDomain {
    #[default]
    Node,
    Pod,
    /// Without `valueFrom` the operator spreads pods by the label, yet reports each node as a zone.
    NodeLabel {
        key: Name,
        reported: bool,
    },
    /// This whole Kubernetes cluster is one zone.
    Fixed(Name),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Redundancy {
    Single,
    #[default]
    Double,
    Triple,
    ThreeDataHall,
}

impl Redundancy {
    pub fn parse(mode: &str) -> Option<Self> {
        [Self::Single, Self::Double, Self::Triple, Self::ThreeDataHall]
            .into_iter()
            .find(|it| it.name() == mode)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Single => "single",
            Self::Double => "double",
            Self::Triple => "triple",
            Self::ThreeDataHall => "three_data_hall",
        }
    }

    pub fn replicas(self) -> u32 {
        match self {
            Self::Single => 1,
            Self::Double => 2,
            Self::Triple | Self::ThreeDataHall => 3,
        }
    }

    pub fn coordinators(self, regions: u32) -> u32 {
        if self == Self::ThreeDataHall || regions > 1 { 9 } else { 2 * self.replicas() - 1 }
    }
}

/// Whether processes of this class keep data on a volume.
pub fn is_stateful(class: &str) -> bool {
    matches!(class, "storage" | "log" | "transaction" | "coordinator" | "unset")
}

/// A DatabasePolicy with a `foundationdb` section.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbPolicy")]
pub struct Policy {
    pub mode: Option<Mode>,
    /// The cluster object that it is for. `None` means each one in its namespace, unless it is direct.
    pub cluster: Option<Name>,
    pub fdbcli: Fdbcli,
    /// `None` leaves it to the cluster object.
    pub failure_time: Option<Span>,
    pub removal_mode: RemovalMode,
    pub removal_wait: Span,
    pub status_lag: Span,
    /// How long the database must be unavailable before Salve restarts processes. `None` forbids it.
    pub restart_after: Option<Span>,
    pub direct: Option<Direct>,
}

impl Policy {
    /// The policy for a cluster object: the first of those that name it most closely.
    pub fn governing<'a>(
        policies: impl IntoIterator<Item = (&'a Meta, &'a Self)>,
        cluster: &Meta,
    ) -> Option<(&'a Meta, &'a Self)> {
        let applies = |(meta, policy): &(&Meta, &Self)| {
            policy.direct.is_none()
                && (meta.namespace.is_empty() || meta.namespace == cluster.namespace)
                && policy.cluster.as_ref().is_none_or(|name| *name == cluster.name)
        };
        let distance = |(meta, policy): &(&'a Meta, &Self)| {
            (policy.cluster.is_none(), meta.namespace.is_empty(), &meta.name)
        };
        policies.into_iter().filter(applies).min_by_key(distance)
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            mode: None,
            cluster: None,
            fdbcli: Fdbcli::default(),
            failure_time: None,
            removal_mode: RemovalMode::Zone,
            removal_wait: Span::seconds(60),
            // Data distribution waits 60 s before it reacts to a lost server.
            status_lag: Span::seconds(90),
            restart_after: None,
            direct: None,
        }
    }
}

/// What the cluster object would say, for a database that has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Direct {
    /// Picks its pods and claims.
    pub selector: Selector,
    pub remove_unattended: bool,
    pub change_coordinators_unattended: bool,
    pub several_coordinators_per_zone: bool,
    pub coordinator_classes: BTreeMap<Name, i64>,
    pub parameters: BTreeMap<Name, Arguments>,
    pub minimum_uptime: Span,
}

/// A start time is worked out from an uptime, so two readings of the same one differ by up to this.
pub const START_JITTER: Span = Span::seconds(15);
pub const DEFAULT_FAILURE_TIME: Span = Span::seconds(7200);
pub const DEFAULT_MINIMUM_UPTIME: Span = Span::seconds(600);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RemovalMode {
    Zone,
    ProcessGroup,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fdbcli {
    /// Runs beside Salve, not in one of the database's pods.
    pub local: bool,
    pub container: Name,
    pub cluster_file: Name,
}

impl Default for Fdbcli {
    fn default() -> Self {
        // The operator's copy in /var/dynamic-conf can lag behind a change of coordinators.
        Self {
            local: false,
            container: "foundationdb".into(),
            cluster_file: "/var/fdb/data/fdb.cluster".into(),
        }
    }
}
