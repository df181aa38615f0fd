//! Copies the feed from the journal to JetStream, going on from wherever the last leader got to.

use std::sync::atomic::Ordering;
use std::time::Duration;

use salve_bus::{FeedCursor, FeedWriter};
use tokio::sync::watch;

use super::handle::Handle;
use super::health::Role;
use crate::error::Error;

pub(super) async fn run(
    mut writer: FeedWriter,
    handle: Handle,
    fleet: String,
    published: watch::Sender<u64>,
) {
    let mut health = handle.health.clone();
    let mut own_term = None;
    while health.wait_for(|health| health.role == Role::Leader).await.is_ok() {
        let deposed = async { health.wait_for(|health| health.role != Role::Leader).await.is_ok() };
        tokio::select! {
            _ = deposed => {}
            Err(error) = publish(&mut writer, &handle, &fleet, &published, &mut own_term) => {
                tracing::warn!("{error}; the feed goes on from its last message");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

/// `own_term` is the start of the term in which this planner has last published.
async fn publish(
    writer: &mut FeedWriter,
    handle: &Handle,
    fleet: &str,
    published: &watch::Sender<u64>,
    own_term: &mut Option<u64>,
) -> Result<(), Error> {
    let head = handle.history.head();
    // After a restore, the feed is ahead of the journal, with other records at the positions that this term has used.
    let term_start = handle.term_start.load(Ordering::Relaxed);
    let limit = if *own_term == Some(term_start) { head.seq } else { term_start };
    let after = writer
        .resume()
        .await?
        .filter(|cursor| cursor.journal == head.journal)
        .map_or(0, |it| it.seq.min(limit));
    published.send_replace(after);
    let mut feed = handle.follow(Some(after));
    while let Some(event) = feed.next().await.transpose()? {
        let lag = &handle.metrics.feed_lag;
        lag.set(handle.history.head().seq.saturating_sub(event.seq) as i64 + 1);
        writer
            .publish(
                event.subject(fleet),
                FeedCursor { journal: head.journal, seq: event.seq },
                event.to_json(fleet),
            )
            .await?;
        lag.set(0);
        *own_term = Some(term_start);
        published.send_replace(event.seq);
    }
    Ok(())
}
