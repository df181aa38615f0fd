//! Each ladder, from a fault on a real node to its repair, with the chart's single shape.

use salve_lab::kinds::*;
use salve_lab::objects::{is_deleting, name_of};
use salve_lab::{json, wait_until};

use crate::support::controllers::*;
use crate::support::workloads::*;
use crate::support::{Node, Release, cluster, policy};

#[test]
fn a_drain_waits_for_a_disruption_budget_then_the_node_reboots_and_is_uncordoned() {
    let steps = ["cordon", "drain", "reboot"].map(|action| json!({"action": action}));
    let salve = Release::shared();
    cluster().create(&policy("drain", json!({"steps": steps})));
    let [node] = Node::pool("drain");
    for app in ["web", "guarded"] {
        cluster().create(&workload(DEPLOYMENT, app, 1, "drain", json!({})));
    }
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    cluster().create(&object(PDB, "guarded", budget));
    let [web, guarded] = ["app=web", "app=guarded"].map(|app| name_of(&wait_for_pods(app, 1)[0]));
    let [spare] = Node::pool("drain");
    let (boot_id, _rebooter) = (node.boot_id(), run_rebooter(&node));

    cluster().set_condition(&node.name, "KernelDeadlock", "True", 0);
    wait_until("the unguarded pod to go", || cluster().get(POD, &web).is_none());
    wait_until("a refused eviction", || {
        cluster().writes().iter().any(|write| guarded.ends_with(&write.name) && write.code == 429)
    });
    assert!(node.is_cordoned() && !is_deleting(&cluster().object(POD, &guarded)));
    assert_eq!(node.boot_id(), boot_id);

    cluster().patch(DEPLOYMENT, "guarded", &json!({"spec": {"replicas": 2}}));
    node.wait_for_boot_after(&boot_id);
    wait_until("the uncordon", || !node.is_cordoned());
    for pod in [wait_for_pods("app=web", 1), wait_for_pods("app=guarded", 2)].concat() {
        assert_eq!(node_of(&pod), spare.name);
    }
    assert_eq!(salve.actions(&node.name), ["cordon", "drain", "reboot-machine", "withdraw", "uncordon"]);
    salve.replay();
}

#[test]
fn a_dead_machine_is_replaced_and_its_stateful_pod_runs_on_the_new_node() {
    let spec = json!({"targets": "Machines", "steps": [{"action": "replace"}]});
    let salve = Release::shared();
    cluster().create(&policy("replace", spec));
    let [node] = Node::pool("replace");
    add_machine("replace", &node);
    cluster().create(&workload(STATEFUL_SET, "store", 1, "replace", json!({})));
    wait_for_pods("app=store", 1);
    let _controller = run_machine_controller("replace");

    node.power_off();
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": node.name}}));
    assert_eq!(cluster().get(NODE, &node.name), None);
    assert_ne!(node_of(&wait_for_pods("app=store", 1)[0]), node.name);
    assert_eq!(salve.actions(&node.name), ["replace-machine"]);
    salve.replay();
}

#[test]
fn a_remediator_power_cycles_a_node_whose_kubelet_died_and_the_request_is_withdrawn() {
    let spec = json!({"steps": [remediation_step()]});
    let salve = Release::shared();
    cluster().create(&policy("remediate", spec));
    let [node] = Node::pool("remediate");
    let (boot_id, _remediator) = (node.boot_id(), run_remediator(&node));

    node.stop_kubelet();
    node.wait_for_boot_after(&boot_id);
    wait_until("the request to go", || {
        cluster().get(SELF_NODE_REMEDIATION, &format!("remediators/{}", node.name)).is_none()
    });
    assert_eq!(salve.actions(&node.name), ["remediate-externally", "withdraw"]);
    salve.replay();
}
