//! The open incidents, each with its current decision.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use salve_proto::wire::{Action, Class, Ending, Playbook, Ruling, Subject};
use salve_proto::{Decision, Guard, Resolution, Span, Timestamp, Uid, Verdict};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{MAINTENANCE, is_planned, remove_from, stuck_subject};

/// A finding that returns within this time reopens its incident.
const RELAPSE_WINDOW: Span = Span::minutes(10);
const REMOVALS_KEPT: usize = 100;
/// The number that marks a `resolve` whose target no longer exists.
pub const REMOVED: &str = "removed";

#[derive(Clone, Serialize, Deserialize)]
pub struct Incident {
    pub opened: Timestamp,
    pub current: Recorded,
    pub healthy_since: Option<Timestamp>,
    /// How its repair ended, if one has since the current decision.
    pub ending: Option<Ending>,
    pub setback: Option<Setback>,
    /// How its repair ended, if Salve has only tidied up since.
    pub earlier_ending: Option<Ending>,
}

/// Something is broken, as against work that someone has asked for, and Salve's own housekeeping.
pub fn is_fault(subject: &Subject, finding: &str) -> bool {
    !matches!(subject.playbook, Playbook::Gate | Playbook::Campaigns)
        && !is_planned(finding)
        && !["left-over", "volume-unprotected", "primary-in-the-way"].contains(&finding)
}

impl Incident {
    /// What it would come to if it closed now.
    pub fn resolution(&self, is_removed: bool) -> Resolution {
        let last = &self.current.ruling;
        let had_fault = last.fault_since.is_some() || is_fault(&last.subject, &last.finding);
        match self.ending.or(self.earlier_ending) {
            _ if last.finding == MAINTENANCE => Resolution::Closed,
            Some(Ending::Helped) => Resolution::Repaired,
            Some(Ending::Failed) if is_removed => Resolution::RepairFailed,
            _ if had_fault && is_removed => Resolution::Removed,
            _ if had_fault && self.healthy_since.is_some() => Resolution::Recovered,
            _ => Resolution::Closed,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Recorded {
    pub seq: u64,
    pub time: Timestamp,
    pub ruling: Ruling,
}

/// The commands in a row that were refused or failed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setback {
    pub count: u32,
    pub last: Timestamp,
    pub failed: bool,
    pub message: String,
    /// When the first of them was.
    pub since: Option<Timestamp>,
    /// The executor says that time will not remove the cause.
    pub needs_person: bool,
}

impl Recorded {
    pub fn published(&self) -> Decision {
        self.ruling.published(self.seq, self.time)
    }

    /// The subject under which a long hold for this cause escalates.
    fn stuck_on(&self) -> Option<Subject> {
        let counts = self.ruling.guard.is_some_and(|guard| guard != Guard::Paused);
        self.ruling.cause.as_ref().filter(|_| counts).map(stuck_subject)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Incidents {
    open: BTreeMap<Subject, Incident>,
    closed: BTreeMap<Subject, (Uuid, Uid, Timestamp)>,
    /// The holds on machines that something else then removed, and when.
    pub removed_while_held: VecDeque<(Recorded, Timestamp)>,
    #[serde(skip)]
    pub held: BTreeMap<Subject, BTreeSet<(Timestamp, Subject)>>,
}

impl Incidents {
    pub fn all(&self) -> &BTreeMap<Subject, Incident> {
        &self.open
    }

    pub fn get(&self, subject: &Subject) -> Option<&Incident> {
        self.open.get(subject)
    }

    pub(crate) fn get_mut(&mut self, subject: &Subject) -> Option<&mut Incident> {
        self.open.get_mut(subject)
    }

    /// The id of the incident that a decision on this target belongs to, unless it opens a new one.
    pub fn id_for(&self, subject: &Subject, uid: &Uid, now: Timestamp) -> Option<Uuid> {
        let relapse = || {
            let (id, closed_on, closed) = self.closed.get(subject)?;
            (closed_on == uid && now < *closed + RELAPSE_WINDOW).then_some(*id)
        };
        self.open.get(subject).map(|incident| incident.current.ruling.incident).or_else(relapse)
    }

    /// Makes this the subject's current decision. Returns the incident as it was, and the causes concerned.
    pub(crate) fn record(&mut self, current: Recorded) -> (Option<Incident>, Vec<Subject>) {
        let subject = current.ruling.subject.clone();
        let before = self.open.remove(&subject);
        let left = before.as_ref().and_then(|before| Some((before.current.stuck_on()?, before.current.time)));
        if let Some((stuck, since)) = &left {
            remove_from(&mut self.held, stuck, &(*since, subject.clone()));
        }
        let causes = left.map(|(stuck, _)| stuck).into_iter().chain(current.stuck_on()).collect();
        if current.ruling.verdict == Verdict::Resolve {
            self.close(before.as_ref(), &current);
        } else {
            self.index(&current);
            self.closed.remove(&subject);
            let opened = before.as_ref().map_or(current.time, |before| before.opened);
            let setback = before.as_ref().and_then(|before| before.setback.clone());
            let action = current.ruling.action.as_deref().and_then(Action::named);
            let tidies = action.is_some_and(|action| action.class() != Class::Disruptive);
            let earlier_ending =
                before.as_ref().filter(|_| tidies).and_then(|before| before.ending.or(before.earlier_ending));
            self.open.insert(
                subject,
                Incident { opened, current, healthy_since: None, ending: None, setback, earlier_ending },
            );
        }
        (before, causes)
    }

    fn close(&mut self, incident: Option<&Incident>, Recorded { ruling, time, .. }: &Recorded) {
        self.closed.insert(ruling.subject.clone(), (ruling.incident, ruling.uid.clone(), *time));
        let was_removed = ruling.subject.playbook == Playbook::Machines
            && ruling.numbers.iter().any(|(name, _)| name == REMOVED);
        if let Some(held) =
            incident.filter(|held| was_removed && held.current.ruling.verdict == Verdict::Hold)
        {
            self.removed_while_held.push_front((held.current.clone(), *time));
            self.removed_while_held.truncate(REMOVALS_KEPT);
        }
    }

    fn index(&mut self, current: &Recorded) {
        if let Some(stuck) = current.stuck_on() {
            self.held.entry(stuck).or_default().insert((current.time, current.ruling.subject.clone()));
        }
    }

    pub(crate) fn reindex(&mut self) {
        let open = std::mem::take(&mut self.open);
        for incident in open.values() {
            self.index(&incident.current);
        }
        self.open = open;
    }

    pub(crate) fn prune(&mut self, now: Timestamp) {
        self.closed.retain(|_, (_, _, closed)| now < *closed + RELAPSE_WINDOW);
    }
}
