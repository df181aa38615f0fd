//! Writes the subscribers' stream, in order and without repeats.

use std::sync::Arc;

use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use uuid::Uuid;

use super::shared::found;
use super::{Doing, FEED, Nats};
use crate::BusError;

const CURSOR_HEADER: &str = "Salve-Cursor";

/// How far a journal has been published.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeedCursor {
    pub journal: Uuid,
    pub seq: u64,
}

pub struct FeedWriter {
    nats: Arc<Nats>,
    last_sequence: u64,
}

impl FeedWriter {
    pub(super) fn new(nats: Arc<Nats>) -> Self {
        Self { nats, last_sequence: 0 }
    }

    /// Reads where the stream ends. Call it first, and again after any error.
    pub async fn resume(&mut self) -> Result<Option<FeedCursor>, BusError> {
        let stream = self.nats.ensure_stream(FEED).await;
        let state = &stream.cached_info().state;
        self.last_sequence = state.last_sequence;
        for sequence in (state.first_sequence.max(1)..=state.last_sequence).rev() {
            if let Some(cursor) = found(stream.get_raw_message(sequence).await)?.as_ref().and_then(cursor) {
                return Ok(Some(cursor));
            }
        }
        Ok(None)
    }

    /// Fails if anyone else has written since, which keeps a deposed leader out.
    pub async fn publish(
        &mut self,
        subject: String,
        cursor: FeedCursor,
        event: String,
    ) -> Result<(), BusError> {
        let message = PublishMessage::build()
            .payload(event.into())
            .header("Content-Type", "application/cloudevents+json")
            .header(CURSOR_HEADER, format!("{}/{}", cursor.journal, cursor.seq))
            .expected_last_sequence(self.last_sequence);
        self.last_sequence = self.nats.publish(subject, message).await.doing("publish to the feed")?;
        Ok(())
    }
}

fn cursor(message: &StreamMessage) -> Option<FeedCursor> {
    let (journal, seq) = message.headers.get(CURSOR_HEADER)?.as_str().split_once('/')?;
    Some(FeedCursor { journal: journal.parse().ok()?, seq: seq.parse().ok()? })
}
