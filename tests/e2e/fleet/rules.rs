//! Modes that differ by cluster, and a cluster that is cut off.

use super::*;
use crate::machines::*;

#[test]
fn enforce_is_turned_on_for_one_cluster_and_one_playbook() {
    let modes = json!([
        {"clusters": ["edge"], "playbooks": ["machines"], "mode": "enforce"},
        {"clusters": ["eu"], "playbooks": ["pods"], "mode": "enforce"},
        {"mode": "observe"},
    ]);
    let mut fleet = Fleet::start(&[unpaced(json!({"modes": modes}))]);

    fleet.eu.cluster.break_node("workers-0");
    fleet.leader().wait_for_decision(json!({"cluster": "eu", "verdict": "act", "dryRun": true}));
    fleet.edge.cluster.remove(NODE, "workers-1");
    wait_for_deleted(&fleet.edge.pool, &["workers-1"]);
    fleet.stop_and_replay();
    assert_eq!(fleet.eu.cluster.writes().iter().filter(|write| write.user.contains("salve-")).count(), 0);
}

#[test]
fn a_cut_off_cluster_goes_stale_alone_and_runs_no_old_command_on_its_return() {
    let mut fleet = Fleet::start(&[unpaced(json!({}))]);

    // A command is on its way to the executor when the link goes.
    fleet.edge.executor.server.process.freeze();
    fleet.edge.cluster.break_node("workers-0");
    let overtaken = fleet.leader().wait_for_decision(acted("workers-0", "replace-machine"));
    fleet.nats.leaf_link.cut();
    // This fault comes and goes unseen, and waits in the watcher's backlog.
    fleet.edge.cluster.break_node("workers-1");

    fleet.wait_for_view("edge", false);
    assert!(fleet.is_fresh("eu"));
    fleet.eu.cluster.remove(NODE, "workers-2");
    wait_for_deleted(&fleet.eu.pool, &["workers-2"]);

    fleet.edge.executor.server.process.thaw();
    fleet.edge.cluster.heal_node("workers-1");
    fleet.nats.leaf_link.restore();
    assert_eq!(wait_for_outcome(fleet.leader(), &overtaken)["result"], "refused");
    // Its node is still down, so the planner decides again, on a fresh view.
    wait_for_deleted(&fleet.edge.pool, &["workers-0"]);
    fleet.wait_for_view("edge", true);
    let decisions = fleet.stop_and_replay();
    assert_eq!(deletions(&fleet.edge.cluster), ["workers-0"]);
    assert!(!decisions.iter().any(|decision| contains(decision, &acted("workers-1", "replace-machine"))));
}
