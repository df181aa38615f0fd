//! Questions to a journal. They block, and give the same answers over HTTP and from a folder.

use std::collections::VecDeque;

use salve_engine::status::Clusters;
use salve_planner::{Error, Explanation, Handle, History};
use salve_proto::wire::qualified;
use salve_proto::{Decision, Guard, Known, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

const FIRST_STRETCH: u64 = 32;

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DecisionQuery {
    pub cluster: Option<String>,
    pub verdict: Option<Verdict>,
    pub guard: Option<Known<Guard>>,
    /// A name, NAMESPACE/NAME, KIND/NAMESPACE/NAME, a UID, or the id of a decision or an incident.
    pub target: Option<String>,
    pub since: Option<Timestamp>,
    /// A journal position.
    pub after: Option<u64>,
    /// Only this many, the latest.
    pub last: Option<usize>,
    /// A journal position.
    pub before: Option<u64>,
    /// The token's, which no query can widen.
    #[serde(skip)]
    pub visible: Clusters,
}

impl DecisionQuery {
    pub fn run<'a>(&'a self, history: &History) -> Box<dyn Iterator<Item = Result<Decision, Error>> + 'a> {
        match self.last.map(|count| self.latest(history, count)) {
            None => Box::new(self.between(history, self.after.unwrap_or(0), self.up_to())),
            Some(Ok(latest)) => Box::new(latest.into_iter().map(Ok)),
            Some(Err(error)) => Box::new(std::iter::once(Err(error))),
        }
    }

    fn up_to(&self) -> u64 {
        self.before.map_or(u64::MAX, |before| before.saturating_sub(1))
    }

    fn between(
        &self,
        history: &History,
        after: u64,
        up_to: u64,
    ) -> impl Iterator<Item = Result<Decision, Error>> + use<'_> {
        let is = |found: &Result<Decision, Error>, test: &dyn Fn(&Decision) -> bool| {
            found.as_ref().map_or(true, test)
        };
        let decisions =
            history.decisions(after).take_while(move |found| is(found, &|decision| decision.seq <= up_to));
        decisions.filter(move |found| is(found, &|decision| self.matches(decision)))
    }

    /// The journal reads forwards only, so this steps back from its head in stretches that double.
    fn latest(&self, history: &History, count: usize) -> Result<VecDeque<Decision>, Error> {
        let (floor, mut up_to, mut length) =
            (self.after.unwrap_or(0), history.head().seq.min(self.up_to()), FIRST_STRETCH);
        let mut latest = VecDeque::new();
        while latest.len() < count && floor < up_to {
            let (after, mut earlier) = (up_to.saturating_sub(length).max(floor), VecDeque::new());
            for decision in self.between(history, after, up_to) {
                earlier.push_back(decision?);
                if earlier.len() + latest.len() > count {
                    earlier.pop_front();
                }
            }
            earlier.append(&mut latest);
            (latest, up_to, length) = (earlier, after, length.saturating_mul(2));
        }
        Ok(latest)
    }

    pub fn matches(&self, decision: &Decision) -> bool {
        self.cluster.as_ref().is_none_or(|cluster| *cluster == decision.cluster)
            && self.visible.contains(&decision.cluster)
            && self.verdict.is_none_or(|verdict| verdict == decision.verdict)
            && self.guard.is_none_or(|Known(guard)| Some(guard) == decision.guard)
            && self.since.is_none_or(|since| since <= decision.time)
            && self.after.is_none_or(|after| after < decision.seq)
            && self.target.as_ref().is_none_or(|query| is_about(decision, query))
    }
}

fn is_about(decision: &Decision, query: &str) -> bool {
    let target = &decision.target;
    let is_named = |name: &str| name == target.name || name == qualified(&target.namespace, &target.name);
    is_named(query)
        || query == target.uid
        || query
            .split_once('/')
            .is_some_and(|(kind, name)| kind.eq_ignore_ascii_case(&target.kind) && is_named(name))
        || query.parse().is_ok_and(|id| [decision.id, decision.incident].contains(&id))
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExplainQuery {
    /// A name, NAMESPACE/NAME, KIND/NAMESPACE/NAME, a UID, or the id of a decision or an incident.
    pub target: String,
    pub cluster: Option<String>,
}

impl ExplainQuery {
    /// One for each target that fits.
    pub fn run(&self, history: &History) -> Result<Vec<Explanation>, Refusal> {
        self.require_known(history.explain(&self.target, self.cluster.as_deref())?)
    }

    pub(crate) async fn ask(&self, planner: &Handle, visible: Clusters) -> Result<Vec<Explanation>, Refusal> {
        let found = planner.explain(self.target.clone(), self.cluster.clone(), visible.clone()).await?;
        self.require_known(found).map_err(|refusal| refusal.within(&visible))
    }

    /// A misspelt name must not pass for a healthy target.
    fn require_known(&self, found: Vec<Explanation>) -> Result<Vec<Explanation>, Refusal> {
        if found.is_empty() { Err(Refusal::unknown_target(&self.target)) } else { Ok(found) }
    }
}
