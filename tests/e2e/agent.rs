//! The watcher, the executor and doctor against a real API server. The test plays the planner.

mod doctor;
mod executor;
mod input;
mod kinds;
mod watcher;

use std::path::{Path, PathBuf};
use std::time::Duration;

use salve_adapters::api::Api;
use salve_bus::{Bus, Hub, Inbox, Link, Uplink};
use salve_lab::{Cluster, TempDir, block_on, write_file};
use tokio_util::sync::{CancellationToken, DropGuard};

const CLUSTER: &str = "lab";

fn connect(kubeconfig: &Path) -> Api {
    block_on(Api::connect(Some(kubeconfig), None)).unwrap()
}

/// A kubeconfig that reaches the cluster through a link that can be cut.
fn relayed(cluster: &Cluster, folder: &TempDir) -> (salve_lab::Link, PathBuf) {
    let link = salve_lab::Link::to(cluster.port());
    let direct = std::fs::read_to_string(cluster.kubeconfig()).unwrap();
    let relayed = direct.replace(&cluster.url(), &format!("https://127.0.0.1:{}", link.port()));
    (link, write_file(folder, "kubeconfig", relayed))
}

/// One service on a bus of its own. It stops when this is dropped.
struct Agent {
    hub: Hub,
    inbox: Inbox,
    _stop: DropGuard,
}

impl Agent {
    fn start<F: Future<Output = ()> + Send + 'static>(
        run: impl FnOnce(Link, CancellationToken) -> F,
    ) -> Self {
        block_on(async {
            let (bus, stop) = (Bus::in_process(), CancellationToken::new());
            let hub = bus.hub().await.unwrap();
            let inbox = hub.inbox(1).await.unwrap();
            tokio::spawn(run(bus.link(CLUSTER).unwrap(), stop.clone()));
            Self { hub, inbox, _stop: stop.drop_guard() }
        })
    }

    /// Reads messages until `pick` takes one.
    #[track_caller]
    fn wait_for<T>(&mut self, what: &str, mut pick: impl FnMut(Uplink) -> Option<T>) -> T {
        let search = async {
            loop {
                let arrival = self.inbox.next().await.unwrap();
                arrival.receipt.ack();
                if let Some(found) = pick(arrival.message) {
                    return found;
                }
            }
        };
        match block_on(async { tokio::time::timeout(Duration::from_secs(120), search).await }) {
            Ok(found) => found,
            Err(_) => panic!("timed out waiting for {what}"),
        }
    }
}
