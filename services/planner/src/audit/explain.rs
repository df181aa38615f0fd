//! One target's incident, gathered through the index.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Output, Record, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Outcome, Target, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::{summary, to_json};
use crate::history::Records;
use crate::{Error, History, keys};

/// Of a longer incident, the latest are shown.
const TIMELINE_MAX: usize = 200;
const EVIDENCE_MAX: usize = 20;

/// Why Salve did or did not act on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub cluster: String,
    pub target: Target,
    pub incident: Uuid,
    /// The one that was asked for, or else the latest.
    pub decision: Decision,
    /// The incident's decisions, oldest first.
    pub timeline: Vec<Decision>,
    /// What the decision and those before it rest on, oldest first.
    pub evidence: Vec<Evidence>,
    /// From the last decision, up to this one, that asked any guard.
    pub guards: Vec<GuardCheck>,
    pub commands: Vec<Sent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    pub seq: u64,
    pub time: Timestamp,
    pub summary: String,
    /// As in an export.
    pub record: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GuardCheck {
    pub guard: Guard,
    pub state: GuardState,
    pub numbers: BTreeMap<String, i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum GuardState {
    Passed,
    Held,
    /// It would have held, but a person's request set it aside.
    Overridden,
    NotReached,
}

/// A command, and the last that was heard of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sent {
    pub decision: Uuid,
    pub time: Timestamp,
    pub action: String,
    pub outcome: Option<Outcome>,
}

struct Found {
    seq: u64,
    time: Timestamp,
    ruling: Box<Ruling>,
}

impl History {
    /// `query` is a name, `namespace/name`, either after `Kind/`, a UID, or a decision's or incident's id.
    /// There is one explanation for each target that it fits, the most recently decided first.
    pub fn explain(&self, query: &str, cluster: Option<&str>) -> Result<Vec<Explanation>, Error> {
        let (query, mut records) = (query.trim(), self.records());
        let mut found = match query.parse() {
            Ok(id) => Vec::from_iter(records.by_id(id)?),
            Err(_) => Vec::new(),
        };
        if found.is_empty() {
            found = records.by_name(query)?;
        }
        found.retain(|found| cluster.is_none_or(|cluster| found.ruling.subject.cluster == cluster));
        found.into_iter().map(|found| records.explain(found)).collect()
    }
}

impl Records {
    fn find(&self, term: u64) -> Result<Vec<u64>, Error> {
        Ok(self.reader.find(term, 0, usize::MAX)?)
    }

    fn ruling(&mut self, seq: u64) -> Result<Option<Found>, Error> {
        Ok(match self.get(seq)? {
            (time, Record::Output(Output::Ruling(ruling))) => {
                Some(Found { seq, time, ruling: ruling.clone() })
            }
            _ => None,
        })
    }

    /// The latest rulings under `term` that `is_wanted` accepts, newest first.
    fn latest(
        &mut self,
        term: u64,
        limit: usize,
        is_wanted: impl Fn(&Ruling) -> bool,
    ) -> Result<Vec<Found>, Error> {
        let seqs = self.find(term)?.into_iter().rev();
        let rulings = seqs.filter_map(|seq| self.ruling(seq).transpose());
        rulings
            .filter(|found| found.as_ref().map_or(true, |found| is_wanted(&found.ruling)))
            .take(limit)
            .collect()
    }

    fn by_id(&mut self, id: Uuid) -> Result<Option<Found>, Error> {
        Ok(self.latest(keys::id(id), 1, |ruling| ruling.id == id || ruling.incident == id)?.pop())
    }

    /// Reads one decision for each target of that name, however many it has had.
    fn by_name(&mut self, query: &str) -> Result<Vec<Found>, Error> {
        // A name may hold slashes itself, so each of the query's endings may be it.
        let names =
            [query].into_iter().chain(query.match_indices('/').take(3).map(|(at, _)| &query[at + 1..]));
        let mut candidates = BTreeSet::new();
        for name in names {
            candidates.extend(self.find(keys::name(name))?);
        }
        let mut fitting = Vec::new();
        while let Some(seq) = candidates.pop_last() {
            let Some(found) = self.ruling(seq)? else { continue };
            self.find(keys::subject(&found.ruling.subject))?
                .iter()
                .for_each(|seq| _ = candidates.remove(seq));
            if fits(query, &found.ruling.subject) || found.ruling.uid.to_string() == query {
                fitting.push(found);
            }
        }
        Ok(fitting)
    }

    fn explain(&mut self, asked: Found) -> Result<Explanation, Error> {
        let incident = asked.ruling.incident;
        let timeline = self.latest(keys::id(incident), TIMELINE_MAX, |ruling| ruling.incident == incident)?;
        let so_far = || [&asked].into_iter().chain(timeline.iter().filter(|found| found.seq < asked.seq));
        let mut cited = BTreeSet::new();
        for &seq in so_far().flat_map(|found| &found.ruling.evidence) {
            if cited.len() < EVIDENCE_MAX && seq > self.reader.base().seq {
                cited.insert(seq);
            }
        }
        let decision = asked.ruling.published(asked.seq, asked.time);
        let sent = timeline.iter().rev().filter(|found| found.ruling.command().is_some());
        Ok(Explanation {
            cluster: decision.cluster.clone(),
            target: decision.target.clone(),
            incident,
            decision,
            timeline: timeline
                .iter()
                .rev()
                .map(|found| found.ruling.published(found.seq, found.time))
                .collect(),
            evidence: cited.into_iter().map(|seq| self.evidence(seq)).collect::<Result<_, _>>()?,
            guards: so_far()
                .find(|found| !found.ruling.checks.is_empty())
                .map_or_else(Vec::new, |it| guards(&it.ruling)),
            commands: sent.map(|found| self.sent(found)).collect::<Result<_, _>>()?,
        })
    }

    fn evidence(&mut self, seq: u64) -> Result<Evidence, Error> {
        let (time, record) = self.get(seq)?;
        Ok(Evidence { seq, time, summary: summary::of(record), record: to_json(record) })
    }

    fn sent(&mut self, found: &Found) -> Result<Sent, Error> {
        let (decision, mut outcome) = (found.ruling.id, None);
        for seq in self.find(keys::id(decision))?.into_iter().filter(|&seq| seq > found.seq) {
            let (time, record) = self.get(seq)?;
            outcome = record.outcome(seq, time).filter(|outcome| outcome.decision == decision).or(outcome);
        }
        let action = found.ruling.action.as_deref().unwrap_or_default().to_owned();
        Ok(Sent { decision, time: found.time, action, outcome })
    }
}

fn fits(query: &str, subject: &Subject) -> bool {
    let is_named = |text: &str| text == subject.name || text == qualified(&subject.namespace, &subject.name);
    is_named(query)
        || query
            .split_once('/')
            .is_some_and(|(kind, rest)| kind.eq_ignore_ascii_case(&subject.kind) && is_named(rest))
}

/// The guards that were asked, then those that a hold kept from being asked.
fn guards(ruling: &Ruling) -> Vec<GuardCheck> {
    let asked = ruling.checks.iter().map(|check| GuardCheck {
        guard: check.guard,
        state: match (check.overridden, check.passed) {
            (true, _) => GuardState::Overridden,
            (_, true) => GuardState::Passed,
            _ => GuardState::Held,
        },
        numbers: check.numbers.iter().map(|(name, number)| (name.to_string(), *number)).collect(),
    });
    let held = ruling.checks.last().filter(|last| !last.passed && !last.overridden);
    let later = Guard::ALL.iter().filter(|guard| held.is_some_and(|held| **guard > held.guard));
    asked
        .chain(later.map(|&guard| GuardCheck {
            guard,
            state: GuardState::NotReached,
            numbers: BTreeMap::new(),
        }))
        .collect()
}
