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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Container {
    pub name: Name,
    pub image: Name,
    /// It must finish before the pod's other containers start.
    pub init: bool,
    pub state: ContainerState,
    pub running_since: Option<Timestamp>,
    pub restarts: u32,
    pub last_run: Option<Run>,
}

/// The kubelet alternates between reasons such as ErrImagePull and ImagePullBackOff; each pair is one state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ContainerState {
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
        let run = self.last_run.filter(Run::is_short)?;
        let proof = (run.length() * 2).clamp(Span::minutes(1), Run::LONG);
        Some(self.running_since.unwrap_or(run.finished) + proof)
    }
}

impl Run {
    /// The kubelet forgets its back-off after a run of this length.
    pub const LONG: Span = Span::minutes(10);

    pub fn length(&self) -> Span {
        self.finished - self.started
    }

    pub fn is_short(&self) -> bool {
        self.length() < Self::LONG
    }
}

/// A Deployment, StatefulSet or DaemonSet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Workload {
    pub desired: u32,
    /// The revision that a StatefulSet is moving to.
    pub rolling_to: Option<Name>,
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
