//! `zone-outage`: so much of one zone is down that no machine in it is to blame.

use salve_proto::wire::{Feed, Kind, Playbook, Subject, numbers};
use salve_proto::{Name, Span};

use crate::contract::View;
use crate::model::{Assessment, Circuit, Finding, Next, in_cluster, is_zone, zone_subject};
use crate::state::State;
use crate::state::ledger::CircuitState;
use crate::state::schedule::Schedule;
use crate::state::topology::{Zone, zone_of};
use crate::state::world::{Change, World};

const ADVICE: &str = "Salve holds the repairs there, and goes on by itself once the zone is back. Check the zone's \
                      power and network, or its provider's status.";
/// How often a zone looks whether the other view of its Nodes still carries the page.
const TWIN_REVIEW: Span = Span::minutes(1);

pub(super) fn after(change: &Change, state: &State, wake: &mut Schedule) {
    if change.meta.kind != Kind::Node {
        return;
    }
    // A Node in one zone can make the cluster one of several zones, which concerns the others.
    wake.pools(&Vec::from_iter(troubled(change.cluster, &change.meta.namespace, state)));
    let left = change.old.and_then(|old| zone_of(change.cluster, &old.meta));
    if let Some(zone) = left.filter(|zone| state.ledger.circuits.contains_key(zone)) {
        wake.pool(zone);
    }
}

pub(super) fn wake_all(cluster: &Name, state: &State, wake: &mut Schedule) {
    for zone in state.topology.zones.scopes(cluster).flat_map(|scope| troubled(cluster, scope, state)) {
        wake.subject(zone.clone());
        wake.pool(zone);
    }
}

fn troubled<'a>(cluster: &'a Name, scope: &'a Name, state: &'a State) -> impl Iterator<Item = Subject> + 'a {
    let zones = state.topology.zones.within(cluster, scope);
    let zones = zones.filter(|(name, zone)| !name.is_empty() && zone.not_ready > 0);
    zones.map(move |(name, _)| zone_subject(cluster, scope, name))
}

pub(super) fn circuit(zone: &Subject, view: &View) -> Option<Circuit> {
    let Subject { cluster, namespace: scope, name, .. } = zone;
    let zones = || view.topology.zones.within(cluster, scope).filter(|(name, _)| !name.is_empty());
    let Zone { nodes, not_ready } =
        zones().find(|(it, _)| *it == name).map(|(_, it)| *it).unwrap_or_default();
    // A workload cluster that has been deleted has neither a feed nor Nodes.
    if nodes > 0 && !view.world.view_of(cluster)?.is_listed(&Feed::within(Kind::Node, scope)) {
        return None;
    }
    let limit = if zones().count() > 1 { view.world.zone_not_ready_limit(cluster, nodes) } else { nodes };
    let whose = if scope.is_empty() { cluster } else { scope };
    Some(Circuit {
        open: not_ready <= limit,
        unhealthy: not_ready,
        total: nodes,
        limit,
        message: format!(
            "Zone {name} of cluster {whose} is down: {not_ready} of its {nodes} nodes are not Ready."
        ),
        ..Circuit::default()
    })
}

pub(super) fn assess(zone: &Subject, view: &View) -> Assessment {
    let Some(state) = view.ledger.circuits.get(zone) else { return Next::Healthy.into() };
    // The incident lasts through the cool-down, so that a zone that falls back pages no second time.
    let Some(circuit) = circuit(zone, view).filter(|it| !it.open && *state == CircuitState::Closed) else {
        return Next::Wait.into();
    };
    let mut paged = view
        .world
        .clusters
        .keys()
        .flat_map(|cluster| in_cluster(view.ledger.incidents.all(), Playbook::Fleet, cluster));
    if view.ledger.incidents.get(zone).is_none() && paged.any(|(other, _)| is_twin(zone, other, view.world)) {
        return Assessment { recheck: Some(view.now + TWIN_REVIEW), ..Next::Wait.into() };
    }
    let figures =
        numbers([("unhealthy", circuit.unhealthy), ("total", circuit.total), ("limit", circuit.limit)]);
    let name = Name::new_static("zone-outage");
    let finding = Finding { name, since: view.now, message: circuit.message, ..Finding::default() };
    Assessment { finding: Some(finding), ..Next::escalate(ADVICE, figures).into() }
}

/// A workload cluster's Nodes are seen by its own watcher and by its management cluster's, with the same UIDs.
fn is_twin(zone: &Subject, other: &Subject, world: &World) -> bool {
    let mut nodes = world.objects(&zone.cluster).within(Kind::Node, &zone.namespace);
    is_zone(other)
        && other.name == zone.name
        && other.namespace != zone.namespace
        && nodes.any(|node| {
            let twin = world.objects(&other.cluster).get(Kind::Node, &other.namespace, &node.meta.name);
            twin.is_some_and(|twin| twin.meta.uid == node.meta.uid)
        })
}
