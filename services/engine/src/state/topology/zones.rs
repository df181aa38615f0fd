//! How many Nodes each zone has.

use std::collections::BTreeMap;

use salve_proto::Name;

use crate::model::Lookup;
use crate::state::world::{Move, Seen, hosts};

const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// By cluster, then by zone. Nodes without a zone are under the empty name.
#[derive(Default)]
pub struct Zones(Lookup<Name, BTreeMap<Name, Zone>>);

#[derive(Default)]
pub struct Zone {
    pub nodes: u32,
    pub not_ready: u32,
}

impl Zones {
    pub(super) fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen) {
        let (zones, name) = (self.0.get_or_default(cluster), seen.meta.label(ZONE_LABEL).unwrap_or_default());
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
    }

    pub fn of(&self, cluster: &Name) -> impl Iterator<Item = (&Name, &Zone)> {
        self.0.get(cluster).into_iter().flatten()
    }
}
