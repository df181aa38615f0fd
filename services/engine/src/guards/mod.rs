//! The guards, in the order in which every step passes them.

mod freeze;
mod health;
mod pacing;
mod permission;

pub use health::stale_cluster;
use salve_proto::wire::{Check, Claims, Mode, Numbers, Rate, Subject};
use salve_proto::{Guard, Name, Uid};

use crate::ledger::Repair;
use crate::people::Signature;
use crate::playbook::{Class, Hold, Step};
use crate::view::View;

/// The numbers with which a step passed, or why it is held.
pub type Passage = Result<Numbers, Box<Hold>>;

pub struct Hearing<'a> {
    pub view: &'a View<'a>,
    pub step: &'a Step,
    pub uid: &'a Uid,
    pub finding: &'a Name,
    pub policy: Option<&'a Name>,
    pub mode: Mode,
    pub sabotaged: Option<Guard>,
}

#[derive(Default)]
pub struct Verdicts {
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

impl Hearing<'_> {
    pub fn hear(&self) -> Verdicts {
        let mut verdicts = Verdicts::default();
        // A stop that has been reported stays reported, whatever else comes to hold the step too.
        if let Some(stop) = self.reported_stop().filter(|_| !self.overrides(Guard::Futile)) {
            return Verdicts { hold: Some(stop), gives_up: true, ..verdicts };
        }
        for &guard in Guard::ALL.iter().filter(|guard| self.applies(**guard)) {
            let passage = self.ask(guard);
            let overridden = passage.as_ref().is_err_and(|hold| self.overrides(hold.guard));
            let passed = passage.is_ok() || overridden || self.sabotaged == Some(guard);
            let numbers = passage.as_ref().unwrap_or_else(|hold| &hold.numbers).clone();
            verdicts.checks.push(Check { guard, passed, overridden, numbers });
            if let (Err(hold), false) = (passage, passed) {
                verdicts.gives_up = guard == Guard::Futile && self.is_first_to_be_stopped(&hold);
                verdicts.vetoed = guard == Guard::Database;
                return Verdicts { hold: Some(*hold), ..verdicts };
            }
        }
        Verdicts {
            claims: self.claims(),
            tokens: self.buckets(),
            signed: self.signature().cloned(),
            ..verdicts
        }
    }

    fn applies(&self, guard: Guard) -> bool {
        match (self.step.class, guard) {
            (Class::Disruptive, _) | (_, Guard::StaleView | Guard::Rate) => true,
            (class, Guard::Paused) => class == Class::Restorative,
            (_, Guard::Approval) => self.step.needs_approval,
            _ => false,
        }
    }

    fn ask(&self, guard: Guard) -> Passage {
        match guard {
            Guard::Paused => self.paused(),
            Guard::StaleView => self.stale_view(),
            Guard::ShortCircuit => self.short_circuit(),
            Guard::CoolDown => self.cool_down(),
            Guard::Futile => self.futile(),
            Guard::Database => self.database(),
            Guard::Budget => self.view.playbooks.budgets.admit(self.step, self.view),
            Guard::InFlight => self.in_flight(),
            Guard::Rate => self.rate(),
            Guard::Approval => self.approval(),
            unknown => Hold::new(unknown, self.view.subject.clone(), "This guard has no rule.").into(),
        }
    }

    /// Nothing overrides a stale cluster: no command goes there.
    fn overrides(&self, guard: Guard) -> bool {
        let is_asked = self.view.request().is_some_and(|wish| wish.overrides.contains(&guard));
        is_asked && (guard != Guard::StaleView || self.view.world.is_fresh(self.cluster()))
    }

    /// Where the command would run.
    fn cluster(&self) -> &Name {
        self.step.cluster.as_ref().unwrap_or(&self.view.subject.cluster)
    }

    /// The repair that this step continues, which has already been admitted and paid for.
    fn admitted(&self) -> Option<&Repair> {
        self.view.repair().filter(|repair| repair.is_disruptive())
    }

    fn database(&self) -> Passage {
        let databases = self.view.playbooks.databases();
        held_by(databases.iter().find_map(|database| database.veto(self.step, self.view)))
    }

    fn claims(&self) -> Claims {
        let Step { places, slots, futility, .. } = self.step;
        if self.step.class != Class::Disruptive {
            return Claims::default();
        }
        let budgets = self.view.playbooks.budgets.over(places, self.view.world);
        Claims { places: places.clone(), slots: slots.clone(), budgets, futility: futility.clone() }
    }
}

fn held_by(hold: Option<Hold>) -> Passage {
    hold.map_or(Ok(Numbers::new()), Passage::from)
}

impl From<Hold> for Passage {
    fn from(hold: Hold) -> Self {
        Err(Box::new(hold))
    }
}
