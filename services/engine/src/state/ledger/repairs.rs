//! The open repairs, and what each holds.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Action, Claims, Command, Issued, Place, Rate, Ruling, Subject};
use salve_proto::{Name, OutcomeKind, Timestamp, Uid};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::model::{add_new, remove_from};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Repair {
    /// The target's, when the repair began.
    pub uid: Uid,
    pub started: Timestamp,
    pub policy: Option<Name>,
    /// Never empty. A step that was refused or failed is left out, and one that is repeated stands once.
    pub steps: Vec<Taken>,
    pub claims: Claims,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Taken {
    pub command: Command,
    /// When the step was first sent.
    pub began: Timestamp,
    /// When it was last sent, or answered.
    pub updated: Timestamp,
    pub outcome: Option<OutcomeKind>,
    /// It continues a step that was `Unfinished`.
    pub repeated: bool,
    /// What it took, to be given back if it does not run.
    pub tokens: Vec<(Subject, Rate)>,
}

impl Taken {
    pub fn action(&self) -> Action {
        self.command.effect.action()
    }

    /// It may or may not have run.
    pub fn is_open(&self) -> bool {
        matches!(self.outcome, None | Some(OutcomeKind::Unknown))
    }
}

impl Repair {
    pub fn last(&self) -> Option<&Taken> {
        self.steps.last()
    }

    /// It has taken its token and its slots.
    pub fn is_disruptive(&self) -> bool {
        self.steps.iter().any(|step| !step.command.restorative)
    }

    fn scopes(&self) -> impl Iterator<Item = &Subject> {
        self.claims.slots.iter().map(|slot| &slot.scope).chain(&self.claims.budgets)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Repairs {
    open: BTreeMap<Subject, Repair>,
    #[serde(skip)]
    by_command: BTreeMap<Uuid, Subject>,
    #[serde(skip)]
    by_scope: BTreeMap<Subject, BTreeSet<Subject>>,
    #[serde(skip)]
    by_place: BTreeMap<Place, BTreeSet<Subject>>,
}

#[derive(Deserialize)]
#[serde(rename = "Repairs")]
struct Stored {
    open: BTreeMap<Subject, Repair>,
}

impl From<Stored> for Repairs {
    fn from(stored: Stored) -> Self {
        let mut repairs = Self::default();
        for (subject, repair) in stored.open {
            repairs.insert(subject, repair);
        }
        repairs
    }
}

impl Repairs {
    pub fn all(&self) -> &BTreeMap<Subject, Repair> {
        &self.open
    }

    pub fn get(&self, subject: &Subject) -> Option<&Repair> {
        self.open.get(subject)
    }

    pub fn at<'a>(&'a self, place: &Place) -> impl Iterator<Item = &'a Subject> + use<'a> {
        self.by_place.get(place).into_iter().flatten()
    }

    pub fn places(&self) -> impl Iterator<Item = &Place> {
        self.by_place.keys()
    }

    pub fn within<'a>(
        &'a self,
        scope: &Subject,
    ) -> impl Iterator<Item = (&'a Subject, &'a Repair)> + use<'a> {
        self.by_scope.get(scope).into_iter().flatten().filter_map(|holder| self.open.get_key_value(holder))
    }

    /// The step with this id, while it may or may not have run.
    pub fn open_step(&self, id: &Uuid) -> Option<&Taken> {
        self.open.get(self.by_command.get(id)?)?.last()
    }

    pub fn open_steps(&self) -> impl Iterator<Item = &Taken> {
        self.by_command.keys().filter_map(|id| self.open_step(id))
    }

    pub(crate) fn take_step(&mut self, ruling: &Ruling, issued: &Issued, now: Timestamp) {
        let mut repair = self.remove(&ruling.subject).unwrap_or_else(|| Repair {
            uid: ruling.uid.clone(),
            started: now,
            policy: ruling.policy.clone(),
            steps: Vec::new(),
            claims: Claims::default(),
        });
        let command = issued.command.clone();
        let unfinished = repair.steps.pop_if(|last| {
            last.outcome == Some(OutcomeKind::Unfinished) && last.command.action == command.action
        });
        let began = unfinished.as_ref().map_or(now, |first| first.began);
        repair.steps.push(Taken {
            command,
            began,
            updated: now,
            outcome: None,
            repeated: unfinished.is_some(),
            tokens: issued.tokens.clone(),
        });
        let (held, added) = (&mut repair.claims, &issued.claims);
        add_new(&mut held.places, &added.places);
        held.slots.retain(|slot| added.slots.iter().all(|newer| newer.scope != slot.scope));
        add_new(&mut held.slots, &added.slots);
        add_new(&mut held.budgets, &added.budgets);
        add_new(&mut held.futility, &added.futility);
        self.insert(ruling.subject.clone(), repair);
    }

    /// For a copy of the ledger, in which to ask the guards what could go beside this subject.
    pub(crate) fn suppose(&mut self, subject: Subject, claims: Claims, now: Timestamp) {
        self.insert(
            subject,
            Repair { uid: Uid::default(), started: now, policy: None, steps: Vec::new(), claims },
        );
    }

    /// Records the last step's outcome. Returns the repair if that leaves nothing of it.
    pub(crate) fn answer(
        &mut self,
        subject: &Subject,
        outcome: OutcomeKind,
        now: Timestamp,
    ) -> Option<Repair> {
        let mut repair = self.remove(subject)?;
        let mut last = repair.steps.pop()?;
        let ran = !matches!(outcome, OutcomeKind::Refused | OutcomeKind::Failed);
        if ran || last.repeated {
            last.outcome = Some(if ran { outcome } else { OutcomeKind::Unfinished });
            last.updated = now;
            repair.steps.push(last);
        }
        if repair.steps.is_empty() {
            return Some(repair);
        }
        if !repair.is_disruptive() {
            repair.claims = Claims::default();
        }
        self.insert(subject.clone(), repair);
        None
    }

    /// An executor refuses an expired command, so it cannot start however often it is sent again.
    pub(crate) fn call_off(&mut self, subject: &Subject) {
        if let Some(last) = self.open.get_mut(subject).and_then(|repair| repair.steps.last_mut()) {
            last.command.expires = Timestamp::default();
        }
    }

    /// `earlier` has the same repairs, at other times.
    pub(crate) fn keep_commands_of(&mut self, earlier: &Self) {
        for (repair, earlier) in self.open.values_mut().zip(earlier.open.values()) {
            for (step, earlier) in repair.steps.iter_mut().zip(&earlier.steps) {
                step.command = earlier.command.clone();
            }
        }
    }

    pub(crate) fn remove(&mut self, subject: &Subject) -> Option<Repair> {
        let repair = self.open.remove(subject)?;
        if let Some(last) = repair.last() {
            self.by_command.remove(&last.command.id);
        }
        for scope in repair.scopes() {
            remove_from(&mut self.by_scope, scope, subject);
        }
        for place in &repair.claims.places {
            remove_from(&mut self.by_place, place, subject);
        }
        Some(repair)
    }

    fn insert(&mut self, subject: Subject, repair: Repair) {
        if let Some(open) = repair.last().filter(|last| last.is_open()) {
            self.by_command.insert(open.command.id, subject.clone());
        }
        for scope in repair.scopes() {
            self.by_scope.entry(scope.clone()).or_default().insert(subject.clone());
        }
        for place in &repair.claims.places {
            self.by_place.entry(place.clone()).or_default().insert(subject.clone());
        }
        self.open.insert(subject, repair);
    }
}
