//! The planner's HTTP API, its web page and its alerts. The command line asks the same queries of a journal.

mod alerts;
mod api;
pub mod campaigns;
mod console;
pub mod gate;
mod http_client;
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
use tokio_util::sync::CancellationToken;

pub use alerts::{Alertmanager, Alerts};
pub use api::Session;
pub use console::Console;
pub use http_client::http_client;
pub use queries::{DecisionQuery, ExplainQuery};
pub use refusal::Refusal;
pub use requests::Recorded;
pub use same_origin::SameOrigin;
pub use tokens::{Access, Tokens, TokensError};

impl Console {
    /// Serve them behind [`SameOrigin`]. Open feeds end on `stop`.
    pub fn routes(self, stop: CancellationToken) -> Router {
        page::routes().merge(on_call::routes()).nest("/api/v1", api::routes(self, stop))
    }
}
