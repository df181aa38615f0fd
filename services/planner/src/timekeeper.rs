//! The planner's time. It runs on a clock that cannot jump, and follows a jump of the host's only once a watcher has.

use salve_proto::wire::EventBatch;
use salve_proto::{Span, Timestamp};

use crate::sources::CURRENT;

/// A smaller difference does no harm, and following one starts the planner's term again.
const IGNORED: Span = Span::seconds(5);

#[derive(Clone, Copy)]
pub struct HostTime {
    pub wall: Timestamp,
    /// Since any fixed instant, on a clock that nobody sets.
    pub elapsed: Span,
}

#[derive(Clone, Copy)]
pub struct Timekeeper {
    /// The time at which nothing had elapsed.
    origin: Timestamp,
}

fn apart(one: Timestamp, other: Timestamp) -> Span {
    one.max(other) - one.min(other)
}

impl Timekeeper {
    pub fn new(host: HostTime) -> Self {
        Self { origin: host.wall - host.elapsed }
    }

    pub fn now(&self, host: HostTime) -> Timestamp {
        self.origin + host.elapsed
    }

    /// If this is a heartbeat that sides with the host's clock, it goes by that from now on, and returns the time it had.
    pub fn hear(&mut self, batch: &EventBatch, host: HostTime) -> Option<Timestamp> {
        let own = self.now(host);
        let from_host = apart(batch.sent_at, host.wall);
        let is_confirmed =
            batch.events.is_empty() && from_host <= CURRENT && from_host < apart(batch.sent_at, own);
        (is_confirmed && apart(own, host.wall) > IGNORED).then(|| {
            *self = Self::new(host);
            own
        })
    }
}
