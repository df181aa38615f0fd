//! Repairs of the node that Salve itself runs on. The lab plays the scheduler and the pods' controllers.

use salve_lab::kinds::*;

use super::*;
use crate::support::chart::{self, NAMESPACE};

const OWN_POD: &str = "default/salve-0";

fn workers_with_steps(cluster: &Cluster, steps: &[&str]) -> Pool {
    chart::install_crds(cluster);
    let spec = json!({
        "targets": "Machines",
        "selector": {"matchLabels": {"pool": "workers"}},
        "maxUnhealthy": "100%",
        "unhealthyConditions": [{"type": "KernelDeadlock", "status": "True", "timeout": "1m"}],
        "steps": Vec::from_iter(steps.iter().map(|action| json!({"action": action}))),
    });
    cluster.apply(&own("RemediationPolicy", "workers", spec));
    Pool::create(cluster, Family::OpenShift, "workers", 6)
}

fn add_pod(cluster: &Cluster, name: &str, node: &str, controller: &str, patch: Value) {
    let mut pod = objects::pod(NAMESPACE, name, node);
    let (owner, _) = name.rsplit_once('-').unwrap();
    pod["metadata"]["ownerReferences"] = objects::controlled_by("apps/v1", controller, owner);
    merge(&mut pod, patch);
    cluster.create(&pod);
}

/// With the chart's labels.
fn service(component: &str, spec: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": "salve", "app.kubernetes.io/component": component});
    json!({"metadata": {"labels": labels}, "spec": spec})
}

fn pinned_to(cluster: &Cluster, node: &str) -> Value {
    label(cluster, NODE, node, "pin", node);
    json!({"nodeSelector": {"pin": node}})
}

fn break_and_start(cluster: &Cluster, nodes: &[&str]) -> Salve {
    for node in nodes {
        cluster.set_condition(node, "KernelDeadlock", "True", 120);
    }
    enforce_unpaced(cluster).env("SALVE_NAMESPACE", NAMESPACE).env("SALVE_POD", "salve-0").start()
}

#[track_caller]
fn wait_for_page(salve: &Salve, name: &str, words: &[&str]) {
    let page = salve.wait_for_decision(json!({"verdict": "escalate", "target": {"name": name}}));
    crate::cli::assert_shows(page["message"].as_str().unwrap(), words);
}

#[track_caller]
fn wait_for_reboot(cluster: &Cluster, node: &str) {
    wait_for("the reboot request", || annotation(cluster, NODE, node, "salve.dev/reboot"));
}

#[track_caller]
fn assert_untouched(cluster: &Cluster, names: &[&str]) {
    let is_theirs = |write: &&Write| write.resource != "events" && names.contains(&write.name.as_str());
    assert_eq!(cluster.writes().iter().find(is_theirs), None);
    assert_eq!(cluster.denials(), []);
}

#[test]
fn a_pinned_salve_leaves_its_node_alone_and_pages_until_it_can_move() {
    let cluster = Cluster::start();
    let _pool = workers_with_steps(&cluster, &["cordon", "drain", "reboot"]);
    add_pod(
        &cluster,
        "salve-0",
        "workers-0",
        "StatefulSet",
        json!({"spec": pinned_to(&cluster, "workers-0")}),
    );
    // An agent's watcher is as much needed as its executor.
    let watcher = service("watcher", pinned_to(&cluster, "workers-1"));
    add_pod(&cluster, "watcher-a", "workers-1", "ReplicaSet", watcher);
    let _kubelets = cluster.run_kubelets();
    let mut salve = break_and_start(&cluster, &["workers-0", "workers-1", "workers-2"]);

    wait_for_page(&salve, "workers-0", &["own pod default/salve-0 is on workers-0", "no node"]);
    wait_for_page(&salve, "workers-1", &["own pod default/watcher-a is on workers-1"]);
    wait_for_reboot(&cluster, "workers-2");
    assert_untouched(&cluster, &["workers-0", "salve-0", "workers-1", "watcher-a"]);

    label(&cluster, NODE, "workers-5", "pin", "workers-0");
    wait_for_reboot(&cluster, "workers-0");
    assert_eq!(cluster.get(POD, OWN_POD), None);
    let decisions = salve.stop_and_replay();
    assert_eq!(with_verdict(&decisions, "escalate").len(), 2);
}

#[test]
fn a_machine_is_not_replaced_under_the_volume_that_holds_the_journal() {
    let cluster = Cluster::start();
    let pool = workers_with_steps(&cluster, &["replace"]);
    let here = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["workers-0"]}]});
    let volume = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "local": {"path": "/mnt/journal"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}}});
    cluster.create(&object(PV, "journal", volume));
    let claim = json!({"volumeName": "journal", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    cluster.create(&object(PVC, "default/journal", claim));
    let volumes = json!([{"name": "journal", "persistentVolumeClaim": {"claimName": "journal"}}]);
    add_pod(&cluster, "salve-0", "workers-0", "StatefulSet", json!({"spec": {"volumes": volumes}}));
    add_pod(&cluster, "planner-0", "workers-1", "StatefulSet", service("planner", json!({})));
    let mut salve = break_and_start(&cluster, &["workers-0", "workers-1"]);

    wait_for_page(&salve, "workers-0", &["own pod default/salve-0", "volume"]);
    wait_for_deleted(&pool, &["workers-1"]);
    salve.stop_and_replay();
    assert_untouched(&cluster, &["workers-0"]);
}

#[test]
fn a_node_is_rebooted_under_salve_only_if_another_would_go_on() {
    let cluster = Cluster::start();
    let _pool = workers_with_steps(&cluster, &["reboot"]);
    add_pod(&cluster, "salve-0", "workers-0", "StatefulSet", json!({}));
    add_pod(&cluster, "watcher-a", "workers-1", "ReplicaSet", service("watcher", json!({})));
    for (name, node) in [("hub-0", "workers-2"), ("hub-1", "workers-3")] {
        add_pod(&cluster, name, node, "StatefulSet", service("planner", pinned_to(&cluster, node)));
    }
    let mut salve = break_and_start(&cluster, &["workers-0", "workers-1", "workers-2"]);

    wait_for_page(&salve, "workers-0", &["own pod default/salve-0", "Drain the node first"]);
    wait_for_reboot(&cluster, "workers-1");
    wait_for_reboot(&cluster, "workers-2");
    salve.stop_and_replay();
    assert_untouched(&cluster, &["workers-0"]);
}

#[test]
fn its_own_pod_is_restarted_only_where_it_could_start_again() {
    let cluster = Cluster::start();
    cluster.add_node("workers-0", &[]);
    cluster.patch(NODE, "workers-0", &json!({"spec": {"unschedulable": true}}));
    cluster.create(&pods::owned_pod(
        NAMESPACE,
        "salve-0",
        "salve",
        "workers-0",
        pods::Condition::RestartLoop,
    ));
    cluster.create(&pods::owned_pod(NAMESPACE, "salve-1", "salve", "workers-0", pods::Condition::Healthy));
    let policy = crate::pods::workload_policy(NAMESPACE);
    let mut salve = enforce(&cluster)
        .policy(policy)
        .env("SALVE_NAMESPACE", NAMESPACE)
        .env("SALVE_POD", "salve-0")
        .start();

    wait_for_page(&salve, "salve-0", &["own pod default/salve-0", "no node"]);
    assert_untouched(&cluster, &["salve-0"]);
    cluster.patch(NODE, "workers-0", &json!({"spec": {"unschedulable": null}}));
    wait_until("the eviction", || cluster.is_deleted(POD, OWN_POD));
    salve.stop_and_replay();
}
