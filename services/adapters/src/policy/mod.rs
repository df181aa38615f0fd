//! Every policy kind, read strictly and given its family's defaults.

pub(crate) mod blanks;
pub(crate) mod brake;
pub(crate) mod capi;
pub(crate) mod conditions;
pub(crate) mod database;
pub(crate) mod fields;
pub(crate) mod fleet;
mod limit;
pub(crate) mod node_health_check;
pub(crate) mod openshift;
pub(crate) mod remediation_policy;
pub(crate) mod steps;
#[cfg(test)]
mod tests;
