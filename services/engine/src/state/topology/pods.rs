//! Reads stored pods and their controllers.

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

    /// Such a pod is its machine's matter: an eviction would only leave it Terminating.
    pub fn is_on_failed_node(&self, cluster: &str, world: &World) -> bool {
        let node = self.spec.node.as_ref().and_then(|name| world.objects(cluster).get(Kind::Node, "", name));
        node.and_then(|node| hosts::node(node))
            .is_some_and(|node| node.condition("Ready").is_some() && !node.is_ready())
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
    if let pods::Object::Workload(spec) = pod_body(object)? { Some((object, spec)) } else { None }
}
