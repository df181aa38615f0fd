//! What every route is given: the planner, who is asking, and the query.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use salve_bus::Relay;
use salve_engine::status::Clusters;
use salve_planner::Handle;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::asking::Asking;
use crate::console::Console;
use crate::holder::Holder;
use crate::refusal::Refusal;

const TURN_WAIT: Duration = Duration::from_secs(5);
/// Each keeps a connection that is not idle, and so cannot give way to a probe or a pause.
const WAITING_MAX: usize = 16;

pub(super) struct Context {
    pub console: Console,
    pub relay: Option<Relay>,
    pub stop: CancellationToken,
    /// A past state is as large as the planner's own, so only one is rebuilt at a time.
    pub past_state: Turns,
    pub exports: Turns,
    pub listings: Turns,
    pub feeds: Turns,
}

pub(super) type Api = Arc<Context>;

impl Context {
    /// A standby's state may lag, and must not be the ground for a grant or a refusal.
    pub fn leader(&self) -> Result<&Handle, Refusal> {
        self.console.planner.expect_leading()?;
        Ok(&self.console.planner)
    }

    /// On the planner's thread, which decides nothing meanwhile.
    pub async fn ask<T: Send + 'static>(
        &self,
        visible: Clusters,
        query: impl FnOnce(Asking) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.console.planner.read(move |engine, now| query(Asking { engine, now, visible: &visible })).await?
    }
}

/// How many answers of one kind may be under way, each of which takes memory or a connection for as long as its reader likes.
pub(super) struct Turns {
    what: &'static str,
    most: usize,
    free: Arc<Semaphore>,
    queue: Semaphore,
    wait: Duration,
}

impl Turns {
    pub fn new(what: &'static str, most: usize) -> Self {
        Self {
            what,
            most,
            free: Arc::new(Semaphore::new(most)),
            queue: Semaphore::new(WAITING_MAX),
            wait: TURN_WAIT,
        }
    }

    pub fn awaited_for(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    pub async fn take(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        let busy = || {
            Refusal::new(
                StatusCode::TOO_MANY_REQUESTS,
                format!("too many {} are being read: the limit is {}; try again", self.what, self.most),
            )
        };
        let _in_line = self.queue.try_acquire().map_err(|_| busy())?;
        let turn = tokio::time::timeout(self.wait, self.free.clone().acquire_owned()).await;
        turn.map_err(|_| busy())?.map_err(Refusal::internal)
    }
}

pub(super) fn holder(console: &Console, headers: &HeaderMap) -> Result<Option<Holder>, Refusal> {
    let Some(tokens) = &console.tokens else { return Ok(None) };
    if console.simulated && !headers.contains_key(header::AUTHORIZATION) {
        return Ok(None);
    }
    let unauthorized = |error| Refusal::new(StatusCode::UNAUTHORIZED, error);
    let credentials =
        headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let (_, secret) =
        credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).ok_or_else(|| {
            unauthorized("this planner needs a token: set SALVE_TOKEN, or send it as a bearer token")
        })?;
    let holder = tokens.holder(secret.trim()).map_err(|error| {
        tracing::error!(%error, "every request is refused until the tokens file is mended");
        Refusal::internal("the planner cannot read its tokens file; its log says why")
    })?;
    holder.map(Some).ok_or_else(|| unauthorized("this planner does not know that token"))
}

/// The clusters that the request's token is good for.
pub(super) struct Visible(pub Clusters);

impl FromRequestParts<Api> for Visible {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, Refusal> {
        let holder = parts.extensions.get::<Option<Holder>>();
        let holder = holder.ok_or_else(|| Refusal::internal("the request's token has not been checked"))?;
        Ok(Self(holder.as_ref().map(|holder| holder.limits.clusters.clone()).unwrap_or_default()))
    }
}

/// Like axum's, but it refuses in JSON as every route does.
pub(super) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Api> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, Refusal> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri)?.0))
    }
}
