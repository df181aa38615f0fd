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
