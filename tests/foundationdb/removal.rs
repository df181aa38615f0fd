//! A running process group is replaced.

use salve_lab::*;

use crate::decisions::{act, steps};
use crate::world::World;

#[test]
fn a_live_storage_group_is_drained_through_a_crash_and_loses_its_disk_only_then() {
    let world = World::start();
    let disk = world.disk("main-storage-3").unwrap();
    let salve = world.salve(json!({}));
    let target = "ProcessGroup/db/main-storage-3";
    salve.ask(&["request", target, "--action", "replace-group", "--reason", "slow disk"]).success();

    salve.wait_for_decision(act("exclude", "main-storage-3"));
    wait_until("the exclusion", || world.fdbcli.ask("exclude").contains("main-storage-3"));
    world.state().processes.restart("main-storage-3");

    wait_until("the old volume to be reclaimed", || world.state().processes.destroyed().contains(&disk));
    world.wait_until_healthy();
    assert!(world.fdbcli.ask("exclude").contains("no servers"));
    let life = ["exclude", "verify-drain", "remove-group", "include", "release-volume"];
    assert_eq!(steps(&world.finish(salve), "main-storage-3"), life);
}
