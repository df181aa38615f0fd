//! Lists one kind, then follows its changes.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use salve_adapters::Watched;
use salve_adapters::api::{Api, ApiError, Change, Listed, Resource, Scope, Watch};
use salve_adapters::machines::remediation;
use salve_proto::Name;
use salve_proto::wire::{Key, Kind, Labels, Object};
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
    api: &'f Api,
    resource: &'f Resource,
    scope: &'f Scope,
    projection: &'f Projection,
    outlet: &'f Outlet,
    /// While it is set, the planner hears of a list only once that is whole.
    has_broken_off: AtomicBool,
}

impl<'f> Follower<'f> {
    pub fn new(
        api: &'f Api,
        resource: &'f Resource,
        scope: &'f Scope,
        projection: &'f Projection,
        outlet: &'f Outlet,
    ) -> Self {
        Self { api, resource, scope, projection, outlet, has_broken_off: AtomicBool::new(false) }
    }

    /// Returns only what stopped it.
    pub async fn follow(&self) -> ApiError {
        let Err(error) = self.list_and_watch().await;
        error
    }

    async fn list_and_watch(&self) -> Result<Infallible, ApiError> {
        let is_vast = matches!(self.projection, Projection::Watched(it) if it.kind == Kind::Pod);
        let is_paged = is_vast && !self.has_broken_off.load(Ordering::Relaxed);
        let mut watch = if is_paged { self.list_by_pages().await? } else { self.list_at_once().await? };
        self.has_broken_off.store(false, Ordering::Relaxed);
        loop {
            let opened = Instant::now();
            while let Some(change) = watch.next().await? {
                self.report(change).await;
            }
            tokio::time::sleep_until(opened + RETRY_DELAY_MIN).await;
            watch = self.api.watch(self.resource, self.scope, watch.version).await?;
        }
    }

    /// Holds one page at a time. A list that keeps failing must not be sent this way, or each try would fill the journal.
    async fn list_by_pages(&self) -> Result<Watch, ApiError> {
        let mut next = None;
        loop {
            let (is_first, mut page) = (next.is_none(), Vec::new());
            let mut visit = |object: Value| page.push(Arc::new(self.projection.of(&object)));
            let listed = self.api.list_page(self.resource, self.scope, next, &mut visit).await?;
            if is_first {
                self.has_broken_off.store(true, Ordering::Relaxed);
                self.outlet.send(Update::ListBegun).await;
            }
            for object in page {
                self.outlet.send(Update::Applied(object)).await;
            }
            match listed {
                Listed::Partly(token) => next = Some(token),
                Listed::Wholly(version) => {
                    let watch = self.api.watch(self.resource, self.scope, version).await?;
                    self.outlet.send(Update::ListEnded).await;
                    return Ok(watch);
                }
            }
        }
    }

    async fn list_at_once(&self) -> Result<Watch, ApiError> {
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
        let watch = self.api.watch(self.resource, self.scope, version).await?;
        self.outlet.send_with(Update::Listed(objects), whole).await;
        Ok(watch)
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
