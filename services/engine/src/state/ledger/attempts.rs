//! The repairs that did not help, by scope.

use std::collections::BTreeMap;

use salve_proto::wire::{Ending, Futility, Subject};
use salve_proto::{Span, Timestamp};
use serde::{Deserialize, Serialize};

/// A fault that comes this long after the last repair is a new one.
const FORGET_AFTER: Span = Span::hours(1);

#[derive(Clone, Serialize, Deserialize)]
pub struct Streak {
    pub count: u32,
    pub last: Timestamp,
    /// The subject whose open incident says that repairs here have stopped.
    pub escalated: Option<Subject>,
    relapses: bool,
}

impl Streak {
    /// `None` while a person is being asked.
    pub fn lapses(&self) -> Option<Timestamp> {
        self.escalated.is_none().then(|| self.last + FORGET_AFTER)
    }

    fn counts_at(&self, time: Timestamp) -> bool {
        self.lapses().is_none_or(|lapses| time < lapses)
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Attempts(BTreeMap<Subject, Streak>);

impl Attempts {
    pub fn get(&self, scope: &Subject, now: Timestamp) -> Option<&Streak> {
        self.0.get(scope).filter(|streak| streak.counts_at(now))
    }

    pub fn iter(&self, now: Timestamp) -> impl Iterator<Item = (&Subject, &Streak)> {
        self.0.iter().filter(move |(_, streak)| streak.counts_at(now))
    }

    pub(crate) fn count(&mut self, futility: &Futility, ending: Ending, started: Timestamp, now: Timestamp) {
        let (scope, relapses) = (futility.scope(), matches!(futility, Futility::Relapses(_)));
        match ending {
            Ending::Abandoned | Ending::Maintained | Ending::GaveWay => {}
            Ending::Helped if !relapses => self.reset(scope),
            Ending::Unproved if !relapses => {}
            Ending::Helped | Ending::Unproved | Ending::Failed => {
                // A streak does not lapse during a long repair.
                let before = self.0.remove(scope).filter(|streak| streak.counts_at(started));
                let (count, escalated) = before.map_or((0, None), |streak| (streak.count, streak.escalated));
                self.0.insert(scope.clone(), Streak { count: count + 1, last: now, escalated, relapses });
            }
        }
    }

    pub(crate) fn escalated(&mut self, scope: &Subject, by: &Subject) {
        if let Some(streak) = self.0.get_mut(scope) {
            streak.escalated = Some(by.clone());
        }
    }

    /// The escalation is over. A member that was made healthy shows that its pool can be repaired again.
    pub(crate) fn stood_down(&mut self, scope: &Subject, by: &Subject, healthy: bool, now: Timestamp) {
        let Some(streak) = self.0.get_mut(scope).filter(|streak| streak.escalated.as_ref() == Some(by))
        else {
            return;
        };
        (streak.escalated, streak.last) = (None, now);
        if healthy && !streak.relapses {
            self.reset(scope);
        }
    }

    pub(crate) fn reset(&mut self, scope: &Subject) {
        self.0.remove(scope);
    }

    /// Streaks that count at `since` are kept.
    pub(crate) fn prune(&mut self, since: Timestamp) {
        self.0.retain(|_, streak| streak.counts_at(since));
    }
}
