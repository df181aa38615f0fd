//! Schemaless stand-ins for other projects' CRDs. They keep every field and supply no defaults.

use serde_json::{Value, json};

use crate::Cluster;
use crate::kinds::*;

#[derive(Clone, Copy, Debug)]
pub enum Crds {
    OpenShift,
    /// The health check and disruption budget of 2019, with the Machine they select.
    OpenShiftLegacy,
    ClusterApi,
    ClusterApiV1Beta1,
    NodeHealthCheck,
    /// Two external remediators and their templates.
    Remediation,
}

#[derive(Clone, Copy, Debug)]
pub enum Scope {
    Namespaced,
    Cluster,
}

impl Cluster {
    pub fn install(&self, crds: Crds) {
        let (kinds, scope): (&[Kind], _) = match crds {
            Crds::OpenShift => (&[MACHINE, MHC], Scope::Namespaced),
            Crds::OpenShiftLegacy => (&[MACHINE, LEGACY_MHC, MDB], Scope::Namespaced),
            Crds::ClusterApi => (&[CAPI_CLUSTER, CAPI_MACHINE, CAPI_MHC], Scope::Namespaced),
            Crds::ClusterApiV1Beta1 => {
                (&[CAPI_V1BETA1_CLUSTER, CAPI_V1BETA1_MACHINE, CAPI_V1BETA1_MHC], Scope::Namespaced)
            }
            Crds::NodeHealthCheck => (&[NHC], Scope::Cluster),
            Crds::Remediation => (
                &[
                    SELF_NODE_REMEDIATION,
                    SELF_NODE_REMEDIATION_TEMPLATE,
                    METAL3_REMEDIATION,
                    METAL3_REMEDIATION_TEMPLATE,
                ],
                Scope::Namespaced,
            ),
        };
        for kind in kinds {
            self.install_kind(*kind, scope);
        }
    }

    /// Leaves a CRD that is already there, so a test can install the upstream one first.
    pub fn install_kind(&self, kind: Kind, scope: Scope) {
        let definition = definition(kind, scope);
        if self.get(CRD, definition["metadata"]["name"].as_str().unwrap()).is_none() {
            self.apply(&definition);
        }
    }
}

fn definition(kind: Kind, scope: Scope) -> Value {
    let (group, version) = kind.api_version.split_once('/').expect("a custom kind has a group");
    let singular = kind.kind.to_lowercase();
    let plural = singular.strip_suffix('y').map_or(format!("{singular}s"), |stem| format!("{stem}ies"));
    json!({
        "apiVersion": CRD.api_version,
        "kind": CRD.kind,
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": format!("{scope:?}"),
            "names": {"kind": kind.kind, "plural": plural, "singular": singular},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
