//! Routes whose answers have no bound, and are sent as they are read.

use std::io::{self, BufWriter, Write};
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use salve_engine::status::Clusters;
use salve_planner::{FeedBody, FeedEvent, History};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::mpsc;

use super::context::{Api, Query, Turns, Visible, holder};
use crate::holder::Holder;
use crate::queries::DecisionQuery;
use crate::refusal::Refusal;

pub(super) const JSON_LINES: &str = "application/jsonl";
const CHUNK_BYTES: usize = 64 * 1024;
const CHECK_TOKEN_EVERY: Duration = Duration::from_secs(1);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct FeedQuery {
    /// The `id` of the last server-sent event received; 0 for all that is kept. The header `Last-Event-ID` goes
    /// before it. With neither, the feed starts now.
    after: Option<u64>,
}

pub(super) async fn feed(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<FeedQuery>,
    headers: HeaderMap,
) -> Result<Response, Refusal> {
    let resumed = headers.get("last-event-id").map(|id| {
        let position = id.to_str().ok().and_then(|id| id.parse().ok());
        position.ok_or_else(|| Refusal::bad_request("Last-Event-ID: expected a journal position"))
    });
    let after = resumed.transpose()?.or(query.after);
    require_within_journal(&api, after)?;
    let turn = api.feeds.take().await?;
    let end = until_stopped_or_revoked(api.clone(), headers, visible.clone());
    let events =
        stream::unfold(api.console.planner.follow(after), async |mut feed| Some((feed.next().await?, feed)));
    let events =
        events.filter(move |event| std::future::ready(event.as_ref().map_or(true, |it| shows(&visible, it))));
    let events = events.map(move |event| {
        let _turn = &turn;
        let event = event.inspect_err(|error| tracing::warn!(%error, "a feed ended early"))?;
        Ok::<_, salve_planner::Error>(
            Event::default().id(event.seq.to_string()).data(event.to_json(&api.console.fleet)),
        )
    });
    Ok(Sse::new(events.take_until(end)).keep_alive(KeepAlive::default()).into_response())
}

fn require_within_journal(api: &Api, after: Option<u64>) -> Result<(), Refusal> {
    let planner = &api.console.planner;
    let head = planner.history().head().seq.max(planner.health().seq);
    // A standby may only be behind.
    let Some(after) = after.filter(|after| *after > head && api.leader().is_ok()) else { return Ok(()) };
    let error = format!(
        "the journal ends at record {head}, before {after}; if it was restored, resume from where the backup ended"
    );
    Err(Refusal::new(StatusCode::CONFLICT, error))
}

fn shows(visible: &Clusters, event: &FeedEvent) -> bool {
    match &event.body {
        FeedBody::Decision(decision) => visible.contains(&decision.cluster),
        FeedBody::Outcome(outcome) => visible.contains(&outcome.cluster),
        FeedBody::Head(_) => true,
    }
}

/// A token whose clusters have changed must ask anew.
async fn until_stopped_or_revoked(api: Api, headers: HeaderMap, visible: Clusters) {
    let is_unchanged = |holder: Option<Holder>| holder.is_none_or(|holder| holder.limits.clusters == visible);
    let revoked = async {
        while holder(&api.console, &headers).is_ok_and(is_unchanged) {
            tokio::time::sleep(CHECK_TOKEN_EVERY).await;
        }
    };
    api.stop.run_until_cancelled(revoked).await;
}

pub(super) async fn decisions(
    State(api): State<Api>,
    Visible(visible): Visible,
    Query(query): Query<DecisionQuery>,
) -> Result<Response, Refusal> {
    require_within_journal(&api, query.after)?;
    let query = DecisionQuery { visible, ..query };
    lines(&api, &api.listings, move |history, out| {
        for decision in query.run(history) {
            serde_json::to_writer(&mut *out, &decision?).map_err(Refusal::internal)?;
            out.write_all(b"\n").map_err(Refusal::internal)?;
        }
        Ok(())
    })
    .await
}

pub(super) async fn journal(State(api): State<Api>, Visible(visible): Visible) -> Result<Response, Refusal> {
    if !visible.is_all() {
        return Err(Refusal::forbidden(
            "an export or a report covers every cluster, and this token is limited to some",
        ));
    }
    lines(&api, &api.exports, |history, out| Ok(history.export(out).map(drop)?)).await
}

type Chunk = Result<Vec<u8>, Refusal>;

struct Pipe(mpsc::Sender<Chunk>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(bytes.to_vec())).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A failure after the first chunk breaks the connection, so that a cut answer never looks whole.
async fn lines(
    api: &Api,
    turns: &Turns,
    write: impl FnOnce(&History, &mut BufWriter<Pipe>) -> Result<(), Refusal> + Send + 'static,
) -> Result<Response, Refusal> {
    let turn = turns.take().await?;
    let (sender, mut chunks) = mpsc::channel(4);
    let history = api.console.planner.history();
    tokio::task::spawn_blocking(move || {
        let _turn = turn;
        let mut out = BufWriter::with_capacity(CHUNK_BYTES, Pipe(sender));
        if let Err(refusal) = write(&history, &mut out) {
            let (Pipe(sender), _unsent) = out.into_parts();
            let _client_left = sender.blocking_send(Err(refusal));
        }
    });
    let first = chunks.recv().await.transpose()?;
    let rest = stream::poll_fn(move |context| chunks.poll_recv(context)).map(|chunk| {
        chunk
            .map_err(|refusal| refusal.error)
            .inspect_err(|error| tracing::warn!(error, "an answer ended early"))
    });
    let body = Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    Ok(([(header::CONTENT_TYPE, JSON_LINES)], body).into_response())
}
