//! Reads and decodes a journal while the caller applies it.

use std::sync::mpsc::sync_channel;
use std::thread;

use salve_journal::{Entry, Position};
use salve_proto::Timestamp;

use crate::{Batch, Error, Recorded};

/// Small batches cross between the threads together, and fewer records than this need no thread.
const HANDFUL: u64 = 4096;

/// Visits the batches after `start`, up to the head or the last that is no later than `until`.
pub(crate) fn each_batch(
    recorded: &impl Recorded,
    start: Position,
    until: Option<Timestamp>,
    mut visit: impl FnMut(&Entry, &Batch) -> Result<(), Error>,
) -> Result<(), Error> {
    let is_late = move |entry: &Entry| until.is_some_and(|until| entry.end().at > until.millis());
    let entries = recorded.entries_after(start).take_while(move |entry| !entry.as_ref().is_ok_and(is_late));
    let mut batches = entries.map(|entry| entry.and_then(|entry| Ok((Batch::decode(&entry)?, entry))));
    let mut take =
        |read: Result<(Batch, Entry), Error>| read.and_then(|(batch, entry)| visit(&entry, &batch));
    if recorded.head().seq.saturating_sub(start.seq) < HANDFUL {
        return batches.try_for_each(take);
    }
    thread::scope(|scope| {
        let (sender, handfuls) = sync_channel(1);
        scope.spawn(move || {
            let (mut handful, mut records) = (Vec::new(), 0);
            for read in batches {
                records += read.as_ref().map_or(HANDFUL, |(batch, _)| batch.records.len() as u64);
                handful.push(read);
                if records >= HANDFUL {
                    sender.send(std::mem::take(&mut handful)).ok()?;
                    records = 0;
                }
            }
            sender.send(handful).ok()
        });
        handfuls.into_iter().flatten().try_for_each(&mut take)
    })
}
