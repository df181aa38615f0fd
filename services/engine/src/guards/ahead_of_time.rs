//! What a campaign asks before it begins on a host, so that it cordons none that it could not finish.

use salve_proto::Guard;
use salve_proto::wire::Action;

use super::proposal::Proposal;
use super::{freeze, pod_disruption_budgets, stale_view};
use crate::contract::View;
use crate::model::{Hold, count};

/// What would hold a later step of the work, among the guards whose answer depends on the action.
pub fn later_step(proposal: &Proposal) -> Option<Hold> {
    let Proposal { step, view, playbooks, .. } = proposal;
    let closed_budget =
        || pod_disruption_budgets::closed(step, view).filter(|_| step.action() == Action::Drain);
    stale_view::old_executor(proposal).or_else(|| playbooks.veto(step, view)).or_else(closed_budget)
}

/// A freeze that would find the host half done, at the time of `at_end`.
pub fn coming_freeze(at_end: &View) -> Option<Hold> {
    let (message, until) = freeze::in_force(at_end, &at_end.subject.cluster)?;
    let message = format!("A freeze begins before another Node could be done. By then: {message}");
    Some(Hold { until, ..Hold::new(Guard::Paused, at_end.subject.clone(), message) })
}

/// Planned work must not trip the short circuit that real repairs go through.
pub fn full_pool(proposal: &Proposal) -> Option<Hold> {
    proposal.step.pools.iter().find_map(|pool| {
        let (circuit, others) =
            (proposal.playbooks.circuit(pool, proposal.view)?, proposal.view.others_in(pool).count());
        let message = format!("One more Node at once could trip the short circuit of {pool}.");
        (others > 0 && count(others).max(circuit.unhealthy) >= circuit.limit)
            .then(|| Hold::new(Guard::ShortCircuit, pool.clone(), message))
    })
}
