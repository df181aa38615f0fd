//! Tells one Alertmanager which open incidents need a person.
//!
//! It sends the present state rather than changes, so a failed post, a restart or a takeover loses nothing.
//! Alertmanager notifies once for each set of labels, and those stay the same for the life of an incident.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use reqwest::{Client, Url};
use salve_planner::{Handle, Role};
use salve_proto::wire::{Ruling, qualified};
use salve_proto::{Decision, Guard, Span, Timestamp, Verdict};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Alertmanager keeps alerts in memory only, so they are sent again this often.
const RESEND_EVERY: Span = Span::seconds(30);
/// An alert outlives an outage of the planner up to this long, and so does not page again.
const LIFETIME: Span = Span::hours(24);
const ALERTS_PER_POST: usize = 500;

const ESCALATION: &str = "SalveEscalation";
const APPROVAL: &str = "SalveApprovalPending";

static FAILURES: LazyLock<Counter> = LazyLock::new(Counter::default);

type Words = BTreeMap<String, String>;
/// By labels, their annotations.
type Firing = BTreeMap<Words, Words>;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Posted<'a> {
    labels: &'a Words,
    annotations: &'a Words,
    /// Without it, Alertmanager takes the end for the start. It keeps the earliest that it is given.
    starts_at: Timestamp,
    ends_at: Timestamp,
}

#[derive(Deserialize)]
struct Listed {
    labels: Words,
    annotations: Words,
}

pub struct Alerts {
    planner: Handle,
    fleet: String,
    http: Client,
    endpoint: String,
    console: Option<Url>,
}

struct Sent {
    firing: Firing,
    seq: u64,
    at: Timestamp,
}

impl Alerts {
    /// Both URLs end in a slash.
    pub fn new(
        planner: Handle,
        fleet: &str,
        alertmanager: &Url,
        console: Option<&Url>,
    ) -> reqwest::Result<Self> {
        let http = crate::http_client::http_client(alertmanager).timeout(Duration::from_secs(20)).build()?;
        let endpoint = format!("{alertmanager}api/v2/alerts");
        Ok(Self { planner, fleet: fleet.into(), http, endpoint, console: console.cloned() })
    }

    pub fn register_metrics(registry: &mut Registry) {
        registry.register("salve_alert_failures", "Calls to Alertmanager that failed", FAILURES.clone());
    }

    pub async fn run(self, stop: CancellationToken) {
        let (mut told, mut is_failing) = (None, false);
        let tell = async {
            loop {
                let result = self.update(&mut told).await;
                if let Err(error) = &result {
                    FAILURES.inc();
                    if !is_failing {
                        tracing::warn!("cannot tell Alertmanager, and will keep trying: {error:#}");
                    }
                }
                is_failing = result.is_err();
                tokio::time::sleep(LOOK_EVERY).await;
            }
        };
        stop.run_until_cancelled(tell).await;
    }

    async fn update(&self, told: &mut Option<Sent>) -> anyhow::Result<()> {
        let (health, now) = (self.planner.health(), Timestamp::now());
        if health.role != Role::Leader {
            *told = None;
            return Ok(());
        }
        let told = match told {
            Some(told) => told,
            None => told.insert(Sent { firing: self.listed().await?, seq: 0, at: Timestamp::default() }),
        };
        let is_due = now - told.at >= RESEND_EVERY;
        if told.seq == health.seq && !is_due {
            return Ok(());
        }
        let firing = self.firing(&told.firing).await?;
        let resolved = told.firing.iter().filter(|(labels, _)| !firing.contains_key(*labels));
        let news = firing.iter().filter(|(labels, words)| is_due || told.firing.get(*labels) != Some(words));
        let post =
            |ends_at| move |(labels, annotations)| Posted { labels, annotations, starts_at: now, ends_at };
        let alerts: Vec<_> = resolved.map(post(now)).chain(news.map(post(now + LIFETIME))).collect();
        let posted = self.post(&alerts).await;
        if posted.is_ok() {
            *told = Sent { firing, seq: health.seq, at: if is_due { now } else { told.at } };
        } else {
            // Some may have arrived, and must be resolved in their turn.
            told.firing.extend(firing);
            told.at = Timestamp::default();
        }
        Ok(posted?)
    }

    async fn post(&self, alerts: &[Posted<'_>]) -> reqwest::Result<()> {
        for part in alerts.chunks(ALERTS_PER_POST) {
            self.http.post(&self.endpoint).json(part).send().await?.error_for_status()?;
        }
        Ok(())
    }

    /// What an earlier leader left firing.
    async fn listed(&self) -> reqwest::Result<Firing> {
        let filters =
            [format!("alertname=~\"{ESCALATION}|{APPROVAL}\""), format!("fleet=\"{}\"", self.fleet)];
        let request = self.http.get(&self.endpoint).query(&filters.map(|filter| ("filter", filter)));
        let listed: Vec<Listed> = request.send().await?.error_for_status()?.json().await?;
        Ok(listed.into_iter().map(|alert| (alert.labels, alert.annotations)).collect())
    }

    /// Each incident that needs a person now, and each that was announced and is still open and unanswered.
    async fn firing(&self, before: &Firing) -> Result<Firing, salve_planner::Error> {
        let mut announced = BTreeMap::<Uuid, Vec<Words>>::new();
        for labels in before.keys() {
            if let Some(incident) = labels.get("incident").and_then(|id| id.parse().ok()) {
                announced.entry(incident).or_default().push(labels.clone());
            }
        }
        let (current, mut announced) = self
            .planner
            .with_engine(move |engine, now| {
                let rulings = engine.rulings().map(|(ruling, _)| ruling).filter(|ruling| {
                    alert_name(ruling.verdict, ruling.guard).is_some()
                        || announced.contains_key(&ruling.incident)
                });
                let with_decision = |ruling: &Ruling| {
                    // Another guard may hold the step for a while, and its approval is then still wanted.
                    let may_await = ruling.guard == Some(Guard::Approval)
                        || ruling.verdict == Verdict::Hold && !engine.is_answered(ruling, now);
                    Some((engine.incident(&ruling.subject)?.decision, may_await))
                };
                let current: Vec<_> = rulings.filter_map(with_decision).collect();
                (current, announced)
            })
            .await?;
        let mut firing = Firing::new();
        for (decision, may_await) in &current {
            let mut earlier = announced.remove(&decision.incident).unwrap_or_default();
            earlier
                .retain(|labels| *may_await || labels.get("alertname").is_none_or(|name| name != APPROVAL));
            let is_new = |name: &&str| {
                earlier.iter().all(|labels| labels.get("alertname").is_none_or(|old| old != name))
            };
            let new = alert_name(decision.verdict, decision.guard)
                .filter(is_new)
                .map(|name| self.labels(name, decision));
            firing.extend(earlier.into_iter().chain(new).map(|labels| (labels, self.annotations(decision))));
        }
        Ok(firing)
    }

    fn labels(&self, name: &str, decision: &Decision) -> Words {
        words([
            ("alertname", name.into()),
            ("severity", if name == ESCALATION { "critical" } else { "warning" }.into()),
            ("fleet", self.fleet.clone()),
            ("cluster", decision.cluster.clone()),
            ("incident", decision.incident.to_string()),
            ("finding", decision.finding.clone()),
            ("policy", decision.policy.clone().unwrap_or_default()),
            ("kind", decision.target.kind.clone()),
            ("namespace", decision.target.namespace.clone()),
            ("name", decision.target.name.clone()),
        ])
    }

    fn annotations(&self, decision: &Decision) -> Words {
        let Decision { incident, target, cluster, finding, .. } = decision;
        let server = self.console.as_ref().map(|url| format!(" --server {url}")).unwrap_or_default();
        words([
            (
                "summary",
                format!(
                    "{} {} in {cluster}: {finding}",
                    target.kind,
                    qualified(&target.namespace, &target.name)
                ),
            ),
            ("description", decision.message.clone()),
            ("explain", format!("salve explain {incident}{server}")),
            (
                "console",
                self.console.as_ref().map(|url| format!("{url}#incident={incident}")).unwrap_or_default(),
            ),
        ])
    }
}

fn alert_name(verdict: Verdict, guard: Option<Guard>) -> Option<&'static str> {
    match (verdict, guard) {
        (Verdict::Escalate, _) => Some(ESCALATION),
        (Verdict::Hold, Some(Guard::Approval)) => Some(APPROVAL),
        _ => None,
    }
}

/// Alertmanager drops empty labels, so they are left out here too.
fn words<const N: usize>(pairs: [(&str, String); N]) -> Words {
    pairs
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| (name.into(), value))
        .collect()
}
