//! What the planners of a fleet share: the journal's stream, its snapshots, and the lease.

use std::sync::{Arc, RwLock};
use std::time::Duration;

use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::message::{PublishMessage, StreamMessage};
use async_nats::jetstream::stream::{Config, RawMessageError, RawMessageErrorKind, Stream};
use bytes::Bytes;
use uuid::Uuid;

use super::streams::{JOURNAL, LEADER, SNAPSHOTS, STREAMS};
use super::trouble::Trouble;
use super::{Doing, FeedWriter, Nats};
use crate::{BusError, MAX_BATCH_BYTES};

/// It outlasts the pause while JetStream replaces a lost node.
pub const LEASE: Duration = Duration::from_secs(10);

const JOURNAL_HEADER: &str = "Salve-Journal";
const WRITER_HEADER: &str = "Salve-Writer";
const SIZE_HEADER: &str = "Salve-Size";

#[derive(Clone)]
pub struct Shared {
    nats: Arc<Nats>,
    streams: Arc<RwLock<Arc<Streams>>>,
    /// Tells this process's entries from equal ones of another.
    writer: String,
    lease_trouble: Arc<Trouble>,
    journal_trouble: Arc<Trouble>,
}

struct Streams {
    journal: Stream,
    snapshots: Stream,
    leader: Stream,
}

/// An entry of the shared journal. Its number is its sequence in the stream.
pub struct Stored {
    pub journal: Uuid,
    pub bytes: Bytes,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Appended {
    Committed,
    /// The stream does not end where the writer thought.
    Fenced,
}

impl Streams {
    async fn ensure(nats: &Nats) -> Arc<Self> {
        let (journal, snapshots) = (nats.ensure_stream(JOURNAL).await, nats.ensure_stream(SNAPSHOTS).await);
        Arc::new(Self { journal, snapshots, leader: nats.ensure_stream(LEADER).await })
    }
}

impl Shared {
    pub(crate) async fn open(nats: Arc<Nats>) -> Result<Self, BusError> {
        // The events stream comes last, so that agents find all of them or none.
        for kind in STREAMS.into_iter().rev() {
            nats.check_account(kind).await?;
            nats.ensure_stream(kind).await;
        }
        let streams = Arc::new(RwLock::new(Streams::ensure(&nats).await));
        Ok(Self {
            nats,
            streams,
            writer: Uuid::new_v4().to_string(),
            lease_trouble: Arc::default(),
            journal_trouble: Arc::default(),
        })
    }

    /// Why this planner cannot write the lease or the journal.
    pub fn trouble(&self) -> Option<String> {
        self.lease_trouble.lasting().or_else(|| self.journal_trouble.lasting())
    }

    pub fn is_connected(&self) -> bool {
        self.nats.is_connected()
    }

    pub fn is_full(&self) -> bool {
        self.lease_trouble.is_lack_of_room() || self.journal_trouble.is_lack_of_room()
    }

    fn streams(&self) -> Arc<Streams> {
        self.streams.read().expect("no holder of the streams panics").clone()
    }

    /// Finds the streams again, in case they were lost or replaced.
    pub async fn refresh(&self) {
        let streams = Streams::ensure(&self.nats).await;
        *self.streams.write().expect("no holder of the streams panics") = streams;
    }

    pub fn feed(&self) -> FeedWriter {
        FeedWriter::new(self.nats.clone())
    }

    /// Takes or renews the lease, which then lasts [`LEASE`] from the call. False if another holds it.
    pub async fn claim(&self, holder: &str) -> Result<bool, BusError> {
        let claimed = self.lease_trouble.note(self.write_lease(holder, holder).await);
        if matches!(claimed, Ok(false)) {
            self.journal_trouble.clear();
        }
        claimed
    }

    pub async fn release(&self, holder: &str) -> Result<(), BusError> {
        self.write_lease(holder, "").await.map(drop)
    }

    async fn write_lease(&self, holder: &str, value: &str) -> Result<bool, BusError> {
        let stream = &self.streams().leader;
        let current = found(stream.get_last_raw_message_by_subject(&subject(stream)).await)?;
        if current.as_ref().is_some_and(|lease| !lease.payload.is_empty() && lease.payload != holder) {
            return Ok(false);
        }
        let message = PublishMessage::build()
            .payload(value.to_owned().into())
            .expected_last_subject_sequence(current.map_or(0, |lease| lease.sequence));
        self.nats.publish(subject(stream), message).await.doing("write the lease")?;
        Ok(true)
    }

    /// The numbers of the first and last entry. The stream is empty if the first is the greater.
    pub async fn bounds(&self) -> Result<(u64, u64), BusError> {
        let state = self.streams().journal.get_info().await.doing("read the journal stream")?.state;
        Ok((
            if state.messages == 0 { state.last_sequence + 1 } else { state.first_sequence },
            state.last_sequence,
        ))
    }

    pub async fn entry(&self, number: u64) -> Result<Option<Stored>, BusError> {
        let message = found(self.streams().journal.get_raw_message(number).await)?;
        let journal = |message: &StreamMessage| message.headers.get(JOURNAL_HEADER)?.as_str().parse().ok();
        Ok(message
            .map(|message| Stored { journal: journal(&message).unwrap_or_default(), bytes: message.payload }))
    }

    /// Stores entry `number` only if the stream ends just before it. After an error the entry may or may not
    /// be stored, and the same call finds out.
    pub async fn append(&self, number: u64, entry: &Stored) -> Result<Appended, BusError> {
        self.journal_trouble.note(self.append_once(number, entry).await)
    }

    async fn append_once(&self, number: u64, entry: &Stored) -> Result<Appended, BusError> {
        let stream = &self.streams().journal;
        let message = PublishMessage::build()
            .payload(entry.bytes.clone())
            .header(JOURNAL_HEADER, entry.journal.to_string())
            .header(WRITER_HEADER, self.writer.as_str())
            .expected_last_sequence(number - 1);
        let error = match self.nats.publish(subject(stream), message).await {
            Ok(_) => return Ok(Appended::Committed),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => error,
            Err(error) => return Err(error).doing("append to the journal stream"),
        };
        match found(stream.get_raw_message(number).await)? {
            Some(stored) => {
                let is_ours = stored.headers.get(WRITER_HEADER).is_some_and(|it| it.as_str() == self.writer);
                Ok(if is_ours && stored.payload == entry.bytes {
                    Appended::Committed
                } else {
                    Appended::Fenced
                })
            }
            None if self.bounds().await?.1 != number - 1 => Ok(Appended::Fenced),
            None => Err(error).doing("append to the journal stream"),
        }
    }

    /// Makes a stream that was never written begin at entry `first`.
    pub async fn begin_at(&self, first: u64) -> Result<(), BusError> {
        let config = self.streams().journal.cached_info().config.clone();
        self.nats.jetstream.delete_stream(&config.name).await.doing("replace the journal stream")?;
        let config = Config { first_sequence: Some(first), ..config };
        self.nats.jetstream.create_stream(config).await.map(drop).doing("replace the journal stream")
    }

    /// For a store that has no room for a snapshot. Until [`Shared::trim`] follows, no planner can start from nothing.
    pub async fn drop_before(&self, first: u64) -> Result<(), BusError> {
        let streams = self.streams();
        if self.snapshot(first).await?.is_none() {
            purge_before(&streams.journal, first).await?;
            streams.snapshots.purge().await.doing("drop the snapshots")?;
        }
        Ok(())
    }

    /// Stores the snapshot that precedes entry `first`, then drops everything older.
    pub async fn trim(&self, first: u64, snapshot: Bytes) -> Result<(), BusError> {
        let streams = self.streams();
        let name = snapshot_subject(&streams.snapshots, first);
        if self.snapshot(first).await?.is_none_or(|stored| stored != snapshot) {
            streams.snapshots.purge().filter(&name).await.doing("replace a snapshot")?;
            for part in snapshot.chunks(MAX_BATCH_BYTES) {
                let message = PublishMessage::build().payload(snapshot.slice_ref(part));
                let message = message.header(SIZE_HEADER, snapshot.len().to_string());
                self.nats.publish(name.clone(), message).await.doing("store a snapshot")?;
            }
            if self.snapshot(first).await?.is_none_or(|stored| stored != snapshot) {
                return Err("it does not read back the same").doing("store a snapshot");
            }
        }
        purge_before(&streams.journal, first).await?;
        match found(streams.snapshots.get_next_raw_message_by_subject(&name).await)? {
            Some(start) => purge_before(&streams.snapshots, start.sequence).await,
            None => Ok(()),
        }
    }

    /// The snapshot that precedes entry `first`, if it is whole.
    pub async fn snapshot(&self, first: u64) -> Result<Option<Vec<u8>>, BusError> {
        let stream = &self.streams().snapshots;
        let (name, mut from, mut snapshot) = (snapshot_subject(stream, first), 1, Vec::new());
        while let Some(part) =
            found(stream.raw_message_builder().sequence(from).next_by_subject(&name).send().await)?
        {
            snapshot.extend_from_slice(&part.payload);
            if part.headers.get(SIZE_HEADER).is_some_and(|size| size.as_str() == snapshot.len().to_string()) {
                return Ok(Some(snapshot));
            }
            from = part.sequence + 1;
        }
        Ok(None)
    }
}

pub(super) async fn purge_before<I>(stream: &Stream<I>, sequence: u64) -> Result<(), BusError> {
    // Asked to purge up to 1, NATS purges everything.
    if sequence > 1 {
        stream.purge().sequence(sequence).await.doing("trim a stream")?;
    }
    Ok(())
}

fn subject(stream: &Stream) -> String {
    stream.cached_info().config.subjects.first().cloned().unwrap_or_default()
}

fn snapshot_subject(stream: &Stream, first: u64) -> String {
    subject(stream).replace('*', &first.to_string())
}

pub(super) fn found(
    result: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, BusError> {
    match result {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        result => result.map(Some).doing("read from JetStream"),
    }
}
