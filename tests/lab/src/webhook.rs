//! An HTTP server that records its calls, and answers as a test tells it to.

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use crate::runtime::{self, RUNTIME};

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    pub headers: HeaderMap,
    /// Null unless it is JSON.
    pub body: Value,
}

pub struct Webhook {
    url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    server: JoinHandle<()>,
}

impl Webhook {
    /// `answer` gives a status and a body, and may block. Each answer names `/moved` as its location.
    pub fn start(address: Ipv4Addr, answer: impl Fn(&Call) -> (u16, String) + Send + Sync + 'static) -> Self {
        let listener = runtime::run(TcpListener::bind((address, 0))).expect("binding the webhook's port");
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (calls, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let record = calls.clone();
        let routes = Router::new().fallback(move |uri: Uri, headers: HeaderMap, body: String| async move {
            let call = Call { path: uri.path().to_owned(), headers, body: body.parse().unwrap_or_default() };
            record.lock().unwrap().push(call.clone());
            let (status, body) = tokio::task::spawn_blocking(move || answer(&call)).await.unwrap();
            (StatusCode::from_u16(status).unwrap(), [("location", "/moved")], body)
        });
        let server = RUNTIME.spawn(async move { axum::serve(listener, routes).await.unwrap() });
        Self { url, calls, server }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn calls(&self) -> Vec<Call> {
        self.calls.lock().unwrap().clone()
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        self.server.abort();
    }
}
