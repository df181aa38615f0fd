//! What the API server says of itself with each answer: its time, and how far its storage has come.

use kube::api::ListParams;
use kube::client::Body;
use kube::core::Request;
use salve_proto::Timestamp;
use serde_json::Value;

use super::client::{Api, REQUEST_TIMEOUT, within};
use super::error::ApiError;
use super::stream::unbuildable;
use crate::json::Json;
use crate::resource::NODE;

#[derive(Clone, Copy, Default)]
pub struct Pulse {
    /// To the second.
    pub time: Option<Timestamp>,
    /// It falls only when etcd is restored.
    pub revision: Option<i64>,
}

impl Api {
    /// Reads one Node's metadata at most, which shows that the server can still reach its storage.
    pub async fn pulse(&self) -> Result<Pulse, ApiError> {
        let request = Request::new(NODE.collection_url("")?)
            .list_metadata(&ListParams::default().limit(1))
            .map_err(unbuildable)?;
        let exchange = async {
            let (head, body) = self.client().send(request.map(Body::from)).await?.into_parts();
            Ok::<_, kube::Error>((head, body.collect_bytes().await?))
        };
        let (head, body) = within(REQUEST_TIMEOUT, exchange).await??;
        let page: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !head.status.is_success() {
            let message = page.opt_text("message").map_or(head.status.to_string(), str::to_owned);
            return Err(ApiError::Status { code: head.status.as_u16(), message, causes: Vec::new() });
        }
        let date = head
            .headers
            .get(http::header::DATE)
            .and_then(|date| jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok());
        Ok(Pulse {
            time: date.map(|date| Timestamp::from_seconds(date.as_second())),
            revision: page.int("metadata.resourceVersion"),
        })
    }
}
