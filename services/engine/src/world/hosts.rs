//! Joins Machines to their Nodes.

use std::collections::BTreeSet;

use salve_proto::Name;
use salve_proto::wire::machines::{CapiCluster, Machine, Node};
use salve_proto::wire::{Body, Key, Kind, Meta, Object};

use super::{Cluster, Seen};

pub const MACHINE_KINDS: [Kind; 2] = [Kind::OpenShiftMachine, Kind::CapiMachine];
pub const CAPI_CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";

/// The name of each Machine's Node, then the Machine's own name.
#[derive(Default)]
pub(super) struct ByNode(BTreeSet<(Name, Name)>);

impl ByNode {
    pub(super) fn insert(&mut self, object: &Object) {
        self.0.extend(Self::entry(object));
    }

    pub(super) fn remove(&mut self, object: &Object) {
        Self::entry(object).inspect(|entry| _ = self.0.remove(entry));
    }

    fn entry(object: &Object) -> Option<(Name, Name)> {
        Some((machine(object)?.node.clone()?, object.meta.name.clone()))
    }
}

pub fn machine(object: &Object) -> Option<&Machine> {
    if let Body::Machine(machine) = &object.body { Some(machine) } else { None }
}

pub fn node(object: &Object) -> Option<&Node> {
    if let Body::Node(node) = &object.body { Some(node) } else { None }
}

pub fn capi_cluster_name(machine: &Meta) -> Option<&str> {
    machine.label(CAPI_CLUSTER_LABEL).filter(|_| machine.kind == Kind::CapiMachine)
}

impl Cluster {
    pub fn capi_cluster_of(&self, machine: &Meta) -> Option<&CapiCluster> {
        let found = self.objects.get(Kind::CapiCluster, &machine.namespace, capi_cluster_name(machine)?)?;
        if let Body::CapiCluster(cluster) = &found.body { Some(cluster) } else { None }
    }

    /// The `Meta::namespace` of the Nodes of this Cluster API cluster.
    pub fn node_scope(&self, namespace: &str, capi_cluster: &str) -> Name {
        match self.objects.get(Kind::CapiCluster, namespace, capi_cluster).map(|found| &found.body) {
            Some(Body::CapiCluster(cluster)) if cluster.own_nodes => Name::default(),
            _ => format!("{namespace}/{capi_cluster}").into(),
        }
    }

    pub fn node_scope_of(&self, machine: &Meta) -> Name {
        capi_cluster_name(machine).map(|name| self.node_scope(&machine.namespace, name)).unwrap_or_default()
    }

    pub fn node_key(&self, of: &Object) -> Option<Key> {
        Some(Key {
            kind: Kind::Node,
            name: machine(of)?.node.clone()?,
            namespace: self.node_scope_of(&of.meta),
        })
    }

    pub fn node_of(&self, machine: &Object) -> Option<&Seen> {
        self.objects.at(&self.node_key(machine)?)
    }

    /// Usually one. There are two while a replacement reuses the Node's name.
    pub fn machines_on<'a>(&'a self, node: &'a Meta) -> impl Iterator<Item = &'a Seen> {
        let entries = self.by_node.0.range((node.name.clone(), Name::default())..);
        entries
            .take_while(|(name, _)| *name == node.name)
            .flat_map(|(_, name)| MACHINE_KINDS.into_iter().flat_map(|kind| self.objects.named(kind, name)))
            .filter(|found| {
                self.node_key(found)
                    .is_some_and(|key| key.name == node.name && key.namespace == node.namespace)
            })
    }

    /// The Machines whose Node is, or is found through, this other object.
    pub fn machines_joined_by<'a>(&'a self, other: &'a Meta) -> Vec<&'a Seen> {
        match other.kind {
            Kind::Node => self.machines_on(other).collect(),
            Kind::CapiCluster => {
                let machines = self.objects.within(Kind::CapiMachine, &other.namespace);
                machines.filter(|machine| capi_cluster_name(&machine.meta) == Some(&other.name)).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Another Machine of the same name, in another namespace, may share the entry that was just removed.
    pub(super) fn rejoin_namesakes(&mut self, of: &Object) {
        for kind in MACHINE_KINDS {
            self.objects.named(kind, &of.meta.name).for_each(|namesake| self.by_node.insert(namesake));
        }
    }
}
