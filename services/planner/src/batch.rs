//! What the planner puts in a journal entry: a header, then the records.

use salve_journal::{Entry, Key, Position};
use salve_proto::wire::{Record, codec};
use salve_proto::{Name, Timestamp};
use serde::{Deserialize, Serialize};

use crate::compression::{compress, expand};
use crate::error::Error;
use crate::keys;
use crate::sources::Cursor;

/// A batch is closed once it is this large. With one more record it still fits a NATS message.
const FULL_BYTES: usize = 256 << 10;
/// A smaller one would gain little, and stays readable with any tool.
const COMPRESSED_FROM_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub rules: u32,
    /// A release that has those rules.
    pub release: Name,
    /// The engine had nothing more to decide after the last record.
    pub settled: bool,
    /// The hash of the snapshot that was taken just before this batch.
    pub snapshot: Option<[u8; 32]>,
    /// How far these clusters' events are now recorded.
    pub cursors: Vec<(Name, Cursor)>,
    /// The records are one compressed frame, which begins with the format.
    pub is_compressed: bool,
    /// A snapshot was taken just before this batch, and a later batch has its hash.
    pub awaits_snapshot: bool,
    /// The hash of the snapshot that was last awaited.
    pub awaited_snapshot: Option<[u8; 32]>,
}

#[derive(Debug)]
pub struct Batch {
    pub first_seq: u64,
    pub at: Timestamp,
    pub records: Vec<Record>,
    pub(crate) header: Header,
    /// Before compression.
    pub(crate) bytes: usize,
}

impl Header {
    pub fn follows_snapshot(&self) -> bool {
        self.snapshot.is_some() || self.awaits_snapshot
    }

    pub fn of(entry: &Entry) -> Result<Self, Error> {
        Ok(Self::split(entry)?.0)
    }

    fn split(entry: &Entry) -> Result<(Self, codec::Reader<'_>), Error> {
        let mut rest =
            codec::BATCH.open(entry.payload()).map_err(|cause| unreadable(entry.first_seq(), cause))?;
        let header = rest.take().map_err(|cause| unreadable(entry.first_seq(), cause))?;
        Ok((header, rest))
    }
}

fn unreadable(seq: u64, cause: impl ToString) -> Error {
    Error::unreadable(format!("record {seq} of the journal"), cause)
}

impl Batch {
    pub fn decode(entry: &Entry) -> Result<Self, Error> {
        let (header, mut rest) = Header::split(entry)?;
        let (first_seq, end) = (entry.first_seq(), entry.end());
        let written_by = |cause| format!("{cause} (release {} wrote it)", header.release);
        let mut bytes = entry.bytes().len();
        let plain;
        if header.is_compressed {
            let damaged = |cause| unreadable(first_seq, cause);
            plain = expand(rest.rest(), codec::MAX_BYTES).map_err(damaged)?;
            (rest, bytes) = (codec::BATCH.open(&plain).map_err(damaged)?, plain.len());
        }
        let mut records = Vec::new();
        for seq in first_seq..=end.seq {
            records.push(rest.take().map_err(|cause| unreadable(seq, written_by(cause)))?);
        }
        rest.finish().map_err(|cause| unreadable(end.seq, cause))?;
        Ok(Self { first_seq, at: Timestamp::from_millis(end.at), records, header, bytes })
    }

    pub fn numbered(&self) -> impl Iterator<Item = (u64, &Record)> {
        (self.first_seq..).zip(&self.records)
    }

    pub(crate) fn get(&self, seq: u64) -> Option<&Record> {
        self.records.get(usize::try_from(seq.checked_sub(self.first_seq)?).ok()?)
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        let mut found = Vec::new();
        for (seq, record) in self.numbered() {
            keys::add(seq, record, &mut found);
        }
        found
    }
}

/// A batch that is being filled.
pub(crate) struct Draft {
    pub header: Header,
    pub keys: Vec<Key>,
    pub records: u32,
    body: Vec<u8>,
}

impl Draft {
    pub fn new() -> Self {
        let release = Name::new_static(env!("CARGO_PKG_VERSION"));
        let header = Header {
            rules: salve_engine::RULES,
            release,
            settled: false,
            snapshot: None,
            cursors: Vec::new(),
            is_compressed: false,
            awaits_snapshot: false,
            awaited_snapshot: None,
        };
        Self { header, keys: Vec::new(), records: 0, body: codec::BATCH.begin() }
    }

    pub fn is_full(&self) -> bool {
        self.body.len() + self.header.cursors.len() * size_of::<(Name, Cursor)>() >= FULL_BYTES
    }

    pub fn push(&mut self, seq: u64, record: &Record) -> Result<(), Error> {
        codec::append(record, &mut self.body).map_err(|cause| unreadable(seq, cause))?;
        keys::add(seq, record, &mut self.keys);
        self.records += 1;
        Ok(())
    }

    pub fn advance(&mut self, cluster: &Name, cursor: Cursor) {
        match self.header.cursors.last_mut() {
            Some((last, old)) if last == cluster && old.incarnation == cursor.incarnation => *old = cursor,
            _ => self.header.cursors.push((cluster.clone(), cursor)),
        }
    }

    /// With what [`Batch::bytes`] will be.
    pub fn entry(&mut self, previous: &Position, at: Timestamp) -> Result<(Entry, usize), Error> {
        let failed = |cause| unreadable(previous.seq + 1, cause);
        self.header.is_compressed = self.body.len() >= COMPRESSED_FROM_BYTES;
        let mut payload = codec::BATCH.encode(&self.header).map_err(failed)?;
        if self.header.is_compressed {
            payload.extend(compress(&self.body).map_err(failed)?);
        } else {
            payload.extend_from_slice(&self.body[1..]);
        }
        let entry = Entry::after(previous, at.millis(), self.records, &payload);
        let bytes = if self.header.is_compressed { self.body.len() } else { entry.bytes().len() };
        Ok((entry, bytes))
    }
}
