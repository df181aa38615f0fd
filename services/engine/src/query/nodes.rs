//! One cluster's Nodes, for a map.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{Key, Kind, Playbook, Ruling};
use salve_proto::{Guard, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::{Page, Window};
use crate::model::in_cluster;
use crate::run::Engine;
use crate::state::topology::zone_of;
use crate::state::world::hosts::{self, MACHINE_KINDS};
use crate::state::world::{Cluster, Seen};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct MappedNode {
    pub name: String,
    /// Empty for a Node without one.
    pub zone: String,
    pub ready: bool,
    pub cordoned: bool,
    pub reserved: bool,
    /// This and `guard` are from the current decision, if it or its Machine has an open incident.
    pub verdict: Option<Verdict>,
    pub guard: Option<Guard>,
}

impl Engine {
    /// Those with anything to show come first. It reads this one cluster's Nodes, and describes one page of them.
    pub fn nodes(&self, cluster: &str, window: &Window) -> Option<Page<MappedNode>> {
        let (name, cluster) = self.state.world.clusters.get_key_value(cluster)?;
        let ledger = &self.state.ledger;
        let rulings =
            in_cluster(ledger.incidents.all(), Playbook::Machines, name).map(|(_, it)| &it.current.ruling);
        let decided = BTreeMap::from_iter(rulings.filter_map(|it| Some((node_key(it, cluster)?, it))));
        let reserved = in_cluster(ledger.gate.reservations(), Playbook::Gate, name)
            .filter(|(_, reservation)| reservation.pod.is_none())
            .map(|(node, _)| Key::new(Kind::Node, &node.namespace, &node.name));
        let reserved = BTreeSet::from_iter(reserved);
        let describe = |seen: &Seen| {
            let (node, key) = (hosts::node(seen)?, seen.meta.key());
            let ruling = decided.get(&key);
            Some(MappedNode {
                name: seen.meta.name.to_string(),
                zone: zone_of(name, &seen.meta).map(|zone| zone.name.to_string()).unwrap_or_default(),
                ready: node.is_ready(),
                cordoned: node.cordon != Cordon::None,
                reserved: reserved.contains(&key),
                verdict: ruling.map(|ruling| ruling.verdict),
                guard: ruling.and_then(|ruling| ruling.guard),
            })
        };
        let is_quiet = |seen: &&Seen| {
            let key = seen.meta.key();
            hosts::node(seen).is_some_and(|node| node.is_ready() && node.cordon == Cordon::None)
                && !decided.contains_key(&key)
                && !reserved.contains(&key)
        };
        let fitting = cluster.objects.all(Kind::Node).filter(|seen| {
            window.fits(&[&seen.meta.name])
                || zone_of(name, &seen.meta).is_some_and(|it| window.fits(&[&it.name]))
        });
        let (quiet, notable): (Vec<_>, Vec<_>) = fitting.partition(is_quiet);
        Some(window.page(notable.into_iter().chain(quiet), describe))
    }
}

fn node_key(Ruling { subject, .. }: &Ruling, cluster: &Cluster) -> Option<Key> {
    if subject.kind == Kind::Node.as_str() {
        return Some(Key::new(Kind::Node, &subject.namespace, &subject.name));
    }
    let mut kinds = MACHINE_KINDS.into_iter().filter(|kind| subject.kind == kind.as_str());
    cluster.node_key(kinds.find_map(|kind| cluster.objects.get(kind, &subject.namespace, &subject.name))?)
}
