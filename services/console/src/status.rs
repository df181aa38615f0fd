//! The fleet in pages: however large it is, an answer holds a few rows of each list, the worst first.

use std::cmp::Reverse;
use std::collections::BTreeMap;

pub use salve_engine::status::{
    BudgetStatus, ClusterStatus, Clusters, IncidentStatus, Outlook, Page, PauseStatus, PoolStatus, Removal,
    ReservationStatus, TargetState,
};
use salve_engine::status::{Overview, Reason, Urgency, Window, full_name};
use salve_planner::{History, Outage};
use salve_proto::wire::{FLEET, Mode, Playbook, Reach, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Span, Target, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::asking::Asking;
use crate::campaigns::CampaignStatus;
pub use crate::lists::DEFAULT_LIMIT;
use crate::refusal::Refusal;
use crate::requests::Scope;

/// Telling how a target stands costs as much as deciding on it.
const OUTLOOKS_MAX: usize = 200;
/// A client's clock may be this far ahead.
const CLOCK_SKEW: Span = Span::minutes(1);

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
    pub refusals: Page<RefusedDisruption>,
    /// Those that have not ended.
    #[serde(default)]
    pub campaigns: Page<CampaignStatus>,
    /// While it is set, `time` stands still and every cluster counts as stale.
    #[serde(default)]
    pub outage: Option<Outage>,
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
pub struct RefusedDisruption {
    #[serde(flatten)]
    pub decision: Decision,
    /// Why the gate would refuse it now. Given for the first 200 rows.
    #[serde(default)]
    pub reason: Option<Reason>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StatusQuery {
    pub cluster: Option<String>,
    /// The fleet as the planner then saw it.
    pub at: Option<Timestamp>,
    /// Rows of each list: 50 by default.
    pub limit: Option<usize>,
    /// Rows to skip, in each list.
    pub offset: Option<usize>,
    /// Only the rows with this in a name, a cluster or a reason. The totals stay whole.
    pub search: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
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

type Open<'a> = (&'a Ruling, Timestamp, Urgency);

impl StatusQuery {
    pub fn run(&self, history: &History) -> Result<Status, Refusal> {
        self.run_within(history, &Clusters::default())
    }

    pub(crate) fn run_within(&self, history: &History, visible: &Clusters) -> Result<Status, Refusal> {
        if let Some(at) = self.at.filter(|at| *at > Timestamp::now() + CLOCK_SKEW) {
            return Err(Refusal::bad_request(format!("{at} has not come yet")));
        }
        let (engine, now) = history.engine_at(self.at)?;
        self.on(Asking { engine: &engine, now, visible }, None)
    }

    pub(crate) fn on(&self, asking: Asking, outage: Option<Outage>) -> Result<Status, Refusal> {
        let (Asking { engine, now, visible }, cluster) = (asking, self.cluster.as_deref());
        let within = visible.narrowed_to(cluster);
        let mut overview = engine.overview(now);
        narrow(&mut overview, &within, visible);
        if let Some(name) = cluster.filter(|_| overview.clusters.is_empty()) {
            return Err(Refusal::unknown_cluster(name));
        }
        let open =
            Vec::from_iter(engine.urgencies(now).filter(|(it, ..)| within.contains(&it.subject.cluster)));
        count_needs(&mut overview.clusters, &open);
        if let Some(outage) = &outage {
            for cluster in overview.clusters.iter_mut().filter(|cluster| cluster.fresh) {
                (cluster.fresh, cluster.stale_since) = (false, Some(outage.since));
            }
        }
        let mut campaigns = engine.campaigns(now);
        campaigns.retain(|it| {
            let is_in = |name: &str| it.clusters.is_empty() || it.clusters.iter().any(|own| own == name);
            it.ended.is_none() && cluster.is_none_or(is_in) && visible.contains_all(&it.clusters)
        });
        let pauses = overview.pauses.into_iter();
        let pauses = pauses.map(|pause| PauseInForce { resume: pause.reach.as_ref().map(scope), pause });
        let rows = window(self.search.as_deref(), self.offset, self.limit);
        let names = |cluster: &str, target: &Target| {
            rows.fits(&[cluster, &target.kind, &qualified(&target.namespace, &target.name)])
        };
        let refusals =
            worst(overview.refusals, &rows, |it| names(&it.cluster, &it.target), |it| Reverse(it.time));
        Ok(Status {
            time: overview.time,
            mode: overview.mode,
            outage,
            totals: totals(&overview.clusters, open.iter().map(|(.., urgency)| *urgency)),
            incidents: incident_page(open, &rows, asking),
            clusters: worst(overview.clusters, &rows, |it| rows.fits(&[&it.name]), trouble_in),
            pools: worst(
                overview.pools,
                &rows,
                |it| rows.fits(&[&it.cluster, &it.name]),
                |pool| (!pool.open, share(pool.unhealthy, pool.limit)),
            ),
            budgets: worst(
                overview.budgets,
                &rows,
                |it| rows.fits(&[&it.cluster, &it.name]),
                |budget| share(budget.unavailable, budget.limit),
            ),
            pauses: worst(
                pauses.collect(),
                &rows,
                |it| {
                    rows.fits(&[
                        &it.pause.scope,
                        &it.pause.reason,
                        it.pause.actor.as_deref().unwrap_or("kubectl"),
                    ])
                },
                |_| (),
            ),
            removed_by_others: worst(
                overview.removed_by_others,
                &rows,
                |it| names(&it.cluster, &it.target),
                |it| it.time,
            ),
            reservations: worst(
                overview.reservations,
                &rows,
                |it| names(&it.cluster, &it.target) || rows.fits(&[&it.holder, &it.reason]),
                |reservation| Reverse(reservation.since),
            ),
            refusals: with_present_reasons(refusals, asking),
            campaigns: worst(campaigns, &rows, |it| rows.fits(&[&it.name, &it.reason]), |it| it.failed),
        })
    }
}

fn window(search: Option<&str>, offset: Option<usize>, limit: Option<usize>) -> Window {
    Window::new(search.unwrap_or_default(), offset.unwrap_or(0), limit.unwrap_or(DEFAULT_LIMIT))
}

/// A pause of every cluster stays, since it is why nothing happens in these.
fn narrow(overview: &mut Overview, within: &Clusters, visible: &Clusters) {
    overview.clusters.retain(|cluster| within.contains(&cluster.name));
    overview.pools.retain(|pool| within.contains(&pool.cluster));
    overview.budgets.retain(|it| within.contains(&it.cluster) || it.cluster == FLEET && visible.is_all());
    overview.pauses.retain(|pause| pause.cluster.as_ref().is_none_or(|name| within.contains(name)));
    overview.reservations.retain(|reservation| within.contains(&reservation.cluster));
    overview.refusals.retain(|refusal| within.contains(&refusal.cluster));
    overview.removed_by_others.retain(|removal| within.contains(&removal.cluster));
}

fn with_present_reasons(refusals: Page<Decision>, asking: Asking) -> Page<RefusedDisruption> {
    let describe = |(row, decision): (usize, Decision)| {
        let Target { kind, namespace, name, .. } = &decision.target;
        let subject = Subject::new(Playbook::Gate, &decision.cluster, kind, namespace, name);
        let reason = (row < OUTLOOKS_MAX).then(|| asking.engine.outlook(&subject, asking.now).1.reason);
        RefusedDisruption { decision, reason: reason.flatten() }
    };
    Page { total: refusals.total, items: refusals.items.into_iter().enumerate().map(describe).collect() }
}

fn count_needs(clusters: &mut [ClusterStatus], open: &[Open]) {
    let mut needs = BTreeMap::<&str, u32>::new();
    for (ruling, ..) in open.iter().filter(|(.., urgency)| *urgency <= Urgency::AwaitingApproval) {
        *needs.entry(&ruling.subject.cluster).or_default() += 1;
    }
    for cluster in clusters {
        cluster.needs_person = needs.get(cluster.name.as_str()).copied().unwrap_or(0);
    }
}

fn trouble_in(cluster: &ClusterStatus) -> impl Ord + use<> {
    let is_hindered = !cluster.problems.is_empty() || cluster.no_executor_since.is_some();
    (!cluster.fresh, is_hindered, cluster.needs_person, cluster.incidents, cluster.nodes_not_ready)
}

impl IncidentQuery {
    pub fn on(self, asking: Asking) -> Result<Page<IncidentStatus>, Refusal> {
        let within = asking.visible.narrowed_to(self.cluster.as_deref());
        let open = asking.engine.urgencies(asking.now).filter(|(ruling, ..)| {
            within.contains(&ruling.subject.cluster)
                && self.guard.is_none_or(|guard| ruling.guard == Some(guard))
        });
        Ok(incident_page(open.collect(), &window(self.search.as_deref(), self.offset, self.limit), asking))
    }
}

/// The oldest first among equals, so that a row keeps its place while new ones arrive.
fn incident_page(mut open: Vec<Open>, rows: &Window, asking: Asking) -> Page<IncidentStatus> {
    open.retain(|(Ruling { subject, finding, action, guard, .. }, ..)| {
        let (action, guard) = (action.as_deref().unwrap_or_default(), guard.map_or("", Guard::as_str));
        rows.fits(&[
            &subject.name,
            &subject.namespace,
            &subject.kind,
            &subject.cluster,
            finding,
            action,
            guard,
        ])
    });
    let mut open =
        Vec::from_iter(open.into_iter().map(|(it, opened, urgency)| (urgency, opened, &it.subject)));
    let end = rows.offset.saturating_add(rows.limit).min(open.len());
    if end < open.len() {
        open.select_nth_unstable(end);
    }
    open[..end].sort_unstable();
    let mut outlooks = 0..OUTLOOKS_MAX;
    rows.page(open, |(.., subject)| {
        let mut now = outlooks.next().map(|_| asking.engine.outlook(subject, asking.now).1);
        if let Some(now) = &mut now {
            now.offers.retain(|offer| asking.visible.contains(&offer.cluster));
        }
        Some(IncidentStatus { now, ..asking.engine.incident(subject)? })
    })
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

fn worst<T, Badness: Ord>(
    mut items: Vec<T>,
    rows: &Window,
    fits: impl Fn(&T) -> bool,
    badness: impl Fn(&T) -> Badness,
) -> Page<T> {
    items.retain(fits);
    items.sort_by_key(|item| Reverse(badness(item)));
    rows.page(items, Some)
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
        Reach::Target(target) => (Some(&target.cluster), None, Some(full_name(target))),
    };
    Scope { all: false, cluster: cluster.map(ToString::to_string), policy, target }
}
