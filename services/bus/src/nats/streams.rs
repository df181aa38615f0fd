//! The streams of one fleet.

use std::time::Duration;

use async_nats::jetstream::ErrorCode;
use async_nats::jetstream::context::CreateStreamErrorKind;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use uuid::Uuid;

use super::retry::Retry;
use super::{Doing, LEASE, Nats};
use crate::BusError;
use crate::names::Up;

pub(crate) const EVENTS: &str = "events";
pub(crate) const FEED: &str = "feed";
pub(super) const ASIDE: &str = "aside";
pub(super) const JOURNAL: &str = "journal";
pub(super) const SNAPSHOTS: &str = "snapshots";
pub(super) const LEADER: &str = "leader";
pub(crate) const STREAMS: [&str; 6] = [EVENTS, FEED, ASIDE, JOURNAL, SNAPSHOTS, LEADER];

const LASTING_REFUSALS: [ErrorCode; 2] =
    [ErrorCode::STREAM_MAX_BYTES_REQUIRED, ErrorCode::STREAM_MAX_STREAM_BYTES_EXCEEDED];
const DAY: Duration = Duration::from_secs(24 * 3600);

/// Of 256.
fn share_of(kind: &str) -> u64 {
    match kind {
        JOURNAL => 128,
        SNAPSHOTS => 64,
        EVENTS => 40,
        FEED => 20,
        ASIDE => 3,
        _ => 1,
    }
}

impl Nats {
    pub(super) fn stream_config(&self, kind: &str) -> Config {
        let fleet = &self.fleet;
        let max_bytes =
            self.bytes_max.map_or(0, |all| (all / 256 * share_of(kind)).try_into().unwrap_or(i64::MAX));
        let base =
            Config { name: fleet.stream(kind), num_replicas: self.replicas, max_bytes, ..Config::default() };
        // NATS does not check a reply subject against its sender's permissions, so any user can have the server
        // write an acknowledgement to any subject that it can name. These are names that only planners can read.
        let private = fleet.subject(kind, &Uuid::new_v4().simple().to_string());
        match kind {
            EVENTS => Config {
                subjects: Up::ALL.map(|kind| fleet.subject(kind.token(), "*")).into(),
                // Only a long absence of the planner gets here. What is dropped shows as a gap, and is listed again.
                max_messages_per_subject: 1024,
                ..base
            },
            FEED => {
                Config { subjects: fleet.feed_subjects(), max_age: 30 * DAY, max_messages: 1_000_000, ..base }
            }
            ASIDE => Config {
                subjects: vec![fleet.subject(ASIDE, "*")],
                max_age: 7 * DAY,
                max_messages: 200,
                max_messages_per_subject: 20,
                ..base
            },
            LEADER => Config { subjects: vec![private], max_age: LEASE, max_messages_per_subject: 1, ..base },
            SNAPSHOTS => {
                Config { subjects: vec![format!("{private}.*")], discard: DiscardPolicy::New, ..base }
            }
            _ => Config { subjects: vec![private], discard: DiscardPolicy::New, deny_delete: true, ..base },
        }
    }

    /// Fails where the account will never take the stream as it is.
    pub(super) async fn check_account(&self, kind: &str) -> Result<(), BusError> {
        match self.jetstream.get_or_create_stream(self.stream_config(kind)).await {
            Err(error) if matches!(error.kind(), CreateStreamErrorKind::JetStream(it) if LASTING_REFUSALS.contains(&it.error_code())) => {
                Err(BusError::Setup(format!(
                    "NATS refuses the stream {}: {error}. Give --nats-max-size, within what the account may store",
                    self.fleet.stream(kind)
                )))
            }
            _ => Ok(()),
        }
    }

    /// An existing stream keeps its settings, except that it gains replicas.
    pub(super) async fn ensure_stream(&self, kind: &str) -> Stream {
        let attempt = async || -> Result<Stream, BusError> {
            let stream =
                self.jetstream.get_or_create_stream(self.stream_config(kind)).await.doing("create it")?;
            let config = &stream.cached_info().config;
            if config.num_replicas < self.replicas {
                let config = Config { num_replicas: self.replicas, ..config.clone() };
                self.jetstream.update_stream(config).await.doing("add replicas")?;
            }
            Ok(stream)
        };
        let mut retry = Retry::new();
        loop {
            match attempt().await {
                Ok(stream) => return stream,
                Err(error) => retry.wait(format!("stream {}: {error}", self.fleet.stream(kind))).await,
            }
        }
    }
}
