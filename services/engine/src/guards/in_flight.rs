//! `in-flight`: too many repairs are open, or another has the same place, or a failure goes ahead of planned work.

use std::collections::BTreeSet;

use salve_proto::Guard;
use salve_proto::wire::{Slot, numbers};

use super::budgets::Budgets;
use super::proposal::{Passed, Proposal};
use super::rate;
use crate::model::{Hold, count, is_planned};

pub fn ask(proposal: &Proposal) -> Passed {
    if let Some((place, holder)) =
        proposal.step.places.iter().find_map(|place| Some((place, proposal.view.repairer(place)?)))
    {
        let message = format!("{} is already under repair, as {holder} in {}.", place.key, holder.cluster);
        return Hold::new(Guard::InFlight, holder.clone(), message).into();
    }
    if let Some(hold) = failure_ahead(proposal) {
        return hold.into();
    }
    let held = proposal.admitted().into_iter().flat_map(|repair| &repair.claims.slots);
    let held = BTreeSet::from_iter(held.map(|own| (&own.scope, &own.domain)));
    let is_held = |slot: &Slot| held.contains(&(&slot.scope, &slot.domain));
    let mut first = None;
    for slot in proposal.step.slots.iter().filter(|slot| !is_held(slot)) {
        first.get_or_insert(has_room(proposal, slot)?);
    }
    Ok(first.unwrap_or_default())
}

/// Planned work takes no slot, budget or token that a failure waits for.
fn failure_ahead(proposal: &Proposal) -> Option<Hold> {
    if !is_planned(proposal.finding) || proposal.admitted().is_some() {
        return None;
    }
    let slots = proposal.step.slots.iter().map(|slot| slot.scope.clone());
    let buckets = rate::buckets(proposal).into_iter().map(|(bucket, _)| bucket);
    let mut scopes = slots.chain(Budgets::over(&proposal.step.places, proposal.view)).chain(buckets);
    let failure = scopes.find_map(|scope| proposal.view.failures_behind(&scope).next())?;
    let message = format!("{failure} in {} has failed, and its repair goes first.", failure.cluster);
    Some(Hold::new(Guard::InFlight, failure.clone(), message))
}

fn has_room(proposal: &Proposal, slot: &Slot) -> Passed {
    let Slot { scope, limit, domain } = slot;
    let open = count(proposal.view.others_in(scope).count());
    let figures = numbers([("inFlight", open), ("limit", *limit)]);
    let slots = proposal.view.others_in(scope).flat_map(|(_, repair)| &repair.claims.slots);
    let mut domains = slots.filter(|other| other.scope == *scope).filter_map(|other| other.domain.as_ref());
    let message = match domain.as_ref().and_then(|own| domains.find(|other| *other != own)) {
        Some(other) => {
            format!("{scope} is repaired one fault domain at a time, and {other} is not back yet.")
        }
        None if open < *limit => return Ok(figures),
        None => format!("{scope} has {open} of at most {limit} repairs in flight."),
    };
    Hold { in_turn: domain.is_none(), ..Hold::new(Guard::InFlight, scope.clone(), message).with(figures) }
        .into()
}
