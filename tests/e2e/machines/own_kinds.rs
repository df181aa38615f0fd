//! RemediationPolicy and DisruptionBudget.

use salve_lab::kinds::*;

use super::*;
use crate::support::chart;

const REBOOT: &str = "salve.dev/reboot";

/// The pool `workers`, where node-problem-detector's KernelDeadlock is a fault as well as not being Ready.
fn pool_with_policy(cluster: &Cluster, size: usize, spec: Value) -> Pool {
    chart::install_crds(cluster);
    let mut complete = json!({
        "targets": "Machines",
        "selector": {"matchLabels": {"pool": "workers"}},
        "maxUnhealthy": "100%",
        "unhealthyConditions": [
            {"type": "KernelDeadlock", "status": "True", "timeout": "1m"},
            {"type": "Ready", "status": "Unknown", "timeout": "5m"},
        ],
    });
    merge(&mut complete, spec);
    cluster.apply(&own("RemediationPolicy", "workers", complete));
    Pool::create(cluster, Family::OpenShift, "workers", size)
}

fn add_pod(cluster: &Cluster, name: &str, owner: &str) {
    let mut pod = objects::pod("apps", name, "workers-0");
    pod["metadata"]["labels"] = json!({"app": name});
    pod["metadata"]["ownerReferences"] = objects::controlled_by("apps/v1", owner, name);
    cluster.create(&pod);
}

fn is_cordoned(cluster: &Cluster, node: &str) -> bool {
    cluster.object(NODE, node)["spec"]["unschedulable"] == true
}

fn actions(decisions: &[Value]) -> Vec<&str> {
    let acts = with_verdict(decisions, "act");
    let mut actions: Vec<_> = acts.iter().map(|act| act["action"].as_str().unwrap()).collect();
    actions.dedup();
    actions
}

#[test]
fn a_ladder_drains_within_disruption_budgets_reboots_and_uncordons() {
    let cluster = Cluster::start();
    let steps = ["cordon", "drain", "reboot", "replace"].map(|action| json!({"action": action}));
    let pool = pool_with_policy(&cluster, 3, json!({"steps": steps}));
    add_pod(&cluster, "web", "ReplicaSet");
    add_pod(&cluster, "guarded", "ReplicaSet");
    add_pod(&cluster, "logs", "DaemonSet");
    let budget = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}});
    cluster.create(&object(PDB, "apps/guarded", budget));
    let allow = |count: u32| {
        let status = json!({"observedGeneration": 1, "disruptionsAllowed": count, "currentHealthy": 1 + count,
            "desiredHealthy": 1, "expectedPods": 2});
        cluster.patch_status(PDB, "apps/guarded", &status);
    };
    allow(0);
    let _kubelets = cluster.run_kubelets();
    let mut salve = enforce(&cluster).start();

    cluster.set_condition("workers-0", "KernelDeadlock", "True", 120);
    wait_until("the unguarded pod to go", || cluster.get(POD, "apps/web").is_none());
    wait_until("a refused eviction", || {
        cluster.writes().iter().any(|w| w.name == "guarded" && w.code == 429)
    });
    assert!(is_cordoned(&cluster, "workers-0"));
    assert_eq!(annotation(&cluster, NODE, "workers-0", REBOOT), None);

    allow(1);
    wait_for("the reboot annotation", || annotation(&cluster, NODE, "workers-0", REBOOT));
    assert_eq!(cluster.list(POD).iter().map(objects::name_of).collect::<Vec<_>>(), ["apps/logs"]);

    annotate(&cluster, NODE, "workers-0", REBOOT, Value::Null);
    cluster.reboot_node("workers-0");
    cluster.set_condition("workers-0", "KernelDeadlock", "False", 0);
    wait_until("the uncordon", || !is_cordoned(&cluster, "workers-0"));
    let decisions = salve.stop_and_replay();
    assert_eq!(actions(&decisions)[..3], ["cordon", "drain", "reboot-machine"]);
    wait_for_deleted(&pool, &[]);
    assert_eq!(cluster.denials(), []);
}

#[test]
fn an_unreachable_node_times_out_of_each_step_and_is_replaced() {
    let cluster = Cluster::start();
    let steps = json!([
        {"action": "cordon"},
        {"action": "drain", "timeout": "2s"},
        {"action": "reboot", "timeout": "2s"},
        {"action": "replace"},
    ]);
    let pool = pool_with_policy(&cluster, 3, json!({"steps": steps}));
    add_pod(&cluster, "web", "ReplicaSet");
    let _kubelets = cluster.run_kubelets();
    cluster.break_node("workers-0");

    let mut salve = enforce(&cluster).start();
    wait_for_deleted(&pool, &["workers-0"]);
    assert_eq!(actions(&salve.stop_and_replay()), ["cordon", "drain", "reboot-machine", "replace-machine"]);
}

#[test]
fn the_control_plane_is_rebooted_and_workers_are_replaced() {
    let cluster = Cluster::start();
    let ladders = json!({"steps": [{"action": "replace"}], "controlPlaneSteps": [{"action": "reboot"}]});
    let pool = pool_with_policy(&cluster, 5, ladders);
    for index in 0..3 {
        label(&cluster, NODE, &pool.name(index), "node-role.kubernetes.io/control-plane", "");
    }
    cluster.break_node("workers-0");
    cluster.break_node("workers-4");

    let mut salve = enforce_unpaced(&cluster).start();
    wait_for("the reboot annotation", || annotation(&cluster, NODE, "workers-0", REBOOT));
    wait_for_deleted(&pool, &["workers-4"]);
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act").len(), 2);
}

#[test]
fn of_overlapping_budgets_the_strictest_holds_only_what_it_selects() {
    let cluster = Cluster::start();
    let pool = pool_with_policy(&cluster, 6, json!({"steps": [{"action": "replace"}]}));
    label(&cluster, NODE, "workers-0", "team", "storage");
    label(&cluster, NODE, "workers-1", "team", "storage");
    for (name, labels, limit) in
        [("platform", json!({"pool": "workers"}), 4), ("storage", json!({"team": "storage"}), 1)]
    {
        let spec = json!({"selector": {"matchLabels": labels}, "maxUnavailable": limit});
        cluster.apply(&own("DisruptionBudget", name, spec));
    }
    let mut salve = enforce_unpaced(&cluster).start();

    for node in ["workers-0", "workers-1", "workers-2"] {
        cluster.set_condition(node, "KernelDeadlock", "True", 120);
    }
    let hold = salve.wait_for_decision(held("workers-1", "budget"));
    assert!(hold["message"].as_str().unwrap().contains("storage"), "{hold}");
    wait_for_deleted(&pool, &["workers-0", "workers-2"]);
    salve.stop_and_replay();
}
