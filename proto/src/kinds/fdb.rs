//! The `foundationdb` section of a DatabasePolicy.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::GoDuration;

/// How Salve repairs a FoundationDB database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FoundationDbSpec {
    /// Where fdbcli runs. By default, in one of the database's pods.
    pub fdbcli: Option<FdbcliSpec>,
    /// How long a process group must have failed before it is replaced. Default: the cluster object's, or 2h.
    pub failure_detection_time: Option<GoDuration>,
    /// What is removed together. Default: Zone.
    pub removal_mode: Option<RemovalMode>,
    /// Default: 60s.
    pub wait_between_removals: Option<GoDuration>,
    /// How long status may take to show that a process was lost. Default: 90s.
    pub status_lag: Option<GoDuration>,
    /// Allows one restart of the stateless processes once the database has been unavailable this long,
    /// and then, with approval, one of the storage processes. Default: no restart.
    pub restart_when_unavailable_for: Option<GoDuration>,
    /// Turns the direct driver on, for a database on plain StatefulSets. It needs the policy's selector.
    pub direct: Option<DirectSpec>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FdbcliSpec {
    /// Runs the fdbcli on Salve's own PATH. It needs clusterFile.
    pub local: Option<bool>,
    /// Default: foundationdb.
    pub container: Option<String>,
    /// An absolute path. Default: /var/fdb/data/fdb.cluster.
    pub cluster_file: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RemovalMode {
    Zone,
    ProcessGroup,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DirectSpec {
    /// Steps that need no approval.
    pub unattended: Option<Vec<UnattendedStep>>,
    /// Allows more than one coordinator in a zone, where losing any one zone keeps a quorum.
    pub several_coordinators_per_zone: Option<bool>,
    /// The classes that may be coordinators, with their priorities. Default: every class with a disk.
    pub coordinator_classes: Option<BTreeMap<String, i64>>,
    /// The name=value arguments that processes should run with, by class or for `general`.
    pub custom_parameters: Option<BTreeMap<String, Vec<String>>>,
    /// Default: 10m.
    pub minimum_uptime_for_bounce: Option<GoDuration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum UnattendedStep {
    RemoveGroup,
    ChangeCoordinators,
}
