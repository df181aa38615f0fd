//! Requests about one object. Every write names the object that was read.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Method;
use serde_json::{Value, json};

use super::error::ApiError;
use super::renewal::Renewing;
use crate::json::Json;
use crate::resource::{POD, Resource, SECRET};

/// Shorter than the 30 s after which a view is stale, so that the cause is known by then.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Clone)]
pub struct Api {
    pub(super) client: Arc<Renewing>,
    pub(super) context: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Eviction {
    Done,
    Gone,
    /// A PodDisruptionBudget forbids it; the text is the API server's.
    Blocked(String),
}

impl Api {
    pub fn context(&self) -> &str {
        &self.context
    }

    /// The context's namespace, or the pod's own.
    pub fn namespace(&self) -> &str {
        self.client.namespace()
    }

    pub fn client(&self) -> kube::Client {
        self.client.get()
    }

    pub async fn get(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Value>, ApiError> {
        found(self.send(Method::GET, &resource.object_url(namespace, name)?, None).await)
    }

    pub async fn create(
        &self,
        resource: &Resource,
        namespace: &str,
        object: &Value,
    ) -> Result<Value, ApiError> {
        self.send(
            Method::POST,
            &format!("{}?fieldManager=salve", resource.collection_url(namespace)?),
            Some(object),
        )
        .await
    }

    /// A merge patch that fails with 409 if `live` has changed or been replaced.
    pub async fn patch(&self, resource: &Resource, live: &Value, patch: Value) -> Result<Value, ApiError> {
        self.patch_at(&url_of(resource, live)?, live, patch).await
    }

    /// Like `patch`, through the status subresource. The patch starts at the object's root.
    pub async fn patch_status(
        &self,
        resource: &Resource,
        live: &Value,
        patch: Value,
    ) -> Result<Value, ApiError> {
        self.patch_at(&format!("{}/status", url_of(resource, live)?), live, patch).await
    }

    async fn patch_at(&self, url: &str, live: &Value, mut patch: Value) -> Result<Value, ApiError> {
        patch["metadata"]["uid"] = live.at("metadata.uid").clone();
        patch["metadata"]["resourceVersion"] = live.at("metadata.resourceVersion").clone();
        self.send(Method::PATCH, &format!("{url}?fieldManager=salve"), Some(&patch)).await
    }

    /// Fails with 409 if `live` has changed or been replaced.
    pub async fn delete(&self, resource: &Resource, live: &Value) -> Result<(), ApiError> {
        self.send(Method::DELETE, &url_of(resource, live)?, Some(&delete_options(live))).await.map(drop)
    }

    /// Fails with 409 if `pod` has changed or been replaced.
    pub async fn evict(&self, pod: &Value) -> Result<Eviction, ApiError> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.at("metadata.name"), "namespace": pod.at("metadata.namespace")},
            "deleteOptions": delete_options(pod),
        });
        match found(
            self.send(Method::POST, &format!("{}/eviction", url_of(&POD, pod)?), Some(&eviction)).await,
        ) {
            Ok(Some(_)) => Ok(Eviction::Done),
            Ok(None) => Ok(Eviction::Gone),
            // A pod under several budgets gets a 500 that names them; a 429 without the cause is throttling.
            Err(ApiError::Status { message, causes, .. })
                if causes.iter().any(|cause| cause == "DisruptionBudget")
                    || message.contains("PodDisruptionBudget") =>
            {
                Ok(Eviction::Blocked(message))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn secret(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<BTreeMap<String, Vec<u8>>>, ApiError> {
        let decode = |(key, text): (&String, &Value)| {
            Some((key.clone(), BASE64_STANDARD.decode(text.as_str()?).ok()?))
        };
        let secret = self.get(&SECRET, namespace, name).await?;
        Ok(secret
            .map(|secret| secret.at("data").as_object().into_iter().flatten().filter_map(decode).collect()))
    }

    pub(super) async fn send(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
    ) -> Result<Value, ApiError> {
        let content_type =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = http::Request::builder()
            .method(method)
            .uri(url)
            .header(http::header::CONTENT_TYPE, content_type)
            .body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())
            .map_err(|error| ApiError::Unusable(error.to_string()))?;
        serde_json::from_str(&self.text(request).await?).map_err(ApiError::no_answer)
    }

    /// The client's typed requests log a body that they cannot parse, and it may be a Secret.
    pub(super) async fn text(&self, request: http::Request<Vec<u8>>) -> Result<String, ApiError> {
        Ok(within(REQUEST_TIMEOUT, self.client().request_text(request)).await??)
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, ApiError> {
    let late = |_| ApiError::NoAnswer(format!("timed out after {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)
}

pub(super) fn found(reply: Result<Value, ApiError>) -> Result<Option<Value>, ApiError> {
    match reply {
        Err(error) if error.code() == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

fn url_of(resource: &Resource, live: &Value) -> Result<String, ApiError> {
    resource.object_url(live.text("metadata.namespace"), live.text("metadata.name"))
}

fn delete_options(live: &Value) -> Value {
    json!({"preconditions": {"uid": live.at("metadata.uid"), "resourceVersion": live.at("metadata.resourceVersion")}})
}
