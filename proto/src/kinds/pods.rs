//! The spec of a WorkloadPolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, IntOrPercent, LabelSelector, Mode};

/// Selects the pods that Salve may restart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WorkloadPolicySpec {
    /// Pods in the policy's namespace.
    pub selector: LabelSelector,
    /// Nothing is restarted while more of a workload's pods are unhealthy. Percentages round down. Defaults to 100%.
    pub max_unhealthy: Option<IntOrPercent>,
    /// How long a fault must last before the pod is restarted. Defaults to 5m.
    pub timeout: Option<GoDuration>,
    /// May ask for less than the planner's `--mode`.
    pub mode: Option<Mode>,
}
