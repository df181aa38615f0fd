//! One target: its incident, gathered through the index, and how it stands now.

use std::collections::{BTreeMap, BTreeSet};

use salve_engine::Engine;
use salve_engine::status::{Outlook, TargetState};
use salve_proto::wire::{Output, Record, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Outcome, Target, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::json::to_json;
use super::summary;
use crate::error::Error;
use crate::history::{History, Records};
use crate::keys;

/// Of a longer incident, the latest are shown.
const TIMELINE_MAX: usize = 200;
const EVIDENCE_MAX: usize = 20;

/// Why Salve did or did not act on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Explanation {
    pub cluster: String,
    pub target: Target,
    /// How it stands now, whichever decision was asked for.
    pub now: Outlook,
    /// The one that was asked for, or else the latest. Null if there has been none.
    pub decision: Option<Decision>,
    /// The incident's decisions, oldest first.
    pub timeline: Vec<Decision>,
    /// What the decision and those before it rest on, oldest first. For a name without an open incident, also
    /// what `now` rests on.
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

struct Decided {
    seq: u64,
    time: Timestamp,
    ruling: Box<Ruling>,
}

impl Decided {
    fn published(&self) -> Decision {
        self.ruling.published(self.seq, self.time)
    }
}

/// A query, with the decisions that the journal has for it.
pub(crate) struct Search {
    query: String,
    cluster: Option<String>,
    /// It names a decision or an incident, not a target.
    is_by_id: bool,
    decided: Vec<Decided>,
}

/// One target of a search, as the engine sees it.
pub(crate) struct Match {
    subject: Subject,
    target: Target,
    now: Outlook,
    /// That of its open incident, which the engine knows even after retention has dropped the record.
    current: Option<Decision>,
    asked: Option<Decided>,
    is_by_id: bool,
}

impl Search {
    pub fn matches(self, engine: &Engine, now: Timestamp) -> Vec<Match> {
        let mut undecided =
            if self.is_by_id { Vec::new() } else { engine.find(&self.query, self.cluster.as_deref()) };
        undecided.retain(|subject| self.decided.iter().all(|found| found.ruling.subject != *subject));
        let decided = self.decided.into_iter().map(|found| (found.ruling.subject.clone(), Some(found)));
        let describe = |(subject, asked)| {
            let (target, now) = engine.outlook(&subject, now);
            let current = engine.incident(&subject).map(|incident| incident.decision);
            Match { subject, target, now, current, asked, is_by_id: self.is_by_id }
        };
        decided.chain(undecided.into_iter().map(|subject| (subject, None))).map(describe).collect()
    }
}

impl History {
    /// `query` is a name, `namespace/name`, either after `Kind/`, a UID, or a decision's or incident's id.
    /// There is one explanation for each target that it fits, the most recently decided first.
    pub fn explain(&self, query: &str, cluster: Option<&str>) -> Result<Vec<Explanation>, Error> {
        let search = self.search(query, cluster)?;
        let (engine, now) = self.engine_at(None)?;
        self.explanations(search.matches(&engine, now))
    }

    pub(crate) fn search(&self, query: &str, cluster: Option<&str>) -> Result<Search, Error> {
        let (query, mut records) = (query.trim(), self.records());
        let by_id = query.parse().map_or(Ok(None), |id| records.by_id(id))?;
        let is_by_id = by_id.is_some();
        let mut decided = by_id.map_or_else(|| records.by_name(query), |found| Ok(vec![found]))?;
        decided.retain(|found| cluster.is_none_or(|cluster| found.ruling.subject.cluster == cluster));
        Ok(Search { query: query.into(), cluster: cluster.map(Into::into), is_by_id, decided })
    }

    pub(crate) fn explanations(&self, matches: Vec<Match>) -> Result<Vec<Explanation>, Error> {
        let mut records = self.records();
        matches.into_iter().filter_map(|matched| records.explain(matched).transpose()).collect()
    }
}

impl Records {
    fn find(&self, term: u64) -> Result<Vec<u64>, Error> {
        Ok(self.reader.find(term, 0, usize::MAX)?)
    }

    fn ruling(&mut self, seq: u64) -> Result<Option<Decided>, Error> {
        Ok(match self.get(seq)? {
            (time, Record::Output(Output::Ruling(ruling))) => {
                Some(Decided { seq, time, ruling: ruling.clone() })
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
    ) -> Result<Vec<Decided>, Error> {
        let seqs = self.find(term)?.into_iter().rev();
        let rulings = seqs.filter_map(|seq| self.ruling(seq).transpose());
        rulings
            .filter(|found| found.as_ref().map_or(true, |found| is_wanted(&found.ruling)))
            .take(limit)
            .collect()
    }

    fn by_id(&mut self, id: Uuid) -> Result<Option<Decided>, Error> {
        Ok(self.latest(keys::id(id), 1, |ruling| ruling.id == id || ruling.incident == id)?.pop())
    }

    /// Reads one decision for each target of that name, however many it has had.
    fn by_name(&mut self, query: &str) -> Result<Vec<Decided>, Error> {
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
            for seq in self.find(keys::subject(&found.ruling.subject))? {
                candidates.remove(&seq);
            }
            if fits(query, &found.ruling.subject) || found.ruling.uid.to_string() == query {
                fitting.push(found);
            }
        }
        Ok(fitting)
    }

    /// `None` for a name that the engine only counts by, and that is no target.
    fn explain(&mut self, matched: Match) -> Result<Option<Explanation>, Error> {
        let Match { subject, target, now, current, mut asked, is_by_id } = matched;
        if asked.is_none() {
            // A Node's name leads to its Machine, whose decisions go by another.
            asked = self.latest(keys::subject(&subject), 1, |ruling| ruling.subject == subject)?.pop();
        }
        let decision = asked.as_ref().map(Decided::published).or(current);
        if decision.is_none() && now.state == TargetState::Gone && target.uid.is_empty() {
            return Ok(None);
        }
        let timeline = match decision.as_ref().map(|decision| decision.incident) {
            Some(id) => self.latest(keys::id(id), TIMELINE_MAX, |ruling| ruling.incident == id)?,
            None => Vec::new(),
        };
        let up_to = asked.as_ref().map_or(0, |asked| asked.seq);
        let so_far = || asked.iter().chain(timeline.iter().filter(|found| found.seq < up_to));
        let present = now.evidence.iter().filter(|_| !is_by_id && now.state != TargetState::Incident);
        let kept = self.reader.base().seq + 1..=self.reader.head().seq;
        let mut cited = BTreeSet::new();
        for &seq in present.chain(so_far().flat_map(|found| &found.ruling.evidence)) {
            if cited.len() < EVIDENCE_MAX && kept.contains(&seq) {
                cited.insert(seq);
            }
        }
        let sent = timeline.iter().rev().filter(|found| found.ruling.command().is_some());
        Ok(Some(Explanation {
            cluster: subject.cluster.to_string(),
            target: decision.as_ref().map_or(target, |decision| decision.target.clone()),
            now,
            decision,
            timeline: timeline.iter().rev().map(Decided::published).collect(),
            evidence: cited.into_iter().map(|seq| self.evidence(seq)).collect::<Result<_, _>>()?,
            guards: so_far()
                .find(|found| !found.ruling.checks.is_empty())
                .map_or_else(Vec::new, |it| guards(&it.ruling)),
            commands: sent.map(|found| self.sent(found)).collect::<Result<_, _>>()?,
        }))
    }

    fn evidence(&mut self, seq: u64) -> Result<Evidence, Error> {
        let (time, record) = self.get(seq)?;
        Ok(Evidence { seq, time, summary: summary::of(record), record: to_json(record) })
    }

    fn sent(&mut self, found: &Decided) -> Result<Sent, Error> {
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
    let later =
        salve_engine::guard_order().skip_while(|guard| held.is_none_or(|held| held.guard != *guard)).skip(1);
    asked
        .chain(later.map(|guard| GuardCheck {
            guard,
            state: GuardState::NotReached,
            numbers: BTreeMap::new(),
        }))
        .collect()
}
