//! The `spec` of each of Salve's own policy kinds, and their CustomResourceDefinitions.

mod crd;
mod duration;
pub mod fdb;
mod fields;
mod fleet;
mod hooks;
mod machines;
pub mod mongodb;
pub mod pods;
pub mod safety;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::wire::Mode;
pub use crd::crds;
pub use duration::GoDuration;
pub use fields::{IntOrPercent, LabelRequirement, LabelSelector, SelectorOperator};
pub use fleet::{
    Day, DisruptionBudgetSpec, EtcdAccess, FleetPolicySpec, FreezeWindowSpec, ModeRule, Playbook, Rate,
    WeeklyHours,
};
pub use hooks::{JobHook, RedfishHook, WebhookHook};
pub use machines::{
    AlertSource, ConditionStatus, RebootAnnotation, RemediationPolicySpec, Step, StepAction, Targets,
    TemplateReference, UnhealthyAlert, UnhealthyCondition,
};

pub const GROUP: &str = "salve.dev";
pub const VERSION: &str = "v1alpha1";

/// Names a database that Salve may repair. Give one of `mongodb` and `foundationdb`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DatabasePolicySpec {
    /// Asks for less than the planner's --mode.
    pub mode: Option<Mode>,
    /// The name of an operator's cluster object in the policy's namespace.
    pub name: Option<String>,
    /// Selects the pods of a database that no operator manages.
    pub selector: Option<LabelSelector>,
    pub mongodb: Option<mongodb::MongoDbSpec>,
    pub foundationdb: Option<fdb::FoundationDbSpec>,
}
