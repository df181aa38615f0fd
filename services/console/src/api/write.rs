//! Routes that put a person's request into the journal.

use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::BytesRejection;
use axum::http::StatusCode;
use axum::routing::{MethodRouter, post};
use axum::{Extension, Json};
use salve_planner::{Error, Receipt, describe_request};
use salve_proto::wire::gate::Permission;
use salve_proto::wire::{Ask, Input, Request};
use serde::Deserialize;

use super::context::Api;
use crate::asking::Asking;
use crate::gate::Reserve;
use crate::holder::{Holder, Verb};
use crate::refusal::Refusal;
use crate::requests::{Body, Recorded};

const LONGEST_REASON: usize = 1000;

type Translate<T> = fn(T, Asking) -> Result<Ask, Refusal>;

pub(super) fn route<T: Body>(verb: Verb, translate: Translate<T>) -> MethodRouter<Api> {
    post(async move |State(api), Extension(holder), body: Result<Bytes, BytesRejection>| {
        let (holder, body) = (writer(holder, verb)?, body?);
        match record(&api, &holder, parse(&body)?, translate).await {
            Ok(recorded) => Ok(Json(recorded)),
            Err(refusal) => Err(with_what_came_first(refusal, &body, &holder, &api).await),
        }
    })
}

pub(super) async fn reserve(
    State(api): State<Api>,
    Extension(holder): Extension<Option<Holder>>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Recorded>, Refusal> {
    let (Holder { name, limits, .. }, body): (_, Reserve) = (writer(holder, Verb::Reserve)?, parse(&body?)?);
    let planner = api.leader()?;
    let disruption = api.ask(limits.clusters, move |asking| body.disruption(&name, asking)).await?;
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

fn writer(holder: Option<Holder>, verb: Verb) -> Result<Holder, Refusal> {
    let holder = holder.ok_or_else(|| {
        Refusal::forbidden(
            "every write needs a token from the planner's --tokens file; `salve token NAME` prints a line for it",
        )
    })?;
    holder.may(verb).map(|()| holder)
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
    api: &Api,
    holder: &Holder,
    body: T,
    translate: Translate<T>,
) -> Result<Recorded, Refusal> {
    let planner = api.leader()?;
    let reason = body.reason().trim().to_owned();
    let ask = api.ask(holder.limits.clusters.clone(), move |asking| translate(body, asking)).await?;
    holder.may_ask(&ask)?;
    let (actor, summary) = (holder.name.as_str().into(), describe_request(&holder.name, &ask));
    let receipt = planner.submit(Input::Request(Box::new(Request { actor, reason, ask }))).await?;
    tracing::info!(seq = receipt.seq, "{summary}");
    Ok(Recorded { seq: receipt.seq, summary, decisions: receipt.decisions })
}

#[derive(Deserialize)]
struct Named {
    target: String,
    cluster: Option<String>,
}

/// A request that comes late, or again after a lost reply, is told what has become of its target.
async fn with_what_came_first(refusal: Refusal, body: &[u8], holder: &Holder, api: &Api) -> Refusal {
    let is_late = matches!(refusal.status, StatusCode::NOT_FOUND | StatusCode::CONFLICT);
    let Some(Named { target, cluster }) = serde_json::from_slice(body).ok().filter(|_| is_late) else {
        return refusal;
    };
    let found = api.console.planner.explain(target, cluster, holder.limits.clusters.clone()).await;
    let Ok([explained]) = found.as_deref() else { return refusal };
    let Some(latest) = explained.timeline.last() else { return refusal };
    let late = match refusal.status {
        StatusCode::NOT_FOUND => format!("{} has moved on, and nothing was recorded", explained.target),
        _ => refusal.error,
    };
    let first = explained.requests.last().map(|request| {
        format!(
            " At {}, {} (journal record {}): {}.",
            request.time, request.summary, request.seq, request.reason
        )
    });
    let error = format!("{late}.{} Its latest decision: {}", first.unwrap_or_default(), latest.message);
    Refusal { error, ..refusal }
}
