//! How the rest of the process reaches a running planner.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use prometheus_client::registry::Registry;
use salve_engine::Engine;
use salve_engine::status::Clusters;
use salve_journal::Position;
use salve_proto::wire::gate::{Disruption, Permission};
use salve_proto::wire::{Input, codec};
use salve_proto::{Decision, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};

use super::blocking;
use super::feed_reader::Feed;
use super::health::{Health, Outage, Role};
use super::host_clock::Clock;
use super::metrics::Metrics;
use crate::audit::Explanation;
use crate::error::Error;
use crate::history::History;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub seq: u64,
    /// Those that were committed with it.
    pub decisions: Vec<Decision>,
}

pub(super) type Reply = oneshot::Sender<Result<Receipt, Error>>;
pub(super) type Granting = oneshot::Sender<Result<(Permission, Receipt), Error>>;
type Query = Box<dyn FnOnce(&Engine, Timestamp) + Send>;

pub(super) enum Call {
    Query(Query),
    Submit(Input, Reply),
    Reserve(Disruption, Granting),
    Configure(Vec<Input>),
    Trim(Position, oneshot::Sender<()>),
    Halt(Error),
}

#[derive(Clone)]
pub struct Handle {
    pub(super) calls: mpsc::Sender<Call>,
    pub(super) health: watch::Receiver<Health>,
    pub(super) history: History,
    pub(super) metrics: Arc<Metrics>,
    pub(super) clock: Clock,
    /// The last record before this planner took the lead.
    pub(super) term_start: Arc<AtomicU64>,
}

impl Handle {
    pub fn health(&self) -> Health {
        self.health.borrow().clone()
    }

    pub fn outage(&self) -> Option<Outage> {
        Some(Outage { cause: self.health().cause?, since: self.history.head().time })
    }

    /// Waits until the local journal has this record, or the planner has stopped.
    pub async fn wait_for_record(&self, seq: u64) {
        let _ = self.health.clone().wait_for(|health| health.seq >= seq).await;
    }

    /// Waits until this planner leads, or until it does not. One that has stopped never leads.
    pub async fn wait_until_leading(&self, leads: bool) {
        let mut health = self.health.clone();
        let has_stopped = health.wait_for(|health| (health.role == Role::Leader) == leads).await.is_err();
        if has_stopped && leads {
            std::future::pending().await
        }
    }

    pub fn expect_leading(&self) -> Result<(), Error> {
        match self.health() {
            Health { role: Role::Leader, .. } => Ok(()),
            Health { cause: Some(cause), .. } => Err(Error::NoLeader(cause)),
            _ => Err(Error::NotLeader),
        }
    }

    pub fn history(&self) -> History {
        self.history.clone()
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        self.metrics.register(registry);
    }

    /// The feed after record `after`, or from now on.
    pub fn follow(&self, after: Option<u64>) -> Feed {
        Feed::new(self.history(), self.health.clone(), after.unwrap_or_else(|| self.history.head().seq))
    }

    /// Reads committed state, between two steps. Nothing is decided meanwhile, so keep it short.
    pub async fn with_engine<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine, Timestamp) -> T + Send + 'static,
    ) -> Result<T, Error> {
        self.call(|reply| {
            Call::Query(Box::new(move |engine, now| {
                if !reply.is_closed() {
                    let _ = reply.send(read(engine, now));
                }
            }))
        })
        .await
    }

    /// As [`Handle::with_engine`], for an answer to a person. During an outage its time stands still with its data.
    pub async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Engine, Timestamp) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let frozen = self.outage().map(|outage| outage.since);
        self.with_engine(move |engine, now| read(engine, frozen.unwrap_or(now))).await
    }

    /// As [`History::explain`], but from the running engine, and with nothing of the clusters that are not `visible`.
    pub async fn explain(
        &self,
        query: String,
        cluster: Option<String>,
        visible: Clusters,
    ) -> Result<Vec<Explanation>, Error> {
        let (history, seen) = (self.history(), visible.clone());
        let search = blocking(move || history.search(&query, cluster.as_deref(), &seen)).await?;
        let matches = self.read(move |engine, now| search.matches(engine, now)).await?;
        let history = self.history();
        let mut found = blocking(move || history.explanations(matches, &visible)).await?;
        if let Some(outage) = self.outage() {
            for explanation in &mut found {
                explanation.mark_as_old(&outage.cause);
            }
        }
        Ok(found)
    }

    /// Returns once the input is committed. A person's request is first put to the engine, which may refuse it.
    pub async fn submit(&self, input: Input) -> Result<Receipt, Error> {
        check_size(&input, "the request")?;
        self.expect_leading()?;
        self.call(|reply| Call::Submit(input, reply)).await?
    }

    /// Replaces the opening inputs, which a leader also records at once.
    pub async fn configure(&self, opening: Vec<Input>) -> Result<(), Error> {
        check_opening(&opening)?;
        self.calls.send(Call::Configure(opening)).await.map_err(|_| Error::Stopped)
    }

    /// Returns once a grant is committed.
    pub async fn reserve(&self, disruption: Disruption) -> Result<(Permission, Receipt), Error> {
        self.call(|reply| Call::Reserve(disruption, reply)).await?
    }

    pub(super) async fn call<T>(&self, call: impl FnOnce(oneshot::Sender<T>) -> Call) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.calls.send(call(reply)).await.map_err(|_| Error::Stopped)?;
        answer.await.map_err(|_| Error::Stopped)
    }
}

pub fn check_opening(opening: &[Input]) -> Result<(), Error> {
    opening.iter().try_for_each(|input| check_size(input, "the policies from files"))
}

fn check_size(input: &Input, what: &str) -> Result<(), Error> {
    match codec::BATCH.encode(input) {
        Ok(bytes) if bytes.len() <= salve_bus::MAX_BATCH_BYTES => Ok(()),
        _ => Err(Error::TooLarge(what.into())),
    }
}
