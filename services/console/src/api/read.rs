//! Routes that answer with one JSON value.

use axum::extract::State;
use axum::{Extension, Json};
use salve_planner::{Explanation, History, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Api, Query};
use crate::status::{IncidentQuery, IncidentStatus, Page, Status, StatusQuery};
use crate::tokens::Holder;
use crate::{Access, ExplainQuery, Refusal};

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
    /// The journal's last position.
    pub seq: u64,
    /// The fleet is `salve demo`'s.
    pub simulated: bool,
}

pub(super) async fn session(
    State(api): State<Api>,
    Extension(holder): Extension<Option<Holder>>,
) -> Json<Session> {
    let health = api.console.planner.health();
    Json(Session {
        fleet: api.console.fleet.clone(),
        version: env!("CARGO_PKG_VERSION").into(),
        access: holder.as_ref().map_or(Access::Read, |holder| holder.access),
        holder: holder.map(|holder| holder.name),
        role: health.role,
        epoch: health.epoch,
        seq: health.seq,
        simulated: api.console.simulated,
    })
}

pub(super) async fn status(State(api): State<Api>, Query(query): Query<StatusQuery>) -> Answer<Status> {
    if query.at.is_none() {
        return api.console.planner.with_engine(move |engine, now| query.on(engine, now)).await?.map(Json);
    }
    let turn = api.past_state.clone().acquire_owned().await.map_err(Refusal::internal)?;
    from_history(&api, move |history| {
        let _turn = turn;
        query.run(history)
    })
    .await
}

pub(super) async fn incidents(
    State(api): State<Api>,
    Query(query): Query<IncidentQuery>,
) -> Answer<Page<IncidentStatus>> {
    Ok(Json(api.console.planner.with_engine(move |engine, _| query.on(engine)).await?))
}

pub(super) async fn explain(
    State(api): State<Api>,
    Query(query): Query<ExplainQuery>,
) -> Answer<Vec<Explanation>> {
    let Json(explanations) = from_history(&api, {
        let query = query.clone();
        move |history| Ok(query.decided(history)?)
    })
    .await?;
    if explanations.is_empty() {
        api.console.planner.with_engine(move |engine, _| query.require_known(engine)).await??;
    }
    Ok(Json(explanations))
}

async fn from_history<T: Send + 'static>(
    api: &Api,
    read: impl FnOnce(&History) -> Result<T, Refusal> + Send + 'static,
) -> Answer<T> {
    let history = api.console.planner.history();
    tokio::task::spawn_blocking(move || read(&history)).await.map_err(Refusal::internal)?.map(Json)
}
