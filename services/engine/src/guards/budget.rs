//! `budget`: the step would make more unavailable than a budget allows.

use std::collections::BTreeMap;

use salve_proto::Guard;
use salve_proto::wire::{Numbers, Subject, numbers};

use super::budgets::{Budgets, InForce, Usage};
use super::pod_disruption_budgets;
use super::proposal::{Passed, Proposal};
use crate::contract::members::taken_by;
use crate::model::Hold;

/// What a step asks of one budget.
struct Demand {
    budget: Subject,
    adds: u32,
    usage: Usage,
    /// Who is unavailable, where that is known.
    absent: String,
}

impl Demand {
    fn room(&self) -> i64 {
        i64::from(self.usage.limit) - i64::from(self.usage.unavailable) - i64::from(self.adds)
    }

    fn figures(&self) -> Numbers {
        let Usage { total, unavailable, limit } = self.usage;
        numbers([("unavailable", unavailable), ("total", total), ("limit", limit)])
    }

    fn hold(&self) -> Hold {
        let Self { budget, adds, usage: Usage { total, unavailable, limit }, absent } = self;
        let absent = if absent.is_empty() { String::new() } else { format!(" ({absent})") };
        let are = if *unavailable == 1 { "is" } else { "are" };
        let takes = if *adds > 1 { format!(" This would take {adds} more.") } else { String::new() };
        let message = format!(
            "{budget} allows {limit} of {total} to be unavailable, and {unavailable} {are} down, reserved or under repair{absent}.{takes}"
        );
        Hold::new(Guard::Budget, budget.clone(), message).with(self.figures())
    }
}

pub fn ask(proposal: &Proposal) -> Passed {
    let tightest = of_hosts(proposal).into_iter().chain(of_pods(proposal)).min_by_key(Demand::room);
    let hold = tightest.as_ref().filter(|demand| demand.room() < 0).map(Demand::hold);
    match hold.or_else(|| pod_disruption_budgets::objection(proposal.step, proposal.view)) {
        Some(hold) => hold.into(),
        None => Ok(tightest.map(|demand| demand.figures()).unwrap_or_default()),
    }
}

fn of_hosts(&Proposal { budgets, step, view, .. }: &Proposal) -> Vec<Demand> {
    let is_counted = |place| view.held_places().any(|held| held == place);
    let mut added: BTreeMap<Subject, (InForce, u32)> = BTreeMap::new();
    for (budget, place) in
        Budgets::selecting(&step.places, view.world).filter(|(_, place)| !is_counted(*place))
    {
        if budget.charges_every_repair() || !budgets.is_down(&budget, place) {
            added.entry(budget.id.clone()).or_insert((budget, 0)).1 += 1;
        }
    }
    let demand = |(id, (budget, adds))| Demand {
        budget: id,
        adds,
        usage: budgets.usage(&budget, view),
        absent: String::new(),
    };
    added.into_iter().map(demand).collect()
}

/// Every step is asked afresh, since a pod elsewhere may have failed since the repair began.
fn of_pods(&Proposal { budgets, step, view, .. }: &Proposal) -> Vec<Demand> {
    let demand = |budget: InForce| {
        let taken = taken_by(step, &|cluster, pod| budget.selects(cluster, pod), view);
        let absence = budgets.absence(&budget, view).filter(|_| !taken.is_empty())?;
        let usage = Usage {
            total: absence.total,
            unavailable: absence.unavailable(),
            limit: budget.limit(absence.total),
        };
        Some(Demand {
            budget: budget.id,
            adds: absence.added_by(&taken),
            usage,
            absent: absence.describe(view),
        })
    };
    Budgets::over_pods(&step.places, view).into_values().filter_map(demand).collect()
}
