use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use salve_engine::Engine;
use salve_journal::{Journal, Reader};
use salve_proto::wire::EventBatch;
use salve_proto::{Guard, Name, Resolution, Timestamp};

use super::health::{Health, Role};
use crate::audit::DURATION_BOUNDS;
use crate::core::Core;
use crate::feed::{FeedBody, FeedEvent};

/// Gauges that take a scan are read this often.
const SAMPLE_EVERY: Duration = Duration::from_secs(1);

const LOW_DISK_BYTES: u64 = 256 << 20;

type Labels = Vec<(&'static str, String)>;

pub(super) struct Metrics {
    pub leader: Gauge,
    pub halted: Gauge,
    pub feed_lag: Gauge,
    pub relists: Counter,
    pub commit_seconds: Histogram,
    epoch: Gauge,
    event_lag: Gauge<f64, AtomicU64>,
    events: Counter,
    stale: Family<Labels, Gauge>,
    holds: Family<Labels, Gauge>,
    reservations: Family<Labels, Gauge>,
    refusals: Family<Labels, Gauge>,
    decisions: Family<Labels, Counter>,
    repairs: Family<Labels, Counter>,
    time_to_repair: Histogram,
    set_aside: Family<Labels, Counter>,
    unresolved: Gauge,
    journal_bytes: Gauge,
    journal_free: Gauge,
    journal_records: Gauge,
    sampled: Mutex<Sampled>,
}

#[derive(Default)]
struct Sampled {
    at: Option<Instant>,
    /// The journal's base and head then. While they stand still, so does every gauge.
    span: (u64, u64),
    clusters: BTreeSet<Name>,
    disk_at: Option<Instant>,
    is_disk_low: bool,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            leader: Gauge::default(),
            halted: Gauge::default(),
            feed_lag: Gauge::default(),
            relists: Counter::default(),
            commit_seconds: Histogram::new(exponential_buckets(0.0005, 2.0, 15)),
            epoch: Gauge::default(),
            event_lag: Gauge::default(),
            events: Counter::default(),
            stale: Family::default(),
            holds: Family::default(),
            reservations: Family::default(),
            refusals: Family::default(),
            decisions: Family::default(),
            repairs: Family::default(),
            time_to_repair: Histogram::new(DURATION_BOUNDS.map(|seconds| seconds as f64)),
            set_aside: Family::default(),
            unresolved: Gauge::default(),
            journal_bytes: Gauge::default(),
            journal_free: Gauge::default(),
            journal_records: Gauge::default(),
            sampled: Mutex::default(),
        }
    }
}

fn labels<const N: usize>(pairs: [(&'static str, &str); N]) -> Labels {
    pairs.map(|(name, value)| (name, value.to_owned())).into()
}

/// The encoder writes a label's value as it is given.
fn label_text(name: &str) -> String {
    name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

impl Metrics {
    pub fn register(&self, registry: &mut Registry) {
        let salve = registry.sub_registry_with_prefix("salve");
        salve.register("leader", "1 while this planner leads", self.leader.clone());
        salve.register("halted", "1 once this planner has halted", self.halted.clone());
        salve.register("epoch", "The epoch of the last leader", self.epoch.clone());
        salve.register(
            "event_lag_seconds",
            "How old the last batch of events was when read",
            self.event_lag.clone(),
        );
        salve.register("events", "Events received", self.events.clone());
        salve.register("cluster_stale", "1 while a cluster's view is stale", self.stale.clone());
        salve.register("holds", "Targets that a guard holds", self.holds.clone());
        salve.register(
            "reservations",
            "Pods and Nodes that the gate has let someone disrupt",
            self.reservations.clone(),
        );
        salve.register(
            "refused_disruptions",
            "Disruptions that are refused and still asked for",
            self.refusals.clone(),
        );
        salve.register("decisions", "Decisions committed", self.decisions.clone());
        salve.register("repairs", "Outcomes of commands", self.repairs.clone());
        salve.register(
            "time_to_repair_seconds",
            "From the start of a fault until its repair is seen to have helped",
            self.time_to_repair.clone(),
        );
        salve.register("commands_unresolved", "Commands without a result", self.unresolved.clone());
        salve.register("journal_bytes", "Size of the local journal", self.journal_bytes.clone());
        salve.register("journal_free_bytes", "Room left on the journal's disk", self.journal_free.clone());
        salve.register("journal_records", "Position of the journal's head", self.journal_records.clone());
        salve.register("commit_seconds", "Time to commit one batch", self.commit_seconds.clone());
        salve.register("messages_set_aside", "Messages that could not be used", self.set_aside.clone());
        salve.register("relists", "Requests to a watcher to list again", self.relists.clone());
        salve.register("feed_lag_records", "Records that the NATS feed is behind", self.feed_lag.clone());
    }

    pub fn set_health(&self, health: &Health) {
        self.leader.set((health.role == Role::Leader).into());
        self.epoch.set(health.epoch as i64);
        self.journal_records.set(health.seq as i64);
    }

    /// Only the leader reports on the fleet, so that a sum over planners counts it once.
    pub fn step_down(&self) {
        self.stale.clear();
        self.holds.clear();
        self.reservations.clear();
        self.refusals.clear();
        self.event_lag.set(0.0);
        for gauge in [&self.leader, &self.unresolved, &self.feed_lag] {
            gauge.set(0);
        }
    }

    pub fn count_events(&self, batch: &EventBatch, now: Timestamp) {
        self.events.inc_by(batch.events.len() as u64);
        self.event_lag.set(Duration::from(now - batch.sent_at).as_secs_f64());
    }

    /// Returns the new count.
    pub fn count_set_aside(&self, cluster: &str, reason: &str) -> u64 {
        self.set_aside.get_or_create(&labels([("cluster", cluster), ("reason", reason)])).inc() + 1
    }

    pub fn count(&self, event: &FeedEvent) {
        match &event.body {
            FeedBody::Decision(decision) => {
                let (action, guard) =
                    (decision.action.as_deref().unwrap_or(""), decision.guard.map_or("", Guard::as_str));
                let labels =
                    labels([("verdict", decision.verdict.as_str()), ("action", action), ("guard", guard)]);
                self.decisions.get_or_create(&labels).inc();
                if let (Some(Resolution::Repaired), Some(since)) = (decision.resolution, decision.fault_since)
                {
                    self.time_to_repair.observe(Duration::from(decision.time - since).as_secs_f64());
                }
            }
            FeedBody::Outcome(outcome) => {
                self.repairs
                    .get_or_create(&labels([
                        ("action", &outcome.action),
                        ("result", outcome.result.as_str()),
                    ]))
                    .inc();
            }
            FeedBody::Head(_) => {}
        }
    }

    /// True if it was time to.
    pub fn sample_journal(&self, reader: &Reader) -> bool {
        let mut sampled = self.sampled.lock().expect("sampling does not panic");
        let span = (reader.base().seq, reader.head().seq);
        if sampled.at.is_some_and(|at| span == sampled.span || at.elapsed() < SAMPLE_EVERY) {
            return false;
        }
        (sampled.at, sampled.span) = (Some(Instant::now()), span);
        self.journal_bytes.set(reader.bytes_from(&reader.base()) as i64);
        true
    }

    pub fn sample_disk(&self, journal: &Journal) {
        let mut sampled = self.sampled.lock().expect("sampling does not panic");
        if sampled.disk_at.is_some_and(|at| at.elapsed() < SAMPLE_EVERY) {
            return;
        }
        sampled.disk_at = Some(Instant::now());
        let Ok(free) = journal.free_bytes() else { return };
        self.journal_free.set(free.try_into().unwrap_or(i64::MAX));
        if !std::mem::replace(&mut sampled.is_disk_low, free < LOW_DISK_BYTES) && sampled.is_disk_low {
            tracing::warn!(
                "the journal's disk has {} MiB left, and the planner halts when it is full: make room, or keep less with --retain-size",
                free >> 20
            );
        }
    }

    /// Only what is open has a series, so the names of callers do not pile up.
    fn sample_gate(&self, engine: &Engine) {
        self.reservations.clear();
        for it in engine.reservations() {
            self.reservations
                .get_or_create(&labels([("cluster", &it.cluster), ("holder", &label_text(&it.holder))]))
                .inc();
        }
        self.refusals.clear();
        for it in engine.refusals() {
            let (caller, guard) =
                (label_text(it.actor.as_deref().unwrap_or_default()), it.guard.map_or("", Guard::as_str));
            self.refusals
                .get_or_create(&labels([("cluster", &it.cluster), ("caller", &caller), ("guard", guard)]))
                .inc();
        }
    }

    pub fn sample(&self, core: &Core, reader: &Reader) {
        if !self.sample_journal(reader) {
            return;
        }
        let engine = core.engine();
        self.unresolved.set(engine.unresolved_commands().count() as i64);
        self.sample_gate(engine);
        let holds = engine.holds_by_guard();
        for guard in Guard::ALL {
            self.holds
                .get_or_create(&labels([("guard", guard.as_str())]))
                .set(holds.get(guard).map_or(0, |&count| count as i64));
        }
        let mut sampled = self.sampled.lock().expect("sampling does not panic");
        let mut gone = std::mem::take(&mut sampled.clusters);
        for (cluster, is_fresh) in engine.views() {
            self.stale.get_or_create(&labels([("cluster", cluster)])).set((!is_fresh).into());
            sampled.clusters.insert(gone.take(cluster).unwrap_or_else(|| cluster.clone()));
        }
        for cluster in &gone {
            self.stale.remove(&labels([("cluster", cluster)]));
        }
    }
}
