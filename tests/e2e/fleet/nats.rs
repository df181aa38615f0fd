//! NATS servers on the files of deploy/nats, with their addresses moved to loopback.

use std::fs;
use std::process::Command;

use salve_lab::*;

use crate::support::{salve, text};

pub struct Hub {
    pub nodes: Vec<Node>,
    pub authority: Authority,
    /// A leaf's only way in. It leads to the first node.
    pub leaf_link: Link,
}

pub struct Node {
    pub process: Process,
    ports: Ports,
    _root: TempDir,
}

#[derive(Clone, Copy)]
struct Ports {
    client: u16,
    monitor: u16,
    route: u16,
    leaf: u16,
}

pub fn password(user: &str) -> String {
    format!("password-of-{user}")
}

impl Hub {
    pub fn start(clusters: &[&str]) -> Self {
        let mut hub = Self::start_nodes(clusters);
        hub.nodes.iter_mut().for_each(Node::wait_healthy);
        wait_for_whole_cluster(&Vec::from_iter(hub.nodes.iter().map(|node| node.ports.monitor)));
        hub
    }

    fn start_nodes(clusters: &[&str]) -> Self {
        let flags = clusters.iter().flat_map(|cluster| ["--cluster", cluster]);
        let authorization =
            salve(&["nats-config"].into_iter().chain(flags).collect::<Vec<_>>()).success().stdout;
        let agents = clusters.iter().map(|cluster| format!("agent-{cluster}"));
        let variable = |user: &str| format!("SALVE_NATS_PASSWORD_{}", user.to_uppercase().replace('-', "_"));
        let users = agents.chain(["planner".into(), "subscriber".into()]);
        let passwords: Vec<_> = users.map(|user| (variable(&user), password(&user))).collect();

        let (authority, route_authority) = (Authority::new(), Authority::new());
        let ports = [(); 3].map(|()| Ports::new());
        let leaf_link = Link::to(ports[0].leaf);
        let mut config =
            shipped("hub.conf").replace("nats.example.com:7422", &format!("127.0.0.1:{}", leaf_link.port()));
        for (index, ports) in ports.iter().enumerate() {
            config =
                config.replace(&format!("nats-{index}.nats:6222"), &format!("127.0.0.1:{}", ports.route));
        }
        assert!(
            !config.contains(".nats:") && !config.contains("example.com"),
            "every address must be on loopback"
        );

        let start = |(index, ports): (usize, &Ports)| {
            let root = scratch();
            write_file(&root, "authorization.conf", &authorization);
            mount_certificate(&root, "tls", &authority);
            mount_certificate(&root, "route-tls", &route_authority);
            let name = format!("nats-{index}");
            let environment = [&passwords[..], &[("SERVER_NAME".into(), name.clone())]].concat();
            Node::start(&name, &config, *ports, root, &environment)
        };
        Self { nodes: ports.iter().enumerate().map(start).collect(), authority, leaf_link }
    }

    pub fn urls(&self) -> String {
        self.nodes.iter().map(Node::url).collect::<Vec<_>>().join(",")
    }

    pub fn leaf(&self, cluster: &str) -> Node {
        let user = format!("agent-{cluster}");
        let environment = [
            (
                "HUB_URL".into(),
                format!("\"tls://{user}:{}@127.0.0.1:{}\"", password(&user), self.leaf_link.port()),
            ),
            ("LEAF_PASSWORD".into(), password(&user)),
            ("LEAF_USER".into(), user),
        ];
        let root = scratch();
        mount_certificate(&root, "tls", &self.authority);
        let mut node = Node::start("nats-leaf", &shipped("leaf.conf"), Ports::new(), root, &environment);
        node.wait_healthy();
        node
    }

    /// The `cluster` section of the journal stream's state.
    pub fn journal_replicas(&self) -> Value {
        let page = self.nodes[0].monitor("jsz?accounts=true&streams=true").unwrap().json();
        let streams =
            objects::items(&page["account_details"]).iter().flat_map(|a| objects::items(&a["stream_detail"]));
        streams.into_iter().find(|stream| stream["name"] == "salve-default-journal").unwrap()["cluster"]
            .clone()
    }
}

impl Ports {
    fn new() -> Self {
        Self { client: free_port(), monitor: free_port(), route: free_port(), leaf: free_port() }
    }
}

impl Node {
    fn start(
        name: &str,
        config: &str,
        ports: Ports,
        root: TempDir,
        environment: &[(String, String)],
    ) -> Self {
        let mut config =
            config.replace("0.0.0.0", "127.0.0.1").replace(": \"/", &format!(": \"{}/", text(&root)));
        for (shipped, free) in
            [(4222, ports.client), (8222, ports.monitor), (6222, ports.route), (7422, ports.leaf)]
        {
            config = config.replace(&format!(":{shipped}\""), &format!(":{free}\""));
        }
        let mut command = Command::new(program("nats-server-newest"));
        command.arg("--config").arg(write_file(&root, "nats.conf", config)).envs(environment.iter().cloned());
        Self { process: Process::spawn(name, command), ports, _root: root }
    }

    pub fn url(&self) -> String {
        format!("tls://127.0.0.1:{}", self.ports.client)
    }

    fn monitor(&self, page: &str) -> Option<http::Reply> {
        http::get(&format!("http://127.0.0.1:{}/{page}", self.ports.monitor))
    }

    pub fn wait_healthy(&mut self) {
        let url = format!("http://127.0.0.1:{}/healthz", self.ports.monitor);
        self.process.wait_until("health", || http::get(&url).is_some_and(|reply| reply.is_success()));
    }
}

fn shipped(file: &str) -> String {
    fs::read_to_string(repository().join("deploy/nats").join(file)).unwrap()
}

fn mount_certificate(root: &TempDir, name: &str, authority: &Authority) {
    let folder = root.path().join("etc/nats").join(name);
    fs::create_dir_all(&folder).unwrap();
    let Identity { certificate, key } = authority.issue("nats");
    for (source, file) in [(certificate, "tls.crt"), (key, "tls.key"), (authority.certificate(), "ca.crt")] {
        fs::copy(source, folder.join(file)).unwrap();
    }
}
