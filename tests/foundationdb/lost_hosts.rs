//! Hosts die with their local disks, in a pool that may replace them all at once.

use salve_adapters::json::Json;
use salve_lab::*;

use crate::decisions::{act, assert_says, count, escalation, steps};
use crate::support::Salve;
use crate::world::{World, calls_data_whole, processes};

fn held(host: &str) -> Value {
    json!({"verdict": "hold", "guard": "database", "target": {"name": host}})
}

/// Both Machines are due for deletion at once, and share some data's only two replicas.
fn lose_two_hosts(world: &World, salve: &Salve) {
    world.cluster.break_node("host-0");
    world.cluster.break_node("host-1");
    salve.wait_for_decision(held("host-0"));
    salve.wait_for_decision(held("host-1"));
}

fn bring_two_hosts_back(world: &World, salve: Salve) {
    assert_eq!(world.pool.deleted(), [] as [String; 0]);
    assert!(world.state().processes.destroyed().is_empty());
    world.cluster.heal_node("host-0");
    world.cluster.heal_node("host-1");
    world.finish(salve);
}

#[test]
fn a_dead_host_is_deleted_only_after_its_storage_and_its_coordinator_have_moved() {
    let world = World::start();
    let disks = ["main-storage-2", "main-log-1"].map(|group| world.disk(group).unwrap());
    let salve = world.salve(json!({"foundationdb": {"waitBetweenRemovals": "5s"}}));
    world.cluster.break_node("host-2");
    salve.wait_for_decision(held("host-2"));

    wait_until("the Machine to lose its disks", || {
        disks.iter().all(|disk| world.state().processes.destroyed().contains(disk))
    });
    world.wait_until_healthy();
    wait_until("both groups to be included", || world.fdbcli.ask("exclude").contains("no servers"));

    assert_eq!(world.pool.deleted(), ["host-2"]);
    let decisions = world.finish(salve);
    let place = |pattern: Value| decisions.iter().position(|it| contains(it, &pattern)).unwrap();
    let deletion = place(act("delete-machine", "host-2"));
    for group in ["main-storage-2", "main-log-1"] {
        assert!(place(act("verify-drain", group)) < deletion, "{:?}", steps(&decisions, group));
    }
    assert!(count(&decisions, act("change-coordinators", "main")) > 0);
}

#[test]
fn two_dead_hosts_are_kept_although_a_new_distributor_calls_the_data_healthy() {
    let world = World::start();
    let salve = world.salve(json!({}));
    lose_two_hosts(&world, &salve);
    salve.wait_for_decision(escalation("data-missing"));

    let is_missing = |status: &Value| status.text("data.state.name") == "missing_data";
    let status = world.fdbcli.wait_for_status("missing data", is_missing);
    let distributes = |it: &&Value| it.items("roles").iter().any(|role| role["role"] == "data_distributor");
    let distributor = processes(&status).find(distributes).unwrap().text("locality.instance_id");
    world.state().processes.restart(distributor);
    world.fdbcli.wait_for_status("status to deny the loss", calls_data_whole);
    world.fdbcli.wait_for_status("status to admit it again", is_missing);

    assert!(salve.matching(json!({"verdict": "resolve", "finding": "data-missing"})).is_empty());
    bring_two_hosts_back(&world, salve);
}

#[test]
fn two_dead_hosts_are_kept_while_storage_failures_are_ignored() {
    let world = World::start();
    let salve = world.salve(json!({"foundationdb": {"statusLag": "10s"}}));
    world.fdbcli.ask("datadistribution disable ssfailure");
    lose_two_hosts(&world, &salve);

    // Longer than FoundationDB's own minute, and many times the status lag.
    let lost_at =
        world.fdbcli.wait_for_status("a status", calls_data_whole).int("cluster_controller_timestamp");
    world.fdbcli.wait_for_status("status to go on denying the loss", |status| {
        calls_data_whole(status) && status.int("cluster_controller_timestamp") > lost_at.map(|at| at + 75)
    });
    bring_two_hosts_back(&world, salve);
}

#[test]
fn without_leave_to_exclude_the_hold_names_a_proof_that_works() {
    let world = World::start();
    let salve = world.salve(json!({"mode": "observe", "foundationdb": {"statusLag": "10s"}}));
    world.fdbcli.ask("maintenance on host-1 3600");
    world.cluster.break_node("host-1");
    let proof = "exclude locality_instance_id:main-storage-1";
    wait_until("the hold to name the proof", || salve.ask(&["explain", "host-1"]).stdout.contains(proof));
    assert_eq!(world.pool.deleted(), [] as [String; 0]);

    world.fdbcli.ask("maintenance off");
    assert_says(&json!({"message": world.fdbcli.ask(proof)}), &["uccessfully excluded"]);
    salve
        .ask(&["request", "Machine/machines/host-1", "--override", "database", "--reason", "excluded"])
        .success();
    wait_until("the Machine to lose its disk", || !world.state().processes.destroyed().is_empty());
    world.finish(salve);
}
