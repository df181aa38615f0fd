//! `cool-down`: a short circuit has only just cleared.

use salve_proto::Guard;
use salve_proto::wire::numbers;

use super::proposal::{Passed, Proposal, held_by};
use crate::model::Hold;
use crate::state::ledger::CircuitState;

pub fn ask(proposal: &Proposal) -> Passed {
    held_by(proposal.pools().find_map(|pool| {
        let &CircuitState::Cooling { until, unhealthy } = proposal.view.ledger.circuits.get(&pool)? else {
            return None;
        };
        let message =
            format!("The short circuit of {pool} has only just cleared, and more may recover by themselves.");
        let left = numbers([
            ("unhealthy", unhealthy.into()),
            ("secondsLeft", (until - proposal.view.now).as_seconds()),
        ]);
        (proposal.view.now < until).then(|| Hold::new(Guard::CoolDown, pool, message).with(left).until(until))
    }))
}
