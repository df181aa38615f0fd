//! Puts a step to each guard in turn.

use salve_proto::Guard;
use salve_proto::wire::{Check, Claims, Rate, Subject};

use super::budgets::Budgets;
use super::proposal::Proposal;
use super::table::GUARDS;
use super::{futile, outsiders, rate, stale_view};
use crate::model::Hold;
use crate::state::ledger::Signature;

#[derive(Default)]
pub struct Clearance {
    pub checks: Vec<Check>,
    pub hold: Option<Hold>,
    /// The hold is a stop for futility, which this subject is to report.
    pub gives_up: bool,
    /// The hold is a database's.
    pub vetoed: bool,
    pub claims: Claims,
    pub tokens: Vec<(Subject, Rate)>,
    /// The person who asked for the step or approved it.
    pub signed: Option<Signature>,
}

impl Clearance {
    /// For someone else's disruption, which Salve's own pauses, short circuits and rates do not concern.
    pub fn for_outsider(proposal: &Proposal, sabotaged: Option<Guard>) -> Self {
        let mut checks = Vec::new();
        for (guard, ask) in outsiders::GUARDS {
            let answer = ask(proposal);
            let passed = answer.is_ok() || sabotaged == Some(guard);
            let numbers = answer.as_ref().unwrap_or_else(|hold| &hold.numbers).clone();
            checks.push(Check { guard, passed, overridden: false, numbers });
            if let (Err(hold), false) = (answer, passed) {
                return Self { checks, hold: Some(*hold), ..Self::default() };
            }
        }
        Self { checks, ..Self::default() }
    }

    /// A `sabotaged` guard lets every step past, so that the simulator can show that its checker notices.
    pub fn of(proposal: &Proposal, sabotaged: Option<Guard>) -> Self {
        // A stop that has been reported stays reported, whatever else comes to hold the step too.
        if let Some(stop) = futile::reported_stop(proposal).filter(|_| !proposal.overrides(Guard::Futile)) {
            return Self { hold: Some(stop), gives_up: true, ..Self::default() };
        }
        let mut checks = Vec::new();
        for row in GUARDS.iter().filter(|row| (row.binds)(proposal.step)) {
            let (guard, answer) = (row.guard, (row.ask)(proposal));
            // No request makes an executor understand a command.
            let overridden = answer.as_ref().is_err_and(|hold| {
                proposal.overrides(hold.guard)
                    && (guard != Guard::StaleView || stale_view::old_executor(proposal).is_none())
            });
            let passed = answer.is_ok() || overridden || sabotaged == Some(guard);
            let numbers = answer.as_ref().unwrap_or_else(|hold| &hold.numbers).clone();
            checks.push(Check { guard, passed, overridden, numbers });
            if let (Err(hold), false) = (answer, passed) {
                return Self {
                    checks,
                    gives_up: guard == Guard::Futile && futile::is_first_to_be_stopped(proposal, &hold),
                    vetoed: guard == Guard::Database,
                    hold: Some(*hold),
                    ..Self::default()
                };
            }
        }
        // Asked last, so that a database makes way only for a step that is about to be taken.
        if let Some(at) = checks.iter().position(|check| check.guard == Guard::Database)
            && !proposal.overrides(Guard::Database)
            && let Some(hold) = proposal.playbooks.prepare_for(proposal.step, proposal.view)
        {
            checks.truncate(at + 1);
            checks[at].passed = false;
            return Self { checks, vetoed: true, hold: Some(hold), ..Self::default() };
        }
        Self {
            checks,
            claims: claims(proposal),
            tokens: rate::buckets(proposal),
            signed: proposal.signature().cloned(),
            ..Self::default()
        }
    }
}

fn claims(&Proposal { step, view, .. }: &Proposal) -> Claims {
    if !step.is_disruptive() {
        return Claims::default();
    }
    Claims {
        places: step.places.clone(),
        slots: step.slots.clone(),
        budgets: Budgets::over(&step.places, view),
        futility: step.futility.clone(),
    }
}
