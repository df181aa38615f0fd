//! The planner's HTTP API, its web page and its alerts. The command line asks the same queries of a journal.

mod alerts;
mod api;
mod openapi;
mod page;
mod queries;
mod refusal;
pub mod requests;
mod same_origin;
pub mod status;
mod tokens;

use std::time::Duration;

use axum::Router;
use reqwest::{ClientBuilder, Url, redirect};
use salve_planner::Handle;
use tokio_util::sync::CancellationToken;

pub use alerts::Alerts;
pub use api::{Recorded, Session};
pub use queries::{DecisionQuery, ExplainQuery};
pub use refusal::Refusal;
pub use same_origin::SameOrigin;
pub use tokens::{Access, Tokens, TokensError};

pub struct Console {
    pub planner: Handle,
    pub fleet: String,
    /// Without them anyone who can connect may read, and nobody may write.
    pub tokens: Option<Tokens>,
    /// The page then says that the fleet is not real, and reading needs no token.
    pub simulated: bool,
}

impl Console {
    /// Serve them behind [`SameOrigin`]. Open feeds end on `stop`.
    pub fn routes(self, stop: CancellationToken) -> Router {
        page::routes().nest("/api/v1", api::routes(self, stop))
    }
}

/// Settings for calling one server: no redirects, and no proxy on the way to loopback.
pub fn http_client(server: &Url) -> ClientBuilder {
    let mut client =
        ClientBuilder::new().redirect(redirect::Policy::none()).connect_timeout(Duration::from_secs(10));
    if server.host_str().is_some_and(same_origin::is_loopback) {
        client = client.no_proxy();
    }
    // Plain HTTP must work in an image that has no certificate store.
    if server.scheme() == "http" { client.tls_certs_only([]) } else { client }
}
