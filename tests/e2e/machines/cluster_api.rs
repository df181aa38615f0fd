//! Cluster API's MachineHealthCheck, with Machines and Nodes in different clusters.

use salve_lab::objects::find_condition;

use super::*;

const CHECK: &str = "machines/workers";

fn asks_the_owner_to_replace(family: Family) {
    let (management, workload) = (Cluster::start(), Cluster::start());
    let pool = Pool::create_across(&management, &workload, family, "workers", 5);
    management.create(&pool.health_check(json!("40%")));
    let mut salve = enforce(&management).secrets_in("machines").start();
    let check = pool.health_check_kind();
    let status =
        wait_for_status(&management, check, CHECK, json!({"expectedMachines": 5, "currentHealthy": 5}));
    assert_eq!(status["targets"], json!((0..5).map(|index| pool.name(index)).collect::<Vec<_>>()));

    workload.break_node("workers-2");
    wait_for_deleted(&pool, &["workers-2"]);
    let machine = pool.machine("workers-2");
    let owner = find_condition(&machine["status"]["conditions"], "OwnerRemediated");
    assert_eq!(owner["reason"], "WaitingForRemediation");
    wait_for_status(&management, check, CHECK, json!({"currentHealthy": 4}));

    let _controller = pool.run_controller(Fate::Healthy);
    wait_for_status(&management, check, CHECK, json!({"expectedMachines": 5, "currentHealthy": 5}));
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act").len(), 1);
    assert!(deletions(&management).is_empty(), "the owner deletes, not the health check");
    assert_eq!(management.denials(), []);
}

#[test]
fn v1beta2_asks_the_owner_to_replace() {
    asks_the_owner_to_replace(Family::ClusterApi);
}

#[test]
fn v1beta1_asks_the_owner_to_replace() {
    asks_the_owner_to_replace(Family::ClusterApiV1Beta1);
}

#[test]
fn a_range_overrides_the_maximum_and_a_closed_gate_still_marks_machines() {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::ClusterApi, "workers", 4);
    let mut check = pool.health_check(json!("100%"));
    check["spec"]["remediation"]["triggerIf"]["unhealthyInRange"] = json!("[2-3]");
    cluster.create(&check);
    let mut salve = enforce_unpaced(&cluster).secrets_in("machines").start();

    cluster.break_node("workers-0");
    salve.wait_for_decision(held("workers-0", "short-circuit"));
    wait_until("HealthCheckSucceeded to be False", || {
        find_condition(&pool.machine("workers-0")["status"]["conditions"], "HealthCheckSucceeded")["status"]
            == "False"
    });
    wait_for_deleted(&pool, &[]);

    cluster.break_node("workers-1");
    wait_for_deleted(&pool, &["workers-0", "workers-1"]);
    salve.stop_and_replay();
}

#[test]
fn nodes_that_cannot_be_read_are_not_taken_for_missing() {
    let (management, workload) = (Cluster::start(), Cluster::start());
    let unreadable = Pool::create_across(&management, &workload, Family::ClusterApi, "unreadable", 3);
    management.create(&unreadable.health_check(Value::Null));
    let local = workers(&management, 3, "100%");
    management.break_node("workers-0");

    // It may not read the kubeconfig Secret.
    let mut salve = enforce_unpaced(&management).start();
    wait_for_deleted(&local, &["workers-0"]);
    let hold = salve.wait_for_decision(held("unreadable-0", "stale-view"));
    assert!(hold["message"].as_str().unwrap().contains("rbac.secretNamespaces"), "{hold}");
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act").len(), 1);
    wait_for_deleted(&unreadable, &[]);
}
