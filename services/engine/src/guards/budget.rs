//! `budget`: the step would make more unavailable than a budget allows.

use std::collections::BTreeMap;

use salve_proto::Guard;
use salve_proto::wire::{Numbers, Subject, numbers};

use super::budgets::{Budgets, InForce, Usage};
use super::proposal::{Passed, Proposal};
use crate::model::Hold;

pub fn ask(&Proposal { budgets, step, view, .. }: &Proposal) -> Passed {
    let is_own = |place| view.repair().is_some_and(|repair| repair.claims.places.contains(place));
    let mut added: BTreeMap<Subject, (InForce, u32)> = BTreeMap::new();
    for (budget, place) in Budgets::selecting(&step.places, view.world).filter(|(_, place)| !is_own(place)) {
        if budget.charges_every_repair() || !budgets.is_down(&budget, place) {
            added.entry(budget.id.clone()).or_insert((budget, 0)).1 += 1;
        }
    }
    let usages = added.values().map(|(budget, adds)| (budget, *adds, budgets.usage(budget, view)));
    let room = |adds: u32, usage: &Usage| i64::from(usage.limit) - i64::from(usage.unavailable + adds);
    let Some((budget, adds, usage)) = usages.min_by_key(|(_, adds, usage)| room(*adds, usage)) else {
        return Ok(Numbers::new());
    };
    let Usage { total, unavailable, limit } = usage;
    let figures = numbers([("unavailable", unavailable), ("total", total), ("limit", limit)]);
    if room(adds, &usage) >= 0 {
        return Ok(figures);
    }
    let message = format!(
        "{} allows {limit} of {total} to be unavailable, and {unavailable} are down or under repair.",
        budget.id
    );
    Hold::new(Guard::Budget, budget.id.clone(), message).with(figures).into()
}
