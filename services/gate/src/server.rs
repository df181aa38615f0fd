//! The HTTPS server that the API server calls.

use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use salve_adapters::json::Json as _;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::credentials::Credentials;
use crate::judge::Judge;
use crate::review::{Answer, Review};

/// A review is a kilobyte, and the groups of its user.
const REVIEW_BYTES_MAX: usize = 256 << 10;
const PATIENCE: Duration = Duration::from_secs(5);

/// One that is answering is never ended, so this counts only against idle callers.
const CROWDED: usize = 128;

type Shared = (Arc<Credentials>, Arc<Judge>);
type Reply = Result<Json<Value>, (StatusCode, String)>;

pub(crate) async fn serve(
    socket: TcpListener,
    credentials: Arc<Credentials>,
    judge: Arc<Judge>,
    stop: CancellationToken,
) -> std::io::Result<()> {
    let certificate = credentials.certificate.clone();
    let routes = Router::new()
        .route("/evictions", post(async |State(shared), body| answer(shared, "", body).await))
        .route(
            "/evictions/{secret}",
            post(async |State(shared), Path(secret): Path<String>, body| answer(shared, &secret, body).await),
        )
        .with_state((credentials, judge));
    salve_listener::serve(socket, Some(certificate), CROWDED, routes, stop).await
}

async fn answer((credentials, judge): Shared, secret: &str, body: Body) -> Reply {
    if !credentials.admits(secret) {
        return Err((StatusCode::FORBIDDEN, "the path does not end in this gate's secret\n".to_owned()));
    }
    let unusable = |cause: &dyn ToString| {
        (StatusCode::BAD_REQUEST, format!("this is no AdmissionReview: {}\n", cause.to_string()))
    };
    let bytes = tokio::time::timeout(PATIENCE, axum::body::to_bytes(body, REVIEW_BYTES_MAX)).await;
    let bytes = bytes.map_err(|error| unusable(&error))?.map_err(|error| unusable(&error))?;
    let document: Value = serde_json::from_slice(&bytes).map_err(|error| unusable(&error))?;
    let uid = document.opt_text("request.uid").ok_or_else(|| unusable(&"it has no request.uid"))?;
    let answer = match Review::of(&document["request"]) {
        Some(review) => judge.answer(&review).await,
        None => Answer::Admit,
    };
    Ok(Json(answer.reply(uid)))
}
