//! Numbers one incarnation's events, and sends them in batches that fit the bus.

use salve_bus::{BusError, Link, MAX_BATCH_BYTES};
use salve_proto::Timestamp;
use salve_proto::wire::{Event, EventBatch, codec};
use tracing::Instrument;
use uuid::Uuid;

/// Leaves room for the batch's own fields.
pub(crate) const EVENT_BYTES_MAX: usize = MAX_BATCH_BYTES - 1024;
/// The planner and the bus each hold a few batches at a time, so small ones keep a relist's memory low.
const BATCH_BYTES: usize = 128 << 10;

pub(crate) struct Publisher<'l> {
    link: &'l Link,
    incarnation: Uuid,
    sent: u64,
}

impl<'l> Publisher<'l> {
    pub fn new(link: &'l Link) -> Self {
        Self { link, incarnation: Uuid::new_v4(), sent: 0 }
    }

    pub async fn events(&mut self, events: Vec<Event>) -> Result<(), BusError> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for event in events {
            let size = codec::encode(&event)?.len();
            if bytes + size > BATCH_BYTES && !batch.is_empty() {
                self.traced(std::mem::take(&mut batch)).await?;
                bytes = 0;
            }
            batch.push(event);
            bytes += size;
        }
        if batch.is_empty() { Ok(()) } else { self.traced(batch).await }
    }

    /// Vouches for the view as it was `at` that time.
    pub async fn heartbeat(&mut self, at: Timestamp) -> Result<(), BusError> {
        self.send(Vec::new(), at).await
    }

    async fn traced(&mut self, events: Vec<Event>) -> Result<(), BusError> {
        let span = tracing::info_span!(parent: None, "observe", cluster = self.link.cluster(), events = events.len());
        self.send(events, Timestamp::now()).instrument(span).await
    }

    async fn send(&mut self, events: Vec<Event>, sent_at: Timestamp) -> Result<(), BusError> {
        let batch = EventBatch { incarnation: self.incarnation, seq: self.sent, sent_at, events };
        self.sent += batch.events.len() as u64;
        self.link.publish_events(&batch).await
    }
}
