//! Kubernetes' own PodDisruptionBudgets, which the API server holds only evictions to.

use std::collections::BTreeSet;

use salve_proto::wire::pods::DisruptionBudget;
use salve_proto::wire::{Action, Body, Kind, Meta, Place, Playbook, Subject, numbers};
use salve_proto::{Guard, Name};

use crate::contract::View;
use crate::contract::members::{promised, taken_by};
use crate::model::{Hold, Step, count};
use crate::state::schedule::Schedule;
use crate::state::topology::{SeenPod, pods_at};
use crate::state::world::{Change, World};

fn selecting<'a>(
    world: &'a World,
    cluster: &str,
    pod: &'a Meta,
) -> impl Iterator<Item = (&'a Meta, &'a DisruptionBudget)> + use<'a> {
    world.objects(cluster).within(Kind::PodDisruptionBudget, &pod.namespace).filter_map(move |object| {
        let Body::PodBudget(budget) = &object.body else { return None };
        budget.selector.as_ref()?.matches(pod).then_some((&object.meta, &**budget))
    })
}

/// A drain leaves these in place, so their budgets never hold one.
fn is_daemon(pod: SeenPod) -> bool {
    pod.spec.owner.as_ref().is_some_and(|owner| owner.kind == Kind::DaemonSet.as_str())
}

fn is_on_host(step: &Step) -> bool {
    step.places.iter().any(|place| place.key.kind == Kind::Node)
}

/// The pods that serve, and that the step would stop without the API server asking their budgets first.
fn stopped<'a>(step: &'a Step, view: &'a View) -> impl Iterator<Item = (&'a Name, SeenPod<'a>)> {
    let binds = match step.action() {
        Action::Cordon | Action::Drain => false,
        // The API server would refuse it after the gate, and the grant would keep others waiting for nothing.
        _ if !is_on_host(step) => view.subject.playbook == Playbook::Gate,
        _ => true,
    };
    let pods = pods_at(&step.places, &view.topology.hosts, view.world);
    pods.filter(move |(cluster, pod)| binds && !is_daemon(*pod) && pod.serves(cluster, view.world))
}

pub fn has_a_say(step: &Step, view: &View) -> bool {
    stopped(step, view).any(|(cluster, pod)| selecting(view.world, cluster, pod.meta).next().is_some())
}

pub fn objection(step: &Step, view: &View) -> Option<Hold> {
    let mut judged = BTreeSet::new();
    for (cluster, pod) in stopped(step, view) {
        for (meta, budget) in selecting(view.world, cluster, pod.meta) {
            let id = Subject::of(Playbook::Budgets, cluster, meta);
            let selects = |of: &Name, other: &Meta| {
                of == cluster
                    && other.namespace == meta.namespace
                    && budget.selector.as_ref().is_some_and(|it| it.matches(other))
            };
            if !judged.insert(id.clone()) {
                continue;
            }
            let taken: BTreeSet<Place> = taken_by(step, &selects, view);
            let others = if is_on_host(step) {
                count(promised(|it| it == cluster, &selects, view).difference(&taken).count())
            } else {
                0
            };
            let (taken, allowed) = (count(taken.len()), budget.allowed.saturating_sub(others));
            if taken > allowed {
                let message = format!(
                    "{id} allows {allowed} more disruptions, and this would stop {taken} of its pods that serve, such as {}.",
                    pod.meta.name
                );
                return Some(
                    Hold::new(Guard::Budget, id, message)
                        .with(numbers([("pods", taken), ("allowed", allowed)])),
                );
            }
        }
    }
    None
}

/// A budget that would let a drain evict none of its pods.
pub fn closed(step: &Step, view: &View) -> Option<Hold> {
    let pods = pods_at(&step.places, &view.topology.hosts, view.world);
    pods.filter(|(cluster, pod)| !is_daemon(*pod) && pod.serves(cluster, view.world)).find_map(
        |(cluster, pod)| {
            let (meta, _) =
                selecting(view.world, cluster, pod.meta).find(|(_, budget)| budget.allowed == 0)?;
            let id = Subject::of(Playbook::Budgets, cluster, meta);
            let message = format!("{id} allows no disruption, so {} could not be evicted.", pod.meta.name);
            Some(Hold::new(Guard::Budget, id, message))
        },
    )
}

pub fn wake(change: &Change, world: &World, wake: &mut Schedule) {
    match change.meta.kind {
        Kind::PodDisruptionBudget => {
            wake.waiters(&Subject::of(Playbook::Budgets, change.cluster, change.meta))
        }
        Kind::Pod => {
            for version in change.old.into_iter().chain(change.new) {
                for (meta, _) in selecting(world, change.cluster, &version.meta) {
                    wake.waiters(&Subject::of(Playbook::Budgets, change.cluster, meta));
                }
            }
        }
        _ => {}
    }
}
