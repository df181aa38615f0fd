//! The storage that the core writes to and recovers from.

use salve_journal::{Entry, Journal, Key, Position, Reader, SnapshotSlot};
use uuid::Uuid;

use crate::error::Error;

pub trait Log {
    /// Returns once the entry is committed. Refuses one that does not follow the head.
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error>;

    /// Stores the state as of `at`, which is the head.
    fn save_snapshot(&mut self, at: &Position, state: &[u8]) -> Result<(), Error>;

    /// A place for the state as of the head, if this log lets another thread store it later.
    fn snapshot_slot(&mut self) -> Result<Option<SnapshotSlot>, Error> {
        Ok(None)
    }
}

pub trait Recorded {
    fn id(&self) -> Uuid;
    /// The origin, or the snapshot at which the kept entries begin.
    fn base(&self) -> Position;
    fn head(&self) -> Position;
    /// Oldest first.
    fn snapshots(&self) -> Vec<Position>;
    fn snapshot(&self, at: &Position) -> Result<Vec<u8>, Error>;
    fn entries_after(&self, position: Position) -> impl Iterator<Item = Result<Entry, Error>> + Send;
}

impl Log for Journal {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        Ok(Journal::append(self, entry, keys)?)
    }

    fn save_snapshot(&mut self, _: &Position, state: &[u8]) -> Result<(), Error> {
        Ok(Journal::save_snapshot(self, state)?)
    }

    fn snapshot_slot(&mut self) -> Result<Option<SnapshotSlot>, Error> {
        Ok(Some(Journal::snapshot_slot(self)?))
    }
}

/// A journal that takes a copy of entries that are safe elsewhere, and is synced after the last.
pub(crate) struct Copying<'a>(pub &'a mut Journal);

impl Log for Copying<'_> {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        Ok(self.0.append_unsynced(entry, keys)?)
    }

    fn save_snapshot(&mut self, _: &Position, state: &[u8]) -> Result<(), Error> {
        Ok(self.0.save_snapshot(state)?)
    }

    fn snapshot_slot(&mut self) -> Result<Option<SnapshotSlot>, Error> {
        Log::snapshot_slot(self.0)
    }
}

impl Recorded for Reader {
    fn id(&self) -> Uuid {
        Reader::id(self)
    }

    fn base(&self) -> Position {
        Reader::base(self)
    }

    fn head(&self) -> Position {
        Reader::head(self)
    }

    fn snapshots(&self) -> Vec<Position> {
        Reader::snapshots(self)
    }

    fn snapshot(&self, at: &Position) -> Result<Vec<u8>, Error> {
        Ok(Reader::snapshot(self, at)?)
    }

    fn entries_after(&self, position: Position) -> impl Iterator<Item = Result<Entry, Error>> + Send {
        self.entries(position).map(|entry| Ok(entry?))
    }
}

/// A log that lasts as long as the process, for `salve plan` and the simulator.
#[derive(Clone)]
pub struct MemoryLog {
    id: Uuid,
    entries: Vec<Entry>,
    snapshots: Vec<(Position, Vec<u8>)>,
}

impl MemoryLog {
    pub fn new(id: Uuid) -> Self {
        Self { id, entries: Vec::new(), snapshots: Vec::new() }
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }
}

impl Log for MemoryLog {
    fn append(&mut self, entry: &Entry, _: &[Key]) -> Result<(), Error> {
        if !entry.follows(&self.head()) {
            return Err(Error::Fenced);
        }
        self.entries.push(entry.clone());
        Ok(())
    }

    fn save_snapshot(&mut self, at: &Position, state: &[u8]) -> Result<(), Error> {
        if *at != self.head() {
            return Err(Error::Fenced);
        }
        self.snapshots.retain(|(older, _)| older != at);
        self.snapshots.push((*at, state.to_vec()));
        Ok(())
    }
}

impl Recorded for MemoryLog {
    fn id(&self) -> Uuid {
        self.id
    }

    fn base(&self) -> Position {
        Position::origin(self.id)
    }

    fn head(&self) -> Position {
        self.entries.last().map_or_else(|| self.base(), Entry::end)
    }

    fn snapshots(&self) -> Vec<Position> {
        self.snapshots.iter().map(|(position, _)| *position).collect()
    }

    fn snapshot(&self, at: &Position) -> Result<Vec<u8>, Error> {
        let found = self.snapshots.iter().find(|(position, _)| position == at);
        let missing = || Error::damaged(format!("there is no snapshot at record {}", at.seq));
        found.map(|(_, state)| state.clone()).ok_or_else(missing)
    }

    fn entries_after(&self, position: Position) -> impl Iterator<Item = Result<Entry, Error>> + Send {
        self.entries.iter().skip(position.number as usize).cloned().map(Ok)
    }
}
