//! A subscriber's place in the feed of a running planner.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::health::Health;
use crate::error::Error;
use crate::feed::{FeedBody, FeedEvent};
use crate::history::History;

const PAGE: usize = 256;
const HEAD_EVERY: Duration = Duration::from_secs(60);
/// A head that has not moved is repeated this often, which shows that the planner is alive.
const SAME_HEAD_EVERY: Duration = Duration::from_secs(3600);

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
