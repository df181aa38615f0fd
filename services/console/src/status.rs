//! The fleet in pages: however large it is, an answer holds a few rows of each list, the worst first.

use std::cmp::Reverse;

use salve_engine::Engine;
pub use salve_engine::status::{
    BudgetStatus, ClusterStatus, IncidentStatus, Outlook, PauseStatus, PoolStatus, Removal,
    ReservationStatus, TargetState,
};
use salve_planner::History;
use salve_proto::wire::{FLEET, Mode, Reach, Ruling};
use salve_proto::{Decision, Guard, Span, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::campaigns::CampaignStatus;
use crate::refusal::Refusal;
use crate::requests::Scope;

pub const DEFAULT_LIMIT: usize = 50;
/// A client's clock may be this far ahead.
const CLOCK_SKEW: Span = Span::minutes(1);

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    /// How many there are, on all pages together.
    pub total: usize,
    pub items: Vec<T>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { total: 0, items: Vec::new() }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub time: Timestamp,
    /// The planner's `--mode`, which no policy can exceed.
    pub mode: Mode,
    pub totals: Totals,
    pub clusters: Page<ClusterStatus>,
    pub pools: Page<PoolStatus>,
    pub budgets: Page<BudgetStatus>,
    pub pauses: Page<PauseInForce>,
    pub incidents: Page<IncidentStatus>,
    /// The latest machines that something else removed while Salve held their repair.
    pub removed_by_others: Page<Removal>,
    #[serde(default)]
    pub reservations: Page<ReservationStatus>,
    /// The decisions that refuse a disruption which is still being asked for.
    #[serde(default)]
    pub refusals: Page<Decision>,
    /// Those that have not ended.
    #[serde(default)]
    pub campaigns: Page<CampaignStatus>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Totals {
    pub stale_clusters: u64,
    pub nodes: u64,
    pub nodes_not_ready: u64,
    pub pods: u64,
    pub databases: u64,
    /// This and the rest count open incidents, by their current decision.
    pub escalated: u64,
    pub awaiting_approval: u64,
    pub held: u64,
    pub acting: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct PauseInForce {
    #[serde(flatten)]
    pub pause: PauseStatus,
    /// The scope that ends it. Absent for a pause that was set with kubectl.
    pub resume: Option<Scope>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {
    pub cluster: Option<String>,
    /// The fleet as the planner then saw it.
    pub at: Option<Timestamp>,
    /// Rows of each list: 50 by default.
    pub limit: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct IncidentQuery {
    cluster: Option<String>,
    guard: Option<Guard>,
    /// A part of the target's name, namespace, kind or cluster, or of the finding, action or guard.
    search: Option<String>,
    offset: Option<usize>,
    /// 50 by default.
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    Escalated,
    AwaitingApproval,
    Acting,
    Held,
}

impl StatusQuery {
    pub fn run(&self, history: &History) -> Result<Status, Refusal> {
        if let Some(at) = self.at.filter(|at| *at > Timestamp::now() + CLOCK_SKEW) {
            return Err(Refusal::bad_request(format!("{at} has not come yet")));
        }
        let (engine, time) = history.engine_at(self.at)?;
        self.on(&engine, time)
    }

    pub(crate) fn on(&self, engine: &Engine, now: Timestamp) -> Result<Status, Refusal> {
        let mut overview = engine.overview(now);
        if let Some(name) = &self.cluster {
            overview.clusters.retain(|cluster| cluster.name == *name);
            if overview.clusters.is_empty() {
                return Err(Refusal::not_found(format!("no cluster is named {name}")));
            }
            overview.pools.retain(|pool| pool.cluster == *name);
            overview.budgets.retain(|budget| budget.cluster == *name || budget.cluster == FLEET);
            overview.reservations.retain(|reservation| reservation.cluster == *name);
            overview.refusals.retain(|refusal| refusal.cluster == *name);
            overview.removed_by_others.retain(|removal| removal.cluster == *name);
        }
        let mut campaigns = engine.campaigns(now);
        let is_in_cluster = |it: &CampaignStatus| {
            self.cluster.as_ref().is_none_or(|name| it.clusters.is_empty() || it.clusters.contains(name))
        };
        campaigns.retain(|campaign| campaign.ended.is_none() && is_in_cluster(campaign));
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let incidents =
            IncidentQuery { cluster: self.cluster.clone(), limit: self.limit, ..Default::default() };
        let pauses = overview
            .pauses
            .into_iter()
            .map(|pause| PauseInForce { resume: pause.reach.as_ref().map(scope), pause });
        Ok(Status {
            time: overview.time,
            mode: overview.mode,
            totals: totals(&overview.clusters, incidents.matching(engine).map(|(ruling, _)| urgency(ruling))),
            clusters: worst(overview.clusters, limit, |cluster| {
                let is_hindered = !cluster.problems.is_empty() || cluster.no_executor_since.is_some();
                (!cluster.fresh, is_hindered, cluster.incidents, cluster.nodes_not_ready)
            }),
            pools: worst(overview.pools, limit, |pool| (!pool.open, share(pool.unhealthy, pool.limit))),
            budgets: worst(overview.budgets, limit, |budget| share(budget.unavailable, budget.limit)),
            pauses: worst(pauses.collect(), limit, |_| ()),
            incidents: incidents.on(engine),
            removed_by_others: worst(overview.removed_by_others, limit, |removal| removal.time),
            reservations: worst(overview.reservations, limit, |reservation| Reverse(reservation.since)),
            refusals: worst(overview.refusals, limit, |refusal| Reverse(refusal.time)),
            campaigns: worst(campaigns, limit, |campaign| campaign.failed),
        })
    }
}

impl IncidentQuery {
    /// The oldest first among equals, so that a row keeps its place while new ones arrive.
    pub fn on(&self, engine: &Engine) -> Page<IncidentStatus> {
        let mut found: Vec<_> = self
            .matching(engine)
            .map(|(ruling, opened)| (urgency(ruling), opened, &ruling.subject))
            .collect();
        let (total, offset) = (found.len(), self.offset.unwrap_or(0));
        let end = offset.saturating_add(self.limit.unwrap_or(DEFAULT_LIMIT));
        if end < total {
            found.select_nth_unstable(end);
            found.truncate(end);
        }
        found.sort_unstable();
        let items = found.into_iter().skip(offset).filter_map(|(_, _, subject)| engine.incident(subject));
        Page { total, items: items.collect() }
    }

    fn matching<'a>(&self, engine: &'a Engine) -> impl Iterator<Item = (&'a Ruling, Timestamp)> {
        engine.rulings().filter(|(ruling, _)| {
            let subject = &ruling.subject;
            let words = [&subject.name, &subject.namespace, &subject.kind, &subject.cluster, &ruling.finding];
            let mut words = words
                .into_iter()
                .chain(&ruling.action)
                .map(AsRef::as_ref)
                .chain(ruling.guard.map(Guard::as_str));
            self.cluster.as_ref().is_none_or(|cluster| subject.cluster == *cluster)
                && self.guard.is_none_or(|guard| ruling.guard == Some(guard))
                && self.search.as_ref().is_none_or(|part| words.any(|word: &str| word.contains(part)))
        })
    }
}

fn urgency(ruling: &Ruling) -> Urgency {
    match (ruling.verdict, ruling.guard) {
        (Verdict::Hold, Some(Guard::Approval)) => Urgency::AwaitingApproval,
        (Verdict::Hold, _) => Urgency::Held,
        (Verdict::Act, _) => Urgency::Acting,
        _ => Urgency::Escalated,
    }
}

fn totals(clusters: &[ClusterStatus], incidents: impl Iterator<Item = Urgency>) -> Totals {
    let mut totals = Totals::default();
    for cluster in clusters {
        totals.stale_clusters += u64::from(!cluster.fresh);
        totals.nodes += u64::from(cluster.nodes);
        totals.nodes_not_ready += u64::from(cluster.nodes_not_ready);
        totals.pods += u64::from(cluster.pods);
        totals.databases += u64::from(cluster.databases);
    }
    for urgency in incidents {
        *match urgency {
            Urgency::Escalated => &mut totals.escalated,
            Urgency::AwaitingApproval => &mut totals.awaiting_approval,
            Urgency::Acting => &mut totals.acting,
            Urgency::Held => &mut totals.held,
        } += 1;
    }
    totals
}

fn worst<T, Badness: Ord>(mut items: Vec<T>, limit: usize, badness: impl Fn(&T) -> Badness) -> Page<T> {
    let total = items.len();
    items.sort_by_key(|item| Reverse(badness(item)));
    items.truncate(limit);
    Page { total, items }
}

/// In thousandths. A limit of zero is spent from the start.
fn share(used: u32, limit: u32) -> u64 {
    (u64::from(used) * 1000).checked_div(limit.into()).unwrap_or(1000 + u64::from(used))
}

fn scope(reach: &Reach) -> Scope {
    let (cluster, policy, target) = match reach {
        Reach::Fleet => return Scope { all: true, ..Scope::default() },
        Reach::Cluster(cluster) => (Some(cluster), None, None),
        Reach::Policy { cluster, name } => (cluster.as_ref(), Some(name.to_string()), None),
        Reach::Target(target) => {
            let name = salve_proto::wire::qualified(&target.namespace, &target.name);
            (Some(&target.cluster), None, Some(format!("{}/{name}", target.kind)))
        }
    };
    Scope { all: false, cluster: cluster.map(ToString::to_string), policy, target }
}
