//! Decides again on the recorded inputs, and compares.

use salve_journal::{Entry, Position};
use salve_proto::wire::{Note, Output, Record};
use salve_proto::{JournalHead, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::json::to_json;
use crate::batch::Batch;
use crate::error::Error;
use crate::fold::Fold;
use crate::history::{History, head_at};
use crate::log::Recorded;
use crate::read_ahead;

#[derive(Clone, Debug, Default)]
pub struct ReplayOptions {
    pub from: Option<Timestamp>,
    pub to: Option<Timestamp>,
    /// Every cluster is still replayed, because they share budgets and rates.
    pub cluster: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub records: u64,
    pub decisions: u64,
    pub first_seq: u64,
    pub last_seq: u64,
    pub head: JournalHead,
    pub difference: Option<Difference>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub seq: u64,
    pub time: Timestamp,
    pub recorded: Option<Value>,
    pub replayed: Option<Value>,
    /// The release that reproduces the record, if it was made under other rules.
    pub other_rules: Option<String>,
}

impl ReplayOptions {
    pub(super) fn has_begun(&self, at: Timestamp) -> bool {
        self.from.is_none_or(|from| at >= from)
    }

    pub(super) fn covers(&self, cluster: &str) -> bool {
        self.cluster.as_ref().is_none_or(|wanted| wanted == cluster)
    }

    /// The newest state that lies before the range.
    pub(super) fn start(&self, recorded: &impl Recorded) -> Result<Fold, Error> {
        match self.from {
            Some(from) => Fold::nearest(recorded, Some(Timestamp::from_millis(from.millis() - 1))),
            None => Fold::at_base(recorded),
        }
    }

    /// Reads from `start` to the end of the range.
    pub(super) fn each_batch(
        &self,
        recorded: &impl Recorded,
        start: Position,
        progress: &mut dyn FnMut(u64, u64),
        mut visit: impl FnMut(&Entry, &Batch),
    ) -> Result<(), Error> {
        let total = recorded.head().seq - start.seq;
        read_ahead::each_batch(recorded, start, self.to, |entry, batch| {
            visit(entry, batch);
            let done = entry.end().seq - start.seq;
            progress(done, total.max(done));
            Ok(())
        })
    }

    /// A misspelt cluster would otherwise pass any comparison.
    pub(super) fn check_cluster(&self, fold: &Fold, had_decisions: bool) -> Result<(), Error> {
        match &self.cluster {
            Some(cluster) if !had_decisions && fold.engine.views().all(|(name, _)| name != cluster) => {
                Err(Error::Unusable(format!("the journal knows no cluster named {cluster} in this range")))
            }
            _ => Ok(()),
        }
    }
}

impl History {
    pub fn replay(
        &self,
        options: &ReplayOptions,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Replay, Error> {
        replay(&self.reader, options, progress)
    }
}

/// `progress` is told how many records have been read, and of how many at most.
pub fn replay(
    recorded: &impl Recorded,
    options: &ReplayOptions,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<Replay, Error> {
    let mut fold = options.start(recorded)?;
    let head = head_at(recorded.id(), &recorded.head());
    let mut replay = Replay { records: 0, decisions: 0, first_seq: 0, last_seq: 0, head, difference: None };
    options.each_batch(recorded, fold.position, progress, |entry, batch| {
        let is_in_range = options.has_begun(batch.at);
        decide_again(&mut fold, entry, batch, |seq, recorded, replayed| {
            if is_in_range && recorded.into_iter().chain(replayed).any(|output| options.covers(cluster_of(output))) {
                replay.note(seq, batch, recorded, replayed);
            }
        });
        if is_in_range {
            let is_wanted = |record: &&Record| matches!(record, Record::Output(Output::Ruling(it)) if options.covers(&it.subject.cluster));
            replay.decisions += batch.records.iter().filter(is_wanted).count() as u64;
            replay.records += batch.records.len() as u64;
            replay.last_seq = entry.end().seq;
            replay.first_seq = replay.last_seq + 1 - replay.records;
        }
    })?;
    options.check_cluster(&fold, replay.decisions > 0)?;
    Ok(replay)
}

impl Replay {
    /// Keeps the first difference, unless other rules explain it and a later one has no such excuse.
    fn note(&mut self, seq: u64, batch: &Batch, recorded: Option<&Output>, replayed: Option<&Output>) {
        let other_rules =
            (batch.header.rules != salve_engine::RULES).then(|| batch.header.release.to_string());
        if self.difference.as_ref().is_none_or(|first| first.other_rules.is_some() && other_rules.is_none()) {
            let (recorded, replayed) = (recorded.map(to_json), replayed.map(to_json));
            self.difference = Some(Difference { seq, time: batch.at, recorded, replayed, other_rules });
        }
    }
}

/// Asks the engine wherever the planner asked it, and goes on from what was recorded.
pub(super) fn decide_again(
    fold: &mut Fold,
    entry: &Entry,
    batch: &Batch,
    mut differs: impl FnMut(u64, Option<&Output>, Option<&Output>),
) {
    for (seq, record) in batch.numbered() {
        if let Record::Output(recorded) = record {
            let replayed = fold.engine.decide(seq, batch.at);
            if replayed.as_ref() != Some(recorded) {
                differs(seq, Some(recorded), replayed.as_ref());
            }
        }
        fold.apply(seq, batch.at, record);
    }
    fold.close(entry, &batch.header.cursors);
    let next = entry.end().seq + 1;
    while let Some(extra) = batch.header.settled.then(|| fold.engine.decide(next, batch.at)).flatten() {
        differs(next, None, Some(&extra));
    }
}

fn cluster_of(output: &Output) -> &str {
    match output {
        Output::Ruling(ruling) => &ruling.subject.cluster,
        Output::Note(Note::Observed(result)) => &result.cluster,
        Output::Note(
            Note::Ended { subject, .. }
            | Note::Recovering { subject, .. }
            | Note::GateClosed(subject)
            | Note::GateCooling { pool: subject, .. }
            | Note::GateSettled(subject),
        ) => &subject.cluster,
    }
}
