//! Lets the engine work on one batch of a large step while the one before is being committed.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;

use salve_journal::{Entry, Key, Position, SnapshotSlot};
use salve_proto::Timestamp;

use crate::core::{Committed, Core};
use crate::error::Error;
use crate::log::Log;

/// Fewer inputs than this make about one batch, so there is nothing to overlap.
const LARGE_STEP: u64 = 2048;

/// Like [`Core::step`]: it returns only when every batch is committed.
pub(crate) fn step(core: &mut Core, now: Timestamp, log: &mut (impl Log + Send)) -> Result<Committed, Error> {
    if core.next_seq() - core.position().seq < LARGE_STEP {
        return core.step(now, log);
    }
    thread::scope(|scope| {
        let (sender, writes) = sync_channel(1);
        let writer = scope.spawn(move || {
            for write in writes {
                match write {
                    Write::Entry(entry, keys) => log.append(&entry, &keys)?,
                    Write::Snapshot(position, state) => log.save_snapshot(&position, &state)?,
                    Write::Slot(reply) => _ = reply.send(log.snapshot_slot()?),
                }
            }
            Ok(())
        });
        let step = core.step(now, &mut Queue(sender));
        writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(step)
    })
}

enum Write {
    Entry(Entry, Vec<Key>),
    Snapshot(Position, Vec<u8>),
    Slot(SyncSender<Option<SnapshotSlot>>),
}

/// It fails only after the writer has, whose error is the one that is returned.
struct Queue(SyncSender<Write>);

impl Log for Queue {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        self.0.send(Write::Entry(entry.clone(), keys.to_vec())).map_err(|_| Error::Stopped)
    }

    fn save_snapshot(&mut self, at: &Position, state: &[u8]) -> Result<(), Error> {
        self.0.send(Write::Snapshot(*at, state.to_vec())).map_err(|_| Error::Stopped)
    }

    fn snapshot_slot(&mut self) -> Result<Option<SnapshotSlot>, Error> {
        let (reply, slot) = sync_channel(1);
        self.0.send(Write::Slot(reply)).ok().and_then(|()| slot.recv().ok()).ok_or(Error::Stopped)
    }
}
