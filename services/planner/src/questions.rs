//! The questions to the gate that await an answer, and when each refused one was last asked.

use std::collections::{BTreeMap, BTreeSet};

use salve_engine::Engine;
use salve_proto::wire::gate::Disruption;
use salve_proto::wire::{Input, Subject};
use salve_proto::{Span, Timestamp};
use uuid::Uuid;

/// OpenShift's machine config operator asks only every five minutes.
const DROPPED_AFTER: Span = Span::minutes(6);

pub(crate) struct Question {
    pub id: Uuid,
    pub disruption: Disruption,
    pub is_dry_run: bool,
}

/// A repeated question is not recorded, so only the leader knows that it is still being asked.
#[derive(Default)]
pub(crate) struct Questions {
    pub waiting: Vec<Question>,
    last_refused: BTreeMap<Subject, Timestamp>,
    oldest_first: BTreeSet<(Timestamp, Subject)>,
}

impl Questions {
    pub fn new(engine: &Engine, now: Timestamp) -> Self {
        let mut questions = Self::default();
        for target in engine.refused_disruptions() {
            questions.refused(target, now);
        }
        questions
    }

    pub fn refused(&mut self, target: &Subject, now: Timestamp) {
        if let Some(before) = self.last_refused.insert(target.clone(), now) {
            self.oldest_first.remove(&(before, target.clone()));
        }
        self.oldest_first.insert((now, target.clone()));
    }

    pub fn next_drop(&self) -> Option<Timestamp> {
        self.oldest_first.first().map(|(asked, _)| *asked + DROPPED_AFTER)
    }

    pub fn dropped(&mut self, engine: &Engine, now: Timestamp) -> Vec<Input> {
        let mut dropped = Vec::new();
        while self.next_drop().is_some_and(|due| due <= now)
            && let Some((_, target)) = self.oldest_first.pop_first()
        {
            self.last_refused.remove(&target);
            if engine.is_refused(&target) {
                dropped.push(Input::DisruptionDropped(target));
            }
        }
        dropped
    }
}
