//! Repairs that need no other operator: fencing, and the node agent's reboot.

use std::sync::LazyLock;

use salve_lab::kinds::*;
use salve_lab::objects::{is_out_of_service, job_template, secret};
use salve_lab::webhook::Webhook;
use salve_lab::{Bmc, Kind, Model, json, wait_for, wait_until};

use crate::support::workloads::*;
use crate::support::{BRIDGE, Node, Release, cluster, policy};

fn salve() -> Release {
    static INSTALLED: LazyLock<()> = LazyLock::new(|| {
        let unpaced = json!({"clusterRate": {"burst": 1, "every": "0s"}});
        let values = json!({
            "policies": [object(Kind::new("salve.dev/v1alpha1", "FleetPolicy"), "limits", unpaced)],
            "nodeAgent": {"enabled": true, "nodeSelector": {"pool": "reboot"}},
            "rbac": {"hookSecrets": ["bmc"], "hookCronJobs": ["pdu"]},
        });
        Release::install("salve", values);
    });
    LazyLock::force(&INSTALLED);
    Release::installed("salve")
}

/// Makes the node's power follow each change of its system's.
fn wire(bmc: Bmc, node: &Node) -> Model {
    let (node, mut was_on) = (node.clone(), true);
    Model::run(move || {
        let is_on = bmc.power_state(&node.name) == "On";
        match (std::mem::replace(&mut was_on, is_on), is_on) {
            (true, false) => node.power_off(),
            (false, true) => node.power_on(),
            _ => {}
        }
    })
}

#[test]
fn a_dead_node_is_fenced_its_stateful_pod_moves_and_it_returns_to_service() {
    let salve = salve();
    let [node] = Node::pool("fence");
    let bmc = Bmc::start(BRIDGE.into(), &[&node.name], None);
    cluster().create(&secret("salve/bmc", bmc.keys()));
    let _wire = wire(bmc, &node);
    let steps = json!([{"action": "cordon"}, {"action": "fence", "redfish": {"secretName": "bmc"}}]);
    cluster().create(&policy("fence", json!({"steps": steps})));
    cluster().create(&workload(STATEFUL_SET, "store", 1, "fence", json!({})));
    let first = wait_for_pods("app=store", 1).remove(0);
    let [spare] = Node::pool("fence");
    let boot_id = node.boot_id();

    node.power_off();
    wait_until("the taint", || is_out_of_service(&node.object()));
    let moved = wait_for("the pod to run again", || {
        pods("app=store")
            .into_iter()
            .find(|pod| is_ready(pod) && pod["metadata"]["uid"] != first["metadata"]["uid"])
    });
    assert_eq!((node_of(&first), node_of(&moved)), (&*node.name, &*spare.name));

    node.wait_for_boot_after(&boot_id);
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": node.name}}));
    assert!(!node.is_cordoned() && !is_out_of_service(&node.object()));
    let pinned = json!({"nodeSelector": {"kubernetes.io/hostname": node.name}});
    cluster().create(&workload(DEPLOYMENT, "proof", 1, "fence", pinned));
    wait_for_pods("app=proof", 1);

    assert_eq!(salve.actions(&node.name), ["cordon", "fence", "power-on", "unfence", "uncordon"]);
    assert!(!salve.ask(&["journal", "export"]).success().stdout.contains(Bmc::PASSWORD));
    salve.replay();
}

#[test]
fn a_job_fences_a_node_whose_kubelet_died_and_the_taint_stays_until_it_is_back() {
    let salve = salve();
    let [node] = Node::pool("job");
    let outlet = Webhook::start(BRIDGE.into(), |call| {
        Node::named(&call.path[1..]).power_off();
        (200, String::new())
    });
    let command = json!(["wget", "-q", "-O-", format!("{}/$(SALVE_NODE)", outlet.url())]);
    let mut template =
        job_template("salve/pdu", json!({"name": "main", "image": "lab.test/busybox:1", "command": command}));
    template["spec"]["jobTemplate"]["spec"]["template"]["spec"]["nodeSelector"] = json!({"pool": "stable"});
    cluster().create(&template);
    cluster().create(&policy("job", json!({"steps": [{"action": "fence", "job": {"fromCronJob": "pdu"}}]})));

    node.stop_kubelet();
    wait_until("the taint", || is_out_of_service(&node.object()));
    assert!(!node.is_on());
    node.power_on();
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": node.name}}));
    assert!(!is_out_of_service(&node.object()));
    assert_eq!((outlet.calls().len(), cluster().list(JOB).len()), (1, 1));
    assert_eq!(salve.actions(&node.name), ["fence", "unfence"]);
    salve.replay();
}

#[test]
fn the_node_agent_reboots_a_host_whose_kubelet_died() {
    let salve = salve();
    let [node] = Node::pool("reboot");
    cluster().create(&policy("reboot", json!({"steps": [{"action": "reboot"}]})));
    wait_for_pods("app.kubernetes.io/component=node-agent", 1);
    let boot_id = node.boot_id();

    node.stop_kubelet();
    let second_boot = node.wait_for_boot_after(&boot_id);
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": node.name}}));
    wait_until("the agent to run again", || {
        let restarted = |pod: &salve_lab::Value| pod["status"]["containerStatuses"][0]["restartCount"] == 1;
        pods("app.kubernetes.io/component=node-agent").iter().any(|pod| is_ready(pod) && restarted(pod))
    });
    let annotations = node.object()["metadata"]["annotations"].to_string();
    assert!(!annotations.contains("salve.dev/reboot"), "{annotations}");
    assert_eq!(node.boot_id(), second_boot);
    salve.replay();
}
