//! A step as the guards see it.

use salve_proto::wire::{Mode, Numbers, Playbook, Subject};
use salve_proto::{Guard, Name, Uid};

use super::budgets::Budgets;
use crate::contract::{AllPlaybooks, View};
use crate::model::{Hold, Step, fault_subject};
use crate::state::ledger::{Answer, Repair, Signature};
use crate::state::topology::zone_at;

/// The numbers with which a step passed a guard, or why it is held.
pub type Passed = Result<Numbers, Box<Hold>>;

pub struct Proposal<'a> {
    pub view: &'a View<'a>,
    pub playbooks: &'a dyn AllPlaybooks,
    pub budgets: &'a Budgets,
    pub step: &'a Step,
    pub uid: &'a Uid,
    pub finding: &'a Name,
    pub policy: Option<&'a Name>,
    pub mode: Mode,
}

impl Proposal<'_> {
    /// Nothing overrides a stale cluster: no command goes there.
    pub fn overrides(&self, guard: Guard) -> bool {
        let is_asked = self.view.request().is_some_and(|request| request.overrides.contains(&guard));
        is_asked && (guard != Guard::StaleView || self.view.world.is_fresh(self.cluster()))
    }

    /// Where the command would run.
    pub fn cluster(&self) -> &Name {
        self.step.cluster.as_ref().unwrap_or(&self.view.subject.cluster)
    }

    /// The repair that this step continues, which has already been admitted and paid for.
    pub fn admitted(&self) -> Option<&Repair> {
        self.view.repair().filter(|repair| repair.is_disruptive())
    }

    /// The step's zones, its pools, and the fleet's own circuit for its finding. The first and the last count only
    /// while they are tripped or cooling. A database knows its own fault domains, and is asked instead of a zone.
    pub fn pools(&self) -> impl Iterator<Item = Subject> {
        let playbook = self.view.subject.playbook;
        let is_tripped = |pool: &Subject| self.view.ledger.circuits.contains_key(pool);
        let places =
            self.step.places.iter().filter(move |_| matches!(playbook, Playbook::Machines | Playbook::Pods));
        let zones = places.filter_map(|place| zone_at(place, self.view.world)).filter(is_tripped);
        let fleet = fault_subject(playbook, self.finding).filter(is_tripped);
        zones.chain(self.step.pools.iter().cloned()).chain(fleet)
    }

    /// A request is its own approval, unless it names no step and this one always needs approval.
    pub fn signature(&self) -> Option<&Signature> {
        let approved = self.answer().filter(|answer| answer.approved).map(|answer| &answer.by);
        let requested = self
            .view
            .request()
            .filter(|request| !self.step.needs_approval || request.names(self.step.action()));
        approved.or(requested.map(|request| &request.by))
    }

    pub fn answer(&self) -> Option<&Answer> {
        let answer = self.view.ledger.people.answers.get(self.view.subject)?;
        (answer.action == self.step.action().as_str()
            && answer.uid == *self.uid
            && self.view.now < answer.until)
            .then_some(answer)
    }
}

pub fn held_by(hold: Option<Hold>) -> Passed {
    hold.map_or(Ok(Numbers::new()), Passed::from)
}

impl From<Hold> for Passed {
    fn from(hold: Hold) -> Self {
        Err(Box::new(hold))
    }
}
