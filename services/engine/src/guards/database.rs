//! `database`: a system with a member on the target could not stand the step.

use super::proposal::{Passed, Proposal, held_by};

pub fn ask(proposal: &Proposal) -> Passed {
    held_by(proposal.playbooks.veto(proposal.step, proposal.view))
}
