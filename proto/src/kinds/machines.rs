//! RemediationPolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hooks::{JobHook, RedfishHook, WebhookHook};
use super::{GoDuration, IntOrPercent, LabelSelector, Mode};

/// Judges a pool of nodes or machines, and repairs each by a ladder of steps.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RemediationPolicySpec {
    /// What the selector is matched against: Nodes (the default) or Machines.
    pub targets: Option<Targets>,
    pub selector: LabelSelector,
    /// For a policy in a file: the clusters in which it applies. Default: all.
    #[serde(default)]
    pub clusters: Vec<String>,
    /// Asks for less than the planner's --mode.
    pub mode: Option<Mode>,
    /// Any one of these makes a node unhealthy. Default, without unhealthyAlerts: Ready is False or Unknown for 5m.
    pub unhealthy_conditions: Option<Vec<UnhealthyCondition>>,
    /// How long a Machine may go without a Node; 0 turns the check off. Default: 10m.
    pub node_startup_timeout: Option<GoDuration>,
    /// Repairs stop while more are unhealthy. A percentage rounds down. Default: 40%.
    pub max_unhealthy: Option<IntOrPercent>,
    /// How many repairs may be unverified at once. A percentage rounds up.
    pub max_in_flight: Option<IntOrPercent>,
    /// How long repairs stay stopped after the pool is back within maxUnhealthy.
    pub cool_down: Option<GoDuration>,
    /// The ladder for workers.
    pub steps: Vec<Step>,
    /// The ladder for the control plane. Default: none, so that it is left alone.
    #[serde(default)]
    pub control_plane_steps: Vec<Step>,
    /// How long a node must stay healthy before its repair counts as done. Default: 0s, or 2m with unhealthyAlerts.
    pub healthy_delay: Option<GoDuration>,
    /// Leaves Machines that are still waiting for their first Node out of maxUnhealthy. Default: false.
    pub ignore_new_machines: Option<bool>,
    /// Any one of these, while it fires for a node, makes that node unhealthy.
    #[serde(default)]
    pub unhealthy_alerts: Vec<UnhealthyAlert>,
    /// Where the watcher and the executor read unhealthyAlerts.
    pub alert_source: Option<AlertSource>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct UnhealthyAlert {
    /// Its alertname.
    pub name: String,
    /// The label that holds the Node's name, with or without a port. Default: node.
    pub node_label: Option<String>,
    /// How long it must have fired, after its rule's own `for`.
    pub timeout: GoDuration,
}

/// Give one of `prometheus` and `alertmanager`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AlertSource {
    /// The URL of the server that evaluates the rules, without /api/v1.
    pub prometheus: Option<String>,
    /// The URL of an Alertmanager that serves this cluster alone, without /api/v2.
    pub alertmanager: Option<String>,
    /// A Secret in Salve's namespace with any of `token`, `username` and `password`, `ca.crt`, and `tls.crt` and `tls.key`.
    pub secret_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum Targets {
    Nodes,
    Machines,
    Pods,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct UnhealthyCondition {
    /// Such as Ready, or node-problem-detector's KernelDeadlock.
    pub r#type: String,
    pub status: ConditionStatus,
    pub timeout: GoDuration,
    /// It matches only with one of these reasons, and then sets aside the rules for this type that name none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ConditionStatus {
    True,
    False,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Step {
    pub action: StepAction,
    /// How long the step gets before the next one.
    pub timeout: Option<GoDuration>,
    /// For reboot: what the host's rebooter watches for. Default: salve.dev/reboot on the Node.
    pub annotation: Option<RebootAnnotation>,
    /// For remediate: the remediation template.
    pub template: Option<TemplateReference>,
    /// For fence: powers the host off through its management controller.
    pub redfish: Option<RedfishHook>,
    /// For fence and run: a POST of JSON that names the node. Only a 2xx answer confirms.
    pub webhook: Option<WebhookHook>,
    /// For fence and run: a Job that is told the node's name. Only its completion confirms.
    pub job: Option<JobHook>,
    /// For replace: deletes a Node that has no Machine, for a provisioner such as Karpenter to replace.
    pub delete_node: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(extend("enum" = [
    "cordon", "drain", "reboot", "replace", "remediate", "fence", "run", "reboot-machine", "replace-machine",
    "remediate-externally",
]))]
#[non_exhaustive]
pub enum StepAction {
    Cordon,
    Drain,
    #[serde(alias = "reboot-machine")]
    Reboot,
    #[serde(alias = "replace-machine")]
    Replace,
    #[serde(alias = "remediate-externally")]
    Remediate,
    Fence,
    Run,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RebootAnnotation {
    pub key: String,
    #[serde(default)]
    pub value: String,
    /// Annotates the Machine instead of the Node.
    #[serde(default)]
    pub on_machine: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct TemplateReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// With a namespace, the request is named after the Node. Without one it is named after the Machine,
    /// and the template is read from the Machine's namespace.
    pub namespace: Option<String>,
}
