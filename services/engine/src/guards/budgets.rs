//! Disruption budgets: how much of each selection is unavailable.

use std::collections::BTreeSet;

use salve_proto::Name;
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{
    Body, Budget, BudgetLimit, BudgetReport, FLEET, Kind, Mode, Object, Place, Playbook, Population, Report,
    Subject,
};
use serde::{Deserialize, Serialize};

use crate::contract::{Rules, Veto, View};
use crate::model::{Assessment, Hold, Lookup, Step, count, lists};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::tally::Tally;
use crate::state::world::hosts::MACHINE_KINDS;
use crate::state::world::{Change, Cluster, Move, Seen, World, hosts};

const KINDS: [Kind; 2] = [Kind::MachineDisruptionBudget, Kind::DisruptionBudget];

#[derive(Default, Serialize, Deserialize)]
pub struct Budgets {
    #[serde(skip)]
    tallies: Lookup<Subject, Tally>,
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

    fn selects(&self, cluster: &Name, member: &Object) -> bool {
        let (meta, own_namespace) = (&member.meta, &self.object.meta.namespace);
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
    world.policies_among(cluster, &KINDS).into_iter().filter_map(|object| {
        let Body::Budget(spec) = &object.body else { return None };
        let spans_fleet = object.meta.kind == Kind::DisruptionBudget && world.is_from_file(object);
        let id =
            Subject::of(Playbook::Budgets, &if spans_fleet { FLEET } else { cluster.clone() }, &object.meta);
        lists(&spec.clusters, cluster).then_some(InForce { id, object, spec })
    })
}

fn is_available(cluster: &Cluster, member: &Object) -> bool {
    member.meta.deleting.is_none()
        && match &member.body {
            Body::Node(node) => node.is_ready() && node.cordon == Cordon::None,
            Body::Machine(_) => {
                cluster.node_of(member).and_then(|node| hosts::node(node)).is_some_and(|node| node.is_ready())
            }
            Body::Pods(pod) => pod.is_ready(),
            _ => false,
        }
}

impl Budgets {
    fn count(&mut self, direction: Move, change: &Change, world: &World, wake: &mut Schedule) {
        let own = direction.version(change);
        for budget in in_force(world, change.cluster) {
            let Some(cluster) = world.clusters.get(change.cluster) else { return };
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
        if budget.selects(name, member) {
            let down = (!is_available(cluster, member)).then(|| Place::of(name, &member.meta));
            self.tallies.get_or_default(&budget.id).count(direction, down);
            wake.waiters(&budget.id);
            wake.report(budget.id.clone());
        }
    }

    fn count_again(&mut self, change: &Change, world: &World, wake: &mut Schedule) {
        let id = Subject::of(Playbook::Budgets, change.cluster, change.meta);
        if world.stand_in(change.meta).is_some() {
            return;
        }
        self.tallies.remove(&id);
        wake.waiters(&id);
        wake.report(id.clone());
        let budget = in_force(world, change.cluster).find(|budget| budget.id == id);
        let Some((budget, cluster)) = budget.zip(world.clusters.get(change.cluster)) else { return };
        for member in [Kind::Node, Kind::Pod]
            .into_iter()
            .chain(MACHINE_KINDS)
            .flat_map(|kind| cluster.objects.all(kind))
        {
            self.count_member(Move::In, &budget, change.cluster, cluster, member, wake);
        }
    }

    /// Each budget that selects one of these places, with that place.
    pub fn selecting<'a>(
        places: &'a [Place],
        world: &'a World,
    ) -> impl Iterator<Item = (InForce<'a>, &'a Place)> {
        places.iter().flat_map(move |place| {
            let selects = move |budget: &InForce| {
                world.at(place).is_some_and(|member| budget.selects(&place.cluster, member))
            };
            in_force(world, &place.cluster).filter(selects).map(move |budget| (budget, place))
        })
    }

    pub fn over(&self, places: &[Place], world: &World) -> Vec<Subject> {
        let ids: BTreeSet<Subject> = Self::selecting(places, world).map(|(budget, _)| budget.id).collect();
        ids.into_iter().collect()
    }

    pub fn is_down(&self, budget: &InForce, place: &Place) -> bool {
        self.tallies.get(&budget.id).is_some_and(|tally| tally.down.contains(place))
    }

    pub fn usage(&self, budget: &InForce, view: &View) -> Usage {
        let (total, down) =
            self.tallies.get(&budget.id).map_or((0, 0), |tally| (tally.total, tally.down.len()));
        let selects =
            |place: &Place| view.world.at(place).is_some_and(|member| budget.selects(&place.cluster, member));
        let repairs = || view.counted().flat_map(|repairs| repairs.within(&budget.id));
        // A member that a repair has removed still counts, until that repair ends.
        let removed = repairs().filter(|(_, repair)| !repair.claims.places.iter().any(selects)).count();
        let places: BTreeSet<&Place> = view.counted().flat_map(|repairs| repairs.places()).collect();
        let taken = places.into_iter().filter(|place| {
            selects(place) && (budget.charges_every_repair() || !self.is_down(budget, place))
        });
        let total = total + count(removed);
        let limit = match budget.spec.limit {
            BudgetLimit::MaxUnavailable(most) => most.of(total),
            BudgetLimit::MinAvailable(least) => total.saturating_sub(least.of(total)),
        };
        Usage { total, unavailable: count(down + removed + taken.count()), limit }
    }
}

impl Rules for Budgets {
    fn before(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        self.count(Move::Out, change, world, wake);
    }

    fn after(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        if KINDS.contains(&change.meta.kind) {
            self.count_again(change, world, wake);
        } else {
            self.count(Move::In, change, world, wake);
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
        let budget = in_force(view.world, &id.cluster)
            .find(|budget| budget.id == *id && !view.world.is_from_file(budget.object))?;
        let Usage { total, unavailable, limit } = self.usage(&budget, view);
        let desired_healthy = match budget.spec.limit {
            BudgetLimit::MinAvailable(least) => least.of(total),
            BudgetLimit::MaxUnavailable(_) => total.saturating_sub(limit),
        };
        let report = BudgetReport {
            budget: budget.object.meta.reference(),
            generation: budget.spec.generation,
            expected: total,
            healthy: self.tallies.get(id).map_or(0, |tally| tally.total - count(tally.down.len())),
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
