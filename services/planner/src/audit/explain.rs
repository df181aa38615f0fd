//! One target: its incident, gathered through the index, and how it stands now.

use std::collections::{BTreeMap, BTreeSet};

use salve_engine::Engine;
use salve_engine::status::{Clusters, Outlook, Related, TargetState};
use salve_proto::wire::{Check, Input, Output, Record, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Outcome, Target, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::json::to_json;
use super::requests::PastRequest;
use super::summary;
use crate::error::Error;
use crate::history::{History, Records};
use crate::keys;

/// Of a longer incident, the latest are shown.
const TIMELINE_MAX: usize = 200;
const EVIDENCE_MAX: usize = 20;
const OTHER_INCIDENTS_MAX: usize = 50;
/// A name such as `web-0` may be in every namespace of every cluster.
const TARGETS_MAX: usize = 100;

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
    /// As they answer now, for a hold that stands. Else from the last decision, up to this one, that asked any.
    pub guards: Vec<GuardCheck>,
    pub commands: Vec<Sent>,
    /// What people asked for this target during the incident and just before it, oldest first.
    #[serde(default)]
    pub requests: Vec<PastRequest>,
    /// The last decision of each of the target's other incidents, the latest first.
    #[serde(default)]
    pub history: Vec<Decision>,
    #[serde(default)]
    pub related: Vec<Related>,
}

impl Explanation {
    /// For a planner that can neither lead nor follow.
    pub(crate) fn mark_as_old(&mut self, cause: &str) {
        let now = &mut self.now;
        now.message = format!("The planner is out of date ({cause}). When it last knew: {}", now.message);
        now.advice = "Mend the planner first: it decides nothing, and takes no request.".to_owned();
        (now.state, now.next_check, now.offers) = (TargetState::Unseen, None, Vec::new());
    }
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
    visible: Clusters,
    /// Each with the scopes in which its last repair was counted.
    decided: Vec<(Decided, Vec<Subject>)>,
}

/// One target of a search, as the engine sees it.
pub(crate) struct Match {
    subject: Subject,
    target: Target,
    now: Outlook,
    /// That of its open incident, which the engine knows even after retention has dropped the record.
    current: Option<Decision>,
    asked: Option<Decided>,
    related: Vec<Related>,
    is_by_id: bool,
}

impl Search {
    pub fn matches(self, engine: &Engine, now: Timestamp) -> Vec<Match> {
        let mut undecided =
            if self.is_by_id { Vec::new() } else { engine.find(&self.query, self.cluster.as_deref()) };
        undecided.retain(|subject| {
            self.visible.contains(&subject.cluster)
                && self.decided.iter().all(|(found, _)| found.ruling.subject != *subject)
        });
        let decided = self
            .decided
            .into_iter()
            .map(|(found, scopes)| (found.ruling.subject.clone(), Some(found), scopes));
        let describe = |(subject, asked, scopes): (_, _, Vec<_>)| {
            let (target, mut now) = engine.outlook(&subject, now);
            now.offers.retain(|offer| self.visible.contains(&offer.cluster));
            let mut related = engine.related(&subject, &scopes);
            related.retain(|other| self.visible.contains(&other.cluster));
            let current = engine.incident(&subject).map(|incident| incident.decision);
            Match { subject, target, now, current, asked, related, is_by_id: self.is_by_id }
        };
        let undecided = undecided.into_iter().map(|subject| (subject, None, Vec::new()));
        decided.chain(undecided).take(TARGETS_MAX).map(describe).collect()
    }
}

impl History {
    /// `query` is a name, `namespace/name`, either after `Kind/`, a UID, or a decision's or incident's id.
    /// There is one explanation for each target that it fits, up to 100, the most recently decided first.
    pub fn explain(&self, query: &str, cluster: Option<&str>) -> Result<Vec<Explanation>, Error> {
        let search = self.search(query, cluster, &Clusters::default())?;
        let (engine, now) = self.engine_at(None)?;
        self.explanations(search.matches(&engine, now), &Clusters::default())
    }

    pub(crate) fn search(
        &self,
        query: &str,
        cluster: Option<&str>,
        visible: &Clusters,
    ) -> Result<Search, Error> {
        let (query, mut records) = (query.trim(), self.records());
        let by_id = query.parse().map_or(Ok(None), |id| records.by_id(id))?;
        let is_by_id = by_id.is_some();
        let mut decided = by_id.map_or_else(|| records.by_name(query), |found| Ok(vec![found]))?;
        let within = visible.narrowed_to(cluster);
        decided.retain(|found| within.contains(&found.ruling.subject.cluster));
        let with_scopes =
            |found: Decided| records.scopes_of(found.ruling.incident).map(|scopes| (found, scopes));
        let decided = decided.into_iter().take(TARGETS_MAX).map(with_scopes).collect::<Result<_, _>>()?;
        let (query, cluster, visible) = (query.into(), cluster.map(Into::into), visible.clone());
        Ok(Search { query, cluster, is_by_id, visible, decided })
    }

    pub(crate) fn explanations(
        &self,
        matches: Vec<Match>,
        visible: &Clusters,
    ) -> Result<Vec<Explanation>, Error> {
        let mut records = self.records();
        matches.into_iter().filter_map(|matched| records.explain(matched, visible).transpose()).collect()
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

    fn scopes_of(&mut self, incident: Uuid) -> Result<Vec<Subject>, Error> {
        let counted = |ruling: &Ruling| {
            let futility = ruling.issued.iter().flat_map(|issued| &issued.claims.futility);
            Vec::from_iter(futility.map(|futility| futility.scope().clone()))
        };
        let last =
            self.latest(keys::id(incident), 1, |it| it.incident == incident && !counted(it).is_empty())?;
        Ok(last.first().map(|found| counted(&found.ruling)).unwrap_or_default())
    }

    /// The last decision of each of the subject's incidents but this one, the latest first.
    fn other_incidents(&mut self, subject: &Subject, own: Option<Uuid>) -> Result<Vec<Decision>, Error> {
        let (mut unread, mut found) = (BTreeSet::from_iter(self.find(keys::subject(subject))?), Vec::new());
        while let Some(seq) = unread.pop_last().filter(|_| found.len() < OTHER_INCIDENTS_MAX) {
            let Some(last) = self.ruling(seq)?.filter(|last| last.ruling.subject == *subject) else {
                continue;
            };
            for seq in self.find(keys::id(last.ruling.incident))? {
                unread.remove(&seq);
            }
            found.extend((Some(last.ruling.incident) != own).then(|| last.published()));
        }
        Ok(found)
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
    fn explain(&mut self, matched: Match, visible: &Clusters) -> Result<Option<Explanation>, Error> {
        let Match { subject, target, now, current, mut asked, related, is_by_id } = matched;
        if asked.is_none() {
            // A Node's name leads to its Machine, whose decisions go by another.
            asked = self.latest(keys::subject(&subject), 1, |ruling| ruling.subject == subject)?.pop();
        }
        let is_current =
            asked.as_ref().is_none_or(|it| current.as_ref().is_some_and(|now| now.id == it.ruling.id));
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
            if cited.len() < EVIDENCE_MAX && kept.contains(&seq) && self.is_visible(seq, visible)? {
                cited.insert(seq);
            }
        }
        let sent = timeline.iter().rev().filter(|found| found.ruling.command().is_some());
        let history = self.other_incidents(&subject, decision.as_ref().map(|decision| decision.incident))?;
        let began = timeline.last().map_or(u64::MAX, |first| first.seq);
        let since = history.iter().map(|other| other.seq).filter(|seq| *seq < began).max().unwrap_or(0);
        let end = timeline.first().filter(|last| is_by_id && last.ruling.verdict == Verdict::Resolve);
        let requests = self.requests_on(&subject, since, end.map_or(u64::MAX, |end| end.seq))?;
        let present_checks = now.reason.iter().filter(|_| is_current).map(|reason| &reason.checks);
        let checks =
            present_checks.chain(so_far().map(|found| &found.ruling.checks)).find(|it| !it.is_empty());
        let guards = checks.map_or_else(Vec::new, |checks| guards(checks));
        Ok(Some(Explanation {
            cluster: subject.cluster.to_string(),
            target: decision.as_ref().map_or(target, |decision| decision.target.clone()),
            now,
            decision,
            timeline: timeline.iter().rev().map(Decided::published).collect(),
            evidence: cited.into_iter().map(|seq| self.evidence(seq)).collect::<Result<_, _>>()?,
            commands: sent.map(|found| self.sent(found)).collect::<Result<_, _>>()?,
            guards,
            requests,
            history,
            related,
        }))
    }

    /// A database may span clusters, and a policy file is the whole fleet's.
    fn is_visible(&mut self, seq: u64, visible: &Clusters) -> Result<bool, Error> {
        Ok(visible.is_all()
            || match self.get(seq)?.1 {
                Record::Input(Input::Event { cluster, .. } | Input::View { cluster, .. }) => {
                    visible.contains(cluster)
                }
                Record::Input(Input::Disruption(asked)) => visible.contains(&asked.target.cluster),
                Record::Output(Output::Ruling(ruling)) => visible.contains(&ruling.subject.cluster),
                _ => false,
            })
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
fn guards(checks: &[Check]) -> Vec<GuardCheck> {
    let asked = checks.iter().map(|check| GuardCheck {
        guard: check.guard,
        state: match (check.overridden, check.passed) {
            (true, _) => GuardState::Overridden,
            (_, true) => GuardState::Passed,
            _ => GuardState::Held,
        },
        numbers: check.numbers.iter().map(|(name, number)| (name.to_string(), *number)).collect(),
    });
    let held = checks.last().filter(|last| !last.passed && !last.overridden);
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
