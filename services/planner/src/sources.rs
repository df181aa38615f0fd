//! Which events of each watcher are new, and whether its view is current.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Event, EventBatch};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// A view stays fresh this long after a heartbeat.
const FRESH_FOR: Span = Span::seconds(30);
/// A heartbeat this young has no backlog behind it.
const JUST_SENT: Span = Span::seconds(2);
/// An older heartbeat, or one from a clock this far off, never makes a view fresh. Commands expire as fast.
pub(crate) const CURRENT: Span = Span::seconds(15);
/// Incarnations are ordered by their watcher's clock, but one this far ahead must not shut out every later one.
const FAR_AHEAD: Span = Span::seconds(60);
const RELIST_EVERY: Span = Span::seconds(10);
/// Enough to know every incarnation whose messages may still come again.
const RETIRED: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub incarnation: Uuid,
    pub started: Timestamp,
    /// How many of the incarnation's events are recorded.
    pub events: u64,
}

impl Cursor {
    /// If both times are far ahead, the planner's own clock may be the wrong one, and their order holds.
    fn began_after(&self, sent_at: Timestamp, now: Timestamp) -> bool {
        sent_at < self.started && (self.started - now <= FAR_AHEAD || sent_at - now > FAR_AHEAD)
    }
}

/// Kept in the journal, so that a new leader goes on without asking every cluster to list again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Progress {
    cursor: Option<Cursor>,
    retired: Vec<Uuid>,
}

impl Progress {
    pub fn advance(&mut self, cursor: Cursor) {
        if let Some(old) = self.cursor.replace(cursor).filter(|old| old.incarnation != cursor.incarnation) {
            self.retired.truncate(RETIRED - 1);
            self.retired.insert(0, old.incarnation);
        }
    }
}

#[derive(Default)]
struct Source {
    progress: Progress,
    /// How many events are known to have been sent. There is a gap while fewer have arrived.
    sent: u64,
    heard: Option<Timestamp>,
    fresh_until: Option<Timestamp>,
    asked: Option<Timestamp>,
    /// When the last heartbeat was sent and when it came, if those are far apart.
    untimely: Option<(Timestamp, Timestamp)>,
    has_named_clocks: bool,
}

#[derive(Default)]
pub(crate) struct Sources {
    clusters: BTreeMap<Name, Source>,
    expiries: BTreeSet<(Timestamp, Name)>,
    led_since: Timestamp,
}

/// What to make of a batch.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Reading {
    /// The view has turned fresh or stale.
    pub fresh: Option<bool>,
    /// The batch's events from this cursor on are new.
    pub new_from: Option<Cursor>,
    pub relist: bool,
    /// A sentence, the first time that its heartbeats show a wrong clock.
    pub wrong_clock: Option<String>,
}

impl Sources {
    pub fn new(recorded: &BTreeMap<Name, Progress>, now: Timestamp) -> Self {
        let source = |progress: &Progress| Source { progress: progress.clone(), ..Source::default() };
        let clusters = recorded.iter().map(|(name, progress)| (name.clone(), source(progress))).collect();
        Self { clusters, expiries: BTreeSet::new(), led_since: now }
    }

    pub fn read(&mut self, cluster: &Name, batch: &EventBatch, now: Timestamp) -> Reading {
        let source = self.clusters.entry(cluster.clone()).or_default();
        let before = source.fresh_until;
        let (new_from, is_lost) = source.place(batch, now, self.led_since);
        let relist = is_lost && source.asked.is_none_or(|asked| now < asked || now - asked >= RELIST_EVERY);
        if relist {
            source.asked = Some(now);
        }
        let wrong_clock = source.judge_clock(batch, now);
        let after = source.fresh_until;
        if before != after {
            before.map(|until| self.expiries.remove(&(until, cluster.clone())));
            self.expiries.extend(after.map(|until| (until, cluster.clone())));
        }
        Reading {
            fresh: (before.is_some() != after.is_some()).then_some(after.is_some()),
            new_from,
            relist,
            wrong_clock,
        }
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.expiries.first().map(|(until, _)| *until)
    }

    /// A cluster whose view has just gone stale.
    pub fn expire(&mut self, now: Timestamp) -> Option<Name> {
        self.next_expiry().filter(|until| *until <= now)?;
        let (_, cluster) = self.expiries.pop_first()?;
        self.clusters.get_mut(&cluster)?.fresh_until = None;
        Some(cluster)
    }

    pub fn has_events_of(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_some_and(|source| source.progress.cursor.is_some())
    }

    pub fn is_fresh(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_some_and(|source| source.fresh_until.is_some())
    }

    pub fn forget(&mut self, cluster: &Name) {
        if let Some(until) = self.clusters.remove(cluster).and_then(|source| source.fresh_until) {
            self.expiries.remove(&(until, cluster.clone()));
        }
    }
}

impl Source {
    /// Where the batch's new events begin, and whether only a relist can mend the view.
    fn place(&mut self, batch: &EventBatch, now: Timestamp, led_since: Timestamp) -> (Option<Cursor>, bool) {
        let cursor = match self.progress.cursor {
            Some(cursor) if cursor.incarnation == batch.incarnation => cursor,
            cursor
                if self.progress.retired.contains(&batch.incarnation)
                    || cursor.is_some_and(|it| it.began_after(batch.sent_at, now)) =>
            {
                // Usually a late message. But if its successor has fallen silent, this watcher is all there is.
                let is_silent = self.heard.is_none_or(|heard| now - heard >= FRESH_FOR);
                return (None, is_silent && batch.sent_at >= led_since && now - batch.sent_at < FRESH_FOR);
            }
            _ if batch.seq > 0 || batch.events.is_empty() => {
                (self.fresh_until, self.sent) = (None, u64::MAX);
                return (None, true);
            }
            _ => {
                (self.fresh_until, self.sent) = (None, 0);
                Cursor { incarnation: batch.incarnation, started: batch.sent_at, events: 0 }
            }
        };
        self.heard = Some(now);
        let end = batch.seq.saturating_add(batch.events.len() as u64);
        self.sent = self.sent.max(end);
        if batch.seq <= cursor.events && end > cursor.events {
            if batch.events.contains(&Event::Started) {
                self.fresh_until = None;
            }
            self.progress.advance(Cursor { events: end, ..cursor });
            return (Some(cursor), false);
        }
        if self.sent > cursor.events {
            self.fresh_until = None;
            return (None, true);
        }
        if batch.events.is_empty() && batch.seq == cursor.events {
            self.beat(batch.sent_at, now, led_since);
        }
        (None, false)
    }

    /// A backlog shrinks as it is read. A wrong clock is off by the same at each heartbeat.
    fn judge_clock(&mut self, batch: &EventBatch, now: Timestamp) -> Option<String> {
        let sent_at = Some(batch.sent_at).filter(|_| batch.events.is_empty())?;
        let (ahead, behind) = (sent_at - now, now - sent_at);
        if ahead.max(behind) <= CURRENT {
            (self.untimely, self.has_named_clocks) = (None, false);
            return None;
        }
        let (sent_before, came_before) = self.untimely.replace((sent_at, now))?;
        let (sent_apart, came_apart) = (sent_at - sent_before, now - came_before);
        let is_steady = came_apart > JUST_SENT
            && (sent_apart.millis().abs_diff(came_apart.millis()) <= JUST_SENT.millis());
        if !is_steady || std::mem::replace(&mut self.has_named_clocks, true) {
            return None;
        }
        let side = if ahead > behind { "ahead of" } else { "behind" };
        Some(format!(
            "The clock of its watcher is {} {side} the planner's: set the one that is wrong.",
            ahead.max(behind)
        ))
    }

    fn beat(&mut self, sent_at: Timestamp, now: Timestamp, led_since: Timestamp) {
        let age = now - sent_at;
        let is_current = age <= JUST_SENT || (sent_at >= led_since && age <= CURRENT);
        if sent_at - now <= CURRENT && (is_current || self.fresh_until.is_some()) {
            self.fresh_until = self.fresh_until.max(Some(sent_at.min(now) + FRESH_FOR));
        } else if sent_at >= led_since {
            tracing::warn!(
                "a heartbeat sent at {sent_at} came at {now}: there is a backlog, or a clock is wrong"
            );
        }
    }
}
