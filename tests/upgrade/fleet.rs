//! The rows of the manual's upgrade tables for a hub and its agents.

use salve_journal::Reader;
use salve_lab::{Value, json, scratch, wait_for, wait_until, write_file};

use crate::hub::{Hub, cluster_status, leads, wait_for_agent};
use crate::release::Release::{New, Old};
use crate::release::{assert_each_release_confirms_its_stretch, assert_halts_on_the_new_format};
use crate::support::text;

fn journal(hub: &Hub, planner: &str) -> Option<Reader> {
    Reader::open(&hub.data_dir(planner)).ok()
}

#[test]
fn a_hub_is_upgraded_in_mid_repair_and_its_agent_later() {
    let hub = Hub::create();
    let ladder = &hub.ladder;
    let (mut a, mut b) = (hub.planner(Old, "a", &["--retain-age", "20s"]), hub.planner(Old, "b", &[]));
    let agent = hub.agent(Old);
    wait_until("a trimmed journal", || journal(&hub, "a").is_some_and(|it| it.base().seq > 0));
    a.stop();
    wait_until("b to lead", || leads(&b));
    let mut a = hub.planner(Old, "a", &[]);

    // The drain's command is with the old executor throughout the upgrade.
    ladder.begin("workers-0");
    a.stop();
    let mut a = hub.planner(New, "a", &[]);
    let before = b.decisions();
    wait_until("the new standby to follow the old leader", || a.decisions().starts_with(&before));
    assert!(leads(&b) && !leads(&a));
    b.stop();
    wait_until("the new release to lead", || leads(&a));
    let mut b = hub.planner(New, "b", &[]);
    ladder.drain("workers-0");
    ladder.finish("workers-0");

    wait_for_agent(&a, Old);
    ladder.repair("workers-1");

    ladder.begin("workers-2");
    ladder.drain("workers-2");
    agent.stop();
    let agent = hub.agent(New);
    wait_for_agent(&a, New);
    ladder.finish("workers-2");

    ladder.begin("workers-3");
    ladder.drain("workers-3");
    agent.stop();
    let agent = hub.agent(Old);
    wait_for_agent(&a, Old);
    ladder.finish("workers-3");
    ladder.repair("workers-4");

    wait_until("the planners to agree", || a.decisions() == b.decisions());
    let decisions = a.decisions();
    agent.stop();
    b.stop();
    a.stop();
    for index in 0..5 {
        ladder.assert_nothing_was_done_twice(&format!("workers-{index}"), &decisions);
    }
    assert_eq!(journal(&hub, "b").unwrap().base().seq, 0);
    for planner in ["a", "b"] {
        assert_each_release_confirms_its_stretch(&hub.data_dir(planner));
    }
    assert_halts_on_the_new_format(&mut hub.spawn_planner(Old, "b", &[]));
}

#[test]
fn a_standby_can_be_rolled_back_until_the_new_release_leads() {
    let hub = Hub::create();
    // A snapshot follows each change within seconds.
    let mut a = hub.planner(Old, "a", &["--retain-age", "20s"]);
    let mut b = hub.planner(New, "b", &[]);
    let _agent = hub.agent(Old);
    let snapshot = wait_for_snapshot(&hub);
    wait_until("the standby to pass it", || journal(&hub, "b").is_some_and(|it| it.head().seq > snapshot));
    b.stop();
    let mut b = hub.planner(Old, "b", &[]);
    a.stop();
    wait_until("the standby to lead", || leads(&b));
    hub.ladder.begin("workers-0");

    let mut older_standby = hub.planner(Old, "c", &[]);
    let a = hub.planner(New, "a", &[]);
    older_standby.process.freeze();
    b.stop();
    wait_until("the new release to lead", || leads(&a));
    older_standby.process.thaw();
    assert_halts_on_the_new_format(&mut older_standby);
}

fn wait_for_snapshot(hub: &Hub) -> u64 {
    wait_for("a snapshot", || Some(journal(hub, "a")?.snapshots().last()?.seq).filter(|seq| *seq > 0))
}

#[test]
fn an_old_hub_sets_aside_what_a_new_agent_sends() {
    let hub = Hub::create();
    let a = hub.planner(Old, "a", &[]);
    let agent = hub.agent(Old);
    wait_until("a fresh view", || cluster_status(&a)["fresh"] == true);
    agent.stop();
    let _agent = hub.agent(New);
    wait_until("a stale view", || cluster_status(&a)["fresh"] == false);
    assert!(a.process.log().contains("newer-version"));
}

#[test]
fn a_step_that_an_old_executor_does_not_know_waits_for_the_upgrade() {
    let hub = Hub::create();
    let cluster = &hub.ladder.cluster;
    cluster.add_node("bare-0", &[("pool", "bare")]);
    cluster.break_node("bare-0");
    let policy = json!({"apiVersion": "salve.dev/v1alpha1", "kind": "RemediationPolicy", "metadata": {"name": "bare"},
        "spec": {"targets": "Nodes", "selector": {"matchLabels": {"pool": "bare"}}, "maxUnhealthy": "100%",
            "unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": "1m"}],
            "steps": [{"action": "replace", "deleteNode": true}]}});
    let folder = scratch();
    let policy = write_file(&folder, "policy.json", policy.to_string());
    let a = hub.planner(New, "a", &["--policy", text(&policy)]);
    let agent = hub.agent(Old);
    let hold = a.wait_for_decision(json!({"target": {"name": "bare-0"}, "guard": "stale-view"}));
    assert!(hold["message"].as_str().unwrap().contains("release 0.1.0. Upgrade its agent"), "{hold}");
    assert_eq!(a.matching(json!({"verdict": "act"})), [Value::Null; 0]);
    agent.stop();
    let _agent = hub.agent(New);
    a.wait_for_decision(json!({"target": {"name": "bare-0"}, "verdict": "act"}));
}
