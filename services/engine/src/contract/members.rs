//! How many of a selection of pods are unavailable. Budgets and SafetyChecks count alike.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::gate::ReservedPod;
use salve_proto::wire::{Kind, Meta, Place, Subject};

use super::view::View;
use crate::model::{Step, count};
use crate::state::State;
use crate::state::tally::Tally;
use crate::state::topology::{SeenPod, pods_at, workload_of};
use crate::state::world::{Change, Move, Seen, World, hosts};

/// Whether a pod of this cluster is a member.
pub type Selects<'a> = &'a dyn Fn(&Name, &Meta) -> bool;

#[derive(Default)]
pub struct Members {
    pub tally: Tally,
    /// How many members each workload has.
    workloads: BTreeMap<Subject, u32>,
    /// Each that has ever had one.
    clusters: BTreeSet<Name>,
}

/// What is unavailable before a step.
pub struct Absence<'a> {
    pub total: u32,
    pub down: &'a BTreeSet<Place>,
    /// Those that still serve, and that another's repair or reservation may take at any time.
    pub promised: BTreeSet<Place>,
    /// Those that have gone, and have no successor yet.
    pub missing: u32,
}

/// The pods that a change brings, removes or may make serve or stop serving. Each is to be counted this way.
pub fn pods_moved_by<'a>(direction: Move, change: &'a Change, state: &'a State) -> Vec<SeenPod<'a>> {
    if change.meta.kind == Kind::Pod {
        return Vec::from_iter(
            direction.version(change).and_then(SeenPod::new).filter(|it| !it.spec.is_finished()),
        );
    }
    let has_failed =
        |version: Option<_>| version.and_then(|seen: &Seen| hosts::node(seen)).is_some_and(hosts::has_failed);
    if has_failed(change.old) == has_failed(change.new) {
        return Vec::new();
    }
    let node = Place::of(change.cluster, change.meta);
    let pods = pods_at([&node], &state.topology.hosts, &state.world);
    pods.filter_map(|(_, pod)| {
        SeenPod::get(&state.world, change.cluster, &pod.meta.namespace, &pod.meta.name)
    })
    .collect()
}

/// The members that serve now and would not after the step.
pub fn taken_by(step: &Step, selects: Selects, view: &View) -> BTreeSet<Place> {
    serving_at(&step.places, selects, view)
}

/// The members that serve now, at places that others hold in the clusters that have any.
pub fn promised(has_members: impl Fn(&Name) -> bool, selects: Selects, view: &View) -> BTreeSet<Place> {
    let held = view.held_places().filter(|place| has_members(&place.cluster) && view.holder(place).is_some());
    serving_at(held, selects, view)
}

fn serving_at<'a>(
    places: impl IntoIterator<Item = &'a Place>,
    selects: Selects,
    view: &View<'a>,
) -> BTreeSet<Place> {
    let pods = pods_at(places, &view.topology.hosts, view.world);
    let serving = pods.filter(|(cluster, pod)| selects(cluster, pod.meta) && pod.serves(cluster, view.world));
    serving.map(|(cluster, pod)| Place::of(cluster, pod.meta)).collect()
}

/// The members whose eviction has been granted, as they were then.
pub fn reserved<'a>(selects: Selects, view: &View<'a>) -> Vec<(&'a Subject, &'a ReservedPod)> {
    let all = view.ledger.gate.reservations().iter();
    let pods = all.filter_map(|(subject, reservation)| Some((subject, reservation.pod.as_ref()?)));
    pods.filter(|(subject, pod)| selects(&subject.cluster, &pod.meta)).collect()
}

impl Members {
    pub fn count(&mut self, direction: Move, cluster: &Name, pod: SeenPod, world: &World) {
        self.tally.count(direction, (!pod.serves(cluster, world)).then(|| Place::of(cluster, pod.meta)));
        self.clusters.insert(cluster.clone());
        let Some(workload) = workload_of(cluster, pod) else { return };
        match (direction, self.workloads.remove(&workload).unwrap_or(0)) {
            (Move::In, members) => self.workloads.insert(workload, members + 1),
            (Move::Out, members @ 2..) => self.workloads.insert(workload, members - 1),
            (Move::Out, _) => None,
        };
    }

    pub fn absence(&self, selects: Selects, view: &View) -> Absence<'_> {
        let lacks = |workload: &Subject| {
            view.topology
                .workloads
                .missing(workload, view.world)
                .filter(|_| self.workloads.contains_key(workload))
        };
        // Where no workload says how many there should be, only a reservation shows that one has gone.
        let vanished = reserved(selects, view).into_iter().filter(|(subject, pod)| {
            view.world.at(&Place::of(&subject.cluster, &pod.meta)).is_none()
                && pod.workload.as_ref().and_then(lacks).is_none()
        });
        let missing =
            self.workloads.keys().filter_map(lacks).fold(count(vanished.count()), u32::saturating_add);
        Absence {
            total: self.tally.total.saturating_add(missing),
            down: &self.tally.down,
            promised: promised(|cluster| self.clusters.contains(cluster), selects, view),
            missing,
        }
    }
}

impl Absence<'_> {
    pub fn unavailable(&self) -> u32 {
        count(self.down.len() + self.promised.len()).saturating_add(self.missing)
    }

    /// How many more would be unavailable without these.
    pub fn added_by(&self, taken: &BTreeSet<Place>) -> u32 {
        count(taken.difference(&self.promised).count())
    }

    /// A few of them by name, each with whoever has been promised it.
    pub fn describe(&self, view: &View) -> String {
        const NAMED_MAX: usize = 3;
        let reservation = |pod: &Place| {
            let node = SeenPod::at(view.world, pod).and_then(|it| it.spec.node.as_ref());
            let node = node.map(|node| Place::new(&pod.cluster, Kind::Node, "", node));
            [pod].into_iter().chain(&node).find_map(|place| view.ledger.gate.at(place).next())
        };
        let promised = self.promised.iter().map(|place| match reservation(place) {
            Some((node, reservation)) if reservation.pod.is_none() => {
                format!("{} is reserved by {} with {node}", place.key.name, reservation.holder)
            }
            Some((_, reservation)) => format!("{} is reserved by {}", place.key.name, reservation.holder),
            None => format!("{} is under repair", place.key.name),
        });
        let down = self.down.iter().map(|place| format!("{} is down", place.key.name));
        let missing = (self.missing > 0).then(|| format!("{} missing", self.missing));
        Vec::from_iter(promised.chain(down).take(NAMED_MAX).chain(missing)).join(", ")
    }
}
