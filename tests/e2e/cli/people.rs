//! What people ask for, and what comes of it in the cluster.

use salve_lab::{Fate, json, wait_until};

use super::{assert_shows, five_workers, wait_for_act, wait_for_hold};
use crate::support::{Salve, Service};

#[test]
fn a_pause_outlasts_a_restart_and_ends_when_resumed_or_expired() {
    let (cluster, pool) = five_workers();
    let _controller = pool.run_controller(Fate::Healthy);
    let mut salve = Salve::on(&cluster).mode("enforce").tokens().start();
    let paused = salve.ask(&["pause", "--all", "--reason", "rack move"]).success();
    assert_shows(&paused.stdout, &["on-call paused the fleet"]);
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    cluster.break_node("workers-0");
    assert_eq!(wait_for_hold(&salve, "workers-0", "paused")["actor"], "on-call");
    assert_shows(&salve.ask(&["status"]).success().stdout, &["on-call", "rack move"]);

    // Each narrower pause alone keeps the repair back.
    let scopes: [&[&str]; 4] =
        [&["--all"], &["--cluster", "lab"], &["--policy", "machines/workers"], &["workers-0"]];
    for pair in scopes.windows(2) {
        salve.ask(&[&["pause", "--reason", "narrower"], pair[1]].concat()).success();
        salve.ask(&[&["resume", "--reason", "too wide"], pair[0]].concat()).success();
    }
    assert!(salve.matching(json!({"verdict": "act"})).is_empty());
    let shorter = salve.ask(&["pause", "workers-0", "--for", "1s", "--reason", "nearly done"]);
    assert_shows(&shorter.stderr, &["already paused"]);
    salve.ask(&["pause", "--all", "--for", "3s", "--reason", "nearly done"]).success();
    salve.ask(&["resume", "workers-0", "--reason", "only the expiry is left"]).success();
    wait_until("the repair", || pool.deleted() == ["workers-0"]);
    salve.stop_and_replay();
}

#[test]
fn only_an_approved_step_is_taken() {
    let (cluster, pool) = five_workers();
    let mut salve = Salve::on(&cluster).mode("approve").tokens().start();
    cluster.break_node("workers-0");
    cluster.break_node("workers-1");
    wait_for_hold(&salve, "workers-0", "approval");
    wait_for_hold(&salve, "workers-1", "approval");
    assert_shows(&salve.ask(&["explain", "workers-0"]).success().stdout, &["salve approve"]);
    salve.ask(&["deny", "workers-0", "--reason", "being debugged"]).success();
    salve.ask(&["approve", "workers-1", "--for", "5m", "--reason", "disk is dead"]).success();
    assert_eq!(wait_for_act(&salve, "workers-1")["actor"], "on-call");
    wait_until("the repair", || pool.deleted() == ["workers-1"]);
    salve.stop_and_replay();
    assert_shows(&salve.read(&["journal", "export"]).success().stdout, &["being debugged", "disk is dead"]);
}

#[test]
fn a_request_passes_the_guards_unless_it_names_them() {
    let (cluster, pool) = five_workers();
    let mut salve = Salve::on(&cluster).mode("enforce").tokens().start();
    let request = |name, more: &[&str]| {
        wait_until("the target to be known", || salve.ask(&["explain", name]).code == 0);
        salve
            .ask(
                &[&["request", name, "--action", "replace-machine", "--reason", "bad memory"], more].concat(),
            )
            .success()
    };
    request("workers-0", &[]);
    wait_until("the first repair", || pool.deleted() == ["workers-0"]);
    request("workers-1", &[]);
    wait_for_hold(&salve, "workers-1", "in-flight");
    request("workers-1", &["--override", "in-flight"]);
    wait_until("the second repair", || pool.deleted() == ["workers-0", "workers-1"]);
    assert_shows(&salve.ask(&["explain", "workers-1"]).success().stdout, &["overridden", "on-call"]);
    salve.stop_and_replay();
}

#[test]
fn releasing_a_stuck_repair_frees_its_slot() {
    let (cluster, pool) = five_workers();
    let mut salve = Salve::on(&cluster).mode("enforce").tokens().start();
    cluster.break_node("workers-0");
    wait_until("the first repair", || pool.deleted() == ["workers-0"]);
    cluster.break_node("workers-1");
    wait_for_hold(&salve, "workers-1", "in-flight");
    salve.ask(&["release", "workers-0", "--reason", "its finalizer is stuck"]).success();
    wait_until("the second repair", || pool.deleted() == ["workers-0", "workers-1"]);
    salve.stop_and_replay();
}

#[test]
fn a_request_that_makes_no_sense_is_refused_and_not_recorded() {
    let (cluster, _pool) = five_workers();
    let mut salve = Salve::on(&cluster).mode("enforce").tokens().start();
    wait_until("the targets to be known", || salve.ask(&["explain", "workers-0"]).code == 0);
    let cases: [(&[&str], i32); 8] = [
        (&["approve", "workers-0"], 1),
        (&["approve", "workers-99"], 2),
        (&["resume", "--all"], 1),
        (&["pause", "--cluster", "lba"], 1),
        (&["release", "workers-0"], 1),
        (&["reset", "workers-0"], 1),
        (&["request", "workers-0", "--action", "step-down"], 1),
        (&["forget", "lab"], 1),
    ];
    for (arguments, code) in cases {
        let output = salve.ask(&[arguments, &["--reason", "a slip"]].concat());
        assert_eq!(output.code, code, "{arguments:?}: {output:?}");
    }
    salve.stop_and_replay();
    assert!(!salve.read(&["journal", "export"]).success().stdout.contains("a slip"));
}
