//! Disruption budgets: how much of each selection is unavailable.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{
    Body, Budget, BudgetLimit, BudgetReport, FLEET, Kind, Meta, Mode, Object, Place, Playbook, Population,
    Report, Subject,
};
use serde::{Deserialize, Serialize};

use super::pod_disruption_budgets;
use crate::contract::members::{Absence, Members, pods_moved_by};
use crate::contract::{Rules, Veto, View};
use crate::model::{Assessment, Hold, Lookup, Step, count, lists};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::tally::Tally;
use crate::state::topology::{SeenPod, pods_at};
use crate::state::world::hosts::MACHINE_KINDS;
use crate::state::world::{Change, Cluster, Move, Seen, World, hosts, is_packed};

const KINDS: [Kind; 2] = [Kind::MachineDisruptionBudget, Kind::DisruptionBudget];

#[derive(Default, Serialize, Deserialize)]
pub struct Budgets {
    #[serde(skip)]
    tallies: Lookup<Subject, Tally>,
    #[serde(skip)]
    pods: Lookup<Subject, Members>,
}

pub struct InForce<'a> {
    pub id: Subject,
    pub object: &'a Seen,
    spec: &'a Budget,
}

pub struct Usage {
    pub total: u32,
    /// Down, or under repair.
    pub unavailable: u32,
    pub limit: u32,
}

impl InForce<'_> {
    /// As upstream, every repair spends one of a MachineDisruptionBudget, even that of a machine that is down.
    pub fn charges_every_repair(&self) -> bool {
        self.object.meta.kind == Kind::MachineDisruptionBudget
    }

    /// How many of `total` may be unavailable.
    pub fn limit(&self, total: u32) -> u32 {
        match self.spec.limit {
            BudgetLimit::MaxUnavailable(most) => most.of(total),
            BudgetLimit::MinAvailable(least) => total.saturating_sub(least.of(total)),
        }
    }

    pub fn counts_pods(&self) -> bool {
        self.spec.population == Population::Pods
    }

    pub fn selects(&self, cluster: &Name, meta: &Meta) -> bool {
        let own_namespace = &self.object.meta.namespace;
        let in_namespace = lists(&self.spec.namespaces, &meta.namespace)
            && (own_namespace.is_empty() || *own_namespace == meta.namespace);
        let in_population = match self.spec.population {
            Population::Nodes => meta.kind == Kind::Node && meta.namespace.is_empty(),
            Population::Machines => MACHINE_KINDS.contains(&meta.kind) && in_namespace,
            Population::Pods => meta.kind == Kind::Pod && in_namespace,
        };
        in_population
            && (self.id.cluster == FLEET || self.id.cluster == *cluster)
            && lists(&self.spec.clusters, cluster)
            && self.spec.selector.matches(meta)
    }
}

pub fn in_force<'a>(world: &'a World, cluster: &'a Name) -> impl Iterator<Item = InForce<'a>> {
    among(world.policies_among(cluster, &KINDS), world, cluster)
}

/// Those that may select a pod of this namespace.
fn over_namespace<'a>(
    world: &'a World,
    cluster: &'a Name,
    namespace: &str,
) -> impl Iterator<Item = InForce<'a>> + use<'a> {
    among(world.policies_over(cluster, &KINDS, namespace), world, cluster).filter(InForce::counts_pods)
}

fn among<'a>(
    policies: hosts::Few<'a>,
    world: &'a World,
    cluster: &'a Name,
) -> impl Iterator<Item = InForce<'a>> {
    policies.into_iter().filter_map(|object| {
        let Body::Budget(spec) = &object.body else { return None };
        let spans_fleet = object.meta.kind == Kind::DisruptionBudget && world.is_from_file(object);
        let id =
            Subject::of(Playbook::Budgets, &if spans_fleet { FLEET } else { cluster.clone() }, &object.meta);
        lists(&spec.clusters, cluster).then_some(InForce { id, object, spec })
    })
}

/// One of a single cluster.
fn named<'a>(id: &'a Subject, world: &'a World) -> Option<InForce<'a>> {
    let found = KINDS.into_iter().filter_map(|kind| world.policy(&id.cluster, kind, &id.namespace, &id.name));
    among(found.collect(), world, &id.cluster).find(|budget| budget.id == *id)
}

fn wake_budget(id: &Subject, wake: &mut Schedule) {
    wake.waiters(id);
    wake.report(id.clone());
}

fn is_available(cluster: &Cluster, member: &Object) -> bool {
    member.meta.deleting.is_none()
        && match &member.body {
            Body::Node(node) => node.is_ready() && node.cordon == Cordon::None,
            Body::Machine(_) => {
                cluster.node_of(member).and_then(|node| hosts::node(node)).is_some_and(|node| node.is_ready())
            }

            _ => false,
        }
}

impl Budgets {
    fn count(&mut self, direction: Move, change: &Change, state: &State, wake: &mut Schedule) {
        let (own, world) = (direction.version(change), &state.world);
        if !KINDS.iter().any(|kind| world.files.has(*kind) || world.objects(change.cluster).has(*kind)) {
            return;
        }
        for pod in pods_moved_by(direction, change, state) {
            for budget in over_namespace(world, change.cluster, &pod.meta.namespace) {
                self.count_pod(direction, &budget, change.cluster, pod, world, wake);
            }
        }
        // It may have been scaled, and so miss fewer pods.
        if matches!(change.meta.kind, Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet) {
            over_namespace(world, change.cluster, &change.meta.namespace)
                .for_each(|it| wake_budget(&it.id, wake));
        }
        let Some(cluster) = world.clusters.get(change.cluster).filter(|_| !is_packed(change.meta.kind))
        else {
            return;
        };
        for budget in in_force(world, change.cluster).filter(|budget| !budget.counts_pods()) {
            for member in own.into_iter().chain(cluster.machines_joined_by(change.meta)) {
                self.count_member(direction, &budget, change.cluster, cluster, member, wake);
            }
        }
    }

    fn count_member(
        &mut self,
        direction: Move,
        budget: &InForce,
        name: &Name,
        cluster: &Cluster,
        member: &Object,
        wake: &mut Schedule,
    ) {
        if budget.selects(name, &member.meta) {
            let down = (!is_available(cluster, member)).then(|| Place::of(name, &member.meta));
            self.tallies.get_or_default(&budget.id).count(direction, down);
            wake_budget(&budget.id, wake);
        }
    }

    fn count_pod(
        &mut self,
        direction: Move,
        budget: &InForce,
        cluster: &Name,
        pod: SeenPod,
        world: &World,
        wake: &mut Schedule,
    ) {
        if budget.selects(cluster, pod.meta) {
            self.pods.get_or_default(&budget.id).count(direction, cluster, pod, world);
            wake_budget(&budget.id, wake);
        }
    }

    fn count_again(&mut self, change: &Change, world: &World, wake: &mut Schedule) {
        let id = Subject::of(Playbook::Budgets, change.cluster, change.meta);
        if world.stand_in(change.meta).is_some() {
            return;
        }
        self.tallies.remove(&id);
        self.pods.remove(&id);
        wake_budget(&id, wake);
        if let Some(budget) = named(&id, world) {
            self.count_all(&budget, change.cluster, world, wake);
        }
    }

    fn count_all(&mut self, budget: &InForce, name: &Name, world: &World, wake: &mut Schedule) {
        let Some(cluster) = world.clusters.get(name) else { return };
        if budget.counts_pods() {
            let pods =
                cluster.objects.pods_where(&budget.object.meta.namespace, |pod| budget.selects(name, pod));
            for pod in pods.filter_map(SeenPod::new).filter(|pod| !pod.spec.is_finished()) {
                self.count_pod(Move::In, budget, name, pod, world, wake);
            }
            return;
        }
        for member in [Kind::Node].into_iter().chain(MACHINE_KINDS).flat_map(|kind| cluster.objects.all(kind))
        {
            self.count_member(Move::In, budget, name, cluster, member, wake);
        }
    }

    /// Each budget of Nodes or Machines that selects one of these places, with that place.
    pub fn selecting<'a>(
        places: &'a [Place],
        world: &'a World,
    ) -> impl Iterator<Item = (InForce<'a>, &'a Place)> {
        places.iter().flat_map(move |place| {
            let selects = move |budget: &InForce| {
                !budget.counts_pods()
                    && world.at(place).is_some_and(|member| budget.selects(&place.cluster, &member.meta))
            };
            in_force(world, &place.cluster).filter(selects).map(move |budget| (budget, place))
        })
    }

    /// Each budget that selects a pod at these places.
    pub fn over_pods<'a>(places: &'a [Place], view: &View<'a>) -> BTreeMap<Subject, InForce<'a>> {
        let mut found = BTreeMap::new();
        for (cluster, pod) in pods_at(places, &view.topology.hosts, view.world) {
            let selecting = over_namespace(view.world, cluster, &pod.meta.namespace)
                .filter(|it| it.selects(cluster, pod.meta));
            found.extend(selecting.map(|budget| (budget.id.clone(), budget)));
        }
        found
    }

    pub fn over(places: &[Place], view: &View) -> Vec<Subject> {
        let of_hosts = Self::selecting(places, view.world).map(|(budget, _)| budget.id);
        Vec::from_iter(BTreeSet::from_iter(of_hosts.chain(Self::over_pods(places, view).into_keys())))
    }

    /// `None` if it has never had a member. The subject's own repair is left out.
    pub fn absence(&self, budget: &InForce, view: &View) -> Option<Absence<'_>> {
        let mut absence =
            self.pods.get(&budget.id)?.absence(&|cluster, pod| budget.selects(cluster, pod), view);
        // A pod that Salve has evicted still counts, until that repair ends.
        let is_gone = |place: &Place| place.key.kind == Kind::Pod && view.world.at(place).is_none();
        let evicted =
            count(view.others_in(&budget.id).filter(|(_, it)| it.claims.places.iter().any(is_gone)).count());
        absence.missing += evicted;
        absence.total += evicted;
        Some(absence)
    }

    pub fn is_down(&self, budget: &InForce, place: &Place) -> bool {
        self.tallies.get(&budget.id).is_some_and(|tally| tally.down.contains(place))
    }

    pub fn usage(&self, budget: &InForce, view: &View) -> Usage {
        if let Some(absence) = self.absence(budget, view) {
            return Usage {
                total: absence.total,
                unavailable: absence.unavailable(),
                limit: budget.limit(absence.total),
            };
        }
        let (total, down) =
            self.tallies.get(&budget.id).map_or((0, 0), |tally| (tally.total, tally.down.len()));
        let selects = |place: &Place| {
            view.world.at(place).is_some_and(|member| budget.selects(&place.cluster, &member.meta))
        };
        let repairs = || view.counted().flat_map(|repairs| repairs.within(&budget.id));
        // A member that a repair has removed still counts, until that repair ends.
        let removed = repairs().filter(|(_, repair)| !repair.claims.places.iter().any(selects)).count();
        let places: BTreeSet<&Place> = view.held_places().collect();
        let taken = places.into_iter().filter(|place| {
            selects(place) && (budget.charges_every_repair() || !self.is_down(budget, place))
        });
        let total = total + count(removed);
        Usage { total, unavailable: count(down + removed + taken.count()), limit: budget.limit(total) }
    }
}

impl Rules for Budgets {
    fn before(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        self.count(Move::Out, change, state, wake);
    }

    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        pod_disruption_budgets::wake(change, &state.world, wake);
        if KINDS.contains(&change.meta.kind) {
            self.count_again(change, &state.world, wake);
        } else {
            self.count(Move::In, change, state, wake);
        }
    }

    fn files_changed(&mut self, kinds: &[Kind], world: &World) {
        if kinds.iter().any(|kind| KINDS.contains(kind)) {
            *self = Self::default();
            for cluster in world.clusters.keys() {
                in_force(world, cluster)
                    .for_each(|it| self.count_all(&it, cluster, world, &mut Schedule::deaf()));
            }
        }
    }

    fn wake_all(&self, cluster: &Name, State { world, .. }: &State, wake: &mut Schedule) {
        for budget in in_force(world, cluster) {
            wake.report(budget.id);
        }
    }

    fn assess(&self, _: &Subject, _: &View) -> Assessment {
        Assessment::default()
    }

    fn report(&self, id: &Subject, view: &View) -> Option<(Report, Option<Mode>)> {
        let budget = named(id, view.world).filter(|budget| !view.world.is_from_file(budget.object))?;
        let Usage { total, unavailable, limit } = self.usage(&budget, view);
        let desired_healthy = match budget.spec.limit {
            BudgetLimit::MinAvailable(least) => least.of(total),
            BudgetLimit::MaxUnavailable(_) => total.saturating_sub(limit),
        };
        let report = BudgetReport {
            budget: budget.object.meta.reference(),
            generation: budget.spec.generation,
            expected: total,
            healthy: self
                .pods
                .get(id)
                .map(|pods| &pods.tally)
                .or(self.tallies.get(id))
                .map_or(0, |tally| tally.total - count(tally.down.len())),
            desired_healthy,
            disruptions_allowed: limit.saturating_sub(unavailable),
            disrupted: view
                .ledger
                .repairs
                .within(id)
                .map(|(subject, repair)| (subject.name.clone(), repair.started))
                .collect(),
        };
        let playbook =
            if budget.spec.population == Population::Pods { Playbook::Pods } else { Playbook::Machines };
        Some((Report::Budget(report), Some(view.world.mode_for(&id.cluster, playbook, None))))
    }
}

impl Veto for Budgets {
    fn veto(&self, _: &Step, _: &View) -> Option<Hold> {
        None
    }
}
