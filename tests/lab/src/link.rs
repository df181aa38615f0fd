//! A network link that a test can cut.

use std::net::Ipv4Addr;

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinHandle;

use crate::free_port;
use crate::runtime::{self, RUNTIME};

/// Relays TCP from a port of its own to another loopback port.
pub struct Link {
    port: u16,
    up: watch::Sender<bool>,
    relay: JoinHandle<()>,
}

impl Link {
    pub fn to(target: u16) -> Self {
        let port = free_port();
        let listener = runtime::run(TcpListener::bind((Ipv4Addr::LOCALHOST, port))).expect("a relay port");
        let (up, state) = watch::channel(true);
        let relay = RUNTIME.spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(near, target, state.clone()));
            }
        });
        Self { port, up, relay }
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Closes every connection, and each new one, until `restore`.
    pub fn cut(&self) {
        self.up.send_replace(false);
    }

    pub fn restore(&self) {
        self.up.send_replace(true);
    }
}

async fn carry(mut near: TcpStream, target: u16, mut up: watch::Receiver<bool>) {
    let copy = async {
        let mut far = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        copy_bidirectional(&mut near, &mut far).await
    };
    tokio::select! {
        biased;
        _ = up.wait_for(|up| !up) => {}
        _ = copy => {}
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.relay.abort();
    }
}
