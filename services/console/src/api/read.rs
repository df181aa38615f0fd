//! Routes that answer with one JSON value.

use axum::extract::State;
use axum::{Extension, Json};
use salve_planner::{Explanation, Role};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::context::{Api, Query};
use crate::campaigns::{CampaignQuery, CampaignStatus, Plan, PlannedNode};
use crate::gate::{Disruptable, NodeQuery};
use crate::queries::ExplainQuery;
use crate::refusal::Refusal;
use crate::status::{IncidentQuery, IncidentStatus, Page, Status, StatusQuery};
use crate::tokens::{Access, Holder};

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
        journal: api.console.planner.history().head().journal,
        seq: health.seq,
        simulated: api.console.simulated,
    })
}

pub(super) async fn status(State(api): State<Api>, Query(query): Query<StatusQuery>) -> Answer<Status> {
    if query.at.is_none() {
        return api.console.planner.with_engine(move |engine, now| query.on(engine, now)).await?.map(Json);
    }
    let turn = api.past_state.clone().acquire_owned().await.map_err(Refusal::internal)?;
    let history = api.console.planner.history();
    let read = move || {
        let _turn = turn;
        query.run(&history)
    };
    tokio::task::spawn_blocking(read).await.map_err(Refusal::internal)?.map(Json)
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
    query.ask(&api.console.planner).await.map(Json)
}

pub(super) async fn can_disrupt(
    State(api): State<Api>,
    Query(query): Query<NodeQuery>,
) -> Answer<Disruptable> {
    api.leader()?.with_engine(move |engine, now| query.can_disrupt(engine, now)).await?.map(Json)
}

pub(super) async fn campaigns(
    State(api): State<Api>,
    Query(query): Query<CampaignQuery>,
) -> Answer<Vec<CampaignStatus>> {
    api.console.planner.with_engine(move |engine, now| query.on(engine, now)).await?.map(Json)
}

pub(super) async fn preview_campaign(
    State(api): State<Api>,
    Query(plan): Query<Plan>,
) -> Answer<Vec<PlannedNode>> {
    api.console.planner.with_engine(move |engine, now| plan.preview(engine, now)).await?.map(Json)
}
