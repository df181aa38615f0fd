//! Real mongod pods that require TLS, under the real StatefulSet controller and a real liveness probe.

use std::sync::LazyLock;

use salve_lab::kinds::{Kind, POD};
use salve_lab::mongodb::{NAMESPACE, PodSet};
use salve_lab::objects::is_deleting;
use salve_lab::{Value, json, wait_for, wait_until};

use crate::support::workloads::{node_of, object, spread_over, wait_for_pods};
use crate::support::{Node, Release, cluster, policy};

fn salve() -> Release {
    static INSTALLED: LazyLock<()> = LazyLock::new(|| {
        crate::support::mongodb::prepare();
        let unpaced = json!({"clusterRate": {"burst": 1, "every": "0s"}});
        let values = json!({
            "policies": [object(Kind::new("salve.dev/v1alpha1", "FleetPolicy"), "limits", unpaced)],
            "nodeAgent": {"enabled": true, "nodeSelector": {"pool": "shop"}},
            "rbac": {"secretNamespaces": [NAMESPACE]},
        });
        Release::install("salve", values);
    });
    LazyLock::force(&INSTALLED);
    Release::installed("salve")
}

fn enforce(database: &str) {
    let kind = Kind::new("salve.dev/v1alpha1", "DatabasePolicy");
    cluster().create(&object(
        kind,
        &format!("{NAMESPACE}/{database}"),
        json!({"name": database, "mongodb": {}}),
    ));
}

/// Three members, each on a node of its own in the pool of the database's name.
fn healthy_set(name: &'static str) -> PodSet {
    Node::pool::<3>(name);
    let mut pod = spread_over(name, &format!("app.kubernetes.io/instance={name}"));
    pod["tolerations"] =
        json!([{"key": "node.kubernetes.io/unreachable", "effect": "NoExecute", "tolerationSeconds": 10}]);
    let set = PodSet::create(cluster(), name, json!({}), pod, json!({}));
    wait_for_pods(&format!("app.kubernetes.io/instance={name}"), 3);
    set.initiate();
    enforce(name);
    set
}

fn host_of(set: &PodSet, index: usize) -> Node {
    Node::named(node_of(&cluster().object(POD, &set.pod_path(index))))
}

#[test]
fn the_primary_steps_down_before_its_node_is_drained_and_no_write_is_lost() {
    let salve = salve();
    let set = healthy_set("shop");
    let primary = set.primary();
    let (pod, node) = (set.pod_name(primary), host_of(&set, primary));
    // The probe that loops an unmanaged set passes on one that has a primary.
    cluster().kubectl(&["exec", "--namespace", NAMESPACE, &pod, "--", "/usr/local/bin/mongodb_probe"]);
    let steps = ["cordon", "drain", "reboot"].map(|action| json!({"action": action}));
    cluster().create(&policy("shop", json!({"steps": steps})));
    wait_for_pods("app.kubernetes.io/component=node-agent", 3);
    let (writer, boot_id) = (set.writer(), node.boot_id());

    cluster().set_condition(&node.name, "KernelDeadlock", "True", 0);
    node.wait_for_boot_after(&boot_id);
    cluster().set_condition(&node.name, "KernelDeadlock", "False", 0);
    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": node.name}}));
    set.wait_for_serving(3);
    writer.wait_for_progress();

    let acts = salve.decisions().into_iter().filter(|decision| decision["verdict"] == "act");
    let mut actions: Vec<Value> = acts.map(|act| act["action"].clone()).collect();
    actions.dedup();
    assert_eq!(actions[..4], ["cordon", "step-down", "drain", "reboot-machine"]);
    assert_eq!(salve.actions(&pod), ["step-down"]);
    assert_ne!(set.primary(), primary);
    assert_eq!(writer.lost_writes(), [0; 0]);
    salve.replay();
}

#[test]
fn a_stateful_set_that_waits_on_a_terminating_sibling_pages_and_the_advice_works() {
    let salve = salve();
    let set = healthy_set("stock");
    let writer = set.writer();
    let [stays_dead, returns] = [0, 1].map(|index| host_of(&set, index));

    stays_dead.power_off();
    returns.power_off();
    wait_until("both pods to be Terminating", || {
        [0, 1].iter().all(|index| is_deleting(&cluster().object(POD, &set.pod_path(*index))))
    });
    returns.power_on();
    let page = salve.wait_for_decision(json!({"verdict": "escalate", "finding": "member-blocked"}));
    assert_eq!(cluster().get(POD, &set.pod_path(1)), None);

    let advice = page.to_string();
    let command = advice.split('`').find_map(|part| part.strip_prefix("kubectl ")).expect("a command");
    cluster().kubectl(&Vec::from_iter(command.split(' ')));
    set.wait_for_serving(2);
    writer.wait_for_progress();
    salve.wait_for_decision(json!({"verdict": "resolve", "target": page["target"]}));
    assert_eq!(writer.lost_writes(), [0; 0]);
    salve.replay();
}

#[test]
fn an_unmanaged_set_loops_under_its_liveness_probe_and_salve_pages_once_and_restarts_nothing() {
    let salve = salve();
    // The operator's own timings give the same loop, at three minutes a round.
    let probe = json!({
        "exec": {"command": ["/usr/local/bin/mongodb_probe"]},
        "initialDelaySeconds": 25, "timeoutSeconds": 2, "periodSeconds": 3, "failureThreshold": 2,
    });
    let (spec, pod) = (json!({"unmanaged": true}), json!({"nodeSelector": {"pool": "stable"}}));
    let set = PodSet::create(cluster(), "site", spec, pod, json!({"livenessProbe": probe}));
    enforce("site");

    let container = wait_for("a second restart", || {
        let status = cluster().get(POD, &set.pod_path(0))?["status"]["containerStatuses"][0].clone();
        (status["restartCount"].as_u64() >= Some(2) && status["ready"] == true).then_some(status)
    });
    assert_eq!(container["lastState"]["terminated"]["exitCode"], 0);
    salve.wait_for_decision(
        json!({"verdict": "escalate", "finding": "never-joined", "target": {"name": "site-rs0"}}),
    );
    let mut decisions = salve.decisions();
    decisions.retain(|decision| decision["target"]["name"].as_str().unwrap().starts_with("site"));
    let count = |verdict| decisions.iter().filter(|decision| decision["verdict"] == verdict).count();
    assert_eq!((count("escalate"), count("act")), (1, 0), "{decisions:#?}");
    salve.replay();
}
