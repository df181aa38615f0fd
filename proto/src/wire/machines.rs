//! Nodes, Machines, the policies that judge them, and what can be done to them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::hooks::{Hook, Redfish};
use super::{Action, Amount, Meta, Mode, ObjectRef, Population, Selector, alerts};
use crate::{Name, Span, Timestamp, Uid};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub conditions: Box<[Condition]>,
    pub cordon: Cordon,
    /// A hash of `status.nodeInfo.bootID`.
    pub boot: u32,
    /// It carries the mark that Salve sets with the out-of-service taint.
    pub fenced: bool,
    /// The key of the reboot annotation that Salve has set, while its mark of that stands.
    pub reboot_request: Option<Name>,
    /// OpenShift's machine config daemon is updating it, which includes a reboot.
    pub updating: bool,
    pub boot_id: Option<Uid>,
    pub kernel: Name,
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
    /// Left out where it is one of the usual conditions of a healthy Node.
    pub detail: Option<Box<Detail>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "ConditionDetail")]
pub struct Detail {
    pub reason: Name,
    pub message: String,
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
    /// Cluster API: why its owner, having been asked, says that it will not replace it.
    pub owner_refusal: Option<Name>,
}

pub const CONTROL_PLANE_LABELS: [&str; 2] =
    ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// `primary` is the host's Machine if it has one, and otherwise its Node.
pub fn is_control_plane(primary: &Meta, node: Option<&Meta>) -> bool {
    node.is_some_and(|node| CONTROL_PLANE_LABELS.iter().any(|role| node.label(role).is_some()))
        || primary.label("cluster.x-k8s.io/control-plane").is_some()
        || primary.label("machine.openshift.io/cluster-api-machine-role") == Some("master")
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
    /// It does not act on a health check's request.
    MachinePool,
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
    /// A Machine that has no Node yet is left out of the short circuit, unless it has failed or replaces another.
    pub ignores_new_machines: bool,
    /// Its own operator has disabled it, so it is not in force.
    pub disabled: bool,
    /// It carries Salve's mark, which pauses its stock controller.
    pub adopted: bool,
    pub alerts: Option<Box<alerts::Query>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rule {
    pub kind: Name,
    pub status: Status,
    pub timeout: Span,
    /// Empty for any.
    pub reasons: Vec<Name>,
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
    Fence(Hook),
    Run(Hook),
    /// Deletes a Node that has no Machine, for whatever provisions its pool to replace.
    DeleteNode,
}

impl Remedy {
    pub fn action(&self) -> Action {
        match self {
            Self::Cordon => Action::Cordon,
            Self::Drain => Action::Drain,
            Self::Reboot(_) => Action::RebootMachine,
            Self::Replace | Self::DeleteNode => Action::ReplaceMachine,
            Self::Fence(_) => Action::Fence,
            Self::Run(_) => Action::Run,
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

/// OpenShift's bare-metal controller power-cycles a Machine that has it, and deletes one whose Node returns late.
pub const BARE_METAL_REMEDIATION: &str = "host.metal3.io/external-remediation";

impl Template {
    /// Any other remediator may end in a deletion, or is not known.
    fn only_reboots(&self) -> bool {
        let group = self.api_version.split('/').next().unwrap_or_default();
        matches!(
            (group, self.request_kind()),
            ("self-node-remediation.medik8s.io", "SelfNodeRemediation")
                | ("fence-agents-remediation.medik8s.io", "FenceAgentsRemediation")
        )
    }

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
    /// A step that takes a while, such as a drain, gives up then.
    pub until: Option<Timestamp>,
}

/// What must still be so in the live cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Still {
    Anything,
    NodeCondition {
        kind: Name,
        statuses: Vec<Status>,
        reasons: Vec<Name>,
    },
    MachineCondition {
        kind: Name,
        statuses: Vec<Status>,
    },
    NodeMissing,
    NoNode,
    MachineFailed,
    RemediateNow,
    /// Its one rule's alert fires for the Node.
    Alert(Box<alerts::Query>),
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
    /// Done only once the host is confirmed to be off, and has then been given the out-of-service taint.
    /// `Unfinished` while that is under way.
    Fence(Hook),
    /// `Unfinished` while the user's Job runs.
    Run(Hook),
    DeleteNode,
    /// `Unfinished` while a pod or a volume attachment from before the fence is left.
    PowerOn(Redfish),
    /// Lifts only Salve's own taint. `Unfinished` while a pod or a volume attachment from before the fence is left.
    Unfence,
}

impl Change {
    /// Whether it can destroy the host's disks, at worst.
    pub fn destroys(&self) -> bool {
        match self {
            Self::Reboot(annotation) => annotation.key == BARE_METAL_REMEDIATION,
            Self::Remediate { template, .. } => !template.only_reboots(),
            _ => self.action().destroys(),
        }
    }

    pub fn action(&self) -> Action {
        match self {
            Self::Cordon => Action::Cordon,
            Self::Drain => Action::Drain,
            Self::Reboot(_) => Action::RebootMachine,
            Self::Delete | Self::AskOwner | Self::DeleteNode => Action::ReplaceMachine,
            Self::Fence(_) => Action::Fence,
            Self::Run(_) => Action::Run,
            Self::PowerOn(_) => Action::PowerOn,
            Self::Unfence => Action::Unfence,
            Self::Remediate { .. } => Action::RemediateExternally,
            Self::Uncordon => Action::Uncordon,
            Self::Withdraw { .. } => Action::Withdraw,
        }
    }
}
