//! `futile`: earlier repairs did not help.

use salve_proto::Guard;
use salve_proto::wire::{Numbers, Subject, numbers};

use super::proposal::{Passed, Proposal};
use crate::model::Hold;
use crate::state::ledger::Streak;

pub fn ask(proposal: &Proposal) -> Passed {
    let stopped = || streaks(proposal).filter(|(_, streak)| streak.count >= attempts_allowed(proposal));
    if let Some((scope, streak)) =
        stopped().find(|(_, streak)| streak.escalated.is_some()).or(stopped().next())
    {
        return stop(proposal, scope, streak).into();
    }
    let first_wait = proposal.view.world.back_off(&proposal.view.subject.cluster);
    let wait = |streak: &Streak| first_wait * 2u64.saturating_pow(streak.count.saturating_sub(1));
    let longest = streaks(proposal).max_by_key(|(_, streak)| streak.last + wait(streak));
    match longest {
        Some((scope, streak)) if proposal.view.now < streak.last + wait(streak) => {
            let message = format!(
                "The last repair that counts against {scope} did not help, so the next waits {}.",
                wait(streak)
            );
            let hold =
                Hold::new(Guard::Futile, scope.clone(), message).with(streak_numbers(proposal, streak.count));
            hold.until(streak.last + wait(streak)).into()
        }
        _ => Ok(streak_numbers(proposal, longest.map_or(0, |(_, streak)| streak.count))),
    }
}

fn streaks<'a>(proposal: &'a Proposal) -> impl Iterator<Item = (&'a Subject, &'a Streak)> {
    let scopes = proposal
        .step
        .futility
        .iter()
        .map(|futility| futility.scope())
        .filter(|_| proposal.admitted().is_none());
    scopes.filter_map(|scope| Some((scope, proposal.view.ledger.attempts.get(scope, proposal.view.now)?)))
}

fn attempts_allowed(proposal: &Proposal) -> u32 {
    proposal.view.world.attempts(&proposal.view.subject.cluster)
}

fn streak_numbers(proposal: &Proposal, attempts: u32) -> Numbers {
    numbers([("attempts", attempts), ("limit", attempts_allowed(proposal))])
}

fn stop(proposal: &Proposal, scope: &Subject, streak: &Streak) -> Hold {
    let message = format!(
        "{} repairs of {scope} in a row did not help, so Salve has stopped. Find and fix the cause, then run \
             `salve reset {} --reason ...`.",
        streak.count,
        proposal.view.subject.arguments()
    );
    Hold {
        until: streak.lapses(),
        ..Hold::new(Guard::Futile, scope.clone(), message).with(streak_numbers(proposal, streak.count))
    }
}

pub fn reported_stop(proposal: &Proposal) -> Option<Hold> {
    let is_own = |streak: &Streak| streak.escalated.as_ref() == Some(proposal.view.subject);
    let (scope, streak) =
        streaks(proposal).find(|(_, streak)| is_own(streak) && streak.count >= attempts_allowed(proposal))?;
    Some(stop(proposal, scope, streak))
}

pub fn is_first_to_be_stopped(proposal: &Proposal, hold: &Hold) -> bool {
    let streak = proposal.view.ledger.attempts.get(&hold.cause, proposal.view.now);
    streak.is_some_and(|streak| streak.count >= attempts_allowed(proposal) && streak.escalated.is_none())
}
