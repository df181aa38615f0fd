//! Every policy kind, read strictly and given its family's defaults.

pub(crate) mod blanks;
mod capi;
mod fields;
mod fleet;
mod node_health_check;
mod openshift;
mod remediation_policy;
#[cfg(test)]
mod tests;

use salve_proto::kinds::{DatabasePolicySpec, GROUP, VERSION};
use salve_proto::wire::{Body, Kind};
use serde_json::Value;

use crate::json::scalar_text;
use crate::machines::{CAPI, CAPI_VERSIONS, OPENSHIFT};
use crate::{Invalid, Watched, fdb, meta, mongodb, pods, strict};
pub(crate) use fields::selector;

/// The ConfigMap by which kubectl pauses a whole cluster.
pub const BRAKE_NAME: &str = "salve";
const LEGACY: &str = "healthchecking.openshift.io";

pub(crate) const KINDS: &[Watched] = &[
    Watched::new(
        Kind::OpenShiftHealthCheck,
        OPENSHIFT,
        &["v1beta1"],
        "machinehealthchecks",
        openshift::health_check,
    )
    .policy()
    .checked_by(openshift::warnings),
    Watched::new(
        Kind::LegacyHealthCheck,
        LEGACY,
        &["v1alpha1"],
        "machinehealthchecks",
        openshift::legacy_health_check,
    )
    .policy()
    .checked_by(openshift::warnings),
    Watched::new(
        Kind::MachineDisruptionBudget,
        LEGACY,
        &["v1alpha1"],
        "machinedisruptionbudgets",
        openshift::budget,
    )
    .policy(),
    Watched::new(Kind::CapiHealthCheck, CAPI, CAPI_VERSIONS, "machinehealthchecks", capi::health_check)
        .policy()
        .checked_by(capi::check),
    Watched::new(
        Kind::NodeHealthCheck,
        "remediation.medik8s.io",
        &["v1alpha1"],
        "nodehealthchecks",
        node_health_check::project,
    )
    .policy()
    .checked_by(node_health_check::check),
    own(Kind::RemediationPolicy, "remediationpolicies", remediation_policy::project),
    own(Kind::DisruptionBudget, "disruptionbudgets", fleet::budget),
    own(Kind::FreezeWindow, "freezewindows", fleet::freeze),
    own(Kind::FleetPolicy, "fleetpolicies", fleet::fleet),
    own(Kind::WorkloadPolicy, "workloadpolicies", |object| pods::policy(object, &strict::spec(object)?)),
    own(Kind::DatabasePolicy, "databasepolicies", database).kept(),
    Watched::new(Kind::Brake, "", &["v1"], "configmaps", |_| Ok(Body::Brake))
        .with_fields("metadata.name=salve"),
];

const fn own(kind: Kind, plural: &'static str, project: fn(&Value) -> Result<Body, Invalid>) -> Watched {
    Watched::new(kind, GROUP, &[VERSION], plural, project).policy()
}

pub(crate) fn is_cluster_scoped(kind: Kind) -> bool {
    use Kind::{DisruptionBudget, FleetPolicy, FreezeWindow, NodeHealthCheck, RemediationPolicy};
    matches!(kind, DisruptionBudget | FleetPolicy | FreezeWindow | NodeHealthCheck | RemediationPolicy)
}

pub fn is_braking(config_map: &Value) -> bool {
    config_map["data"].get("paused").map(scalar_text).is_some_and(meta::is_on) || meta::is_paused(config_map)
}

fn database(object: &Value) -> Result<Body, Invalid> {
    let spec: DatabasePolicySpec = strict::spec(object)?;
    match (&spec.mongodb, &spec.foundationdb) {
        (Some(_), None) => mongodb::policy(object, &spec),
        (None, Some(_)) => fdb::policy(object, &spec),
        _ => {
            Err(Invalid::new("spec", "give exactly one of mongodb and foundationdb; `{}` keeps its defaults"))
        }
    }
}
