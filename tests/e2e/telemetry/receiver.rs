//! An HTTP server that keeps the JSON posted to it: an OTLP collector, or a webhook.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use salve_lab::Value;
use tokio::net::TcpListener;
use tokio::runtime::{Builder, Runtime};

pub struct Receiver {
    pub url: String,
    bodies: Arc<Mutex<Vec<Value>>>,
    _runtime: Runtime,
}

impl Receiver {
    pub fn start() -> Self {
        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let bodies = Arc::<Mutex<Vec<Value>>>::default();
        let kept = bodies.clone();
        let keep = async move |body: Bytes| {
            kept.lock().unwrap().extend(serde_json::from_slice::<Value>(&body));
            "{}"
        };
        runtime.spawn(axum::serve(listener, Router::new().fallback(keep)).into_future());
        Self { url, bodies, _runtime: runtime }
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.bodies.lock().unwrap().clone()
    }
}
