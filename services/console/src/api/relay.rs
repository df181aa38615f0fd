//! A standby passes to the leader what only the leader may answer. It has checked the token, so no secret goes along.

use std::time::Duration;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{FromRequest, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use salve_bus::{Relay, RelayError, Relayed};
use salve_planner::{Error, Handle};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tower::ServiceExt;

use super::context::Api;
use crate::holder::Holder;
use crate::refusal::Refusal;

/// So that whoever has written reads their own write here.
const CATCH_UP_WAIT: Duration = Duration::from_secs(2);
const SUBSCRIBE_AGAIN_AFTER: Duration = Duration::from_secs(1);
/// Well within a NATS message.
const ANSWER_BYTES_MAX: usize = 512 << 10;

/// A leader must refuse what a newer standby says and it cannot read, such as a further limit on a token.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Passed {
    method: String,
    uri: String,
    body: String,
    holder: Option<Holder>,
}

#[derive(Serialize, Deserialize)]
struct Answered {
    status: u16,
    body: Value,
}

pub(super) async fn pass_to_leader(
    State(api): State<Api>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let planner = &api.console.planner;
    let Some(relay) =
        api.relay.as_ref().filter(|_| matches!(planner.expect_leading(), Err(Error::NotLeader)))
    else {
        return Ok(next.run(request).await);
    };
    let (method, uri) = (request.method().to_string(), request.uri().to_string());
    let holder = request.extensions().get::<Option<Holder>>().cloned().flatten();
    let body =
        String::from_utf8(Bytes::from_request(request, &()).await?.into()).map_err(Refusal::bad_request)?;
    let passed = serde_json::to_vec(&Passed { method, uri, body, holder }).map_err(Refusal::internal)?;
    let answer = relay.ask_leader(passed).await.map_err(|error| match error {
        RelayError::NotDelivered => Refusal::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "this planner is not the leader, and found none to pass the request to",
        ),
        RelayError::Unanswered => Refusal::new(
            StatusCode::GATEWAY_TIMEOUT,
            "the leader did not answer this standby, so the request may or may not have been recorded",
        ),
    })?;
    let Answered { status, body } = serde_json::from_slice(&answer).map_err(Refusal::internal)?;
    if let Some(seq) = body["seq"].as_u64() {
        let _still_behind = tokio::time::timeout(CATCH_UP_WAIT, planner.wait_for_record(seq)).await;
    }
    Ok((StatusCode::from_u16(status).map_err(Refusal::internal)?, axum::Json(body)).into_response())
}

/// Only a leader listens, so that a standby learns at once when there is none.
pub(super) async fn answer_standbys(relay: Relay, planner: Handle, routes: Router) {
    loop {
        planner.wait_until_leading(true).await;
        match relay.requests().await {
            Ok(requests) => {
                let mut requests = std::pin::pin!(requests.take_until(planner.wait_until_leading(false)));
                while let Some(relayed) = requests.next().await {
                    tokio::spawn(answer(relayed, routes.clone()));
                }
            }
            Err(error) => tracing::warn!("standbys cannot pass requests on: {error}"),
        }
        tokio::time::sleep(SUBSCRIBE_AGAIN_AFTER).await;
    }
}

async fn answer(relayed: Relayed, routes: Router) {
    let answered = carry_out(&relayed.request, routes).await.unwrap_or_else(|refusal| Answered {
        status: refusal.status.as_u16(),
        body: serde_json::json!(refusal),
    });
    if let Err(error) = relayed.answer(serde_json::json!(answered).to_string().into()).await {
        tracing::warn!("{error}");
    }
}

async fn carry_out(passed: &[u8], routes: Router) -> Result<Answered, Refusal> {
    let unreadable = |error| {
        let error =
            format!("the leader cannot read what this standby passed on ({error}); are they one release?");
        Refusal::new(StatusCode::SERVICE_UNAVAILABLE, error)
    };
    let Passed { method, uri, body, holder } = serde_json::from_slice(passed).map_err(unreadable)?;
    let request = Request::builder().method(method.as_str()).uri(uri).extension(holder);
    let request = request.header(header::CONTENT_TYPE, "application/json").body(Body::from(body));
    let Ok(response) = routes.oneshot(request.map_err(Refusal::bad_request)?).await;
    let status = response.status().as_u16();
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await.map_err(Refusal::internal)?;
    let mut body: Value = serde_json::from_slice(&bytes).map_err(Refusal::internal)?;
    // Ending a pause of the fleet can commit thousands with it. They are in the journal.
    if let Some(decisions) = body.get_mut("decisions").filter(|_| bytes.len() > ANSWER_BYTES_MAX) {
        *decisions = Value::Array(Vec::new());
    }
    Ok(Answered { status, body })
}
