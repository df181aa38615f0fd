//! How many Nodes each zone has, and which zones a step is in.

use std::collections::BTreeMap;

use salve_proto::Name;
use salve_proto::wire::{Kind, Meta, Place, Subject};

use super::pods::SeenPod;
use crate::model::{Lookup, zone_subject};
use crate::state::world::{Move, Seen, World, hosts};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const OPENSHIFT_ZONE_LABEL: &str = "machine.openshift.io/zone";

/// By cluster, by scope (a Node's `Meta::namespace`), and by zone. Nodes without a zone are under the empty name.
#[derive(Default)]
pub struct Zones(Lookup<Name, BTreeMap<Name, BTreeMap<Name, Zone>>>);

#[derive(Clone, Copy, Default)]
pub struct Zone {
    pub nodes: u32,
    pub not_ready: u32,
}

impl Zones {
    pub(super) fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen) {
        let (scopes, name) =
            (self.0.get_or_default(cluster), seen.meta.label(ZONE_LABEL).unwrap_or_default());
        let zones = scopes.entry(seen.meta.namespace.clone()).or_default();
        let zone = match zones.get_mut(name) {
            Some(zone) => zone,
            None => zones.entry(name.into()).or_default(),
        };
        let by = if direction == Move::In { 1 } else { -1 };
        zone.nodes = zone.nodes.saturating_add_signed(by);
        if !hosts::node(seen).is_some_and(|node| node.is_ready()) {
            zone.not_ready = zone.not_ready.saturating_add_signed(by);
        }
        if zone.nodes == 0 {
            zones.remove(name);
        }
        if zones.is_empty() {
            scopes.remove(&seen.meta.namespace);
        }
    }

    /// Summed over the cluster and its workload clusters.
    pub fn of(&self, cluster: &Name) -> BTreeMap<&Name, Zone> {
        let mut sums = BTreeMap::<_, Zone>::new();
        for (name, zone) in self.scopes(cluster).flat_map(|scope| self.within(cluster, scope)) {
            let sum = sums.entry(name).or_default();
            sum.nodes += zone.nodes;
            sum.not_ready += zone.not_ready;
        }
        sums
    }

    pub fn scopes(&self, cluster: &Name) -> impl Iterator<Item = &Name> + use<'_> {
        self.0.get(cluster).into_iter().flat_map(BTreeMap::keys)
    }

    pub fn within(&self, cluster: &Name, scope: &Name) -> impl Iterator<Item = (&Name, &Zone)> + use<'_> {
        self.0.get(cluster).and_then(|scopes| scopes.get(scope)).into_iter().flatten()
    }
}

/// The zone of a Node, of a pod's Node, or of an OpenShift Machine, whose Node may be gone.
pub fn zone_at(place: &Place, world: &World) -> Option<Subject> {
    let (cluster, found) = (&place.cluster, world.at(place)?);
    match place.key.kind {
        Kind::Node => zone_of(cluster, &found.meta),
        Kind::Pod => {
            let node =
                world.objects(cluster).get(Kind::Node, "", SeenPod::new(found)?.spec.node.as_ref()?)?;
            zone_of(cluster, &node.meta)
        }
        Kind::OpenShiftMachine => Some(zone_subject(cluster, "", found.meta.label(OPENSHIFT_ZONE_LABEL)?)),
        _ => None,
    }
}

pub fn zone_of(cluster: &Name, node: &Meta) -> Option<Subject> {
    let name = node.label(ZONE_LABEL).filter(|name| !name.is_empty())?;
    Some(zone_subject(cluster, &node.namespace, name))
}
