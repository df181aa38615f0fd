//! Someone else's disruption: the question, its answer, and the reservation that a grant takes.

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Body, Kind, Meta, Object, Place, Playbook, Population, Subject, fdb, mongodb, safety};
use crate::{Guard, Name, Span, Timestamp, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Disruption {
    /// A pod or a Node.
    pub target: Subject,
    pub uid: Uid,
    pub caller: Name,
    pub purpose: Purpose,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    Evict {
        /// The gate admits it whatever the answer is.
        is_observed: bool,
    },
    Reserve {
        lasts: Span,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Permission {
    Refused { guard: Guard, message: String },
    Granted,
}

/// While it stands, its places count as down for everyone else.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reservation {
    pub holder: Name,
    pub reason: String,
    pub since: Timestamp,
    /// When a Node's ends, and when a pod's lapses unless its eviction has begun.
    pub until: Timestamp,
    pub places: Vec<Place>,
    pub pod: Option<ReservedPod>,
}

/// The pod as it was at the grant, since the reservation outlives it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReservedPod {
    pub meta: Meta,
    pub node: Option<Name>,
    pub workload: Option<Subject>,
    /// How many of its workload's pods were healthy, itself included.
    pub healthy: u32,
}

/// From a cluster's gate. It is never stored: the caller asks again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub id: Uuid,
    /// Without one, the gate asks for the planner's policy files.
    pub eviction: Option<Eviction>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Eviction {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub caller: Name,
    pub is_observed: bool,
    /// Nothing is recorded or reserved.
    pub is_dry_run: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub id: Uuid,
    /// The planner's mode for this cluster is `observe`.
    pub observes: bool,
    pub permission: Option<Permission>,
    /// Those of the planner's files that can protect a pod of this cluster.
    pub policies: Vec<Object>,
}

impl Eviction {
    pub fn disruption(&self, cluster: &str) -> Disruption {
        Disruption {
            target: Subject::new(Playbook::Gate, cluster, Kind::Pod.as_str(), &self.namespace, &self.name),
            uid: self.uid.clone(),
            caller: self.caller.clone(),
            purpose: Purpose::Evict { is_observed: self.is_observed },
        }
    }
}

/// The kinds of the objects that [`protects`] looks at.
pub const PROTECTING: [Kind; 7] = [
    Kind::DatabasePolicy,
    Kind::PerconaServerMongoDB,
    Kind::FoundationDBCluster,
    Kind::SafetyCheck,
    Kind::ClusterSafetyCheck,
    Kind::DisruptionBudget,
    Kind::FreezeWindow,
];

/// Whether this object could forbid the pod's eviction. Without `pod`, that of any pod in the namespace.
pub fn protects(object: &Object, cluster: &str, namespace: &str, pod: Option<&Meta>, now: Timestamp) -> bool {
    let lists = |names: &[Name], name: &str| names.is_empty() || names.iter().any(|listed| listed == name);
    let is_here = object.meta.namespace.is_empty() || object.meta.namespace == namespace;
    let selects = |selector: &super::Selector| is_here && pod.is_none_or(|pod| selector.matches(pod));
    let has_member =
        |database: &mongodb::Database| is_here && pod.is_none_or(|pod| database.set_of(pod).is_some());
    match &object.body {
        Body::Budget(budget) => {
            budget.population == Population::Pods
                && lists(&budget.clusters, cluster)
                && lists(&budget.namespaces, namespace)
                && selects(&budget.selector)
        }
        Body::Invalid { .. } => is_here,
        Body::Freeze(freeze) => {
            freeze.evictions && lists(&freeze.clusters, cluster) && freeze.in_force_until(now).is_some()
        }
        Body::Mongodb(body) => match &**body {
            mongodb::Object::Database(database) => has_member(database),
            mongodb::Object::Policy(mongodb::Policy {
                covers: mongodb::Covers::Selected(database), ..
            }) => has_member(database),
            _ => false,
        },
        Body::Fdb(body) => match &**body {
            fdb::Object::Cluster(cluster) => selects(&cluster.selector),
            fdb::Object::Policy(policy) => policy.direct.as_ref().is_some_and(|it| selects(&it.selector)),
            _ => false,
        },
        Body::Safety(body) => match &**body {
            safety::Object::Check(check) => lists(&check.namespaces, namespace) && selects(&check.selector),
            safety::Object::Answer(_) => false,
        },
        _ => false,
    }
}
