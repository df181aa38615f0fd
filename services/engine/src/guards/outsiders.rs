//! The guards that someone else's disruption is put to, in order.

use salve_proto::Guard;
use salve_proto::wire::{Kind, Playbook};

use super::proposal::{Passed, Proposal, held_by};
use super::{budget, database, freeze, stale_view};
use crate::model::Hold;

type Ask = fn(&Proposal) -> Passed;

pub(super) const GUARDS: [(Guard, Ask); 4] = [
    (Guard::Paused, frozen),
    (Guard::StaleView, unseen),
    (Guard::Database, database::ask),
    (Guard::Budget, budget::ask),
];

fn frozen(proposal: &Proposal) -> Passed {
    held_by(freeze::in_force(proposal.view, proposal.cluster()).map(|(message, until)| Hold {
        until,
        ..Hold::new(Guard::Paused, proposal.view.subject.clone(), message)
    }))
}

fn unseen(proposal: &Proposal) -> Passed {
    let is_on_host = proposal.step.places.iter().any(|place| place.key.kind == Kind::Node);
    held_by(stale_view::unseen(proposal, if is_on_host { Playbook::Machines } else { Playbook::Gate }))
}
