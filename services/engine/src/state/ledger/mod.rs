//! What Salve itself has decided, spent and been asked.

mod attempts;
mod campaigns;
mod gate;
mod incidents;
mod people;
mod repairs;
mod tokens;

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Place, Subject};
use salve_proto::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use crate::state::schedule::Schedule;

pub use attempts::{Attempts, Streak};
pub use campaigns::{Boot, Campaign, Campaigns, Member, Progress};
pub use gate::{Asked, Gate};
pub use incidents::{Incident, Incidents, REMOVED, Recorded, Setback, is_fault};
pub use people::{Answer, Pause, People, RepairRequest, Signature};
pub use repairs::{Repair, Repairs, Taken};
pub use tokens::{DRY_RUN, Tokens};

/// How old a status can be and still count as current.
const SETTLE: Span = Span::seconds(30);
/// How long a dry run keeps its slots.
const DRY_RUN_SLOTS: Span = Span::seconds(60);

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    pub incidents: Incidents,
    pub repairs: Repairs,
    pub tokens: Tokens,
    pub dry_runs: Repairs,
    pub attempts: Attempts,
    /// A circuit that is open and settled has no entry.
    pub circuits: BTreeMap<Subject, CircuitState>,
    /// The places of repairs that have just ended, with each one's subject.
    pub settling: BTreeMap<Place, Subject>,
    /// When a repair last started under each cause, by its `stuck_subject`.
    pub progress: BTreeMap<Subject, Timestamp>,
    pub people: People,
    expiries: BTreeSet<(Timestamp, Expiry)>,
    pub gate: Gate,
    pub campaigns: Campaigns,
    pub files: PolicyFiles,
    /// What ids derive from, beside the journal and the position.
    pub branch: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct PolicyFiles {
    /// When other policies last came into force.
    pub changed: Timestamp,
    /// What is wrong with the files as they are now.
    pub fault: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CircuitState {
    Closed,
    Cooling { until: Timestamp, unhealthy: u32 },
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Expiry {
    DryRun(Subject),
    Settling(Place),
}

impl Ledger {
    /// Something is to be decided about it even if it is well.
    pub fn knows(&self, subject: &Subject) -> bool {
        self.incidents.get(subject).is_some()
            || self.repairs.get(subject).is_some()
            || self.people.requests.contains_key(subject)
    }

    pub(crate) fn next_expiry(&self) -> Option<Timestamp> {
        self.expiries.first().map(|(due, _)| *due)
    }

    pub(crate) fn expire(&mut self, now: Timestamp, wake: &mut Schedule) {
        while self.next_expiry().is_some_and(|due| due <= now) {
            match self.expiries.pop_first() {
                Some((_, Expiry::DryRun(subject))) => self.end_dry_run(&subject, wake),
                Some((_, Expiry::Settling(place))) => {
                    self.settling.remove(&place);
                }
                None => {}
            }
            wake.repair_ended();
        }
    }

    pub(crate) fn note_dry_run(&mut self, subject: &Subject, now: Timestamp) {
        self.expiries.insert((now + DRY_RUN_SLOTS, Expiry::DryRun(subject.clone())));
    }

    fn end_dry_run(&mut self, subject: &Subject, wake: &mut Schedule) {
        let slots = self.dry_runs.remove(subject).into_iter().flat_map(|repair| repair.claims.slots);
        for slot in slots {
            wake.next_in_turn(&slot.scope);
        }
    }

    pub(crate) fn discard_dry_runs(&mut self) {
        self.dry_runs = Repairs::default();
        self.tokens.refill_dry_runs();
        self.expiries.retain(|(_, expiry)| !matches!(expiry, Expiry::DryRun(_)));
    }

    pub(crate) fn settle(&mut self, place: &Place, subject: &Subject, now: Timestamp) {
        if self.settling.insert(place.clone(), subject.clone()).is_some() {
            self.expiries
                .retain(|(_, expiry)| !matches!(expiry, Expiry::Settling(earlier) if earlier == place));
        }
        self.expiries.insert((now + SETTLE, Expiry::Settling(place.clone())));
    }

    /// Drops what can no longer change a decision.
    pub(crate) fn prune(&mut self, now: Timestamp) {
        let oldest_repair = self.repairs.all().values().map(|repair| repair.started).min();
        self.attempts.prune(oldest_repair.unwrap_or(now));
        self.incidents.prune(now);
        self.progress.retain(|cause, _| self.incidents.held.contains_key(cause));
        self.people.prune(now);
        self.gate.prune(now);
    }
}
