//! Routes that answer with one JSON value.

use axum::extract::State;
use axum::routing::{MethodRouter, get};
use axum::{Extension, Json};
use salve_planner::{Activity, Explanation, History, Outage, PastRequest, Role};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use super::context::{Api, Query, Visible};
use crate::asking::Asking;
use crate::gate::{Disruptable, NodeQuery};
use crate::holder::{Access, Holder};
use crate::lists::{ActivityQuery, RequestQuery, TargetQuery, Targets};
use crate::queries::ExplainQuery;
use crate::refusal::Refusal;
use crate::status::{Status, StatusQuery};

type Answer<T> = Result<Json<T>, Refusal>;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Session {
    pub fleet: String,
    pub version: String,
    /// The token's holder. A planner without tokens knows none.
    pub holder: Option<String>,
    pub access: Access,
    pub role: Role,
    pub epoch: u64,
    /// The journal's id. A position means nothing in another journal.
    pub journal: uuid::Uuid,
    /// The journal's last position.
    pub seq: u64,
    /// The fleet is `salve demo`'s.
    pub simulated: bool,
    /// The clusters that the token is limited to. Null for all.
    #[serde(default)]
    pub clusters: Option<Vec<String>>,
    /// The writes that the token allows.
    #[serde(default)]
    pub verbs: Vec<String>,
    #[serde(default)]
    pub outage: Option<Outage>,
}

pub(super) async fn session(
    State(api): State<Api>,
    Extension(holder): Extension<Option<Holder>>,
    Visible(visible): Visible,
) -> Json<Session> {
    let health = api.console.planner.health();
    Json(Session {
        fleet: api.console.fleet.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        access: holder.as_ref().map_or(Access::Read, |holder| holder.access),
        clusters: visible.names().map(|names| names.iter().cloned().collect()),
        verbs: holder.iter().flat_map(Holder::verbs).map(|verb| verb.as_str().to_owned()).collect(),
        outage: api.console.planner.outage(),
        holder: holder.map(|holder| holder.name),
        role: health.role,
        epoch: health.epoch,
        journal: api.console.planner.history().head().journal,
        seq: health.seq,
        simulated: api.console.simulated,
    })
}

/// A route that the engine alone answers.
pub(super) fn route<Q, T>(answer: fn(Q, Asking) -> Result<T, Refusal>) -> MethodRouter<Api>
where
    Q: DeserializeOwned + Send + 'static,
    T: Serialize + Send + 'static,
{
    get(async move |State(api): State<Api>, Visible(visible), Query(query)| {
        api.ask(visible, move |asking| answer(query, asking)).await.map(Json)
    })
}

pub(super) async fn status(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<StatusQuery>,
) -> Answer<Status> {
    if query.at.is_none() {
        let outage = api.console.planner.outage();
        return api.ask(visible, move |asking| query.on(asking, outage)).await.map(Json);
    }
    let turn = api.past_state.take().await?;
    from_journal(&api, turn, move |history| query.run_within(history, &visible)).await
}

pub(super) async fn explain(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<ExplainQuery>,
) -> Answer<Vec<Explanation>> {
    query.ask(&api.console.planner, visible).await.map(Json)
}

pub(super) async fn targets(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<TargetQuery>,
) -> Answer<Targets> {
    query.ask(&api.console.planner, visible).await.map(Json)
}

pub(super) async fn can_disrupt(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<NodeQuery>,
) -> Answer<Disruptable> {
    api.leader()?;
    api.ask(visible, move |asking| query.can_disrupt(asking)).await.map(Json)
}

pub(super) async fn activity(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<ActivityQuery>,
) -> Answer<Activity> {
    let now = api.console.planner.read(|_, now| now).await?;
    from_journal(&api, api.listings.take().await?, move |history| query.run(history, &visible, now)).await
}

pub(super) async fn requests(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<RequestQuery>,
) -> Answer<Vec<PastRequest>> {
    from_journal(&api, api.listings.take().await?, move |history| query.run(history, &visible)).await
}

/// Off the planner's thread. The turn lasts as long as the reading, even if its caller has left.
async fn from_journal<T: Send + 'static>(
    api: &Api,
    turn: OwnedSemaphorePermit,
    read: impl FnOnce(&History) -> Result<T, Refusal> + Send + 'static,
) -> Answer<T> {
    let history = api.console.planner.history();
    let read = move || {
        let _turn = turn;
        read(&history)
    };
    tokio::task::spawn_blocking(read).await.map_err(Refusal::internal)?.map(Json)
}
