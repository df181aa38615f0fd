//! What is to be looked at, and when. It is not stored: a checkpoint builds it again from the state.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Playbook, Subject};
use salve_proto::{Span, Timestamp};

use crate::model::{Hold, IndexSet, Lookup, is_fleet_fault, is_zone, remove_from};
use crate::state::spread::Spread;

/// More than this many are not woken at each change that concerns them all. Many changes then share one sweep.
pub const WOKEN_AT_ONCE_MAX: usize = 64;
const SWEEP_AFTER: Span = Span::seconds(5);
/// A sweep takes about 10 µs a member, so those of a very large group are spaced out to under a hundredth of the time.
const SWEEP_AFTER_A_MEMBER: Span = Span::from_millis(2);
const SWEEP_AFTER_MAX: Span = Span::seconds(30);

#[derive(Default)]
pub struct Schedule {
    /// In the order of waking.
    woken: IndexSet<Subject>,
    woken_pools: BTreeSet<Subject>,
    /// The sweeps that have yet to be given a time, with how long each may wait.
    to_sweep: BTreeMap<Alarm, Span>,
    /// Surveyed and waiting for a decision, oldest finding first.
    ready: BTreeSet<(Timestamp, Subject)>,
    deadlines: BTreeSet<(Timestamp, Alarm)>,
    deadline_of: Lookup<Alarm, Timestamp>,
    queues: BTreeMap<Queue, BTreeSet<(Timestamp, Subject)>>,
    queue_of: Lookup<Subject, (Queue, Timestamp)>,
    /// Those held by something that any repair's end may lift.
    held_by_repairs: BTreeSet<Subject>,
    /// Those that wait for any of several causes, by each cause.
    watchers: BTreeMap<Subject, BTreeSet<Subject>>,
    pub reports: BTreeSet<Subject>,
    pub spread: Spread,
    is_deaf: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Queue {
    cause: Subject,
    in_turn: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Alarm {
    Subject(Subject),
    Pool(Subject),
    Turn(Subject),
    Sweep(Subject),
    Waiters(Subject),
    HeldByRepairs,
}

/// The hold that a resting subject waits to see lifted.
pub struct Waiting<'a> {
    pub hold: &'a Hold,
    /// The end of any repair may lift it.
    pub on_repairs: bool,
}

pub enum Task {
    Survey(Subject),
    Pool(Subject),
    Decide(Timestamp, Subject),
    Sweep(Subject),
}

impl Task {
    pub fn subject(&self) -> &Subject {
        let (Self::Survey(subject) | Self::Pool(subject) | Self::Decide(_, subject) | Self::Sweep(subject)) =
            self;
        subject
    }
}

impl Schedule {
    /// For while objects are indexed again, after which everything is woken anyway.
    pub fn deaf() -> Self {
        Self { is_deaf: true, ..Self::default() }
    }

    pub fn is_deaf(&self) -> bool {
        self.is_deaf
    }

    pub fn subject(&mut self, subject: Subject) {
        if !self.is_deaf {
            self.woken.insert(subject);
        }
    }

    pub fn subjects(&mut self, subjects: impl IntoIterator<Item = Subject>) {
        self.woken.extend(subjects);
    }

    /// Its short circuit is judged again, and its status is reported.
    pub fn pool(&mut self, pool: Subject) {
        if !self.is_deaf {
            self.woken_pools.insert(pool);
        }
    }

    pub fn pools(&mut self, pools: &[Subject]) {
        self.woken_pools.extend(pools.iter().cloned());
    }

    /// For a group of more than [`WOKEN_AT_ONCE_MAX`].
    pub fn sweep_soon(&mut self, group: Subject) {
        self.to_sweep.insert(Alarm::Sweep(group), SWEEP_AFTER);
    }

    /// The same for a group that may have tens of thousands.
    pub fn sweep_in_time(&mut self, group: Subject, members: usize) {
        let wait = (SWEEP_AFTER_A_MEMBER * members as u64).clamp(SWEEP_AFTER, SWEEP_AFTER_MAX);
        self.to_sweep.insert(Alarm::Sweep(group), wait);
    }

    pub fn report(&mut self, about: Subject) {
        self.reports.insert(about);
    }

    /// Wakes the subjects that this cause holds.
    pub fn waiters(&mut self, cause: &Subject) {
        if self.queues.is_empty() && self.watchers.is_empty() {
            return;
        }
        if self.held_under(cause).is_some_and(|all| all.len() > WOKEN_AT_ONCE_MAX) {
            self.to_sweep.insert(Alarm::Waiters(cause.clone()), SWEEP_AFTER);
        } else {
            self.wake_held_under(cause);
        }
        self.next_in_turn(cause);
    }

    fn held_under(&self, cause: &Subject) -> Option<&BTreeSet<(Timestamp, Subject)>> {
        self.queues.get(&Queue { cause: cause.clone(), in_turn: false })
    }

    fn wake_held_under(&mut self, cause: &Subject) {
        let all =
            Vec::from_iter(self.held_under(cause).into_iter().flatten().map(|(_, subject)| subject.clone()));
        self.woken.extend(all);
    }

    pub(crate) fn next_in_turn(&mut self, cause: &Subject) {
        let first = self.queues.get(&Queue { cause: cause.clone(), in_turn: true }).and_then(BTreeSet::first);
        self.woken.extend(first.map(|(_, subject)| subject.clone()));
        self.woken.extend(self.watchers.remove(cause).into_iter().flatten());
    }

    /// Wakes the subject once when any of these causes is woken, or when any repair ends.
    pub(crate) fn watch(&mut self, subject: &Subject, causes: impl IntoIterator<Item = Subject>) {
        self.held_by_repairs.insert(subject.clone());
        for cause in causes {
            self.watchers.entry(cause).or_default().insert(subject.clone());
        }
    }

    /// A fault across the fleet pages only once it holds a repair, and a zone as its circuit closes.
    pub(crate) fn holds_changed(&mut self, cause: &Subject) {
        if is_fleet_fault(cause) || is_zone(cause) {
            self.subject(Subject { playbook: Playbook::Fleet, ..cause.clone() });
        }
    }

    pub(crate) fn repair_ended(&mut self) {
        if self.held_by_repairs.len() > WOKEN_AT_ONCE_MAX {
            self.to_sweep.insert(Alarm::HeldByRepairs, SWEEP_AFTER);
        } else {
            self.woken.extend(std::mem::take(&mut self.held_by_repairs));
        }
    }

    /// Every finding is known before any circuit is judged, and every circuit before any step.
    pub(crate) fn next_task(&mut self, now: Timestamp) -> Option<Task> {
        while let Some((alarm, wait)) = self.to_sweep.pop_first() {
            if self.deadline_of.get(&alarm).is_none() {
                self.set(alarm, Some(now + wait));
            }
        }
        while self.next_deadline().is_some_and(|due| due <= now) {
            let (_, alarm) = self.deadlines.pop_first()?;
            self.deadline_of.remove(&alarm);
            match alarm {
                Alarm::Subject(subject) => self.subject(subject),
                Alarm::Pool(pool) => self.pool(pool),
                Alarm::Turn(cause) => self.next_in_turn(&cause),
                Alarm::Waiters(cause) => self.wake_held_under(&cause),
                Alarm::HeldByRepairs => self.woken.extend(std::mem::take(&mut self.held_by_repairs)),
                Alarm::Sweep(group) => return Some(Task::Sweep(group)),
            }
        }
        let survey = self.woken.pop().map(Task::Survey);
        survey
            .or_else(|| self.woken_pools.pop_first().map(Task::Pool))
            .or_else(|| self.ready.pop_first().map(|(since, subject)| Task::Decide(since, subject)))
    }

    pub(crate) fn surveyed(&mut self, since: Timestamp, subject: Subject) {
        self.ready.insert((since, subject));
    }

    /// Replaces what the subject was waiting for.
    pub(crate) fn rest(
        &mut self,
        subject: Subject,
        since: Timestamp,
        until: Option<Timestamp>,
        waiting: Option<Waiting>,
    ) {
        let queue = waiting
            .as_ref()
            .map(|Waiting { hold, .. }| Queue { cause: hold.cause.clone(), in_turn: hold.in_turn });
        if let Some((left, place)) = self.queue_of.remove(&subject) {
            remove_from(&mut self.queues, &left, &(place, subject.clone()));
            if left.in_turn && queue.as_ref() != Some(&left) {
                self.next_in_turn(&left.cause);
            }
        }
        if let Some((Waiting { hold, on_repairs }, queue)) = waiting.zip(queue) {
            if hold.in_turn {
                self.set(Alarm::Turn(hold.cause.clone()), hold.until);
            } else if on_repairs {
                self.held_by_repairs.insert(subject.clone());
            }
            self.queues.entry(queue.clone()).or_default().insert((since, subject.clone()));
            self.queue_of.insert(subject.clone(), (queue, since));
        }
        self.set(Alarm::Subject(subject), until);
    }

    pub(crate) fn rest_pool(&mut self, pool: Subject, until: Option<Timestamp>) {
        self.set(Alarm::Pool(pool), until);
    }

    pub(crate) fn into_reports(self) -> impl Iterator<Item = Subject> {
        self.reports.into_iter().chain(self.woken_pools)
    }

    pub(crate) fn next_deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(due, _)| *due)
    }

    fn set(&mut self, alarm: Alarm, due: Option<Timestamp>) {
        if let Some(old) = self.deadline_of.remove(&alarm) {
            self.deadlines.remove(&(old, alarm.clone()));
        }
        if let Some(due) = due {
            self.deadlines.insert((due, alarm.clone()));
            self.deadline_of.insert(alarm, due);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::cluster_subject;

    #[test]
    fn the_sweep_of_a_larger_group_waits_longer_up_to_a_limit() {
        let now = Timestamp::from_seconds(1_800_000_000);
        for (members, seconds) in [(65, 5), (2500, 5), (10_000, 20), (150_000, 30)] {
            let mut schedule = Schedule::default();
            schedule.sweep_in_time(cluster_subject(&"lab".into()), members);
            assert!(schedule.next_task(now).is_none());
            assert_eq!(schedule.next_deadline(), Some(now + Span::seconds(seconds)));
        }
    }
}
