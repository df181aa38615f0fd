//! The direct driver, on StatefulSets.

use std::collections::BTreeMap;

use salve_lab::kinds::PV;
use salve_lab::*;

use super::world::*;
use super::{act, assert_says, count, escalation, steps};
use crate::support::*;

fn stateful_sets(replicas: usize, zones: usize) -> World {
    let world = World::empty(replicas, zones);
    world.state().parts[0].stateful_sets = BTreeMap::from([("storage", 4), ("log", 3)]);
    wait_until("every pod to run", || world.state().database.servers().len() == 7);
    world
}

fn salve_with(world: &World, section: Value) -> Setup {
    world.salve(json!({"selector": {"matchLabels": {"foundationdb.org/fdb-cluster-name": "main"}}, "foundationdb": section}))
}

fn awaits_approval(action: &str) -> Value {
    json!({"verdict": "hold", "guard": "approval", "action": action})
}

#[test]
fn a_dead_coordinator_is_excluded_moved_removed_and_included_with_a_local_fdbcli() {
    let world = stateful_sets(2, 5);
    assert!(world.state().database.create());
    world.wait_until_healthy();
    let disk = world.disk("main-log-0").unwrap();
    let section = json!({"direct": {}, "failureDetectionTime": "3s", "fdbcli": {"local": true, "clusterFile": "/fdb.cluster"}});
    let salve = salve_with(&world, section).env("PATH", text(&world.stand_ins.path())).start();
    world.wait_until_volumes_are_retained();
    world.state().parts[0].site.broken.insert("main-log-0".into());

    salve.wait_for_decision(act("exclude", "main-log-0"));
    salve.wait_for_decision(awaits_approval("change-coordinators"));
    assert_eq!(world.commands("coordinators"), [] as [String; 0]);
    salve.ask(&["approve", "DatabasePolicy/db/main", "--reason", "agreed"]).success();

    salve.wait_for_decision(awaits_approval("remove-group"));
    assert!(world.cluster.get(PV, &disk).is_some());
    salve.ask(&["approve", "ProcessGroup/db/main-log-0", "--reason", "agreed"]).success();
    wait_until("the old volume to be reclaimed", || world.cluster.get(PV, &disk).is_none());
    wait_until("the group to run on a new volume", || {
        world.disk("main-log-0").is_some_and(|new| new != disk)
    });

    assert!(world.state().database.exclusions().is_empty());
    let life = ["exclude", "verify-drain", "remove-group", "include", "release-volume"];
    let decisions = world.finish(salve);
    assert_eq!(steps(&decisions, "main-log-0"), life);
}

#[test]
fn a_live_coordinator_is_replaced_on_request_without_approval_if_the_policy_says_so() {
    let world = stateful_sets(2, 5);
    assert!(world.state().database.create());
    world.wait_until_healthy();
    let disk = world.disk("main-log-1").unwrap();
    let salve =
        salve_with(&world, json!({"direct": {"unattended": ["remove-group", "change-coordinators"]}}))
            .start();
    world.wait_until_volumes_are_retained();

    salve
        .ask(&["request", "ProcessGroup/db/main-log-1", "--action", "replace-group", "--reason", "slow disk"])
        .success();
    wait_until("the old volume to be reclaimed", || world.cluster.get(PV, &disk).is_none());
    let decisions = world.finish(salve);
    assert_eq!(
        (count(&decisions, json!({"guard": "approval"})), world.commands("coordinators").len()),
        (0, 1)
    );
    let state = world.state();
    assert!(state.worst_outage == 0 && state.database.exclusions().is_empty());
}

#[test]
fn three_zones_get_two_two_and_one_coordinators_only_by_opting_in() {
    let world = stateful_sets(3, 3);
    let first = world.state().database.servers()["main-log-0"].address.clone();
    world.state().database.create_with(vec![first]);
    world.wait_until_healthy();

    let salve = salve_with(&world, json!({"direct": {"unattended": ["change-coordinators"]}})).start();
    assert_says(&salve.wait_for_decision(escalation("too-few-zones")), &["severalCoordinatorsPerZone"]);
    world.finish(salve);
    assert_eq!(world.state().database.coordinators().len(), 1);

    let opted_in =
        json!({"direct": {"unattended": ["change-coordinators"], "severalCoordinatorsPerZone": true}});
    let salve = salve_with(&world, opted_in).start();
    assert_says(
        &salve.wait_for_decision(act("change-coordinators", "main")),
        &["2+2+1", "any 1 of its zones"],
    );
    wait_until("five coordinators", || world.state().database.coordinators().len() == 5);
    world.finish(salve);
    for zone in ["zone-0", "zone-1", "zone-2"] {
        let mut database = world.state().database.clone();
        let lost: Vec<_> =
            database.servers().values().filter(|it| it.zone == zone).map(|it| it.group.clone()).collect();
        lost.iter().for_each(|group| database.stop(group));
        assert!(database.has_quorum(), "{zone}");
    }
}
