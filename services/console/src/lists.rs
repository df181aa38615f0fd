//! The queries of the lists that only a running planner gives.

use salve_engine::status::{Bookmark, Clusters, DatabaseStatus, Found, MappedNode, Page, Window};
use salve_planner::{Activity, Handle, History, PastRequest};
use salve_proto::{Span, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::asking::Asking;
use crate::refusal::Refusal;

pub const DEFAULT_LIMIT: usize = 50;
const LIMIT_MAX: usize = 1000;
const ACTIVITY_SECONDS: std::ops::RangeInclusive<u64> = 60..=366 * 24 * 3600;

fn window(search: Option<&str>, offset: Option<usize>, limit: Option<usize>) -> Result<Window, Refusal> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=LIMIT_MAX => Ok(Window::new(search.unwrap_or_default(), offset.unwrap_or(0), limit)),
        _ => Err(Refusal::bad_request(format!("limit: give 1 to {LIMIT_MAX}"))),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TargetQuery {
    /// A part of a name. A target that is gone is found by its whole name only.
    search: String,
    cluster: Option<String>,
    /// The `next` of the answer before.
    after: Option<String>,
    /// 50 by default.
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Targets {
    /// Only without `after`: those that go by the very name or id, be they gone.
    exact: Vec<Found>,
    /// Machines, Nodes, workloads and pods.
    items: Vec<Found>,
    /// Null at the end. One answer reads at most 50,000 names, so there may be more after an empty one.
    next: Option<String>,
}

impl TargetQuery {
    pub async fn ask(self, planner: &Handle, visible: Clusters) -> Result<Targets, Refusal> {
        let window = window(Some(&self.search), None, self.limit)?;
        let (after, named) = match &self.after {
            Some(text) => {
                let wrong = |_| Refusal::bad_request("after: give the `next` of an earlier answer");
                (serde_json::from_str(text).map_err(wrong)?, Vec::new())
            }
            None => (
                Bookmark::default(),
                planner.explain(self.search, self.cluster.clone(), visible.clone()).await?,
            ),
        };
        let within = visible.narrowed_to(self.cluster.as_deref());
        let (items, next) = planner.read(move |engine, _| engine.search(&within, &window, &after)).await?;
        Ok(Targets {
            exact: named.into_iter().map(|it| Found { cluster: it.cluster, target: it.target }).collect(),
            items,
            next: next.as_ref().map(serde_json::to_string).transpose().map_err(Refusal::internal)?,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct MapQuery {
    cluster: String,
    /// A part of a Node's name or zone.
    search: Option<String>,
    offset: Option<usize>,
    /// 50 by default.
    limit: Option<usize>,
}

impl MapQuery {
    pub fn on(self, Asking { engine, visible, .. }: Asking) -> Result<Page<MappedNode>, Refusal> {
        let window = window(self.search.as_deref(), self.offset, self.limit)?;
        let nodes = visible.contains(&self.cluster).then(|| engine.nodes(&self.cluster, &window));
        nodes.flatten().ok_or_else(|| Refusal::unknown_cluster(&self.cluster))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct DatabaseQuery {
    cluster: Option<String>,
    /// KIND/NAMESPACE/NAME. `search`, `offset` and `limit` then apply to its members.
    target: Option<String>,
    /// A part of the kind, namespace, name or cluster.
    search: Option<String>,
    offset: Option<usize>,
    /// 50 by default.
    limit: Option<usize>,
}

impl DatabaseQuery {
    pub fn on(self, Asking { engine, now, visible }: Asking) -> Result<Page<DatabaseStatus>, Refusal> {
        let window = window(self.search.as_deref(), self.offset, self.limit)?;
        let within = visible.narrowed_to(self.cluster.as_deref());
        if self.target.is_none() && window.limit > DEFAULT_LIMIT {
            // A SafetyCheck's members are found among the pods of the namespaces that it covers.
            return Err(Refusal::bad_request(format!("limit: give 1 to {DEFAULT_LIMIT}")));
        }
        let Some(name) = &self.target else { return Ok(engine.databases(&within, &window, now)) };
        let items = engine.databases_named(name, &within, &window, now);
        Ok(Page { total: items.len(), items })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ActivityQuery {
    cluster: Option<String>,
    /// How far back: a day by default.
    seconds: Option<u64>,
}

impl ActivityQuery {
    pub fn run(self, history: &History, visible: &Clusters, now: Timestamp) -> Result<Activity, Refusal> {
        let seconds = self.seconds.unwrap_or(24 * 3600);
        if !ACTIVITY_SECONDS.contains(&seconds) {
            return Err(Refusal::bad_request("seconds: give from a minute to a year"));
        }
        Ok(history.activity(&visible.narrowed_to(self.cluster.as_deref()), Span::seconds(seconds), now)?)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RequestQuery {
    cluster: Option<String>,
    /// A part of the summary or the reason.
    search: Option<String>,
    /// A journal position.
    before: Option<u64>,
    /// 50 by default.
    limit: Option<usize>,
}

impl RequestQuery {
    pub fn run(self, history: &History, visible: &Clusters) -> Result<Vec<PastRequest>, Refusal> {
        let window = window(self.search.as_deref(), None, self.limit)?;
        let fits = |request: &PastRequest| window.fits(&[&request.summary, &request.reason]);
        Ok(history.requests(
            &visible.narrowed_to(self.cluster.as_deref()),
            self.before.unwrap_or(u64::MAX),
            window.limit,
            fits,
        )?)
    }
}
