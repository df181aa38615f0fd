//! When snapshots are taken. A large one is written by a thread of its own, while the planner goes on deciding.

use std::panic::resume_unwind;
use std::thread::{self, JoinHandle};

use salve_journal::{Entry, Hash};
use salve_proto::{Span, Timestamp};

use crate::batch::Header;
use crate::error::Error;
use crate::fold::Fold;
use crate::log::Log;

pub(crate) const CHECKPOINT_BYTES: u64 = 32 << 20;
pub(crate) const CHECKPOINT_AGE: Span = Span::hours(24);
/// Fewer are written in about 10 ms.
const ASIDE_FROM_OBJECTS: usize = 20_000;

pub(crate) struct Checkpoints {
    pub every_bytes: u64,
    pub every: Span,
    pub aside_from_objects: usize,
    /// A large state is saved less often.
    last_size: u64,
    /// Before compression, which is what a restart has to apply.
    bytes_since: u64,
    /// The time of the first batch since the last one. An idle journal needs no more.
    changed_at: Option<Timestamp>,
    writing: Option<JoinHandle<Result<Written, Error>>>,
}

struct Written {
    hash: Hash,
    size: u64,
}

impl Written {
    fn of(state: &[u8]) -> Self {
        Self { hash: Hash::of(&[state]), size: state.len() as u64 }
    }
}

impl Checkpoints {
    pub fn after(fold: &Fold) -> Self {
        Self {
            every_bytes: CHECKPOINT_BYTES,
            every: CHECKPOINT_AGE,
            aside_from_objects: ASIDE_FROM_OBJECTS,
            last_size: fold.restored_bytes,
            bytes_since: 0,
            changed_at: None,
            writing: None,
        }
    }

    pub fn count(&mut self, entry: &Entry, header: &Header, bytes: usize) {
        if header.follows_snapshot() {
            (self.bytes_since, self.changed_at) = (0, None);
        } else if header.awaited_snapshot.is_none() {
            self.changed_at.get_or_insert(Timestamp::from_millis(entry.end().at));
        }
        self.bytes_since += bytes as u64;
    }

    /// Nothing has been applied since the state was restored, so its snapshot is there already.
    pub fn is_at_one(&self) -> bool {
        self.bytes_since == 0
    }

    pub fn bytes_left(&self) -> u64 {
        let allowed = self.every_bytes.max(self.last_size);
        if self.writing.is_some() { u64::MAX } else { allowed.saturating_sub(self.bytes_since) }
    }

    pub fn make_due(&mut self) {
        self.changed_at = Some(Timestamp::default());
    }

    pub fn due_at(&self) -> Option<Timestamp> {
        self.changed_at.filter(|_| self.writing.is_none()).map(|changed_at| changed_at + self.every)
    }

    pub fn is_due(&self, at: Timestamp) -> bool {
        self.due_at().is_some_and(|due| due <= at || self.bytes_left() == 0)
    }

    /// Returns its hash, unless it is still being written.
    pub fn save(&mut self, fold: &Fold, log: &mut impl Log) -> Result<Option<Hash>, Error> {
        self.finish()?;
        let frozen = fold.freeze()?;
        let slot = if frozen.objects() >= self.aside_from_objects { log.snapshot_slot()? } else { None };
        let Some(slot) = slot else {
            let state = frozen.into_bytes()?;
            log.save_snapshot(&fold.position, &state)?;
            return Ok(Some(self.note(Written::of(&state))));
        };
        let keep_every = self.every.into();
        self.writing = Some(thread::spawn(move || {
            let state = frozen.into_bytes()?;
            slot.fill(&state, keep_every)?;
            Ok(Written::of(&state))
        }));
        Ok(None)
    }

    /// The hash of the one that was being written, once, if that is done.
    pub fn poll(&mut self) -> Result<Option<Hash>, Error> {
        if self.writing.as_ref().is_some_and(JoinHandle::is_finished) { self.finish() } else { Ok(None) }
    }

    /// The same, after waiting for it.
    pub fn finish(&mut self) -> Result<Option<Hash>, Error> {
        let Some(writing) = self.writing.take() else { return Ok(None) };
        let written = writing.join().unwrap_or_else(|panic| resume_unwind(panic))?;
        Ok(Some(self.note(written)))
    }

    fn note(&mut self, written: Written) -> Hash {
        self.last_size = written.size;
        written.hash
    }
}

impl Drop for Checkpoints {
    /// The next core may begin another, or the folder's lock may be given up.
    fn drop(&mut self) {
        if let Some(Ok(Err(error))) = self.writing.take().map(JoinHandle::join) {
            tracing::warn!("a snapshot was not written: {error}");
        }
    }
}
