//! Routes that put a person's request into the journal.

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use salve_engine::Engine;
use salve_planner::{Error, Receipt};
use salve_proto::Timestamp;
use salve_proto::wire::gate::Permission;
use salve_proto::wire::{Ask, Input, Request};

use super::context::Api;
use crate::gate::Reserve;
use crate::refusal::Refusal;
use crate::requests::{self, Body, Recorded};
use crate::tokens::{Access, Holder};

const LONGEST_REASON: usize = 1000;

type Translate<T> = fn(T, &Engine, Timestamp) -> Result<Ask, Refusal>;

pub(super) fn route<T: Body>(translate: Translate<T>) -> MethodRouter<Api> {
    post(async move |State(api), Extension(holder), body: Result<Bytes, BytesRejection>| {
        let actor = writer(holder)?;
        record(api, actor, parse(&body?)?, translate).await.map(Json)
    })
}

pub(super) async fn reserve(
    State(api): State<Api>,
    Extension(holder): Extension<Option<Holder>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Recorded>, Refusal> {
    let (actor, body): (_, Reserve) = (writer(holder)?, parse(&body?)?);
    let planner = api.leader()?;
    let disruption = planner.with_engine(move |engine, _| body.disruption(&actor, engine)).await??;
    let node = format!("{} in {}", disruption.target, disruption.target.cluster);
    let holder = disruption.caller.clone();
    match planner.reserve(disruption).await? {
        (Permission::Granted, Receipt { seq, decisions }) => {
            let summary = if decisions.is_empty() {
                format!("{holder} already holds {node} for at least that long")
            } else {
                format!("{holder} reserved {node}")
            };
            Ok(Json(Recorded { seq, summary, decisions }))
        }
        (Permission::Refused { message, .. }, _) => Err(Error::Refused(message).into()),
    }
}

fn writer(holder: Option<Holder>) -> Result<String, Refusal> {
    match holder {
        Some(Holder { name, access: Access::Write }) => Ok(name),
        Some(Holder { name, .. }) => Err(Refusal::forbidden(format!("the token of {name} is read-only"))),
        None => Err(Refusal::forbidden(
            "every write needs a token from the planner's --tokens file; `salve token NAME` prints a line for it",
        )),
    }
}

fn parse<T: Body>(bytes: &[u8]) -> Result<T, Refusal> {
    let json: serde_json::Value = serde_json::from_slice(bytes).map_err(Refusal::bad_request)?;
    let body: T = serde_path_to_error::deserialize(json).map_err(Refusal::bad_request)?;
    match body.reason().trim().chars().count() {
        1..=LONGEST_REASON => Ok(body),
        _ => Err(Refusal::bad_request(format!(
            "reason: the journal needs one, of at most {LONGEST_REASON} characters"
        ))),
    }
}

async fn record<T: Body>(
    api: Api,
    actor: String,
    body: T,
    translate: Translate<T>,
) -> Result<Recorded, Refusal> {
    let planner = api.leader()?;
    let reason = body.reason().trim().to_owned();
    let ask = planner.with_engine(move |engine, now| translate(body, engine, now)).await??;
    let summary = requests::summary(&actor, &ask);
    let receipt =
        planner.submit(Input::Request(Box::new(Request { actor: actor.into(), reason, ask }))).await?;
    tracing::info!(seq = receipt.seq, "{summary}");
    Ok(Recorded { seq: receipt.seq, summary, decisions: receipt.decisions })
}
