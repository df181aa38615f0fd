//! Decides again on the recorded inputs, and compares.

use salve_journal::{Entry, Position};
use salve_proto::wire::{Note, Output, Record};
use salve_proto::{JournalHead, Timestamp};
use serde::{Deserialize, Serialize};

use super::stretch::{Difference, Stretch, is_impossible};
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
    /// The first that other rules do not explain, or else the first of all.
    pub difference: Option<Difference>,
    pub stretches: Vec<Stretch>,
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
        mut visit: impl FnMut(&Entry, &Batch) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let total = recorded.head().seq - start.seq;
        read_ahead::each_batch(recorded, start, self.to, |entry, batch| {
            visit(entry, batch)?;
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
    let (mut fold, mut stretches) = (options.start(recorded)?, Vec::<Stretch>::new());
    options.each_batch(recorded, fold.position, progress, |entry, batch| {
        if !options.has_begun(batch.at) {
            return decide_again(&mut fold, entry, batch, |_, _, _, _| ());
        }
        let mut stretch = stretches.pop_if(|last| last.goes_on_with(batch)).unwrap_or_else(|| Stretch::beginning_with(batch));
        (stretch.last_seq, stretch.to) = (entry.end().seq, batch.at);
        decide_again(&mut fold, entry, batch, |fold, seq, recorded, replayed| {
            if recorded.into_iter().chain(replayed).any(|output| options.covers(cluster_of(output))) {
                let is_impossible = matches!(recorded, Some(Output::Ruling(it)) if is_impossible(it, fold.engine.decision_id(seq), fold.engine.mode()));
                stretch.note(seq, is_impossible, recorded, replayed);
            }
        })?;
        let is_wanted = |record: &&Record| matches!(record, Record::Output(Output::Ruling(it)) if options.covers(&it.subject.cluster));
        stretch.decisions += batch.records.iter().filter(is_wanted).count() as u64;
        stretches.push(stretch);
        Ok(())
    })?;
    let decisions = stretches.iter().map(|stretch| stretch.decisions).sum();
    options.check_cluster(&fold, decisions > 0)?;
    // Of equals, the last is taken.
    let gravest = stretches.iter().rev().max_by_key(|stretch| stretch.result);
    Ok(Replay {
        records: stretches.iter().map(|stretch| stretch.last_seq + 1 - stretch.first_seq).sum(),
        decisions,
        first_seq: stretches.first().map_or(0, |stretch| stretch.first_seq),
        last_seq: stretches.last().map_or(0, |stretch| stretch.last_seq),
        head: head_at(recorded.id(), &recorded.head()),
        difference: gravest.and_then(|stretch| stretch.difference.clone()),
        stretches,
    })
}

/// Asks the engine wherever the planner asked it, and goes on from what was recorded.
pub(super) fn decide_again(
    fold: &mut Fold,
    entry: &Entry,
    batch: &Batch,
    mut differs: impl FnMut(&Fold, u64, Option<&Output>, Option<&Output>),
) -> Result<(), Error> {
    for (seq, record) in batch.numbered() {
        if let Record::Output(recorded) = record {
            let mut replayed = fold.engine.decide(seq, batch.at);
            // The first release had no such fields, so their absence is no other decision.
            if let (1, Some(Output::Ruling(ruling))) = (batch.header.rules, &mut replayed) {
                (ruling.fault_since, ruling.resolution) = (None, None);
            }
            if replayed.as_ref() != Some(recorded) {
                differs(fold, seq, Some(recorded), replayed.as_ref());
            }
        }
        fold.apply(seq, batch.at, record)?;
    }
    fold.close(entry, &batch.header);
    let next = entry.end().seq + 1;
    while let Some(extra) = batch.header.settled.then(|| fold.engine.decide(next, batch.at)).flatten() {
        differs(fold, next, None, Some(&extra));
    }
    Ok(())
}

fn cluster_of(output: &Output) -> &str {
    match output {
        Output::Ruling(ruling) => &ruling.subject.cluster,
        Output::Note(Note::Observed(result)) => &result.cluster,
        Output::Note(
            Note::Ended { subject, .. }
            | Note::Recovering { subject, .. }
            | Note::Turn { subject, .. }
            | Note::PassedOver { subject, .. }
            | Note::Concluded { subject, .. }
            | Note::GateClosed(subject)
            | Note::GateCooling { pool: subject, .. }
            | Note::GateSettled(subject),
        ) => &subject.cluster,
    }
}
