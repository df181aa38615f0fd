//! Nodes, Machines, the policies that judge them, and what can be done to them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Action, Amount, Mode, ObjectRef, Population, Selector};
use crate::{Name, Span, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub conditions: Box<[Condition]>,
    pub cordon: Cordon,
    /// A hash of `status.nodeInfo.bootID`.
    pub boot: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cordon {
    #[default]
    None,
    /// It is unschedulable, and carries Salve's mark.
    BySalve,
    ByOther,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Condition {
    pub kind: Name,
    pub status: Status,
    /// `lastTransitionTime`. Without one, the object's creation time.
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename = "MachineStatus")]
pub enum Status {
    True,
    False,
    Unknown,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl Node {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_ready(&self) -> bool {
        self.condition("Ready").is_some_and(|ready| ready.status == Status::True)
    }
}

/// Its Cluster API cluster, and whether it is in the control plane, are read from its labels.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    pub node: Option<Name>,
    pub owner: Option<Owner>,
    /// OpenShift: `status.lastUpdated`. Cluster API: the later of creation and InfrastructureReady turning True.
    pub starting_since: Option<Timestamp>,
    /// Cluster API only, and without the conditions that a health check writes.
    pub conditions: Box<[Condition]>,
    /// OpenShift: phase Failed. Cluster API v1beta1: a failure reason or message.
    pub failed: bool,
    /// Cluster API: annotated skip-remediation or paused.
    pub skipped: bool,
    /// Cluster API: annotated remediate-machine.
    pub remediate_now: bool,
    /// OpenShift: annotated for external bare-metal remediation. Cluster API: OwnerRemediated is False.
    pub handed_over: bool,
    /// Cluster API: HealthCheckSucceeded, as it stands.
    pub health_check: Option<Status>,
}

/// The controlling owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename = "MachineOwner")]
pub struct Owner {
    pub kind: OwnerKind,
    pub name: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OwnerKind {
    MachineSet,
    KubeadmControlPlane,
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CapiCluster {
    /// It manages itself, so its Nodes are the watcher's own.
    pub own_nodes: bool,
    pub paused: bool,
    /// When each turned True.
    pub infrastructure_ready: Option<Timestamp>,
    pub control_plane_initialized: Option<Timestamp>,
}

/// Any machine policy, with its family's defaults filled in. The engine knows, from `Meta::kind`, each
/// family's rules on owners, control planes and skipping, and that a MachineHealthCheck selects in its own
/// namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MachinePolicy")]
pub struct Policy {
    pub generation: i64,
    /// Empty for all.
    pub clusters: Vec<Name>,
    /// Nodes or Machines.
    pub population: Population,
    /// For Cluster API it includes the cluster-name label.
    pub selector: Selector,
    pub node_rules: Vec<Rule>,
    pub machine_rules: Vec<Rule>,
    /// `None` when it is turned off.
    pub startup_timeout: Option<Span>,
    pub gate: Gate,
    /// What pauses it, such as "the annotation cluster.x-k8s.io/paused".
    pub paused: Option<String>,
    /// The ladders. An empty one means that those machines are left alone.
    pub workers: Vec<Rung>,
    pub control_plane: Vec<Rung>,
    pub mode: Option<Mode>,
    pub in_flight: Option<Amount>,
    pub cool_down: Option<Span>,
    /// How long an external remediation stays after the node has recovered. `Span::FOREVER` waits for a person.
    pub healthy_delay: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub kind: Name,
    pub status: Status,
    pub timeout: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gate {
    MaxUnhealthy(Amount),
    MinHealthy(Amount),
    UnhealthyInRange(u32, u32),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rung {
    pub remedy: Remedy,
    /// How long it gets before the next rung. `None` keeps the default.
    pub timeout: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Remedy {
    Cordon,
    Drain,
    /// Something else watches for the annotation, and restarts the host.
    Reboot(Annotation),
    /// Deletes the Machine; under a Cluster API health check, asks its owner to.
    Replace,
    External(Template),
}

impl Remedy {
    pub fn action(&self) -> Action {
        match self {
            Self::Cordon => Action::Cordon,
            Self::Drain => Action::Drain,
            Self::Reboot(_) => Action::RebootMachine,
            Self::Replace => Action::ReplaceMachine,
            Self::External(_) => Action::RemediateExternally,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Annotation {
    /// Otherwise it goes on the Node.
    pub on_machine: bool,
    pub key: Name,
    pub value: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub api_version: Name,
    pub kind: Name,
    /// When it is empty, the request takes the Machine's namespace and name. Otherwise it is named as the Node.
    pub namespace: Name,
    pub name: Name,
}

impl Template {
    /// The kind of the requests that are made from it.
    pub fn request_kind(&self) -> &str {
        self.kind.strip_suffix("Template").unwrap_or(&self.kind)
    }
}

/// One change to a host, which has a Machine, a Node or both.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "MachineEffect")]
pub struct Effect {
    pub machine: Option<ObjectRef>,
    /// Its UID is empty when the Node is missing.
    pub node: Option<ObjectRef>,
    /// Its UID is empty when the policy comes from a file.
    pub policy: Option<ObjectRef>,
    pub still: Still,
    pub change: Change,
}

/// What must still be so in the live cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Still {
    Anything,
    NodeCondition { kind: Name, statuses: Vec<Status> },
    MachineCondition { kind: Name, statuses: Vec<Status> },
    NodeMissing,
    NoNode,
    MachineFailed,
    RemediateNow,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// A node that someone else has cordoned is done as it is, and is not marked as Salve's.
    Cordon,
    /// Evicts for up to a minute; `Unfinished` if pods are left. Refused unless the node is cordoned.
    Drain,
    Reboot(Annotation),
    Delete,
    /// Sets HealthCheckSucceeded and OwnerRemediated to False.
    AskOwner,
    /// Creates the request, after marking the one from `timed_out` as NodeHealthCheck does.
    Remediate {
        template: Template,
        timed_out: Option<Template>,
    },
    /// Only undoes Salve's own cordon.
    Uncordon,
    /// Takes back what Salve asked for and is no longer needed.
    Withdraw {
        templates: Vec<Template>,
        owner_request: bool,
        reboot: Option<Annotation>,
    },
}

impl Change {
    pub fn action(&self) -> Action {
        match self {
            Self::Cordon => Action::Cordon,
            Self::Drain => Action::Drain,
            Self::Reboot(_) => Action::RebootMachine,
            Self::Delete | Self::AskOwner => Action::ReplaceMachine,
            Self::Remediate { .. } => Action::RemediateExternally,
            Self::Uncordon => Action::Uncordon,
            Self::Withdraw { .. } => Action::Withdraw,
        }
    }
}
