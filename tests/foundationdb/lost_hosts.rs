//! Hosts die with their local disks, in a pool that may replace them all at once.

use salve_adapters::json::Json;
use salve_lab::*;

use crate::decisions::{act, count, escalation, steps};
use crate::support::Salve;
use crate::world::{World, calls_data_whole, processes};

fn held(host: &str) -> Value {
    json!({"verdict": "hold", "guard": "database", "target": {"name": host}})
}

/// FoundationDB places shards at random. The first two hosts must have the only replicas of some keys, but not of its
/// own: without those it has no data distributor, and status says nothing of the data.
fn world_with_keys_on_two_hosts() -> World {
    let is_fit = |world: &World| {
        let shared = world.fdbcli.shards_on(&["main-storage-0", "main-storage-1"]);
        shared.contains(&true) && shared.last() == Some(&false)
    };
    std::iter::repeat_with(World::start).take(8).find(is_fit).expect("a database with such shards")
}

/// Both Machines are due for deletion at once.
fn lose_two_hosts(world: &World, salve: &Salve) {
    world.cluster.break_node("host-0");
    world.cluster.break_node("host-1");
    salve.wait_for_decision(held("host-0"));
    salve.wait_for_decision(held("host-1"));
}

/// Returns once the new one calls the data whole.
fn restart_distributor(world: &World) {
    let distributor = |status: &Value| {
        processes(status).find_map(|process| {
            let role = process.items("roles").iter().find(|role| role["role"] == "data_distributor")?;
            Some((process.text("locality.instance_id").to_owned(), role["id"].clone()))
        })
    };
    let (group, old) = wait_for("a data distributor", || distributor(&world.fdbcli.status()));
    world.state().processes.restart(&group);
    world.fdbcli.wait_for_status("a new distributor to call the data whole", |status| {
        calls_data_whole(status) && distributor(status).is_some_and(|(_, id)| id != old)
    });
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
    let deletion = place(act("replace-machine", "host-2"));
    for group in ["main-storage-2", "main-log-1"] {
        assert!(place(act("verify-drain", group)) < deletion, "{:?}", steps(&decisions, group));
    }
    assert!(count(&decisions, act("change-coordinators", "main")) > 0);
}

#[test]
fn two_dead_hosts_are_kept_although_a_new_distributor_calls_the_data_healthy() {
    let world = world_with_keys_on_two_hosts();
    let salve = world.salve(json!({}));
    lose_two_hosts(&world, &salve);
    salve.wait_for_decision(escalation("data-missing"));

    let is_missing = |status: &Value| status.text("data.state.name") == "missing_data";
    world.fdbcli.wait_for_status("missing data", is_missing);
    restart_distributor(&world);
    world.fdbcli.wait_for_status("status to admit it again", is_missing);

    // The proof that Salve relies on cannot be had for a dead server that has the last replica.
    // FORCE skips only the estimate of free space, which fails while a dead server is still in use.
    let entry = "locality_instance_id:main-storage-0";
    world.fdbcli.ask(&format!("exclude FORCE no_wait {entry}"));
    let (code, _, stderr) = world.fdbcli.run("30", &format!("exclude FORCE {entry}"));
    assert!(code != 0 && stderr.contains("Specified timeout reached"), "{stderr}");
    world.fdbcli.ask(&format!("include {entry}"));

    assert!(salve.matching(json!({"verdict": "resolve", "finding": "data-missing"})).is_empty());
    bring_two_hosts_back(&world, salve);
}

#[test]
fn two_dead_hosts_are_kept_while_storage_failures_are_ignored() {
    let world = world_with_keys_on_two_hosts();
    world.fdbcli.ask("datadistribution disable ssfailure");
    // Status shows the switch at once, but only a distributor that starts afterwards obeys it.
    restart_distributor(&world);
    let salve = world.salve(json!({"foundationdb": {"statusLag": "10s"}}));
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
    // Of a dead server fdbcli says only that it is missing. That the command finishes is the proof.
    world.fdbcli.ask(proof);
    salve
        .ask(&["request", "Machine/machines/host-1", "--override", "database", "--reason", "excluded"])
        .success();
    wait_until("the Machine to lose its disk", || !world.state().processes.destroyed().is_empty());
    world.finish(salve);
}
