//! Cases in which a health check without guards does harm.

use salve_lab::kinds::*;
use salve_lab::objects::find_condition;
use salve_proto::Timestamp;

use super::*;
use crate::support::Service;

const CHECK: &str = "machines/workers";

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<Timestamp>().unwrap().millis()
}

/// The rows were measured on OpenShift's own controller.
#[test]
fn the_gate_opens_and_closes_where_the_stock_controllers_does() {
    // Machines with nodes, of which expired and pending; machines provisioning; maxUnhealthy; open.
    let rows = [
        (5, 4, 0, 0, json!("40%"), false),
        (5, 2, 0, 0, json!("40%"), true),
        (5, 3, 0, 0, json!("40%"), false),
        (6, 2, 0, 0, json!("40%"), true),
        (6, 3, 0, 0, json!("40%"), false),
        (25, 10, 0, 0, json!("40%"), true),
        (25, 11, 0, 0, json!("40%"), false),
        (2, 1, 0, 0, json!("40%"), false),
        (3, 1, 0, 0, json!("33%"), false),
        (3, 1, 0, 0, json!("34%"), true),
        (5, 2, 0, 0, json!(2), true),
        (5, 3, 0, 0, json!(2), false),
        (5, 2, 0, 0, json!("2"), true),
        (5, 1, 0, 0, json!(0), false),
        (5, 1, 0, 0, json!(-1), false),
        (5, 5, 0, 0, Value::Null, true),
        (1, 0, 0, 4, json!("40%"), false),
        (3, 1, 0, 2, json!("40%"), false),
        (5, 1, 2, 0, json!("40%"), false),
    ];
    let cluster = Cluster::start();
    let mut expected = Vec::new();
    for (row, (with_nodes, expired, pending, provisioning, limit, open)) in rows.iter().enumerate() {
        let pool = Pool::create(&cluster, Family::OpenShift, &format!("row{row}"), *with_nodes);
        cluster.create(&pool.health_check(limit.clone()));
        (0..*expired).for_each(|index| cluster.break_node(&pool.name(index)));
        (0..*pending)
            .for_each(|index| cluster.set_condition(&pool.name(expired + index), "Ready", "False", 0));
        (0..*provisioning).for_each(|_| drop(pool.grow(Fate::Provisioning)));
        expected.extend((0..*expired).filter(|_| *open).map(|index| pool.name(index)));
    }
    expected.sort();

    let mut salve = enforce_unpaced(&cluster).start();
    for (row, (with_nodes, expired, pending, provisioning, _, open)) in rows.iter().enumerate() {
        let counts = json!({"expectedMachines": with_nodes + provisioning, "currentHealthy": with_nodes - expired - pending});
        let status = wait_for_status(&cluster, MHC, &format!("machines/row{row}"), counts);
        let allowed = find_condition(&status["conditions"], "RemediationAllowed");
        assert_eq!(allowed["status"], if *open { "True" } else { "False" }, "{:?}", rows[row]);
    }
    wait_until("the open pools' deletions", || deletions(&cluster).len() >= expected.len());
    salve.stop_and_replay();
    assert_eq!(deletions(&cluster), expected);
}

#[test]
fn when_a_third_of_a_pool_expires_at_once_repairs_are_paced() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 20, "40%");
    (0..6).for_each(|index| cluster.break_node(&pool.name(index)));
    let mut salve = enforce(&cluster).start();

    wait_until("four holds", || salve.matching(json!({"guard": "in-flight"})).len() >= 4);
    wait_until("two deletions", || pool.deleted().len() >= 2);
    assert_eq!(salve.matching(json!({"verdict": "act"})).len(), 2);

    let _controller = pool.run_controller(Fate::Healthy);
    wait_until("four deletions", || pool.deleted().len() >= 4);
    let decisions = salve.stop_and_replay();
    let acts = with_verdict(&decisions, "act");
    assert!(millis(&acts[3]["time"]) - millis(&acts[0]["time"]) >= 10_000, "a burst is three: {acts:?}");
}

#[test]
fn a_pool_that_recovers_node_by_node_loses_no_machine() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 10, "40%");
    (0..5).for_each(|index| cluster.break_node(&pool.name(index)));
    let mut salve = enforce(&cluster).start();
    salve.wait_for_decision(held("workers-4", "short-circuit"));

    for index in 0..5 {
        cluster.heal_node(&pool.name(index));
        wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 6 + index}));
    }
    salve.wait_for_decision(held("workers-4", "cool-down"));
    assert!(with_verdict(&salve.stop_and_replay(), "act").is_empty());
    wait_for_deleted(&pool, &[]);
}

#[test]
fn when_every_replacement_fails_it_backs_off_stops_and_escalates_once() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    let _controller = pool.run_controller(Fate::Failed);
    let mut salve = enforce(&cluster).policy(own("FleetPolicy", "limits", json!({"backOff": "2s"}))).start();

    cluster.break_node("workers-0");
    salve.wait_for_decision(json!({"verdict": "escalate"}));
    // Neither a restart nor a fault elsewhere in the pool starts the loop again.
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    cluster.break_node("workers-1");
    salve.wait_for_decision(held("workers-1", "futile"));

    let decisions = salve.stop_and_replay();
    assert_eq!(deletions(&cluster), ["workers-0", "workers-5", "workers-6"]);
    assert_eq!(with_verdict(&decisions, "escalate").len(), 1);
    let times: Vec<_> = with_verdict(&decisions, "act").iter().map(|act| millis(&act["time"])).collect();
    assert!(times[1] - times[0] >= 2000 && times[2] - times[1] >= 4000, "{times:?}");
}

#[test]
fn a_node_that_flips_between_false_and_unknown_is_repaired() {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 5);
    let mut check = pool.health_check(json!("40%"));
    for rule in check["spec"]["unhealthyConditions"].as_array_mut().unwrap() {
        rule["timeout"] = json!("6s");
    }
    cluster.create(&check);
    let mut salve = enforce(&cluster).start();

    let began = millis(&json!(now()));
    let (kubelet, mut statuses) = (cluster.clone(), ["False", "Unknown"].into_iter().cycle());
    let _flipping =
        Model::run(move || kubelet.set_condition("workers-0", "Ready", statuses.next().unwrap(), 0));
    wait_for_deleted(&pool, &["workers-0"]);
    let decisions = salve.stop_and_replay();
    assert!(millis(&with_verdict(&decisions, "act")[0]["time"]) - began >= 6000);
}

#[test]
fn a_command_spares_a_new_machine_of_the_same_name() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    let mut salve = enforce(&cluster).split().start();
    wait_for_status(&cluster, MHC, CHECK, json!({"currentHealthy": 5}));

    salve.process(Service::Executor).freeze();
    cluster.break_node("workers-0");
    let act = salve.wait_for_decision(acted("workers-0", "replace-machine"));
    // The planner hears nothing of the swap, and the node is still down: only the UID tells them apart.
    salve.process(Service::Watcher).freeze();
    cluster.remove(MACHINE, "machines/workers-0");
    pool.add("workers-0", Fate::Provisioning);
    cluster.patch_status(MACHINE, "machines/workers-0", &json!({"nodeRef": {"name": "workers-0"}}));
    salve.process(Service::Executor).thaw();

    wait_for_outcome(&salve, &act);
    wait_for_deleted(&pool, &[]);
    cluster.heal_node("workers-0");
    salve.process(Service::Watcher).thaw();
    salve.stop_and_replay();
}

#[test]
fn deleting_machines_does_not_shrink_the_total() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "40%");
    cluster.break_node("workers-0");
    cluster.break_node("workers-1");
    let mut salve = enforce_unpaced(&cluster).start();
    wait_for_deleted(&pool, &["workers-0", "workers-1"]);

    // No replacement comes. Counting only what exists, one of three would be within 40%.
    pool.remove("workers-0");
    pool.remove("workers-1");
    cluster.break_node("workers-2");
    let hold = salve.wait_for_decision(held("workers-2", "short-circuit"));
    assert!(contains(&hold["numbers"], &json!({"unhealthy": 3, "total": 5, "limit": 2})), "{hold}");
    salve.stop_and_replay();
    assert_eq!(deletions(&cluster), ["workers-0", "workers-1"]);
}
