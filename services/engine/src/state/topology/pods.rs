//! Reads stored pods and their controllers.

use salve_proto::wire::machines::Node;
use salve_proto::wire::pods::{self, Pod, Workload};
use salve_proto::wire::{Body, Kind, Meta, Object, Place, Playbook, Subject};
use salve_proto::{Name, Timestamp};

use crate::state::world::{Seen, World, hosts};

/// A stored pod, with its body at hand.
#[derive(Clone, Copy)]
pub struct SeenPod<'a> {
    pub meta: &'a Meta,
    pub spec: &'a Pod,
    pub seq: u64,
}

pub fn pod_body(object: &Object) -> Option<&pods::Object> {
    if let Body::Pods(body) = &object.body { Some(body) } else { None }
}

impl<'a> SeenPod<'a> {
    pub fn new(seen: &'a Seen) -> Option<Self> {
        let pods::Object::Pod(spec) = pod_body(seen)? else { return None };
        Some(Self { meta: &seen.meta, spec, seq: seen.seq })
    }

    pub fn get(world: &'a World, cluster: &str, namespace: &str, name: &str) -> Option<Self> {
        Self::new(world.objects(cluster).get(Kind::Pod, namespace, name)?)
    }

    pub fn at(world: &'a World, place: &Place) -> Option<Self> {
        Self::new(world.at(place)?)
    }

    pub fn is_steady(&self, now: Timestamp) -> bool {
        self.meta.deleting.is_none() && self.spec.is_steady(now)
    }

    /// Losing it would cost something.
    pub fn serves(&self, cluster: &str, world: &World) -> bool {
        self.spec.ready && self.meta.deleting.is_none() && !self.is_on_failed_node(cluster, world)
    }

    /// Such a pod is its machine's matter: an eviction would only leave it Terminating.
    pub fn is_on_failed_node(&self, cluster: &str, world: &World) -> bool {
        self.node(cluster, world).is_some_and(hosts::has_failed)
    }

    pub fn node_ready_since(&self, cluster: &str, world: &World) -> Option<Timestamp> {
        Some(self.node(cluster, world).filter(|node| node.is_ready())?.condition("Ready")?.since)
    }

    fn node<'w>(&self, cluster: &str, world: &'w World) -> Option<&'w Node> {
        hosts::node(world.objects(cluster).get(Kind::Node, "", self.spec.node.as_ref()?)?)
    }

    /// False only for a pod that is healthy whatever the time.
    pub fn is_suspect(&self) -> bool {
        let has_restarted = self.spec.containers.iter().any(|container| container.steady_from().is_some());
        !self.spec.ready || self.meta.deleting.is_some() || has_restarted
    }
}

pub fn workload_of(cluster: &Name, pod: SeenPod) -> Option<Subject> {
    let owner = pod.spec.owner.as_ref()?;
    Some(Subject::new(Playbook::Pods, cluster, &owner.kind, &pod.meta.namespace, &owner.name))
}

/// `None` too for the kinds of controller that are not watched.
pub fn workload_object<'a>(workload: &Subject, world: &'a World) -> Option<(&'a Seen, &'a Workload)> {
    let kinds = [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet];
    let kind = kinds.into_iter().find(|kind| kind.as_str() == workload.kind)?;
    let object = world.objects(&workload.cluster).get(kind, &workload.namespace, &workload.name)?;
    Some((object, workload_body(object)?))
}

fn workload_body(object: &Object) -> Option<&Workload> {
    if let pods::Object::Workload(spec) = pod_body(object)? { Some(spec) } else { None }
}

/// A ReplicaSet is named after its Deployment and the revision of its pods.
pub fn replica_set<'a>(deployment: &Subject, revision: &str, world: &'a World) -> Option<&'a Workload> {
    let name = format!("{}-{revision}", deployment.name);
    let found = world.objects(&deployment.cluster).get(Kind::ReplicaSet, &deployment.namespace, &name);
    workload_body(found.filter(|_| deployment.kind == Kind::Deployment.as_str())?)
}

pub fn deployment_of(cluster: &Name, replica_set: &Meta) -> Option<Subject> {
    let (name, _) = replica_set.name.rsplit_once('-')?;
    Some(Subject::new(Playbook::Pods, cluster, Kind::Deployment.as_str(), &replica_set.namespace, name))
}
