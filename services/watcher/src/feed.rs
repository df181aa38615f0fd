//! Lists one kind, then follows its changes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use salve_adapters::Watched;
use salve_adapters::api::{Api, ApiError, Change, Resource, Scope};
use salve_adapters::machines::remediation;
use salve_proto::Name;
use salve_proto::wire::{Key, Labels, Object};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::Instant;

use crate::view::Update;

const RETRY_DELAY_MIN: Duration = Duration::from_millis(500);
/// Jitter lengthens a delay to at most twice this, so that a fleet does not come back in step.
const RETRY_DELAY_MAX: Duration = Duration::from_secs(5);
const RETRY_DELAYS: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(RETRY_DELAY_MIN)
    .with_max_delay(RETRY_DELAY_MAX)
    .with_jitter()
    .without_max_times();
/// An attempt that lasted this long had recovered, so the delays start over.
const RECOVERED_AFTER: Duration = Duration::from_secs(60);

pub(crate) struct Message {
    pub task: u64,
    pub update: Update,
    /// The update's objects as they were read, for the kinds that pollers see.
    pub whole: Vec<(Key, Arc<Value>)>,
}

/// Where one feed's task reports.
#[derive(Clone)]
pub(crate) struct Outlet {
    pub task: u64,
    pub messages: mpsc::Sender<Message>,
}

impl Outlet {
    pub async fn send(&self, update: Update) {
        self.send_with(update, Vec::new()).await;
    }

    async fn send_with(&self, update: Update, whole: Vec<(Key, Arc<Value>)>) {
        // It fails only when the session has ended, which ends this task too.
        let _ = self.messages.send(Message { task: self.task, update, whole }).await;
    }

    /// Reports each failure of `attempt`, and tries again.
    pub async fn persist<F: Future<Output = ApiError>>(&self, attempt: impl Fn() -> F) -> Infallible {
        let mut delays = RETRY_DELAYS.build();
        loop {
            let began = Instant::now();
            let error = attempt().await;
            self.send(if error.code() == Some(410) {
                Update::Behind
            } else {
                Update::Lost(error.to_string())
            })
            .await;
            if began.elapsed() > RECOVERED_AFTER {
                delays = RETRY_DELAYS.build();
            }
            tokio::time::sleep(delays.next().unwrap_or(RETRY_DELAY_MAX)).await;
        }
    }
}

#[derive(Clone)]
pub(crate) enum Projection {
    Watched(&'static Watched),
    /// The Nodes of the Cluster API cluster with this `namespace/name`.
    WorkloadNodes(&'static Watched, Name),
    Remediation,
}

impl Projection {
    fn of(&self, object: &Value) -> Object {
        match self {
            Self::Watched(watched) => watched.project_or_report(object),
            Self::WorkloadNodes(nodes, cluster) => {
                let mut node = nodes.project_or_report(object);
                node.meta.namespace = cluster.clone();
                node
            }
            Self::Remediation => remediation::project(object),
        }
    }

    fn whole(&self, projected: &Object, object: Value) -> Option<(Key, Arc<Value>)> {
        matches!(self, Self::Watched(watched) if watched.is_kept)
            .then(|| (projected.meta.key(), object.into()))
    }
}

pub(crate) struct Follower<'f> {
    pub api: &'f Api,
    pub resource: &'f Resource,
    pub scope: &'f Scope,
    pub projection: &'f Projection,
    pub outlet: &'f Outlet,
}

impl Follower<'_> {
    /// Returns only what stopped it.
    pub async fn follow(&self) -> ApiError {
        let Err(error) = self.list_and_watch().await;
        error
    }

    async fn list_and_watch(&self) -> Result<Infallible, ApiError> {
        let (mut objects, mut whole, mut labels) = (Vec::new(), Vec::new(), BTreeSet::new());
        let mut visit = |object: Value| {
            let mut projected = self.projection.of(&object);
            share(&mut projected.meta.labels, &mut labels);
            whole.extend(self.projection.whole(&projected, object));
            objects.push(Arc::new(projected));
        };
        let version = self.api.list_each(self.resource, self.scope, &mut visit).await?;
        drop(labels);
        // Opened first, so that a list that may not be watched is never passed off as current.
        let mut watch = self.api.watch(self.resource, self.scope, version).await?;
        self.outlet.send_with(Update::Listed(objects), whole).await;
        loop {
            let opened = Instant::now();
            while let Some(change) = watch.next().await? {
                self.report(change).await;
            }
            tokio::time::sleep_until(opened + RETRY_DELAY_MIN).await;
            watch = self.api.watch(self.resource, self.scope, watch.version).await?;
        }
    }

    async fn report(&self, change: Change) {
        match change {
            Change::Applied(object) => {
                let projected = self.projection.of(&object);
                let whole = self.projection.whole(&projected, object).into_iter().collect();
                self.outlet.send_with(Update::Applied(projected.into()), whole).await;
            }
            Change::Deleted(object) => {
                self.outlet.send(Update::Deleted(self.projection.of(&object).meta.key())).await
            }
        }
    }
}

/// A list is held until it is whole, and the members of a pool all have the same labels.
fn share(labels: &mut Labels, known: &mut BTreeSet<Labels>) {
    if let Some(shared) = known.get(labels) {
        *labels = shared.clone();
    } else {
        known.insert(labels.clone());
    }
}
