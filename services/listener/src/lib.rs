//! Serves HTTP or HTTPS on a bounded number of connections, for the console and for the gate.

mod certificate;
mod connections;

use std::io;
use std::time::Duration;

use axum::Router;
use tokio_util::sync::CancellationToken;

pub use certificate::{Certificate, read_certificates};
use connections::{Caller, Doorman, note_activity};

/// How long a client that is slow to send or to read may delay a shutdown.
const LAST_REQUESTS: Duration = Duration::from_secs(2);

/// Beyond `crowded` connections, each new one ends the one that has been idle the longest.
pub async fn serve(
    socket: std::net::TcpListener,
    certificate: Option<Certificate>,
    crowded: usize,
    routes: Router,
    stop: CancellationToken,
) -> io::Result<()> {
    let doorman = Doorman::new(tokio::net::TcpListener::from_std(socket)?, certificate, crowded);
    let routes = routes.layer(axum::middleware::from_fn(note_activity));
    let server = axum::serve(doorman, routes.into_make_service_with_connect_info::<Caller>());
    let patience = async {
        stop.cancelled().await;
        tokio::time::sleep(LAST_REQUESTS).await;
    };
    tokio::select! {
        served = server.with_graceful_shutdown(stop.clone().cancelled_owned()) => served,
        () = patience => Ok(()),
    }
}
