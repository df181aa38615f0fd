//! Repairs, holds and escalations over time.

use std::collections::BTreeSet;

use salve_engine::status::Clusters;
use salve_proto::wire::{Output, Playbook, Record, Ruling};
use salve_proto::{Span, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::history::History;
use crate::keys;

const PERIODS: usize = 48;
/// Of a busier time, only the latest part is counted.
const EVENTS_READ_MAX: usize = 20_000;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// Set if the counts begin later than was asked: the journal does, or it holds too much to read at once.
    pub counted_since: Option<Timestamp>,
    /// Of equal length, oldest first.
    pub periods: Vec<Period>,
}

/// An incident counts once in each field, in the period in which that first happened to it.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Period {
    pub from: Timestamp,
    /// A disruptive step was sent.
    pub repairs: u32,
    /// One would have been, in observe mode.
    pub dry_runs: u32,
    pub held: u32,
    pub escalated: u32,
}

impl Period {
    fn count_for(&mut self, ruling: &Ruling) -> Option<&mut u32> {
        let disrupts = ruling.issued.as_ref().is_some_and(|issued| !issued.command.restorative);
        match ruling.verdict {
            Verdict::Escalate => Some(&mut self.escalated),
            _ if matches!(ruling.subject.playbook, Playbook::Gate | Playbook::Campaigns) => None,
            Verdict::Hold => Some(&mut self.held),
            Verdict::Act if disrupts && ruling.dry_run => Some(&mut self.dry_runs),
            Verdict::Act if disrupts => Some(&mut self.repairs),
            _ => None,
        }
    }
}

impl History {
    pub fn activity(&self, visible: &Clusters, lasts: Span, until: Timestamp) -> Result<Activity, Error> {
        let length = (lasts.as_seconds() * 1000 / PERIODS as i64).max(1000);
        // Periods begin at round times, so that the bars stand still between two looks.
        let start = (until.millis().div_euclid(length) + 1 - PERIODS as i64) * length;
        let from = |index: usize| Timestamp::from_millis(start + index as i64 * length);
        let mut periods =
            Vec::from_iter((0..PERIODS).map(|it| Period { from: from(it), ..Period::default() }));

        let (head, wanted) = (self.reader.head().seq, self.last_record_before(from(0))?);
        let mut after = wanted;
        let mut events = self.reader.find(keys::FEED, after, EVENTS_READ_MAX)?;
        while events.len() == EVENTS_READ_MAX && after + 1 < head {
            after = after.midpoint(head);
            events = self.reader.find(keys::FEED, after, EVENTS_READ_MAX)?;
        }
        let (mut records, mut counted) = (self.records(), BTreeSet::new());
        for seq in events {
            let (time, Record::Output(Output::Ruling(ruling))) = records.get(seq)? else { continue };
            let period = usize::try_from((time.millis() - start).div_euclid(length)).ok();
            if let Some(count) = period.and_then(|index| periods.get_mut(index)?.count_for(ruling))
                && visible.contains(&ruling.subject.cluster)
                && counted.insert((
                    ruling.incident,
                    ruling.verdict,
                    ruling.verdict == Verdict::Act && ruling.dry_run,
                ))
            {
                *count += 1;
            }
        }
        let is_cut = after < head && (after > wanted || after == self.reader.base().seq);
        Ok(Activity { counted_since: is_cut.then(|| self.time_of(after + 1)).transpose()?, periods })
    }

    fn last_record_before(&self, time: Timestamp) -> Result<u64, Error> {
        let (mut earlier, mut later) = (self.reader.base().seq, self.reader.head().seq + 1);
        while earlier + 1 < later {
            let middle = earlier.midpoint(later);
            if self.time_of(middle)? < time { earlier = middle } else { later = middle }
        }
        Ok(earlier)
    }

    fn time_of(&self, seq: u64) -> Result<Timestamp, Error> {
        Ok(Timestamp::from_millis(self.reader.entry(seq)?.end().at))
    }
}
