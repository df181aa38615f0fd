//! Losing planners, their disks and NATS nodes, with repairs going on throughout.

use super::*;
use crate::machines::*;

#[test]
fn the_standby_takes_over_and_a_planner_with_an_empty_disk_rebuilds() {
    let mut fleet = Fleet::start(&[unpaced(json!({"clusterRate": {"burst": 1, "every": "1h"}}))]);
    fleet.eu.cluster.break_node("workers-0");
    wait_for_deleted(&fleet.eu.pool, &["workers-0"]);
    let before = fleet.leader().decisions();

    let first = fleet.leader_index();
    fleet.planners[first].server.process.kill();
    let died = std::time::Instant::now();
    fleet.edge.cluster.remove(NODE, "workers-1");
    assert_ne!(fleet.leader_index(), first);
    println!("the standby led {:.1?} after the leader's death", died.elapsed());
    wait_for_deleted(&fleet.edge.pool, &["workers-1"]);

    std::fs::remove_dir_all(fleet.planners[first].data_dir()).unwrap();
    fleet.planners[first].server.process.restart();
    fleet.planners[first].server.wait_ready();
    fleet.planners[1 - first].server.stop();
    assert_eq!(fleet.leader_index(), first);
    // The rebuilt planner knows that the first one spent this cluster's only token.
    fleet.eu.cluster.break_node("workers-2");
    fleet.leader().wait_for_decision(held("workers-2", "rate"));

    fleet.planners[1 - first].server.process.restart();
    fleet.planners[1 - first].server.wait_ready();
    assert!(fleet.stop_and_replay().starts_with(&before));
    assert_eq!(
        [deletions(&fleet.eu.cluster), deletions(&fleet.edge.cluster)],
        [["workers-0"], ["workers-1"]]
    );
}

#[test]
fn a_frozen_leader_wakes_as_a_follower_and_causes_nothing() {
    let mut fleet = Fleet::start(&[unpaced(json!({}))]);
    let frozen = fleet.leader_index();
    fleet.planners[frozen].server.process.freeze();
    // The frozen planner is handed this fault, and would act on it on waking.
    fleet.eu.cluster.break_node("workers-0");
    annotate_paused(&fleet.eu.cluster, json!(""));

    wait_until("the standby to lead", || fleet.leads(1 - frozen));
    fleet.planners[1 - frozen].server.wait_for_decision(held("workers-0", "paused"));
    fleet.eu.cluster.heal_node("workers-0");
    // A later change on the same watch shows that the recovery has been seen.
    fleet.eu.cluster.remove(NODE, "workers-1");
    fleet.planners[1 - frozen].server.wait_for_decision(held("workers-1", "paused"));
    annotate_paused(&fleet.eu.cluster, Value::Null);
    wait_for_deleted(&fleet.eu.pool, &["workers-1"]);

    fleet.planners[frozen].server.process.thaw();
    wait_until("it to step down", || !fleet.leads(frozen));
    fleet.edge.cluster.break_node("workers-2");
    wait_for_deleted(&fleet.edge.pool, &["workers-2"]);
    let decisions = fleet.stop_and_replay();
    assert_eq!(with_verdict(&decisions, "act").len(), 2);
    assert_eq!(
        [deletions(&fleet.eu.cluster), deletions(&fleet.edge.cluster)],
        [["workers-1"], ["workers-2"]]
    );
}

fn annotate_paused(cluster: &Cluster, value: Value) {
    annotate(cluster, MHC, "machines/workers", "cluster.x-k8s.io/paused", value);
}

#[test]
fn losing_the_nats_node_that_leads_the_journal_loses_nothing() {
    let mut fleet = Fleet::start(&[unpaced(json!({}))]);
    fleet.edge.cluster.break_node("workers-0");
    wait_for_deleted(&fleet.edge.pool, &["workers-0"]);
    let before = fleet.leader().decisions();

    let replicas = fleet.nats.journal_replicas();
    assert_eq!(objects::items(&replicas["replicas"]).len(), 2, "a leader and two more: {replicas}");
    let lost = (0..3).find(|index| replicas["leader"] == format!("nats-{index}")).unwrap();
    fleet.nats.nodes[lost].process.kill();
    fleet.eu.cluster.remove(NODE, "workers-1");
    wait_for_deleted(&fleet.eu.pool, &["workers-1"]);

    fleet.nats.nodes[lost].process.restart();
    fleet.nats.nodes[lost].wait_healthy();
    fleet.edge.cluster.break_node("workers-2");
    wait_for_deleted(&fleet.edge.pool, &["workers-0", "workers-2"]);
    assert!(fleet.stop_and_replay().starts_with(&before));
    assert_eq!(deletions(&fleet.edge.cluster), ["workers-0", "workers-2"]);
}

#[test]
fn a_reservation_outlives_the_leader_that_granted_it() {
    let mut fleet = Fleet::start(&[crate::gate::budget("web")]);
    for member in [&fleet.eu, &fleet.edge] {
        crate::gate::add_pods(&member.cluster, "web");
    }
    let reserve =
        |cluster| ["reserve", "workers-0", "--cluster", cluster, "--for", "1h", "--reason", "firmware"];
    fleet.leader().ask(&reserve("eu")).success();

    let first = fleet.leader_index();
    fleet.planners[first].server.process.kill();
    wait_until("the new leader to refuse", || {
        let answer = fleet.leader().ask(&["can-disrupt", "workers-0", "--cluster", "edge"]);
        answer.stdout.contains("web-0 is reserved")
    });
    assert_eq!(fleet.leader().ask(&reserve("edge")).code, 1);
    fleet.planners[first].server.process.restart();
    fleet.planners[first].server.wait_ready();
    fleet.stop_and_replay();
}
