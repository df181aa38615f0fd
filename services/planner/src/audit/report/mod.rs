//! What Salve did in a period, and what it prevented.
//!
//! The journal is read once. Beside the engine's own state, memory holds an entry for each open incident, and lists
//! of a fixed length.

mod durations;
pub mod figures;
mod observed;
mod offenders;
mod people;
mod repairs;
mod tally;

use salve_proto::Timestamp;

pub(crate) use self::durations::BOUNDS as DURATION_BOUNDS;
use self::figures::Report;
use self::people::People;
use self::tally::Tally;
use super::replay::ReplayOptions;
use crate::error::Error;
use crate::fold::Fold;
use crate::history::{History, head_at};
use crate::log::Recorded;

impl History {
    pub fn report(
        &self,
        since: Option<Timestamp>,
        until: Option<Timestamp>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Report, Error> {
        report(&self.reader, since, until, progress)
    }
}

/// Counts the records from `since` to `until`, as far as they are kept. `progress` is as for a replay.
pub fn report(
    recorded: &impl Recorded,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Report, Error> {
    let (range, head) =
        (ReplayOptions { from: since, to: until, cluster: None }, head_at(recorded.id(), &recorded.head()));
    let mut fold = match range.start(recorded) {
        Err(Error::BeforeHistory { .. }) => Fold::at_base(recorded)?,
        start => start?,
    };
    let kept = (fold.position.seq > 0).then(|| fold.time());
    if let Some((asked, kept)) = until.zip(kept).filter(|(asked, kept)| asked < kept) {
        return Err(Error::BeforeHistory { asked, kept });
    }
    let is_cut_short = kept.is_some_and(|kept| since.is_none_or(|since| since <= kept));
    let end = until.map_or(head.time, |until| until.min(head.time));
    let (mut tally, mut people) = (None, People::default());
    range.each_batch(recorded, fold.position, progress, |entry, batch| {
        entry.check_follows(&fold.position)?;
        if tally.is_none() && range.has_begun(batch.at) {
            let from = since.filter(|_| fold.position.seq > 0 && !is_cut_short).unwrap_or(batch.at);
            tally = Some(Tally::new(&fold.engine, from, end));
        }
        for (seq, record) in batch.numbered() {
            people.remember(batch.at, record);
            if let Some(tally) = &mut tally {
                people.count(batch.at, record);
                tally.count(&fold.engine, batch.at, record);
            }
            fold.apply(seq, batch.at, record)?;
        }
        fold.close(entry, &batch.header);
        Ok(())
    })?;
    let tally = tally.unwrap_or_else(|| Tally::new(&fold.engine, since.unwrap_or(end), end));
    let (overrides, requests) = people.finish();
    Ok(Report { journal: head.journal, is_cut_short, overrides, requests, ..tally.finish(&fold.engine) })
}
