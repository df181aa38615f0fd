//! The routes under /api/v1, and who may call them.

mod context;
mod read;
mod stream;
mod write;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use salve_planner::Explanation;
use salve_proto::Decision;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use read::Session;

use self::context::{Api, Context, Turns, holder};
use crate::campaigns::{CampaignQuery, CampaignStatus, Plan, PlannedNode, Start, Steer};
use crate::console::Console;
use crate::gate::{Disruptable, NodeQuery, Reserve};
use crate::openapi::{Document, Operation};
use crate::queries::{DecisionQuery, ExplainQuery};
use crate::refusal::Refusal;
use crate::requests::{Answer, Clear, Forget, Pause, Repair, Resume};
use crate::status::{IncidentQuery, IncidentStatus, Page, Status, StatusQuery};

const LARGEST_BODY_BYTES: usize = 16 * 1024;

/// Each route comes with its description, so the OpenAPI document cannot miss one.
fn table(document: &mut Document) -> Vec<(Operation, MethodRouter<Api>)> {
    let mut routes = vec![
        (
            document.read::<(), Session>("session", "Who is asking, and the planner's role"),
            get(read::session),
        ),
        (
            document.read::<StatusQuery, Status>("status", "The fleet, now or at a past time"),
            get(read::status),
        ),
        (
            document.read::<IncidentQuery, Page<IncidentStatus>>(
                "incidents",
                "Open incidents, the most urgent first",
            ),
            get(read::incidents),
        ),
        (
            document.read::<ExplainQuery, Vec<Explanation>>("explain", "Why Salve did or did not act"),
            get(read::explain),
        ),
        (
            document.read::<NodeQuery, Disruptable>(
                "can-disrupt",
                "Whether the gate would let a Node go down now",
            ),
            get(read::can_disrupt),
        ),
        (
            document.read::<CampaignQuery, Vec<CampaignStatus>>("campaigns", "Campaigns, the newest first"),
            get(read::campaigns),
        ),
        (
            document
                .read::<Plan, Vec<PlannedNode>>("preview-campaign", "The order that a campaign would take"),
            get(read::preview_campaign),
        ),
        (
            document
                .read::<DecisionQuery, Decision>("decisions", "Decisions, oldest first, one a line")
                .streamed_as(stream::JSON_LINES),
            get(stream::decisions),
        ),
        (
            document
                .read::<stream::FeedQuery, String>(
                    "feed",
                    "Decisions, outcomes and journal heads, as CloudEvents",
                )
                .streamed_as("text/event-stream"),
            get(stream::feed),
        ),
        (
            document
                .read::<(), String>("journal", "The journal, as `salve journal export` writes it")
                .streamed_as(stream::JSON_LINES),
            get(stream::journal),
        ),
    ];
    routes.extend([
        (document.write::<Pause>("pause", "Stop repairs"), write::route(Pause::pause)),
        (document.write::<Resume>("resume", "End a pause"), write::route(Resume::resume)),
        (
            document.write::<Answer>("approve", "Allow the step that awaits approval"),
            write::route(Answer::approve),
        ),
        (
            document.write::<Answer>("deny", "Refuse the step that awaits approval"),
            write::route(Answer::deny),
        ),
        (
            document.write::<Repair>("request", "Ask for a repair, through the guards"),
            write::route(Repair::request),
        ),
        (
            document.write::<Clear>("release", "End a reservation or a repair, or withdraw a request"),
            write::route(Clear::release),
        ),
        (
            document.write::<Reserve>("reserve", "Reserve a Node, if the gate allows it; 409 if not"),
            post(write::reserve),
        ),
        (document.write::<Clear>("reset", "Forget failed repairs"), write::route(Clear::reset)),
        (document.write::<Forget>("forget", "Drop a cluster that has left"), write::route(Forget::forget)),
        (
            document.write::<Start>("start-campaign", "Begin planned work on Nodes"),
            write::route(Start::start),
        ),
        (document.write::<Steer>("pause-campaign", "Begin on no further Node"), write::route(Steer::pause)),
        (
            document.write::<Steer>("resume-campaign", "Go on after a pause or failures"),
            write::route(Steer::resume),
        ),
        (
            document.write::<Steer>("cancel-campaign", "End it, and take back its cordons"),
            write::route(Steer::cancel),
        ),
    ]);
    routes
}

pub(crate) fn routes(console: Console, stop: CancellationToken) -> Router {
    let api = Arc::new(Context {
        console,
        stop,
        past_state: Arc::new(Semaphore::new(1)),
        exports: Turns::new("exports", 4),
        listings: Turns::new("lists of decisions", 8),
        feeds: Turns::new("feeds", 128),
    });
    let (mut document, mut routes) = (Document::new(), Router::new());
    for (operation, handler) in table(&mut document) {
        routes = routes.route(&operation.path, handler);
        document.add(operation);
    }
    let description = Json(document.finish());
    routes
        .route_layer(middleware::from_fn_with_state(api.clone(), authenticate))
        .route("/openapi.json", get(async move || description))
        .fallback(async || Refusal::not_found("there is no such route; /api/v1/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this route takes another method; see /api/v1/openapi.json",
            )
        })
        .layer(DefaultBodyLimit::max(LARGEST_BODY_BYTES))
        .with_state(api)
}

/// Leaves the token's holder, if there are tokens, among the request's extensions.
async fn authenticate(State(api): State<Api>, mut request: Request, next: Next) -> Result<Response, Refusal> {
    let holder = holder(&api.console, request.headers())?;
    request.extensions_mut().insert(holder);
    Ok(next.run(request).await)
}
