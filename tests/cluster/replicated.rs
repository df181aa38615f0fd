//! The chart's replicated shape, with its own NATS servers as pods.

use std::collections::BTreeSet;

use salve_lab::kinds::PDB;
use salve_lab::{json, program, wait_until};

use crate::support::cli::text;
use crate::support::controllers::{remediation_step, run_remediator};
use crate::support::workloads::{node_of, wait_for_pods};
use crate::support::{Node, Release, cluster, cluster_lab, policy};

#[test]
fn the_standby_repairs_the_node_that_the_leader_and_a_nats_server_died_on() {
    // On three nodes, the leader is sure to share its own with a NATS server.
    let worker = Node::named("node-4");
    worker.join("workers");
    cluster_lab(&["image", "nats:lab", text(&program("nats-server-newest"))]);
    let values = json!({
        "shape": "replicated",
        "nats": {"servers": {"image": "lab.test/nats:lab"}},
        "priorityClassName": "system-cluster-critical",
        "policies": [
            policy("stable", json!({"steps": [remediation_step()]})),
            policy("workers", json!({"steps": [{"action": "cordon"}, {"action": "reboot"}]})),
        ],
    });
    let salve = Release::install("salve", values);
    for (component, replicas) in [("nats", 3), ("run", 2)] {
        let pods = wait_for_pods(&format!("app.kubernetes.io/component={component}"), replicas);
        assert_eq!(pods.iter().map(node_of).collect::<BTreeSet<_>>().len(), replicas);
    }
    cluster().set_condition(&worker.name, "KernelDeadlock", "True", 0);
    let begun = salve.wait_for_decision(json!({"verdict": "act", "action": "reboot-machine"}));

    let node = Node::named(node_of(&salve.leader()));
    let (boot_id, _remediator) = (node.boot_id(), run_remediator(&node));
    node.power_off();
    node.wait_for_boot_after(&boot_id);

    // The new leader has the old one's journal, and finishes its repair.
    assert_ne!(node_of(&salve.leader()), node.name);
    assert!(salve.decisions().contains(&begun) && worker.is_cordoned());
    let boot_id = worker.boot_id();
    worker.reboot();
    worker.wait_for_boot_after(&boot_id);
    cluster().set_condition(&worker.name, "KernelDeadlock", "False", 0);
    wait_until("the uncordon", || !worker.is_cordoned());

    for budget in ["salve/salve", "salve/salve-nats"] {
        wait_until("every replica to be back", || {
            cluster().object(PDB, budget)["status"]["disruptionsAllowed"] == 1
        });
    }
    salve.wait_for_decision(json!({"action": "withdraw", "target": {"name": node.name}}));
    assert_eq!(salve.actions(&node.name), ["remediate-externally", "withdraw"]);
    salve.replay();
}
