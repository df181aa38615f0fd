//! One cluster's objects, and how well they are seen.

use std::sync::Arc;

use salve_proto::wire::machines::CapiCluster;
use salve_proto::wire::{Body, Feed, Key, Kind, Meta, Object};
use salve_proto::{Name, Timestamp};

use super::hosts::{ByNode, Few, capi_cluster_name, machine, node_name};
use super::packed::{Kept, Packer, is_packed};
use super::seen::Seen;
use super::store::Store;
use super::view::ClusterView;

#[derive(Default)]
pub struct Cluster {
    pub objects: Store,
    pub view: ClusterView,
    pub packer: Packer,
    pub(super) by_node: ByNode,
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

    /// These are the Nodes of a Cluster API cluster that has no control plane yet, so there are none to see.
    pub fn is_unborn(&self, feed: &Feed) -> bool {
        let scope = feed.namespace.as_ref().filter(|_| feed.kind == Kind::Node);
        let found = scope
            .and_then(|scope| scope.split_once('/'))
            .and_then(|(namespace, name)| self.objects.get(Kind::CapiCluster, namespace, name));
        let is_uninitialized = |found: &Seen| matches!(&found.body, Body::CapiCluster(it) if it.control_plane_initialized.is_none());
        found.is_some_and(is_uninitialized)
            && scope.is_none_or(|scope| self.objects.within(Kind::Node, scope).next().is_none())
    }

    /// The feeds that cannot be read though they should be, each with since when.
    pub fn lost(&self) -> impl Iterator<Item = (&Feed, Timestamp)> {
        self.view.lost().filter(|(feed, _)| !self.is_unborn(feed))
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
        let name = node_name(machine)?;
        self.objects.get(Kind::Node, &self.node_scope_of(&machine.meta), name)
    }

    /// Usually one. There are two while a replacement reuses the Node's name.
    pub fn machines_on(&self, node: &Meta) -> Few<'_> {
        let mut machines = self.by_node.on(&node.name);
        machines.retain(|machine| self.node_scope_of(&machine.meta) == node.namespace);
        machines
    }

    /// The Machines whose Node is, or is found through, this other object.
    pub fn machines_joined_by(&self, other: &Meta) -> Few<'_> {
        match other.kind {
            Kind::Node => self.machines_on(other),
            Kind::CapiCluster => {
                let machines = self.objects.within(Kind::CapiMachine, &other.namespace);
                machines.filter(|machine| capi_cluster_name(&machine.meta) == Some(&other.name)).collect()
            }
            _ => Few::new(),
        }
    }

    /// The same object as it is stored, sharing its labels and names with those that are already held.
    pub fn compact(&mut self, Kept { mut seen, packed }: Kept, old: Option<&Seen>) -> Kept {
        if packed.is_some() {
            return Kept { seen, packed };
        }
        if is_packed(seen.meta.kind) {
            return Kept { packed: Some(self.packer.pack(&seen)), seen };
        }
        let object = Arc::make_mut(&mut seen.object);
        object.meta.labels = match old.filter(|old| old.meta.labels == object.meta.labels) {
            Some(old) => old.meta.labels.clone(),
            None => self.packer.labels.share(object.meta.labels.clone()),
        };
        match old.filter(|old| machine(old).is_none()) {
            Some(old) => object.meta.name = old.meta.name.clone(),
            None => self.share_node_name(object),
        }
        seen.into()
    }

    /// Gives a new object the copy of a Node's name that its Node or Machine already holds.
    fn share_node_name(&self, object: &mut Object) {
        let held = match &object.body {
            Body::Node(_) => {
                self.by_node.on(&object.meta.name).first().and_then(|it| machine(it)?.node.clone())
            }
            Body::Machine(machine) => {
                self.node_of(object).map(|it| it.meta.name.clone()).or(machine.node.clone())
            }
            _ => None,
        };
        let Some(held) = held else { return };
        if object.meta.name == held {
            object.meta.name = held.clone();
        }
        if let Body::Machine(machine) = &mut object.body {
            machine.node = Some(held);
        }
    }
}
