//! Copies the feed from the journal to JetStream, going on from wherever the last leader got to.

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
    while health.wait_for(|health| health.role == Role::Leader).await.is_ok() {
        let deposed = async { health.wait_for(|health| health.role != Role::Leader).await.is_ok() };
        tokio::select! {
            _ = deposed => {}
            Err(error) = publish(&mut writer, &handle, &fleet, &published) => {
                tracing::warn!("{error}; the feed goes on from its last message");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
}

async fn publish(
    writer: &mut FeedWriter,
    handle: &Handle,
    fleet: &str,
    published: &watch::Sender<u64>,
) -> Result<(), Error> {
    let head = handle.history.head();
    // After a restore from a backup, the feed may be ahead of the journal.
    let after = writer
        .resume()
        .await?
        .filter(|cursor| cursor.journal == head.journal)
        .map_or(0, |it| it.seq.min(head.seq));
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
        published.send_replace(event.seq);
    }
    Ok(())
}
