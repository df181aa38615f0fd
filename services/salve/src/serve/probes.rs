//! The listening socket, and the routes that every service answers: /healthz, /readyz and /metrics.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::info::Info;
use prometheus_client::registry::Registry;
use reqwest::Url;
use salve_console::{Refusal, SameOrigin};
use salve_listener::Certificate;
use salve_planner::{Handle, Role};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::failure::{Failure, Result};

/// With the gate's, well within the 1,024 files that a process usually may open.
const CROWDED: usize = 256;

const STARTING: &str = "starting: it opens its journal, or waits for NATS or its cluster, as its log says";

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    same_origin: SameOrigin,
    certificate: Option<Certificate>,
}

impl Listener {
    pub fn bind(address: SocketAddr, external_url: Option<&Url>) -> Result<Self> {
        let socket = TcpListener::bind(address)
            .map_err(|error| Failure::unusable(error).about(format!("cannot listen on {address}")))?;
        socket.set_nonblocking(true)?;
        let address = socket.local_addr()?;
        Ok(Self { socket, address, same_origin: SameOrigin::new(address, external_url), certificate: None })
    }

    pub fn with(self, certificate: Option<Certificate>) -> Self {
        Self { certificate, ..self }
    }

    pub fn url(&self) -> String {
        format!("{}://{}", if self.certificate.is_some() { "https" } else { "http" }, self.address)
    }

    pub fn serve(
        &self,
        routes: Router,
        stop: CancellationToken,
    ) -> Result<impl Future<Output = Result<()>> + use<>> {
        let (socket, routes) = (self.socket.try_clone()?, self.same_origin.protect(routes));
        let served = salve_listener::serve(socket, self.certificate.clone(), CROWDED, routes, stop);
        Ok(async { Ok(served.await?) })
    }
}

pub struct Probes {
    pub registry: Registry,
    pub planner: Option<Handle>,
    /// By cluster: whether it has been listed.
    pub watchers: Vec<(String, watch::Receiver<bool>)>,
    /// An unready pod gets no evictions to refuse, so this one stays ready while NATS is away.
    pub serves_gate: bool,
    ready: Gauge,
}

type Answer = (StatusCode, String);

impl Probes {
    pub fn new(service: &'static str) -> Self {
        let (mut registry, ready) = (Registry::default(), Gauge::default());
        let build = Info::new(vec![("version", env!("CARGO_PKG_VERSION")), ("service", service)]);
        registry.register("salve_build", "The release and the service", build);
        registry.register("salve_ready", "1 while /readyz answers 200", ready.clone());
        Self { registry, planner: None, watchers: Vec::new(), serves_gate: false, ready }
    }

    pub fn routes(self) -> Router {
        Router::new()
            .route("/healthz", get(async |State(probes): State<Arc<Self>>| answer(probes.halted())))
            .route("/readyz", get(async |State(probes): State<Arc<Self>>| answer(probes.waiting_for())))
            .route("/metrics", get(async |State(probes): State<Arc<Self>>| probes.metrics()))
            .with_state(Arc::new(self))
    }

    pub fn routes_while_starting() -> Router {
        Router::new()
            .route("/healthz", get(async || answer(None)))
            .route("/readyz", get(async || answer(Some(STARTING.into()))))
            .fallback(async || {
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, format!("Salve is still {STARTING}"))
            })
    }

    fn halted(&self) -> Option<String> {
        let health = self.planner.as_ref()?.health();
        (health.role == Role::Halted).then(|| format!("halted: {}", health.cause.unwrap_or_default()))
    }

    fn waiting_for(&self) -> Option<String> {
        if let Some(health) = self
            .planner
            .as_ref()
            .map(Handle::health)
            .filter(|it| !it.is_ready() || it.cause.is_some() && !self.serves_gate)
        {
            let why = health.cause.map_or("the planner neither leads nor follows yet".into(), |cause| {
                format!("no planner can lead: {cause}")
            });
            return self.halted().or(Some(why));
        }
        let unlisted = self.watchers.iter().find(|(_, listed)| !*listed.borrow());
        unlisted.map(|(cluster, _)| format!("cluster {cluster} has not been listed yet"))
    }

    fn metrics(&self) -> Result<impl IntoResponse + use<>, StatusCode> {
        self.ready.set(self.waiting_for().is_none().into());
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
        Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
    }
}

fn answer(trouble: Option<String>) -> Answer {
    match trouble {
        Some(trouble) => (StatusCode::SERVICE_UNAVAILABLE, trouble + "\n"),
        None => (StatusCode::OK, "ok\n".into()),
    }
}
