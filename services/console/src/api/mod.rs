//! The routes under /api/v1, and who may call them.

mod context;
mod read;
mod relay;
mod stream;
mod write;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use axum::{Json, Router};
use salve_bus::Relay;
use salve_engine::status::{DatabaseStatus, MappedNode};
use salve_planner::{Activity, Explanation, PastRequest};
use salve_proto::Decision;
use tokio_util::sync::CancellationToken;

pub use read::Session;

use self::context::{Api, Context, Turns, holder};
use crate::campaigns::{CampaignQuery, CampaignStatus, Plan, PlannedNode, Start, Steer};
use crate::console::Console;
use crate::gate::{Disruptable, NodeQuery, Reserve};
use crate::holder::Verb;
use crate::lists::{ActivityQuery, DatabaseQuery, MapQuery, RequestQuery, TargetQuery, Targets};
use crate::openapi::{Document, Operation};
use crate::queries::{DecisionQuery, ExplainQuery};
use crate::refusal::Refusal;
use crate::requests::{Answer, Clear, Forget, Pause, Repair, Resume};
use crate::status::{IncidentQuery, IncidentStatus, Page, Status, StatusQuery};

/// The one read that a standby's copy must not answer.
const CAN_DISRUPT: &str = "/can-disrupt";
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
            read::route(IncidentQuery::on),
        ),
        (
            document.read::<ExplainQuery, Vec<Explanation>>("explain", "Why Salve did or did not act"),
            get(read::explain),
        ),
        (
            document.read::<TargetQuery, Targets>("targets", "Targets by a part of their name"),
            get(read::targets),
        ),
        (
            document.read::<MapQuery, Page<MappedNode>>("nodes", "A cluster's Nodes, the troubled first"),
            read::route(MapQuery::on),
        ),
        (
            document.read::<DatabaseQuery, Page<DatabaseStatus>>(
                "databases",
                "What each database can still lose",
            ),
            read::route(DatabaseQuery::on),
        ),
        (
            document.read::<ActivityQuery, Activity>("activity", "Repairs, holds and escalations over time"),
            get(read::activity),
        ),
        (
            document.read::<RequestQuery, Vec<PastRequest>>(
                "requests",
                "What people asked for, the latest first",
            ),
            get(read::requests),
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
            read::route(CampaignQuery::on),
        ),
        (
            document
                .read::<Plan, Vec<PlannedNode>>("preview-campaign", "The order that a campaign would take"),
            read::route(Plan::preview),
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
        (document.write::<Pause>("pause", "Stop repairs"), write::route(Verb::Pause, Pause::pause)),
        (document.write::<Resume>("resume", "End a pause"), write::route(Verb::Resume, Resume::resume)),
        (
            document.write::<Answer>("approve", "Allow the step that awaits approval"),
            write::route(Verb::Approve, Answer::approve),
        ),
        (
            document.write::<Answer>("deny", "Refuse the step that awaits approval"),
            write::route(Verb::Deny, Answer::deny),
        ),
        (
            document.write::<Repair>("request", "Ask for a repair, through the guards"),
            write::route(Verb::Request, Repair::request),
        ),
        (
            document.write::<Clear>("release", "End a reservation or a repair, or withdraw a request"),
            write::route(Verb::Release, Clear::release),
        ),
        (
            document.write::<Reserve>("reserve", "Reserve a Node, if the gate allows it; 409 if not"),
            post(write::reserve),
        ),
        (document.write::<Clear>("reset", "Forget failed repairs"), write::route(Verb::Reset, Clear::reset)),
        (
            document.write::<Forget>("forget", "Drop a cluster that has left"),
            write::route(Verb::Forget, Forget::forget),
        ),
        (
            document.write::<Start>("start-campaign", "Begin planned work on Nodes"),
            write::route(Verb::Maintain, Start::start),
        ),
        (
            document.write::<Steer>("pause-campaign", "Begin on no further Node"),
            write::route(Verb::Maintain, Steer::pause),
        ),
        (
            document.write::<Steer>("resume-campaign", "Go on after a pause or failures"),
            write::route(Verb::Maintain, Steer::resume),
        ),
        (
            document.write::<Steer>("cancel-campaign", "End it, and take back its cordons"),
            write::route(Verb::Maintain, Steer::cancel),
        ),
    ]);
    routes
}

pub(crate) fn routes(console: Console, relay: Option<Relay>, stop: CancellationToken) -> Router {
    let api = Arc::new(Context {
        console,
        relay,
        stop,
        past_state: Turns::new("past states", 1).awaited_for(Duration::MAX),
        exports: Turns::new("exports", 4),
        listings: Turns::new("lists of decisions", 8),
        feeds: Turns::new("feeds", 128),
    });
    let (mut document, mut routes) = (Document::new(), Router::new());
    let mut leaders_only = Router::new();
    for (operation, mut handler) in table(&mut document) {
        if operation.method == "post" || operation.path == CAN_DISRUPT {
            leaders_only = leaders_only.route(&operation.path, handler.clone());
            handler = handler.route_layer(middleware::from_fn_with_state(api.clone(), relay::pass_to_leader));
        }
        routes = routes.route(&operation.path, handler);
        document.add(operation);
    }
    if let Some(relay) = api.relay.clone() {
        let answering =
            relay::answer_standbys(relay, api.console.planner.clone(), leaders_only.with_state(api.clone()));
        tokio::spawn(api.stop.clone().run_until_cancelled_owned(answering));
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
