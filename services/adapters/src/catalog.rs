//! The kinds that Salve reads, one row each. The watcher, `plan`, `check` and `doctor` all go by it, and a test
//! holds the chart's RBAC to it.

#[cfg(test)]
mod tests;

use salve_proto::kinds::{GROUP as SALVE, VERSION};
use salve_proto::wire::{Body, Kind};
use serde_json::Value;

use crate::fdb::{check as fdb_check, object as fdb};
use crate::json::Json;
use crate::machines::{CAPI, CAPI_VERSIONS, OPENSHIFT};
use crate::mongodb::percona;
use crate::policy::openshift::LEGACY;
use crate::policy::{brake, capi, database, fleet, node_health_check, openshift, remediation_policy};
use crate::resource::group_version;
use crate::safety::{check as safety, inquiry};
use crate::watched::{Namespaces, Watched};
use crate::{machines, pods, volumes};

const KUBEADM: &str = "controlplane.cluster.x-k8s.io";
const MEDIK8S: &str = "remediation.medik8s.io";

/// Makes the list and the look-up from the same rows. The look-up is an exhaustive match, so a kind that is
/// missing from the catalog does not compile.
macro_rules! catalog {
    (
        watched { $($kind:ident($group:expr, $versions:expr, $plural:expr, $scope:ident, $project:expr)
            $(.$option:ident($($argument:expr)?))*;)+ }
        polled { $($polled:ident),+ }
        unlisted { $($unlisted:ident),+ }
    ) => {
        impl Watched {
            /// The statuses that are asked of a database, not of the API server.
            pub const POLLED: &[Kind] = &[$(Kind::$polled),+];

            pub fn all() -> impl Iterator<Item = &'static Self> {
                [$(Kind::$kind),+].into_iter().filter_map(Self::of_kind)
            }

            pub fn of_kind(kind: Kind) -> Option<&'static Self> {
                match kind {
                    $(Kind::$kind => Some(&const {
                        Self::new(Kind::$kind, $group, $versions, $plural, Namespaces::$scope, $project)
                            $(.$option($($argument)?))*
                    }),)+
                    $(Kind::$polled)|+ | $(Kind::$unlisted)|+ => None,
                }
            }
        }
    };
}

catalog! {
    // Kind(group, versions, plural, namespaces, projection)
    watched {
        Node("", &["v1"], "nodes", None, machines::project_node);
        OpenShiftMachine(OPENSHIFT, &["v1beta1"], "machines", All, machines::project_machine);
        OpenShiftMachineSet(OPENSHIFT, &["v1beta1"], "machinesets", All, machines::project_owner);
        CapiMachine(CAPI, CAPI_VERSIONS, "machines", All, machines::project_machine);
        CapiMachineSet(CAPI, CAPI_VERSIONS, "machinesets", All, machines::project_owner);
        CapiCluster(CAPI, CAPI_VERSIONS, "clusters", All, machines::project_cluster);
        KubeadmControlPlane(KUBEADM, CAPI_VERSIONS, "kubeadmcontrolplanes", All, machines::project_owner);

        OpenShiftHealthCheck(OPENSHIFT, &["v1beta1"], "machinehealthchecks", All, openshift::health_check)
            .policy().checked_by(openshift::warnings);
        LegacyHealthCheck(LEGACY, &["v1alpha1"], "machinehealthchecks", All, openshift::legacy_health_check)
            .policy().checked_by(openshift::warnings);
        MachineDisruptionBudget(LEGACY, &["v1alpha1"], "machinedisruptionbudgets", All, openshift::budget)
            .policy().checked_by(openshift::budget_warnings);
        CapiHealthCheck(CAPI, CAPI_VERSIONS, "machinehealthchecks", All, capi::health_check)
            .policy().checked_by(capi::check);
        NodeHealthCheck(MEDIK8S, &["v1alpha1"], "nodehealthchecks", None, node_health_check::project)
            .policy().checked_by(node_health_check::check);
        RemediationPolicy(SALVE, &[VERSION], "remediationpolicies", None, remediation_policy::project)
            .policy().kept();
        DisruptionBudget(SALVE, &[VERSION], "disruptionbudgets", None, fleet::budget).policy();
        FreezeWindow(SALVE, &[VERSION], "freezewindows", None, fleet::freeze).policy();
        FleetPolicy(SALVE, &[VERSION], "fleetpolicies", None, fleet::fleet).policy().kept();
        SafetyCheck(SALVE, &[VERSION], "safetychecks", All, safety::project)
            .policy().checked_by(inquiry::problems).kept();
        ClusterSafetyCheck(SALVE, &[VERSION], "clustersafetychecks", None, safety::project)
            .policy().checked_by(inquiry::problems).kept();
        WorkloadPolicy(SALVE, &[VERSION], "workloadpolicies", All, pods::project_policy).policy();
        DatabasePolicy(SALVE, &[VERSION], "databasepolicies", All, database::project).policy().kept();
        Brake("", &["v1"], "configmaps", Own, |_| Ok(Body::Brake)).with_fields("metadata.name=salve");

        Pod("", &["v1"], "pods", All, pods::project_pod);
        PodDisruptionBudget("policy", &["v1"], "poddisruptionbudgets", All, pods::project_budget);
        Deployment("apps", &["v1"], "deployments", All, pods::project_workload);
        ReplicaSet("apps", &["v1"], "replicasets", All, pods::project_workload);
        StatefulSet("apps", &["v1"], "statefulsets", All, pods::project_workload);
        DaemonSet("apps", &["v1"], "daemonsets", All, pods::project_workload);
        PersistentVolumeClaim("", &["v1"], "persistentvolumeclaims", All, volumes::project_claim);
        PersistentVolume("", &["v1"], "persistentvolumes", None, volumes::project_volume);

        PerconaServerMongoDB(percona::GROUP, &[percona::VERSION], percona::PLURAL, All, percona::project)
            .checked_by(percona::check).kept();
        PerconaRestore(percona::GROUP, &[percona::VERSION], "perconaservermongodbrestores", All,
            percona::project_operation);
        PerconaBackup(percona::GROUP, &[percona::VERSION], "perconaservermongodbbackups", All,
            percona::project_operation);
        FoundationDBCluster(fdb::GROUP, &[fdb::VERSION], fdb::PLURAL, All,
            fdb::project).checked_by(fdb_check::check).kept();
    }
    polled { MongodbStatus, FdbStatus, SafetyAnswer, EtcdStatus, NodeAlerts }
    // Policies say which remediation kinds are watched. No rule reads a Service.
    unlisted { Remediation, Service }
}

impl Watched {
    /// The row for an object's group and kind, whatever its version.
    pub fn of(object: &Value) -> Option<&'static Self> {
        let (group, _) = group_version(object.text("apiVersion"));
        let watched =
            Self::all().find(|known| known.kind.as_str() == object.text("kind") && known.group == group)?;
        (watched.kind != Kind::Brake || object.text("metadata.name") == brake::BRAKE_NAME).then_some(watched)
    }
}
