//! The planner's HTTP API, its web page and its alerts. The command line asks the same queries of a journal.

mod alerts;
mod api;
mod asking;
pub mod campaigns;
mod console;
pub mod gate;
mod holder;
mod http_client;
mod lists;
mod on_call;
mod openapi;
mod page;
mod queries;
mod refusal;
pub mod requests;
mod same_origin;
pub mod status;
mod tokens;

use axum::Router;
use salve_bus::Relay;
use tokio_util::sync::CancellationToken;

pub use alerts::{Alertmanager, Alerts};
pub use api::Session;
pub use asking::Asking;
pub use console::Console;
pub use holder::{Access, Limits, Verb};
pub use http_client::http_client;
pub use queries::{DecisionQuery, ExplainQuery};
pub use refusal::Refusal;
pub use requests::Recorded;
pub use same_origin::SameOrigin;
pub use tokens::{Tokens, TokensError};

impl Console {
    /// Serve them behind [`SameOrigin`]. Open feeds end on `stop`.
    pub fn routes(self, stop: CancellationToken) -> Router {
        self.routes_among_standbys(None, stop)
    }

    /// With a relay, a standby passes writes to the leader, and the leader answers them.
    pub fn routes_among_standbys(self, relay: Option<Relay>, stop: CancellationToken) -> Router {
        page::routes().merge(on_call::routes()).nest("/api/v1", api::routes(self, relay, stop))
    }
}
