//! The chart's hub and agent shapes, joined by a NATS server outside the cluster.

use std::net::SocketAddr;
use std::process::Command;

use salve_lab::kinds::SECRET;
use salve_lab::objects::named;
use salve_lab::{Process, TempDir, json, program, scratch, write_file};

use crate::support::cli::salve;
use crate::support::controllers::{remediation_step, run_remediator};
use crate::support::workloads::{node_of, wait_for_pods};
use crate::support::{BRIDGE, Node, Release, cluster, policy};

const WATCHER: &str = "app.kubernetes.io/component=watcher";
const PASSWORD: &str = "lab-password";

/// With the users and permissions that `salve nats-config` prints.
fn start_nats(address: SocketAddr, folder: &TempDir) -> Process {
    let users = salve(&["nats-config", "--cluster", "eu-1"]).success().stdout;
    let mut command = Command::new(program("nats-server"));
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

#[test]
fn an_agent_leaves_its_dead_node_and_the_hub_has_that_node_repaired() {
    for node in ["node-3", "node-4"] {
        Node::named(node).join("agents");
    }
    let (address, folder) = (SocketAddr::from((BRIDGE, 4222)), scratch());
    let _nats = start_nats(address, &folder);
    for namespace in ["hub", "agent"] {
        let mut secret = named(SECRET, &format!("{namespace}/nats"));
        secret["stringData"] = json!({"password": PASSWORD});
        cluster().create(&secret);
    }
    let nats = json!({"url": format!("nats://{address}"), "passwordSecret": "nats", "replicas": 1});
    let policies = [policy("agents", json!({"steps": [remediation_step()]}))];
    let hub = Release::install("hub", json!({"shape": "hub", "nats": nats, "policies": policies}));
    let values = json!({
        "shape": "agent", "cluster": "eu-1", "nats": nats, "nodeSelector": {"pool": "agents"}, "agentFailoverSeconds": 1,
    });
    let agent = Release::install("agent", values);
    let planners = wait_for_pods("app.kubernetes.io/component=planner", 2);
    assert_ne!(node_of(&planners[0]), node_of(&planners[1]));

    let node = Node::named(node_of(&wait_for_pods(WATCHER, 1)[0]));
    let (boot_id, _remediator) = (node.boot_id(), run_remediator(&node));
    node.power_off();
    node.wait_for_boot_after(&boot_id);

    assert_ne!(node_of(&wait_for_pods(WATCHER, 1)[0]), node.name);
    hub.wait_for_decision(json!({"cluster": "eu-1", "action": "withdraw"}));
    assert_eq!(hub.actions(&node.name), ["remediate-externally", "withdraw"]);
    hub.replay();
    agent.assert_nothing_was_denied();
}
