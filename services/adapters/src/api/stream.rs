//! Paged lists and watches.
//!
//! kube's own watcher does not say when a broken watch is open again, and freshness depends on that.

use std::pin::Pin;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt};
use kube::api::{ListParams, WatchParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::client::{Api, REQUEST_TIMEOUT, within};
use super::error::ApiError;
use super::lean::Lean;
use crate::json::Json;
use crate::resource::Resource;
use crate::watched::{Namespaces, Watched};

/// A page is held as text, about 1 MiB, and its objects are decoded one at a time.
const PAGE_OBJECTS: u32 = 200;
/// The server ends each watch after this long, so a connection that died silently is noticed.
const WATCH_SECONDS: u32 = 25;
const WATCH_SILENCE_MAX: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);

/// Which objects of a kind. Empty parts narrow nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    pub namespace: String,
    pub labels: String,
    pub fields: String,
}

impl Scope {
    pub fn of(watched: &Watched, own_namespace: &str) -> Self {
        let namespace = if watched.scope == Namespaces::Own { own_namespace } else { "" };
        Self { namespace: namespace.to_owned(), labels: String::new(), fields: watched.fields.to_owned() }
    }
}

pub enum Listed {
    /// With the token for the next page.
    Partly(String),
    /// With the version to watch from.
    Wholly(String),
}

pub enum Change {
    Applied(Value),
    Deleted(Value),
}

pub struct Watch {
    lines: Pin<Box<dyn AsyncBufRead + Send>>,
    /// Where the next watch resumes.
    pub version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Value,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct Line {
    r#type: String,
    object: Lean,
}

fn selector(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

pub(super) fn unbuildable(error: kube::core::request::Error) -> ApiError {
    ApiError::Unusable(error.to_string())
}

impl Api {
    /// An empty namespace or label selector narrows nothing.
    pub async fn list(
        &self,
        resource: &Resource,
        namespace: &str,
        labels: &str,
    ) -> Result<Vec<Value>, ApiError> {
        let scope = Scope { namespace: namespace.to_owned(), labels: labels.to_owned(), ..Scope::default() };
        let mut objects = Vec::new();
        self.list_each(resource, &scope, &mut |object| objects.push(object)).await?;
        Ok(objects)
    }

    /// Visits every object of one consistent list, and returns the version to watch from.
    pub async fn list_each(
        &self,
        resource: &Resource,
        scope: &Scope,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<String, ApiError> {
        let mut next = None;
        loop {
            match self.list_page(resource, scope, next, visit).await? {
                Listed::Partly(token) => next = Some(token),
                Listed::Wholly(version) => return Ok(version),
            }
        }
    }

    /// `token` is from the page before.
    pub async fn list_page(
        &self,
        resource: &Resource,
        scope: &Scope,
        token: Option<String>,
        visit: &mut (dyn FnMut(Value) + Send),
    ) -> Result<Listed, ApiError> {
        let request = Request::new(resource.collection_url(&scope.namespace)?);
        let mut params = ListParams { continue_token: token, ..ListParams::default().limit(PAGE_OBJECTS) };
        (params.label_selector, params.field_selector) = (selector(&scope.labels), selector(&scope.fields));
        let text = self.text(request.list(&params).map_err(unbuildable)?).await?;
        let page: Page = serde_json::from_str(&text).map_err(ApiError::no_answer)?;
        for item in page.items.unwrap_or_default() {
            let Lean(object) = serde_json::from_str(item.get()).map_err(ApiError::no_answer)?;
            let Value::Object(mut object) = object else { continue };
            // Lists of built-in kinds leave these out.
            object.insert("apiVersion".to_owned(), resource.api_version().into());
            object.insert("kind".to_owned(), resource.kind.as_ref().into());
            visit(Value::Object(object));
        }
        let version = || Listed::Wholly(page.metadata.text("resourceVersion").to_owned());
        Ok(selector(page.metadata.text("continue")).map_or_else(version, Listed::Partly))
    }

    pub async fn watch(
        &self,
        resource: &Resource,
        scope: &Scope,
        version: String,
    ) -> Result<Watch, ApiError> {
        let mut params = WatchParams::default().timeout(WATCH_SECONDS);
        (params.label_selector, params.field_selector) = (selector(&scope.labels), selector(&scope.fields));
        let request = Request::new(resource.collection_url(&scope.namespace)?).watch(&params, &version);
        let lines =
            within(REQUEST_TIMEOUT, self.client().request_stream(request.map_err(unbuildable)?)).await??;
        Ok(Watch { lines: Box::pin(lines), version })
    }

    /// Reads one object's metadata at most, which shows that the server can still reach its storage.
    pub async fn probe(&self, resource: &Resource) -> Result<Option<Value>, ApiError> {
        let request =
            Request::new(resource.collection_url("")?).list_metadata(&ListParams::default().limit(1));
        let page = self.text(request.map_err(unbuildable)?).await?;
        let page: Value = serde_json::from_str(&page).map_err(ApiError::no_answer)?;
        Ok(page.items("items").first().cloned())
    }
}

impl Watch {
    /// `None` when the server has ended this watch. Code 410 asks for a new list.
    pub async fn next(&mut self) -> Result<Option<Change>, ApiError> {
        loop {
            let mut line = Vec::new();
            within(WATCH_SILENCE_MAX, self.lines.read_until(b'\n', &mut line))
                .await?
                .map_err(ApiError::no_answer)?;
            if !line.ends_with(b"\n") {
                return Ok(None);
            }
            let Line { r#type, object: Lean(object) } =
                serde_json::from_slice(&line).map_err(ApiError::no_answer)?;
            if let Some(version) = object.opt_text("metadata.resourceVersion") {
                version.clone_into(&mut self.version);
            }
            match r#type.as_str() {
                "ADDED" | "MODIFIED" => return Ok(Some(Change::Applied(object))),
                "DELETED" => return Ok(Some(Change::Deleted(object))),
                "BOOKMARK" => {}
                _ => {
                    let code = object.int("code").and_then(|code| u16::try_from(code).ok()).unwrap_or(500);
                    return Err(ApiError::Status {
                        code,
                        message: object.text("message").to_owned(),
                        causes: Vec::new(),
                    });
                }
            }
        }
    }
}
