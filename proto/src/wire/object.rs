//! The projection of anything that a watcher sees: only the fields that rules read.

use std::fmt;

use serde::de::value::{self, U32Deserializer};
use serde::{Deserialize, Serialize};

use super::{
    Budget, FleetPolicy, Freeze, Labels, alerts, etcd, fdb, machines, mongodb, pods, qualified, safety,
    volumes,
};
use crate::{Name, Timestamp, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    pub meta: Meta,
    pub body: Body,
}

/// Kind, namespace and name identify an object within its cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Meta {
    pub kind: Kind,
    /// For a Node: empty, or `namespace/name` of the Cluster API cluster that it was read from.
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub labels: Labels,
    pub created: Timestamp,
    pub deleting: Option<Timestamp>,
    /// It carries the annotation `salve.dev/paused`.
    pub paused: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    Node,
    OpenShiftMachine,
    CapiMachine,
    OpenShiftMachineSet,
    CapiMachineSet,
    KubeadmControlPlane,
    CapiCluster,
    Remediation,
    RemediationPolicy,
    NodeHealthCheck,
    OpenShiftHealthCheck,
    LegacyHealthCheck,
    CapiHealthCheck,
    MachineDisruptionBudget,
    DisruptionBudget,
    FreezeWindow,
    FleetPolicy,
    /// The executor's ConfigMap.
    Brake,
    WorkloadPolicy,
    DatabasePolicy,
    Pod,
    Deployment,
    StatefulSet,
    DaemonSet,
    Service,
    PersistentVolumeClaim,
    PersistentVolume,
    PerconaServerMongoDB,
    MongodbStatus,
    FoundationDBCluster,
    FdbStatus,
    ReplicaSet,
    PerconaRestore,
    PerconaBackup,
    PodDisruptionBudget,
    SafetyCheck,
    ClusterSafetyCheck,
    SafetyAnswer,
    EtcdStatus,
    NodeAlerts,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body {
    Node(machines::Node),
    Machine(machines::Machine),
    /// A MachineSet or a control plane.
    MachineOwner {
        replicas: u32,
    },
    CapiCluster(machines::CapiCluster),
    /// An external remediation request. Its `meta.namespace` is its API kind, such as `SelfNodeRemediation`,
    /// and its `meta.name` is `<its namespace>/<the name of its Machine or Node>`, with its own name between the
    /// two if that is another.
    Remediation {
        failed: bool,
        succeeded: bool,
        /// The name of the template that it was made from, if it says.
        template: Option<Name>,
        /// It carries Salve's mark.
        by_salve: bool,
        api_version: Name,
        /// Why it has failed or cannot go on, in its remediator's words.
        trouble: Option<Name>,
    },
    MachinePolicy(Box<machines::Policy>),
    Budget(Box<Budget>),
    Freeze(Box<Freeze>),
    Fleet(Box<FleetPolicy>),
    /// `meta.paused` says whether the whole cluster is paused.
    Brake,
    /// It could not be read. The last good version stays in force.
    Invalid {
        cause: String,
    },
    Pods(Box<pods::Object>),
    Volumes(Box<volumes::Object>),
    Mongodb(Box<mongodb::Object>),
    Fdb(Box<fdb::Object>),
    PodBudget(Box<pods::DisruptionBudget>),
    Safety(Box<safety::Object>),
    Etcd(Box<etcd::Status>),
    Alerts(Box<alerts::Reading>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    pub kind: Kind,
    pub namespace: Name,
    pub name: Name,
}

/// One life of an object: another of the same name has another UID.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ObjectRef {
    pub kind: Kind,
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
}

impl Kind {
    pub(super) fn at(index: u32) -> Option<Self> {
        Self::deserialize(U32Deserializer::<value::Error>::new(index)).ok()
    }

    /// An object of this kind can forbid a step, so a watcher that does not know the kind cannot vouch for a cluster
    /// that has one.
    pub const fn can_forbid(self) -> bool {
        match self {
            Self::Node
            | Self::CapiCluster
            | Self::MachineDisruptionBudget
            | Self::DisruptionBudget
            | Self::FreezeWindow
            | Self::FleetPolicy
            | Self::Brake
            | Self::DatabasePolicy
            | Self::Pod
            | Self::PersistentVolumeClaim
            | Self::PersistentVolume
            | Self::PerconaServerMongoDB
            | Self::PerconaRestore
            | Self::PerconaBackup
            | Self::MongodbStatus
            | Self::FoundationDBCluster
            | Self::FdbStatus
            | Self::PodDisruptionBudget
            | Self::SafetyCheck
            | Self::ClusterSafetyCheck
            | Self::SafetyAnswer
            | Self::EtcdStatus => true,
            Self::OpenShiftMachine
            | Self::CapiMachine
            | Self::OpenShiftMachineSet
            | Self::CapiMachineSet
            | Self::KubeadmControlPlane
            | Self::Remediation
            | Self::RemediationPolicy
            | Self::NodeHealthCheck
            | Self::OpenShiftHealthCheck
            | Self::LegacyHealthCheck
            | Self::CapiHealthCheck
            | Self::WorkloadPolicy
            | Self::Deployment
            | Self::StatefulSet
            | Self::DaemonSet
            | Self::ReplicaSet
            | Self::NodeAlerts
            | Self::Service => false,
        }
    }

    /// The `kind` that Kubernetes shows.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Node => "Node",
            Self::OpenShiftMachine | Self::CapiMachine => "Machine",
            Self::OpenShiftMachineSet | Self::CapiMachineSet => "MachineSet",
            Self::KubeadmControlPlane => "KubeadmControlPlane",
            Self::CapiCluster => "Cluster",
            Self::Remediation => "Remediation",
            Self::RemediationPolicy => "RemediationPolicy",
            Self::NodeHealthCheck => "NodeHealthCheck",
            Self::OpenShiftHealthCheck | Self::LegacyHealthCheck | Self::CapiHealthCheck => {
                "MachineHealthCheck"
            }
            Self::MachineDisruptionBudget => "MachineDisruptionBudget",
            Self::DisruptionBudget => "DisruptionBudget",
            Self::FreezeWindow => "FreezeWindow",
            Self::FleetPolicy => "FleetPolicy",
            Self::Brake => "ConfigMap",
            Self::WorkloadPolicy => "WorkloadPolicy",
            Self::DatabasePolicy => "DatabasePolicy",
            Self::Pod => "Pod",
            Self::Deployment => "Deployment",
            Self::ReplicaSet => "ReplicaSet",
            Self::PerconaRestore => "PerconaServerMongoDBRestore",
            Self::PerconaBackup => "PerconaServerMongoDBBackup",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::Service => "Service",
            Self::PersistentVolumeClaim => "PersistentVolumeClaim",
            Self::PersistentVolume => "PersistentVolume",
            Self::PerconaServerMongoDB => "PerconaServerMongoDB",
            Self::MongodbStatus => "MongoDBStatus",
            Self::FoundationDBCluster => "FoundationDBCluster",
            Self::FdbStatus => "FoundationDBStatus",
            Self::PodDisruptionBudget => "PodDisruptionBudget",
            Self::SafetyCheck => "SafetyCheck",
            Self::ClusterSafetyCheck => "ClusterSafetyCheck",
            Self::SafetyAnswer => "SafetyAnswer",
            Self::EtcdStatus => "EtcdStatus",
            Self::NodeAlerts => "NodeAlerts",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Key {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, qualified(&self.namespace, &self.name))
    }
}

impl Meta {
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self {
            kind,
            namespace: namespace.into(),
            name: name.into(),
            uid: Uid::default(),
            labels: Labels::default(),
            created: Timestamp::default(),
            deleting: None,
            paused: false,
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key, &self.name)
    }

    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (key, value.unwrap_or(&self.name)))
    }

    pub fn key(&self) -> Key {
        Key { kind: self.kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub fn reference(&self) -> ObjectRef {
        let Key { kind, namespace, name } = self.key();
        ObjectRef { kind, namespace, name, uid: self.uid.clone() }
    }

    /// `namespace/name`, or the name alone.
    pub fn qualified_name(&self) -> String {
        qualified(&self.namespace, &self.name)
    }
}

impl ObjectRef {
    pub fn key(&self) -> Key {
        Key { kind: self.kind, namespace: self.namespace.clone(), name: self.name.clone() }
    }
}
