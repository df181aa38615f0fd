//! The answer to a request that is not carried out.

use axum::Json;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use salve_engine::status::Clusters;
use salve_planner::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Why a request was not carried out.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Refusal {
    #[serde(skip)]
    pub status: StatusCode,
    pub error: String,
}

impl Refusal {
    pub fn new(status: StatusCode, error: impl ToString) -> Self {
        Self { status, error: error.to_string() }
    }

    pub(crate) fn bad_request(error: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, error)
    }

    pub(crate) fn not_found(error: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, error)
    }

    pub(crate) fn unknown_target(query: &str) -> Self {
        Self::not_found(format!("Salve knows no target {query:?}; `salve doctor` lists what is covered"))
    }

    /// For a token that is limited to clusters, to which a target elsewhere is unknown too.
    pub(crate) fn within(self, visible: &Clusters) -> Self {
        let Some(names) = visible.names().filter(|_| self.status == StatusCode::NOT_FOUND) else {
            return self;
        };
        let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
        Self::not_found(format!("{} (this token sees only {names})", self.error))
    }

    pub(crate) fn unknown_cluster(name: &str) -> Self {
        Self::not_found(format!("no cluster is named {name}"))
    }

    pub(crate) fn forbidden(error: impl ToString) -> Self {
        Self::new(StatusCode::FORBIDDEN, error)
    }

    pub(crate) fn internal(error: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, error)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            // Nothing was recorded, so a client may safely try again.
            Error::NotLeader | Error::NoLeader(_) => Self::new(StatusCode::SERVICE_UNAVAILABLE, error),
            Error::Refused(_) => Self::new(StatusCode::CONFLICT, error),
            _ if error.is_damage() => Self::internal(error),
            _ => Self::bad_request(error),
        }
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self::bad_request(rejection.body_text())
    }
}

impl From<BytesRejection> for Refusal {
    fn from(rejection: BytesRejection) -> Self {
        Self::new(rejection.status(), rejection.body_text())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(&self)).into_response();
        if self.status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}
