//! The chart's hub and agent shapes, joined by a NATS server outside the cluster.

use salve_lab::json;

use crate::support::controllers::{remediation_step, run_remediator};
use crate::support::hub::Bus;
use crate::support::workloads::{node_of, wait_for_pods};
use crate::support::{Node, Release, policy};

const WATCHER: &str = "app.kubernetes.io/component=watcher";

#[test]
fn an_agent_leaves_its_dead_node_and_the_hub_has_that_node_repaired() {
    for node in ["node-3", "node-4"] {
        Node::named(node).join("agents");
    }
    let bus = Bus::start();
    let nats = &bus.values;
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
