//! Tells one Alertmanager which open incidents need a person.
//!
//! It sends the present state rather than changes, so a failed post, a restart or a takeover loses nothing.
//! Alertmanager notifies once for each set of labels, and those stay the same for the life of an incident,
//! unless it becomes graver.

mod client;
mod content;

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::registry::Registry;
use reqwest::Url;
use salve_planner::{Handle, Role};
use salve_proto::wire::Ruling;
use salve_proto::{Span, Timestamp};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

pub use self::client::Alertmanager;
use self::client::{Posted, Words};
use self::content::{APPROVAL, ESCALATION, alert_name};

const LOOK_EVERY: Duration = Duration::from_secs(2);
/// Alertmanager keeps alerts in memory only, so they are sent again this often.
const RESEND_EVERY: Span = Span::seconds(30);
/// An alert outlives an outage of the planner up to this long, and so does not page again.
const LIFETIME: Span = Span::hours(24);

static FAILURES: LazyLock<Counter> = LazyLock::new(Counter::default);

/// By labels, their annotations.
type Firing = BTreeMap<Words, Words>;

pub struct Alerts {
    planner: Handle,
    fleet: String,
    alertmanager: Alertmanager,
    console: Option<Url>,
}

struct Sent {
    firing: Firing,
    seq: u64,
    at: Timestamp,
}

impl Alerts {
    /// `console` ends in a slash.
    pub fn new(planner: Handle, fleet: &str, alertmanager: Alertmanager, console: Option<&Url>) -> Self {
        Self { planner, fleet: fleet.into(), alertmanager, console: console.cloned() }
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
        let firing = self.firing(&told.firing, is_due).await?;
        let resolved = told.firing.iter().filter(|(labels, _)| !firing.contains_key(*labels));
        let news = firing.iter().filter(|(labels, words)| is_due || told.firing.get(*labels) != Some(words));
        let post =
            |ends_at| move |(labels, annotations)| Posted { labels, annotations, starts_at: now, ends_at };
        let alerts: Vec<_> = resolved.map(post(now)).chain(news.map(post(now + LIFETIME))).collect();
        let posted = self.alertmanager.post(&alerts).await;
        if posted.is_ok() {
            *told = Sent { firing, seq: health.seq, at: if is_due { now } else { told.at } };
        } else {
            // Some may have arrived, and must be resolved in their turn.
            told.firing.extend(firing);
            told.at = Timestamp::default();
        }
        posted
    }

    /// What an earlier leader left firing.
    async fn listed(&self) -> anyhow::Result<Firing> {
        let matchers =
            [format!("alertname=~\"{ESCALATION}|{APPROVAL}\""), format!("fleet=\"{}\"", self.fleet)];
        let listed = self.alertmanager.list(matchers).await?;
        Ok(listed.into_iter().map(|alert| (alert.labels, alert.annotations)).collect())
    }

    /// Each incident that needs a person now, and each that was announced and is still open and unanswered.
    /// Labels cost an assessment on the planner's thread, so those of an announced alert wait for a `review`.
    async fn firing(&self, before: &Firing, review: bool) -> Result<Firing, salve_planner::Error> {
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
                    let may_await = engine.wants_approval(ruling, now);
                    let earlier = announced.get(&ruling.incident).map_or(&[][..], Vec::as_slice);
                    let due = alert_name(ruling.verdict, ruling.guard)
                        .filter(|name| may_await || *name != APPROVAL)
                        .filter(|name| review || earlier.iter().all(|labels| name_of(labels) != *name))
                        .map(|name| (name, engine.routing(ruling, now)));
                    Some((engine.incident(&ruling.subject)?.decision, may_await, due))
                };
                let current: Vec<_> = rulings.filter_map(with_decision).collect();
                (current, announced)
            })
            .await?;
        let mut firing = Firing::new();
        for (decision, may_await, due) in &current {
            let mut alerts = announced.remove(&decision.incident).unwrap_or_default();
            alerts.retain(|labels| *may_await || name_of(labels) != APPROVAL);
            if let Some((name, routing)) = due {
                let new = content::labels(name, &self.fleet, decision, routing);
                alerts.retain(|old| name_of(old) != *name || !content::is_graver(&new, old));
                if alerts.iter().all(|old| name_of(old) != *name) {
                    alerts.push(new);
                }
            }
            for labels in alerts {
                let annotations = content::annotations(name_of(&labels), decision, self.console.as_ref());
                firing.insert(labels, annotations);
            }
        }
        Ok(firing)
    }
}

fn name_of(labels: &Words) -> &str {
    labels.get("alertname").map_or("", String::as_str)
}
