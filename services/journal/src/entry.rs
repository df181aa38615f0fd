//! Entries and the hash chain. These bytes are kept for ever; docs/journal.md describes them.

use uuid::Uuid;

use crate::error::Error;
use crate::files::{FORMAT, Fields};
use crate::hash::Hash;

/// The point just after an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// How many entries precede this point.
    pub number: u64,
    /// How many records precede it, which is the number of the last one.
    pub seq: u64,
    /// The last entry's time, in milliseconds since 1970.
    pub at: i64,
    pub hash: Hash,
}

impl Position {
    pub(crate) const BYTES: usize = 56;

    /// The start of a journal. Its hash ties the whole chain to the journal's id.
    pub fn origin(journal: Uuid) -> Self {
        Self { number: 0, seq: 0, at: 0, hash: Hash::of(&[journal.as_bytes()]) }
    }

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.number.to_be_bytes());
        out.extend(self.seq.to_be_bytes());
        out.extend(self.at.to_be_bytes());
        out.extend(self.hash.0);
    }

    pub(crate) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        Some(Self { number: fields.u64()?, seq: fields.u64()?, at: fields.i64()?, hash: fields.hash()? })
    }
}

/// One atomic append: at least one record, as bytes that the journal does not read.
/// Its hash always matches its content, because both ways to get one compute it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    previous: Hash,
    first_seq: u64,
    end: Position,
    bytes: Vec<u8>,
}

const HASH_BYTES: usize = 32;
const HEADER_BYTES: usize = 1 + 8 + 8 + 4 + 8 + HASH_BYTES;

impl Entry {
    pub fn after(previous: &Position, at: i64, records: u32, payload: &[u8]) -> Self {
        assert!(records > 0, "an entry is found by its records, so it needs one");
        let (number, first_seq) = (previous.number + 1, previous.seq + 1);
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len() + HASH_BYTES);
        bytes.push(FORMAT);
        bytes.extend(number.to_be_bytes());
        bytes.extend(first_seq.to_be_bytes());
        bytes.extend(records.to_be_bytes());
        bytes.extend(at.to_be_bytes());
        bytes.extend(previous.hash.0);
        bytes.extend_from_slice(payload);
        let hash = Hash::of(&[&bytes]);
        bytes.extend(hash.0);
        let end = Position { number, seq: previous.seq + u64::from(records), at, hash };
        Self { previous: previous.hash, first_seq, end, bytes }
    }

    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self, Error> {
        let Some((format, previous, first_seq, end)) = Self::parse(&bytes) else {
            return Err(Error::Damaged(format!("{} bytes do not make an entry", bytes.len())));
        };
        if Hash::of(&[&bytes[..bytes.len() - HASH_BYTES]]) != end.hash {
            return Err(Error::Damaged(format!("the entry at record {first_seq} does not match its hash")));
        }
        if format != FORMAT {
            return Err(Error::UnknownFormat {
                what: format!("the entry at record {first_seq}"),
                found: format,
            });
        }
        Ok(Self { previous, first_seq, end, bytes })
    }

    fn parse(bytes: &[u8]) -> Option<(u8, Hash, u64, Position)> {
        let (body, hash) = bytes.split_last_chunk()?;
        let mut fields = Fields(body);
        let [format] = fields.array()?;
        let (number, first_seq) = (fields.u64()?, fields.u64()?);
        let seq = first_seq.checked_add(fields.u32()?.checked_sub(1)?.into())?;
        let end = Position { number, seq, at: fields.i64()?, hash: Hash(*hash) };
        Some((format, fields.hash()?, first_seq, end))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn payload(&self) -> &[u8] {
        &self.bytes[HEADER_BYTES..self.bytes.len() - HASH_BYTES]
    }

    pub fn first_seq(&self) -> u64 {
        self.first_seq
    }

    pub fn end(&self) -> Position {
        self.end
    }

    pub fn follows(&self, position: &Position) -> bool {
        self.previous == position.hash
            && self.first_seq.checked_sub(1) == Some(position.seq)
            && self.end.number.checked_sub(1) == Some(position.number)
    }

    pub fn check_follows(&self, position: &Position) -> Result<(), Error> {
        if self.follows(position) {
            return Ok(());
        }
        let (first, last) = (self.first_seq, position.seq);
        Err(Error::Damaged(format!("the entry at record {first} does not follow from record {last}")))
    }
}
