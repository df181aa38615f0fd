//! Reads and decodes a journal while the caller applies it.

use std::sync::mpsc::sync_channel;
use std::thread;

use salve_journal::{Entry, Position};
use salve_proto::Timestamp;

use crate::batch::Batch;
use crate::error::Error;
use crate::log::Recorded;

/// Small batches cross between the threads together, and fewer records than this need no thread.
const CHUNK_RECORDS: u64 = 4096;

/// Visits the batches after `start`, up to the head or the last that is no later than `until`.
pub(crate) fn each_batch(
    recorded: &impl Recorded,
    start: Position,
    until: Option<Timestamp>,
    mut visit: impl FnMut(&Entry, &Batch) -> Result<(), Error>,
) -> Result<(), Error> {
    let is_late = move |entry: &Entry| until.is_some_and(|until| entry.end().at > until.millis());
    let entries = recorded.entries_after(start).take_while(move |entry| !entry.as_ref().is_ok_and(is_late));
    let batches = entries.map(|entry| entry.and_then(|entry| Ok((Batch::decode(&entry)?, entry))));
    if recorded.head().seq.saturating_sub(start.seq) < CHUNK_RECORDS {
        for read in batches {
            let (batch, entry) = read?;
            visit(&entry, &batch)?;
        }
        return Ok(());
    }
    thread::scope(|scope| {
        let (sender, chunks) = sync_channel(1);
        scope.spawn(move || {
            let (mut chunk, mut records) = (Vec::new(), 0);
            for read in batches {
                records += read.as_ref().map_or(CHUNK_RECORDS, |(batch, _)| batch.records.len() as u64);
                chunk.push(read);
                if records >= CHUNK_RECORDS {
                    sender.send(std::mem::take(&mut chunk)).ok()?;
                    records = 0;
                }
            }
            sender.send(chunk).ok()
        });
        for read in chunks.into_iter().flatten() {
            let (batch, entry) = read?;
            visit(&entry, &batch)?;
        }
        Ok(())
    })
}
