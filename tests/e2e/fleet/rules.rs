//! Rules that span clusters, and a cluster that is cut off.

use super::*;
use crate::machines::*;

#[test]
fn a_budget_and_a_rate_span_clusters() {
    // The budget takes in three machines of each cluster; the rate takes in all.
    let shared = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": ["workers-0", "workers-1", "workers-2"]});
    let budget = own(
        "DisruptionBudget",
        "shared",
        json!({"selector": {"matchExpressions": [shared]}, "maxUnavailable": 1}),
    );
    let mut fleet = Fleet::start(&[budget, unpaced(json!({"fleetRate": {"burst": 2, "every": "1h"}}))]);
    let fail = |member: &Member, name: &str| {
        member.cluster.patch_status(MACHINE, &format!("machines/{name}"), &json!({"phase": "Failed"}));
    };

    fail(&fleet.eu, "workers-0");
    wait_for_deleted(&fleet.eu.pool, &["workers-0"]);
    fail(&fleet.edge, "workers-1");
    assert_eq!(fleet.leader().wait_for_decision(held("workers-1", "budget"))["cluster"], "edge");

    fleet.edge.cluster.break_node("workers-4");
    wait_for_deleted(&fleet.edge.pool, &["workers-4"]);
    fleet.eu.cluster.remove(NODE, "workers-5");
    assert_eq!(fleet.leader().wait_for_decision(held("workers-5", "rate"))["cluster"], "eu");
    assert_eq!(with_verdict(&fleet.stop_and_replay(), "act").len(), 2);
}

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
fn one_fault_in_many_clusters_stops_its_repairs_and_pages_once() {
    let mut fleet = Fleet::start(&[unpaced(json!({"fleetFaultClusters": 2}))]);
    let members = [(&fleet.eu, "workers-0"), (&fleet.edge, "workers-1")];
    for (member, node) in members {
        member.cluster.set_condition(node, "Ready", "Unknown", 0);
        wait_for_status(&member.cluster, MHC, "machines/workers", json!({"currentHealthy": 5}));
    }
    // Their timeouts pass, and the fault spreads.
    for (member, node) in members.into_iter().chain([(&fleet.eu, "workers-2")]) {
        member.cluster.set_condition(node, "Ready", "Unknown", 310);
        fleet.leader().wait_for_decision(held(node, "short-circuit"));
    }
    fleet.leader().wait_for_decision(json!({"verdict": "escalate"}));
    let decisions = fleet.stop_and_replay();
    assert_eq!(with_verdict(&decisions, "escalate").len(), 1);
    assert!(with_verdict(&decisions, "act").is_empty());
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
