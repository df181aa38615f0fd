//! `salve adopt`, `--adopt`, and an agent's own policy files.

use salve_lab::kinds::*;

use super::*;
use crate::support::{Output, salve, text};

const PAUSED: &str = "cluster.x-k8s.io/paused";

fn adopt(cluster: &Cluster, arguments: &[&str]) -> Output {
    salve(&[&["adopt", "--kubeconfig", text(&cluster.kubeconfig())], arguments].concat())
}

fn create_like(cluster: &Cluster, pool: &Pool, metadata: Value) {
    let mut check = pool.health_check(json!("100%"));
    merge(&mut check["metadata"], metadata);
    cluster.create(&check);
}

#[test]
fn adoption_and_its_undoing_touch_no_other_pause() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 1, "100%");
    create_like(&cluster, &pool, json!({"name": "theirs", "annotations": {PAUSED: "upgrade"}}));
    create_like(&cluster, &Pool::create(&cluster, Family::ClusterApi, "capi", 1), json!({"name": "workers"}));
    cluster.install(Crds::NodeHealthCheck);
    let template = json!({"apiVersion": "example.com/v1", "kind": "RestartTemplate", "name": "t"});
    cluster.create(&object(
        NHC,
        "nodes",
        json!({"remediationTemplate": template, "pauseRequests": ["upgrade"]}),
    ));
    cluster.create(&object(NHC, "unreadable", json!({"maxUnhealty": 1})));
    let pauses = || {
        let mark = |kind, name| annotation(&cluster, kind, name, PAUSED);
        let requests = |name| cluster.object(NHC, name)["spec"]["pauseRequests"].take();
        json!([
            mark(MHC, "machines/workers"),
            mark(CAPI_MHC, "machines/workers"),
            mark(MHC, "machines/theirs"),
            requests("nodes"),
            requests("unreadable")
        ])
    };
    let before = pauses();

    for (arguments, cause) in [
        (&["nodes", "absent"][..], "no health check is named absent"),
        (&["workers"], "may mean"),
        (&[], "--all"),
    ] {
        let unusable = adopt(&cluster, arguments);
        assert!(unusable.code == 2 && unusable.stderr.contains(cause), "{unusable:?}");
    }
    assert_eq!(pauses(), before);
    adopt(&cluster, &["MachineHealthCheck.cluster.x-k8s.io/machines/workers", "nodes"]).success();
    assert_eq!(pauses(), json!([null, "salve.dev", "upgrade", ["upgrade", "salve.dev"], null]));

    let all = adopt(&cluster, &["--all"]);
    assert!(
        all.code == 1
            && all.stdout.contains("someone else has paused it")
            && all.stdout.contains("maxUnhealty"),
        "{all:?}"
    );
    assert_eq!(pauses(), json!(["salve.dev", "salve.dev", "upgrade", ["upgrade", "salve.dev"], null]));
    let undone = adopt(&cluster, &["--all", "--undo", "-o", "json"]).success().json_lines();
    assert_eq!(undone.iter().filter(|row| row["result"] == "changed").count(), 3, "{undone:?}");
    assert_eq!(pauses(), before);
}

#[test]
fn an_adopted_check_repairs_and_pages_when_it_loses_its_mark() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 3, "100%");
    adopt(&cluster, &["machines/workers"]).success();
    let mut salve = enforce(&cluster).start();
    cluster.break_node("workers-0");
    wait_for_deleted(&pool, &["workers-0"]);
    wait_for_status(&cluster, MHC, "machines/workers", json!({"currentHealthy": 2}));

    annotate(&cluster, MHC, "machines/workers", PAUSED, Value::Null);
    salve.wait_for_decision(json!({"finding": "adoption-lost", "verdict": "escalate"}));
    salve.stop_and_replay();
}

#[test]
fn an_executor_with_the_flag_adopts_a_check_that_appears_later() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 1, "100%");
    let mut salve = enforce(&cluster).adopting().start();
    let is_adopted = |name| annotation(&cluster, MHC, name, PAUSED).is_some_and(|by| by == "salve.dev");
    wait_until("the first check's adoption", || is_adopted("machines/workers"));
    create_like(&cluster, &pool, json!({"name": "later"}));
    wait_until("the later check's adoption", || is_adopted("machines/later"));
    salve.stop_and_replay();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn an_agents_policy_file_takes_effect_or_pages() {
    let (cluster, folder) = (Cluster::start(), scratch());
    let pool = workers(&cluster, 3, "0%");
    annotate(&cluster, MHC, "machines/workers", "salve.dev/paused", json!("true"));
    let policies = [
        pool.health_check(json!("100%")),
        unpaced(json!({"maxAttempts": 9})),
        own("FleetPolicy", "wide", json!({"fleetFaultWindow": "1m"})),
    ];
    let file = write_file(&folder, "agent.json", json!(policies).to_string());
    let hubs = write_file(&folder, "hub.json", unpaced(json!({})).to_string());
    let setup = enforce(&cluster).split().planner_arg(&format!("--policy={}", text(&hubs)));
    let setup = setup.watcher_arg(&format!("--policy={}", text(&file)));
    let mut salve = setup.start();
    for name in ["limits", "wide"] {
        salve.wait_for_decision(
            json!({"target": {"name": name}, "finding": "policy-overridden", "verdict": "escalate"}),
        );
    }

    cluster.break_node("workers-0");
    salve.wait_for_decision(held("workers-0", "paused"));
    annotate(&cluster, MHC, "machines/workers", "salve.dev/paused", Value::Null);
    wait_for_deleted(&pool, &["workers-0"]);
    salve.stop_and_replay();
}
