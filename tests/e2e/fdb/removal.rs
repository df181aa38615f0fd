//! The life of a process group beside the operator.

use salve_adapters::json::Json;
use salve_lab::kinds::{POD, PV};
use salve_lab::*;
use salve_proto::Timestamp;

use super::world::*;
use super::{act, count, escalation, steps};

#[test]
fn a_dead_group_is_replaced_and_its_volume_reclaimed_only_after_the_proof() {
    let world = World::operated(json!({}));
    let disk = world.disk("storage-4").unwrap();
    let salve = world.salve(json!({"foundationdb": {"failureDetectionTime": "3s"}})).split().start();
    world.wait_until_volumes_are_retained();
    world.state().parts[0].site.broken.insert("storage-4".into());

    wait_until("the old volume to be reclaimed", || world.cluster.get(PV, &disk).is_none());
    wait_until("Salve to tidy the lists", || world.object().items("spec.processGroupsToRemove").is_empty());
    assert!(world.disk("storage-5").is_some() && world.state().database.exclusions().is_empty());
    let decisions = world.finish(salve);
    let life = ["replace-group", "verify-drain", "remove-group", "release-volume"];
    assert_eq!(steps(&decisions, "storage-4"), life);
    assert!(world.commands("").iter().all(|command| command == "exclude locality_instance_id:storage-4"));
}

#[test]
fn a_scale_down_removes_one_zone_at_a_time_with_the_wait_between() {
    let world = World::operated(json!({}));
    world.state().database.move_ms = None;
    let salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    world.edit(json!({"processCounts": {"storage": 2}}));
    world.wait_until_blocked(2);
    world.state().database.move_ms = Some(0);

    wait_until("both volumes to be reclaimed", || world.cluster.list(PV).len() == 5);
    let decisions = world.finish(salve);
    let removed_at = |group| -> Timestamp {
        let removal = decisions.iter().find(|decision| contains(decision, &act("remove-group", group)));
        removal.unwrap().text("time").parse().unwrap()
    };
    assert!((removed_at("storage-3").millis() - removed_at("storage-4").millis()).abs() >= 3000);
}

#[test]
fn a_person_cancels_a_removal_and_gets_the_group_back() {
    let world = World::operated(json!({}));
    let disk = world.disk("storage-4");
    let salve = world.salve(json!({"foundationdb": {"removalMode": "None"}})).start();
    world.wait_until_volumes_are_retained();
    world.state().database.move_ms = None;
    world.edit(json!({"processGroupsToRemove": ["storage-4"]}));
    world.wait_until_blocked(1);
    wait_until("the replacement", || {
        world.disk("storage-5").is_some() && !world.state().database.exclusions().is_empty()
    });

    world.edit(json!({"processCounts": {"storage": 5}, "skip": true}));
    salve
        .ask(&["request", "ProcessGroup/db/storage-4", "--action", "cancel-removal", "--reason", "a mistake"])
        .success();
    salve.wait_for_decision(json!({"verdict": "hold", "guard": "paused", "action": "cancel-removal"}));
    // The operator would add a sixth group if it ran before the mark is gone.
    world.state().parts[0].operator.is_down = true;
    world.edit(json!({"skip": false}));
    wait_until("the group to be included", || world.state().database.exclusions().is_empty());
    wait_until("its block to be lifted", || world.object().items("spec.buggify.blockRemoval").is_empty());
    assert!(world.group("storage-4").unwrap().at("removalTimestamp").is_null());
    assert_eq!(world.disk("storage-4"), disk);
    world.finish(salve);
}

#[test]
fn a_group_removed_without_exclusion_is_not_restored_and_keeps_its_volume() {
    let world = World::operated(json!({}));
    let disk = world.disk("storage-4").unwrap();
    let salve = world.salve(json!({})).start();
    world.wait_until_volumes_are_retained();
    world.edit(json!({"processGroupsToRemoveWithoutExclusion": ["storage-4"]}));

    salve.wait_for_decision(escalation("volume-orphaned"));
    assert!(world.cluster.get(POD, "db/main-storage-4").is_none() && world.cluster.get(PV, &disk).is_some());
    assert_eq!(count(&world.finish(salve), json!({"finding": "drain-interrupted"})), 0);
}

#[test]
fn a_database_that_no_policy_names_is_only_observed() {
    let world =
        World::operated(json!({"automationOptions": {"replacements": {"failureDetectionTimeSeconds": 1}}}));
    let salve = crate::support::Salve::on(&world.cluster).mode("enforce").exec_in("db").start();
    world.state().parts[0].site.broken.insert("storage-4".into());
    salve.wait_for_decision(
        json!({"finding": "process-missing", "action": "replace-group", "verdict": "act", "dryRun": true}),
    );
    world.finish(salve);
    let touches = |write: &Write| {
        write.resource.starts_with("persistentvolume") || write.resource == "foundationdbclusters"
    };
    assert!(!world.cluster.writes().iter().any(touches));
}
