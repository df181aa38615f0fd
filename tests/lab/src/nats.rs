//! Real NATS servers with JetStream.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::objects::items;
use crate::{Authority, Process, free_port, http, program, scratch, wait_until, write_file};

pub struct Nats {
    nodes: Vec<Node>,
    scheme: &'static str,
}

pub struct NatsBuilder {
    program: &'static str,
    nodes: usize,
    scheme: &'static str,
    config: String,
}

#[derive(Clone, Copy)]
struct Ports {
    client: u16,
    monitor: u16,
    route: u16,
}

struct Node {
    process: Process,
    ports: Ports,
    _folder: TempDir,
}

/// Waits until every node is healthy and in JetStream's meta group. A node's own health does not show the second.
pub fn wait_for_whole_cluster(monitor_ports: &[u16]) {
    let get = |port: &u16, page: &str| http::get(&format!("http://127.0.0.1:{port}/{page}"));
    let is_healthy = |port| get(port, "healthz").is_some_and(|reply| reply.is_success());
    let leads_all = |jsz: Value| {
        let followers = items(&jsz["meta_cluster"]["replicas"]);
        followers.len() == monitor_ports.len() - 1
            && followers.iter().all(|follower| follower["current"] == true)
    };
    wait_until("a NATS cluster of all its nodes", || {
        monitor_ports.iter().all(is_healthy)
            && monitor_ports.iter().filter_map(|port| get(port, "jsz")).any(|reply| leads_all(reply.json()))
    });
}

impl Nats {
    pub fn builder() -> NatsBuilder {
        NatsBuilder { program: "nats-server", nodes: 1, scheme: "nats", config: String::new() }
    }

    pub fn single() -> Self {
        Self::builder().start()
    }

    pub fn cluster() -> Self {
        Self::builder().nodes(3).start()
    }

    /// Version 2.9, whose expected-sequence check lets several writers win.
    pub fn old() -> Self {
        NatsBuilder { program: "nats-server-2.9", ..Self::builder() }.start()
    }

    pub fn url(&self) -> String {
        self.url_of(0)
    }

    pub fn url_of(&self, node: usize) -> String {
        format!("{}://127.0.0.1:{}", self.scheme, self.port(node))
    }

    /// Every node's URL, separated by commas.
    pub fn urls(&self) -> String {
        (0..self.nodes.len()).map(|node| self.url_of(node)).collect::<Vec<_>>().join(",")
    }

    pub fn port(&self, node: usize) -> u16 {
        self.nodes[node].ports.client
    }

    pub fn node(&mut self, node: usize) -> &mut Process {
        &mut self.nodes[node].process
    }

    /// A page of a node's monitoring API, such as `jsz?streams=true`. Nodes are named `nats-<index>`.
    pub fn monitor(&self, node: usize, page: &str) -> Option<Value> {
        self.nodes[node].monitor(page)
    }

    /// Waits until every running node is healthy and knows JetStream's leader.
    pub fn wait_ready(&mut self) {
        let clustered = self.nodes.len() > 1;
        for node in &mut self.nodes {
            if node.process.is_running() {
                node.wait_healthy();
                let has_leader =
                    |jsz: Value| jsz["meta_cluster"]["leader"].as_str().is_some_and(|l| !l.is_empty());
                wait_until("a JetStream leader", || {
                    !clustered || node.monitor("jsz").is_some_and(has_leader)
                });
            }
        }
    }
}

impl NatsBuilder {
    /// On the newest release: a 2.10 node sometimes starts mute, and then never joins.
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, program: "nats-server-newest", ..self }
    }

    /// Requires TLS of clients.
    pub fn tls(self, authority: &Authority) -> Self {
        let identity = authority.issue("nats");
        let serving =
            format!("tls {{ cert_file: {:?}, key_file: {:?} }}\n", identity.certificate, identity.key);
        Self { scheme: "tls", ..self }.config(&serving)
    }

    /// Adds to every node's configuration file.
    pub fn config(self, text: &str) -> Self {
        Self { config: format!("{}{text}\n", self.config), ..self }
    }

    pub fn start(self) -> Nats {
        let mut nats = self.start_nodes();
        nats.nodes.iter_mut().for_each(Node::wait_healthy);
        if self.nodes > 1 {
            wait_for_whole_cluster(&Vec::from_iter(nats.nodes.iter().map(|node| node.ports.monitor)));
        }
        nats.wait_ready();
        nats
    }

    fn start_nodes(&self) -> Nats {
        let ports: Vec<_> = (0..self.nodes).map(|_| Ports::new()).collect();
        let start = |(index, own): (usize, &Ports)| {
            let folder = scratch();
            let config =
                format!("jetstream {{ store_dir: {:?} }}\n{}", folder.path(), self.node_config(own, &ports));
            Node::start(self.program, &format!("nats-{index}"), *own, folder, &config)
        };
        Nats { nodes: ports.iter().enumerate().map(start).collect(), scheme: self.scheme }
    }

    fn node_config(&self, own: &Ports, all: &[Ports]) -> String {
        let mut config = self.config.clone();
        if all.len() > 1 {
            let routes: Vec<_> =
                all.iter().map(|ports| format!("nats://127.0.0.1:{}", ports.route)).collect();
            config += &format!(
                "cluster {{ name: lab, listen: \"127.0.0.1:{}\", routes: {routes:?} }}\n",
                own.route
            );
        }
        config
    }
}

impl Ports {
    fn new() -> Self {
        Self { client: free_port(), monitor: free_port(), route: free_port() }
    }
}

impl Node {
    fn start(server: &str, name: &str, ports: Ports, folder: TempDir, config: &str) -> Self {
        let Ports { client, monitor, .. } = ports;
        let config = format!(
            "server_name: {name}\nlisten: \"127.0.0.1:{client}\"\nhttp: \"127.0.0.1:{monitor}\"\n{config}"
        );
        let mut command = Command::new(program(server));
        command.arg("--config").arg(write_file(&folder, "nats.conf", config));
        Self { process: Process::spawn(name, command), ports, _folder: folder }
    }

    fn wait_healthy(&mut self) {
        let url = format!("http://127.0.0.1:{}/healthz", self.ports.monitor);
        self.process.wait_until("health", || http::get(&url).is_some_and(|reply| reply.is_success()));
    }

    fn monitor(&self, page: &str) -> Option<Value> {
        http::get(&format!("http://127.0.0.1:{}/{page}", self.ports.monitor)).map(|reply| reply.json())
    }
}
