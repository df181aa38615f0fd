//! A NATS server outside the cluster, for the chart's hub and agent shapes.

use std::net::SocketAddr;
use std::process::Command;

use salve_lab::objects::secret;
use salve_lab::{Process, TempDir, Value, json, program, scratch, write_file};

use super::cli::salve;
use super::{BRIDGE, CABLE_END, cluster, neighbour};

const PASSWORD: &str = "lab-password";

pub struct Bus {
    pub server: Process,
    /// The chart's `nats`, for the releases `hub` and `agent`. The agent's cluster is `eu-1`.
    pub values: Value,
    _folder: TempDir,
}

impl Bus {
    pub fn start() -> Self {
        Self::start_on(BRIDGE)
    }

    /// The neighbour's release is also named `agent`, and its cluster `eu-2`.
    pub fn start_with_neighbour() -> Self {
        neighbour().create(&secret("agent/nats", json!({"password": PASSWORD})));
        Self::start_on(CABLE_END)
    }

    fn start_on(address: [u8; 4]) -> Self {
        let (address, folder) = (SocketAddr::from((address, 4222)), scratch());
        for namespace in ["hub", "agent"] {
            cluster().create(&secret(&format!("{namespace}/nats"), json!({"password": PASSWORD})));
        }
        let values = json!({"url": format!("nats://{address}"), "passwordSecret": "nats", "replicas": 1});
        Self { server: start_nats(address, &folder), values, _folder: folder }
    }
}

/// With the users and permissions that `salve nats-config` prints.
fn start_nats(address: SocketAddr, folder: &TempDir) -> Process {
    let users = salve(&["nats-config", "--cluster", "eu-1", "--cluster", "eu-2"]).success().stdout;
    let mut command = Command::new(program("nats-server-newest"));
    for variable in users.split('$').skip(1) {
        let mut words = variable.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
        command.env(words.next().unwrap(), PASSWORD);
    }
    let config = format!("listen: \"{address}\"\njetstream {{store_dir: {:?}}}\n{users}", folder.path());
    command.arg("--config").arg(write_file(folder, "nats.conf", config));
    let mut nats = Process::spawn("nats-server", command);
    salve_lab::wait_until("NATS to listen", || nats.is_running() && nats.log().contains("Server is ready"));
    nats
}
