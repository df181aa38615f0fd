//! Reads Machines and Nodes, and finds the Machines of a Node.

use std::hash::BuildHasher;
use std::sync::Arc;

use hashbrown::HashTable;
use salve_proto::wire::machines::{Machine, Node};
use salve_proto::wire::{Body, Kind, Meta, Object};
use smallvec::SmallVec;

use super::seen::Seen;
use crate::model::FixedState;

pub const MACHINE_KINDS: [Kind; 2] = [Kind::OpenShiftMachine, Kind::CapiMachine];
pub const CAPI_CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// Seldom more than a Machine and its Node.
pub type Few<'a> = SmallVec<[&'a Seen; 2]>;

/// Every Machine that has a Node, by that Node's name.
#[derive(Default)]
pub(super) struct ByNode(HashTable<Seen>);

pub(super) fn node_name(object: &Object) -> Option<&str> {
    machine(object)?.node.as_deref()
}

fn hash(node: Option<&str>) -> u64 {
    FixedState::default().hash_one(node)
}

impl ByNode {
    pub(super) fn insert(&mut self, seen: &Seen) {
        if node_name(seen).is_some() {
            self.0.insert_unique(hash(node_name(seen)), seen.clone(), |other| hash(node_name(other)));
        }
    }

    pub(super) fn remove(&mut self, seen: &Seen) {
        let is_same = |other: &Seen| Arc::ptr_eq(&other.object, &seen.object);
        if let Some(Ok(entry)) = node_name(seen).map(|node| self.0.find_entry(hash(Some(node)), is_same)) {
            entry.remove();
        }
    }

    /// Sorted, so that no hash order shows.
    pub(super) fn on(&self, node: &str) -> Few<'_> {
        let candidates = self.0.iter_hash(hash(Some(node)));
        let mut found: Few = candidates.filter(|machine| node_name(machine) == Some(node)).collect();
        found.sort_by_key(|machine| (&machine.meta.name, machine.meta.kind, &machine.meta.namespace));
        found
    }
}

pub fn machine(object: &Object) -> Option<&Machine> {
    if let Body::Machine(machine) = &object.body { Some(machine) } else { None }
}

pub fn node(object: &Object) -> Option<&Node> {
    if let Body::Node(node) = &object.body { Some(node) } else { None }
}

pub fn has_failed(node: &Node) -> bool {
    node.condition("Ready").is_some() && !node.is_ready()
}

pub fn capi_cluster_name(machine: &Meta) -> Option<&str> {
    machine.label(CAPI_CLUSTER_LABEL).filter(|_| machine.kind == Kind::CapiMachine)
}
