//! What a playbook or a guard may read while one subject is being decided.

use salve_proto::Timestamp;
use salve_proto::wire::{Place, Subject};

use crate::Engine;
use crate::ledger::{Ledger, Repair, Repairs};
use crate::people::Wish;
use crate::playbooks::Playbooks;
use crate::schedule::Schedule;
use crate::world::World;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Timestamp,
    pub subject: &'a Subject,
    pub world: &'a World,
    pub playbooks: &'a Playbooks,
    pub ledger: &'a Ledger,
    pub schedule: &'a Schedule,
    /// The step before the guards would be a dry run, so other dry runs count against it.
    pub dry_run: bool,
}

impl<'a> View<'a> {
    pub fn new(engine: &'a Engine, subject: &'a Subject, now: Timestamp) -> Self {
        let Engine { world, playbooks, ledger, schedule, .. } = engine;
        Self { now, subject, world, playbooks, ledger, schedule, dry_run: false }
    }

    /// The subject's open repair. A dry run has none.
    pub fn repair(&self) -> Option<&'a Repair> {
        self.ledger.repairs.get(self.subject)
    }

    /// The repair that a person has asked for. It stays until that repair ends, or expires before it starts.
    pub fn request(&self) -> Option<&'a Wish> {
        let wish = self.ledger.people.wishes.get(self.subject)?;
        (wish.started || self.now < wish.until).then_some(wish)
    }

    /// Another subject's repair has this place, or had it so recently that a status may not show it yet.
    pub fn disturbed(&self, place: &Place) -> bool {
        self.holder(place).is_some() || self.ledger.settling.get(place).is_some_and(|by| by != self.subject)
    }

    /// The other subject whose repair has this place.
    pub fn holder(&self, place: &Place) -> Option<&'a Subject> {
        self.counted().flat_map(|repairs| repairs.at(place)).find(|holder| *holder != self.subject)
    }

    /// The other subjects' repairs that hold a slot in, or spend from, this scope.
    pub fn others_in(&self, scope: &'a Subject) -> impl Iterator<Item = (&'a Subject, &'a Repair)> + use<'a> {
        let own = self.subject;
        self.counted()
            .flat_map(move |repairs| repairs.within(scope))
            .filter(move |(holder, _)| *holder != own)
    }

    /// The real repairs, and for a dry run the rehearsed ones too.
    pub fn counted(&self) -> impl Iterator<Item = &'a Repairs> + use<'a> {
        [Some(&self.ledger.repairs), self.dry_run.then_some(&self.ledger.rehearsals)].into_iter().flatten()
    }
}
