//! `approval`: the mode or the step needs a named person.

use salve_proto::wire::{Mode, Playbook, Subject};
use salve_proto::{Guard, OutcomeKind};

use super::proposal::{Passed, Proposal, held_by};
use crate::model::Hold;

pub fn ask(proposal: &Proposal) -> Passed {
    let by_mode = proposal.mode == Mode::Approve && proposal.step.is_disruptive();
    let last = proposal.view.repair().and_then(|repair| repair.last());
    let continues = last.is_some_and(|last| {
        last.outcome == Some(OutcomeKind::Unfinished) && last.action() == proposal.step.action()
    });
    let is_needed = (by_mode || proposal.step.needs_approval) && !continues && proposal.signature().is_none();
    let (target, cluster) = (proposal.view.subject.arguments(), &proposal.view.subject.cluster);
    let step = if proposal.step.needs_approval {
        format!(" The step: {}", proposal.step.message)
    } else {
        String::new()
    };
    let message = format!(
        "{} needs a person's approval: `salve approve {target} --reason ...`.{step}",
        proposal.step.action()
    );
    let cause = Subject::new(Playbook::Fleet, cluster, "Approvals", "", cluster);
    held_by(is_needed.then(|| Hold::new(Guard::Approval, cause, message)))
}
