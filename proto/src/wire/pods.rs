//! Pods and the workloads that own them.

use serde::{Deserialize, Serialize};

use super::{Amount, Mode, Selector};
use crate::{Name, Span, Timestamp};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "PodObject")]
pub enum Object {
    Pod(Pod),
    Workload(Workload),
    Policy(Policy),
}

impl Object {
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Pod(pod) if pod.ready)
    }
}

/// Its `meta.deleting` is the end of its grace period.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "PodPod")]
pub struct Pod {
    /// `None` when nothing would create the pod again.
    pub owner: Option<Owner>,
    /// The hash of the template that the pod was made from.
    pub revision: Option<Name>,
    pub node: Option<Name>,
    pub ip: Option<Name>,
    pub claims: Vec<Name>,
    pub phase: Phase,
    pub ready: bool,
    /// When `ready` took its value.
    pub ready_since: Timestamp,
    /// Init containers that have done their job are left out.
    pub containers: Vec<Container>,
    /// A DaemonSet's count of its templates, when it made this pod.
    pub revision_number: Option<u64>,
    /// The Secrets and ConfigMaps that it must mount, such as `Secret tls`, while it has no sandbox yet.
    pub awaited_mounts: Vec<Name>,
    /// Of its deletion, once that has begun.
    pub grace_period: Span,
}

/// A pod's controller. A Deployment stands in for its ReplicaSets, so that counts outlive a rollout.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename = "PodOwner")]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    pub name: Name,
    pub image: Name,
    /// It must finish before the pod's other containers start.
    pub init: bool,
    pub state: ContainerState,
    pub running_since: Option<Timestamp>,
    pub restarts: u32,
    pub last_run: Option<Run>,
    /// It has neither a liveness nor a startup probe, so no probe ended its last run.
    pub is_unprobed: bool,
    /// The runtime says so of its last run.
    pub ran_out_of_memory: bool,
}

/// The kubelet alternates between reasons such as ErrImagePull and ImagePullBackOff; each pair is one state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContainerState {
    #[default]
    Starting,
    Running,
    /// It has exited, and the kubelet will start it again.
    Exited,
    BackingOff,
    ImageUnavailable,
    /// It cannot be created, such as for a missing Secret.
    Misconfigured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub started: Timestamp,
    pub finished: Timestamp,
    pub exit_code: i32,
}

impl Pod {
    /// It has ended for good, and is neither healthy nor in need of repair.
    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// Ready, and with no container that may be between two turns of a loop.
    pub fn is_steady(&self, now: Timestamp) -> bool {
        self.ready
            && self.containers.iter().all(|container| container.steady_from().is_none_or(|from| from <= now))
    }
}

impl Container {
    /// When the present run will have clearly outlasted a short one before it.
    pub fn steady_from(&self) -> Option<Timestamp> {
        let did_its_work = |run: &Run| self.is_unprobed && run.exit_code == 0 && run.length() >= Run::STARTED;
        let run = self.last_run.filter(|run| run.is_short() && !did_its_work(run))?;
        let proof = (run.length() * 2).clamp(Span::minutes(1), Run::LONG);
        Some(self.running_since.unwrap_or(run.finished) + proof)
    }
}

impl Run {
    /// The kubelet forgets its back-off after a run of this length.
    pub const LONG: Span = Span::minutes(10);
    /// A container that ends sooner has failed to start, whatever its exit code.
    pub const STARTED: Span = Span::seconds(20);

    pub fn length(&self) -> Span {
        self.finished - self.started
    }

    pub fn is_short(&self) -> bool {
        self.length() < Self::LONG
    }
}

/// A Deployment, ReplicaSet, StatefulSet or DaemonSet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub desired: u32,
    /// The revision that a StatefulSet is moving to.
    pub rolling_to: Option<Name>,
    /// Its controller's number for the template that it has now.
    pub revision_number: Option<u64>,
    /// How long a Deployment lets a new pod take to be Ready.
    pub progress_deadline: Option<Span>,
    /// What its operator is doing to it, such as "a restore is in progress".
    pub busy: Option<Name>,
}

/// Kubernetes' own PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "PodDisruptionBudget")]
pub struct DisruptionBudget {
    /// Without one it selects nothing.
    pub selector: Option<Selector>,
    /// Zero until its controller has seen its latest `spec`.
    pub allowed: u32,
}

/// A WorkloadPolicy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "PodPolicy")]
pub struct Policy {
    pub selector: Selector,
    /// Of each workload's pods.
    pub max_unhealthy: Amount,
    /// How long a fault lasts before it is a finding.
    pub timeout: Span,
    pub mode: Option<Mode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "PodEffect")]
pub enum Effect {
    /// Evicts the command's target.
    Evict { unless_recovered: bool },
}
