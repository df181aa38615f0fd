//! Real NATS servers with JetStream.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::objects::items;
use crate::{Authority, Link, Process, free_port, http, program, scratch, wait_until, write_file};

pub struct Nats {
    nodes: Vec<Node>,
    scheme: &'static str,
    tls: Option<Tls>,
}

/// A leaf node without JetStream, attached to the hub through a link that can be cut.
pub struct Leaf {
    pub link: Link,
    node: Node,
}

pub struct NatsBuilder {
    program: &'static str,
    nodes: usize,
    tls: Option<Tls>,
    leaves: bool,
    config: String,
}

/// Configuration blocks for the two ends of a connection.
struct Tls {
    serving: String,
    trusting: String,
}

#[derive(Clone, Copy)]
struct Ports {
    client: u16,
    monitor: u16,
    route: u16,
    leaf: u16,
}

struct Node {
    process: Process,
    ports: Ports,
    _folder: TempDir,
}

/// Without this on both ends, a leaf connection carries no JetStream calls.
const JETSTREAM_ACROSS_LEAVES: &str = "default_js_domain: {\"$G\": \"\"}\n";

impl Nats {
    pub fn builder() -> NatsBuilder {
        NatsBuilder { program: "nats-server", nodes: 1, tls: None, leaves: false, config: String::new() }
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

    /// Attaches a leaf to the first node, as this user. Its own clients need no login.
    pub fn leaf(&self, login: Option<(&str, &str)>) -> Leaf {
        let link = Link::to(self.nodes[0].ports.leaf);
        let login = login.map_or(String::new(), |(user, password)| format!("{user}:{password}@"));
        let url = format!("nats://{login}127.0.0.1:{}", link.port());
        let tls = self.tls.as_ref().map_or("", |tls| &tls.trusting);
        let remote = format!("leafnodes {{ remotes: [{{\nurl: \"{url}\"\n{tls}}}] }}\n");
        let config = remote + JETSTREAM_ACROSS_LEAVES;
        let mut node = Node::start("nats-server", "nats-leaf", Ports::new(), scratch(), &config);
        node.wait_healthy();
        wait_until("the leaf to attach", || {
            node.monitor("leafz").is_some_and(|z| !items(&z["leafs"]).is_empty())
        });
        Leaf { link, node }
    }
}

impl Leaf {
    pub fn url(&self) -> String {
        format!("nats://127.0.0.1:{}", self.node.ports.client)
    }
}

impl NatsBuilder {
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// Requires TLS of clients and leaves.
    pub fn tls(self, authority: &Authority) -> Self {
        let identity = authority.issue("nats");
        let serving =
            format!("tls {{ cert_file: {:?}, key_file: {:?} }}\n", identity.certificate, identity.key);
        let trusting = format!("tls {{ ca_file: {:?} }}\n", authority.certificate());
        Self { tls: Some(Tls { serving, trusting }), ..self }
    }

    /// Accepts leaf nodes.
    pub fn leaves(self) -> Self {
        Self { leaves: true, ..self }
    }

    /// Adds to every node's configuration file.
    pub fn config(self, text: &str) -> Self {
        Self { config: format!("{}{text}\n", self.config), ..self }
    }

    pub fn start(self) -> Nats {
        let ports: Vec<_> = (0..self.nodes).map(|_| Ports::new()).collect();
        let start = |(index, own): (usize, &Ports)| {
            let folder = scratch();
            let config =
                format!("jetstream {{ store_dir: {:?} }}\n{}", folder.path(), self.node_config(own, &ports));
            Node::start(self.program, &format!("nats-{index}"), *own, folder, &config)
        };
        let mut nodes: Vec<_> = ports.iter().enumerate().map(start).collect();
        nodes.iter_mut().for_each(Node::wait_healthy);
        let mut nats = Nats { nodes, scheme: if self.tls.is_some() { "tls" } else { "nats" }, tls: self.tls };
        nats.wait_ready();
        nats
    }

    fn node_config(&self, own: &Ports, all: &[Ports]) -> String {
        let tls = self.tls.as_ref().map_or("", |tls| &tls.serving);
        let mut config = format!("{tls}{}", self.config);
        if all.len() > 1 {
            let routes: Vec<_> =
                all.iter().map(|ports| format!("nats://127.0.0.1:{}", ports.route)).collect();
            config += &format!(
                "cluster {{ name: lab, listen: \"127.0.0.1:{}\", routes: {routes:?} }}\n",
                own.route
            );
        }
        if self.leaves {
            // A leaf that learnt the other nodes' addresses would go round its link.
            config +=
                &format!("leafnodes {{\nlisten: \"127.0.0.1:{}\"\nno_advertise: true\n{tls}}}\n", own.leaf);
            config += JETSTREAM_ACROSS_LEAVES;
        }
        config
    }
}

impl Ports {
    fn new() -> Self {
        Self { client: free_port(), monitor: free_port(), route: free_port(), leaf: free_port() }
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
