//! The admission webhook for `pods/eviction`. It admits what nothing protects, and asks the planner about the rest.

mod credentials;
mod judge;
mod planner;
mod review;
mod server;

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use prometheus_client::registry::Registry;
use salve_adapters::api::Api;
use salve_bus::Link;
use salve_proto::wire::gate::PROTECTING;
use salve_watcher::Mirror;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use self::credentials::Credentials;
use self::judge::Judge;

pub use credentials::Files;
pub use judge::Options;

pub struct Gate {
    socket: TcpListener,
    credentials: Arc<Credentials>,
    judge: Arc<Judge>,
}

impl Gate {
    /// Reads its files and binds its port, so that a mistake shows at the start.
    pub fn open(address: SocketAddr, files: Files, api: Api, options: Options) -> Result<Self, String> {
        let credentials = Arc::new(Credentials::read(files)?);
        let bound =
            TcpListener::bind(address).and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        let socket = bound.map_err(|error| format!("cannot listen on {address}: {error}"))?;
        Ok(Self { socket, credentials, judge: Arc::new(Judge::new(api, options)) })
    }

    pub fn address(&self) -> std::io::Result<SocketAddr> {
        self.socket.local_addr()
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        registry.register(
            "salve_gate_reviews",
            "Evictions that the gate has answered",
            self.judge.reviews.clone(),
        );
    }

    /// It answers before `link` comes, as it does whenever the planner is away.
    pub async fn run(self, link: oneshot::Receiver<Link>, stop: CancellationToken) -> std::io::Result<()> {
        let Self { socket, credentials, judge } = self;
        let background = async {
            let hear_planner = async {
                if let Ok(link) = link.await {
                    judge.planner.listen(link).await;
                }
            };
            tokio::join!(
                hear_planner,
                credentials.keep_current(),
                Mirror::keep(&judge.mirror, judge.api.clone(), &PROTECTING)
            );
        };
        tokio::select! {
            served = server::serve(socket, credentials.clone(), judge.clone(), stop) => served,
            () = background => Ok(()),
        }
    }
}
