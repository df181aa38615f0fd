//! What subscribers see of the journal: decisions, outcomes, and now and then its head.

use std::collections::VecDeque;
use std::time::Duration;

use salve_proto::wire::Record;
use salve_proto::{Decision, JournalHead, Outcome, Timestamp, subjects};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::{Error, Health, History};

const PAGE: usize = 256;
const HEAD_EVERY: Duration = Duration::from_secs(60);
/// A head that has not moved is repeated this often, which shows that the planner is alive.
const SAME_HEAD_EVERY: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq)]
pub struct FeedEvent {
    /// Where to resume from. A head repeats the position of the last record.
    pub seq: u64,
    pub body: FeedBody,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FeedBody {
    Decision(Decision),
    Outcome(Outcome),
    Head(JournalHead),
}

impl FeedEvent {
    pub(crate) fn of(seq: u64, at: Timestamp, record: &Record) -> Option<Self> {
        let decision = record.decision(seq, at).map(FeedBody::Decision);
        Some(Self { seq, body: decision.or_else(|| record.outcome(seq, at).map(FeedBody::Outcome))? })
    }

    pub fn subject(&self, fleet: &str) -> String {
        match &self.body {
            FeedBody::Decision(decision) => subjects::decisions(fleet, &decision.cluster, decision.verdict),
            FeedBody::Outcome(outcome) => subjects::outcomes(fleet, &outcome.cluster),
            FeedBody::Head(_) => subjects::heads(fleet),
        }
    }

    /// The CloudEvent.
    pub fn to_json(&self, fleet: &str) -> String {
        match self.body.clone() {
            FeedBody::Decision(decision) => serde_json::to_string(&decision.into_event(fleet)),
            FeedBody::Outcome(outcome) => serde_json::to_string(&outcome.into_event(fleet)),
            FeedBody::Head(head) => serde_json::to_string(&head.into_event(fleet)),
        }
        .expect("public types are plain JSON")
    }
}

/// Reads the journal at its own pace, so a slow reader misses nothing and holds up nobody.
pub struct Feed {
    history: History,
    health: watch::Receiver<Health>,
    after: u64,
    ready: VecDeque<FeedEvent>,
    last_head: Option<(u64, Instant)>,
}

impl Feed {
    pub(crate) fn new(history: History, health: watch::Receiver<Health>, after: u64) -> Self {
        Self { history, health, after, ready: VecDeque::new(), last_head: None }
    }

    /// Cancel-safe. Ends once the planner has stopped and everything is read.
    pub async fn next(&mut self) -> Option<Result<FeedEvent, Error>> {
        loop {
            if let Some(event) = self.ready.pop_front() {
                return Some(Ok(event));
            }
            let has_stopped = self.health.has_changed().is_err();
            self.health.mark_unchanged();
            if let Err(error) = self.read().await {
                return Some(Err(error));
            }
            if self.ready.is_empty() {
                if has_stopped {
                    return None;
                }
                let next_head =
                    self.last_head.map(|(_, sent)| sent + HEAD_EVERY).filter(|due| *due > Instant::now());
                let _ = tokio::time::timeout_at(
                    next_head.unwrap_or(Instant::now() + HEAD_EVERY),
                    self.health.changed(),
                )
                .await;
            }
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let (history, after, head) = (self.history.clone(), self.after, self.history.head());
        if after < head.seq {
            let page = move || history.events(after).take(PAGE).collect::<Result<VecDeque<_>, _>>();
            self.ready = tokio::task::spawn_blocking(page).await.map_err(|_| Error::Stopped)??;
            let last = self.ready.back().map_or(0, |event| event.seq);
            self.after = if self.ready.len() == PAGE { last } else { last.max(head.seq) };
        }
        let is_due = |(seq, sent): (u64, Instant)| {
            sent.elapsed() >= if seq == head.seq { SAME_HEAD_EVERY } else { HEAD_EVERY }
        };
        if head.seq > 0 && head.seq <= self.after && self.last_head.is_none_or(is_due) && after <= head.seq {
            self.last_head = Some((head.seq, Instant::now()));
            let place = self.ready.partition_point(|event| event.seq <= head.seq);
            self.ready.insert(place, FeedEvent { seq: head.seq, body: FeedBody::Head(head) });
        }
        Ok(())
    }
}
