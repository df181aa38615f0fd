//! The Kubernetes kinds that tests name.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
}

impl Kind {
    pub const fn new(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version, kind }
    }
}

pub const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap");
pub const EVENT: Kind = Kind::new("v1", "Event");
pub const NAMESPACE: Kind = Kind::new("v1", "Namespace");
pub const NODE: Kind = Kind::new("v1", "Node");
pub const POD: Kind = Kind::new("v1", "Pod");
pub const PV: Kind = Kind::new("v1", "PersistentVolume");
pub const PVC: Kind = Kind::new("v1", "PersistentVolumeClaim");
pub const SECRET: Kind = Kind::new("v1", "Secret");
pub const SERVICE: Kind = Kind::new("v1", "Service");
pub const DEPLOYMENT: Kind = Kind::new("apps/v1", "Deployment");
pub const REPLICA_SET: Kind = Kind::new("apps/v1", "ReplicaSet");
pub const STATEFUL_SET: Kind = Kind::new("apps/v1", "StatefulSet");
pub const DAEMON_SET: Kind = Kind::new("apps/v1", "DaemonSet");
pub const CRON_JOB: Kind = Kind::new("batch/v1", "CronJob");
pub const JOB: Kind = Kind::new("batch/v1", "Job");
pub const VOLUME_ATTACHMENT: Kind = Kind::new("storage.k8s.io/v1", "VolumeAttachment");
pub const PDB: Kind = Kind::new("policy/v1", "PodDisruptionBudget");
pub const CRD: Kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");

pub const MACHINE: Kind = Kind::new("machine.openshift.io/v1beta1", "Machine");
pub const MHC: Kind = Kind::new("machine.openshift.io/v1beta1", "MachineHealthCheck");
pub const LEGACY_MHC: Kind = Kind::new("healthchecking.openshift.io/v1alpha1", "MachineHealthCheck");
pub const MDB: Kind = Kind::new("healthchecking.openshift.io/v1alpha1", "MachineDisruptionBudget");

pub const CAPI_CLUSTER: Kind = Kind::new("cluster.x-k8s.io/v1beta2", "Cluster");
pub const CAPI_MACHINE: Kind = Kind::new("cluster.x-k8s.io/v1beta2", "Machine");
pub const CAPI_MHC: Kind = Kind::new("cluster.x-k8s.io/v1beta2", "MachineHealthCheck");
pub const CAPI_V1BETA1_CLUSTER: Kind = Kind::new("cluster.x-k8s.io/v1beta1", "Cluster");
pub const CAPI_V1BETA1_MACHINE: Kind = Kind::new("cluster.x-k8s.io/v1beta1", "Machine");
pub const CAPI_V1BETA1_MHC: Kind = Kind::new("cluster.x-k8s.io/v1beta1", "MachineHealthCheck");

pub const NHC: Kind = Kind::new("remediation.medik8s.io/v1alpha1", "NodeHealthCheck");
pub const SELF_NODE_REMEDIATION: Kind =
    Kind::new("self-node-remediation.medik8s.io/v1alpha1", "SelfNodeRemediation");
pub const SELF_NODE_REMEDIATION_TEMPLATE: Kind =
    Kind::new("self-node-remediation.medik8s.io/v1alpha1", "SelfNodeRemediationTemplate");
pub const METAL3_REMEDIATION: Kind =
    Kind::new("infrastructure.cluster.x-k8s.io/v1beta1", "Metal3Remediation");
pub const METAL3_REMEDIATION_TEMPLATE: Kind =
    Kind::new("infrastructure.cluster.x-k8s.io/v1beta1", "Metal3RemediationTemplate");
