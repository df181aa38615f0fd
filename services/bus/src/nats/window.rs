//! Keeps a cluster from putting more than a window of events in front of the others.
//!
//! The server could refuse the excess itself, but on NATS 2.10.27 a replicated stream that refuses many messages
//! loses stored ones when a node is killed. So the planner says how far it has come, and the publisher waits.

use std::collections::VecDeque;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};

use crate::{Packet, WINDOW};

/// The planner's word may be lost, or the planner away. Events then still go out, at this pace.
const SILENCE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(super) struct Window {
    /// Stream sequences, oldest first.
    unacked: VecDeque<u64>,
    pub progress: Option<BoxStream<'static, Packet>>,
}

impl Window {
    pub async fn wait_for_room(&mut self) {
        let Some(progress) = &mut self.progress else { return };
        let deadline = tokio::time::Instant::now() + SILENCE;
        loop {
            let word = match self.unacked.len() < WINDOW {
                true => progress.next().now_or_never(),
                false => tokio::time::timeout_at(deadline, progress.next()).await.ok(),
            };
            let Some(word) = word.flatten() else { return };
            if let Ok(acked) = word.payload[..].try_into().map(u64::from_be_bytes) {
                self.unacked.retain(|&sequence| sequence > acked);
            }
        }
    }

    pub fn sent(&mut self, sequence: u64) {
        // A sequence that falls means a new stream.
        self.unacked.retain(|&earlier| earlier < sequence);
        self.unacked.push_back(sequence);
        if self.unacked.len() > WINDOW {
            self.unacked.pop_front();
        }
    }
}
