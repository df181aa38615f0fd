//! Reading a journal: explain, status, replay, export, and following it live.

use salve_lab::{Process, Value, contains, json, scratch, wait_for, wait_until, write_file};

use super::{assert_shows, five_workers, wait_for_act, wait_for_hold};
use crate::support::{Salve, Service, command, salve, text};

fn field<'a>(value: &'a Value, name: &str) -> &'a str {
    value[name].as_str().unwrap()
}

#[test]
fn explain_and_status_say_why_and_why_not() {
    let (cluster, pool) = five_workers();
    let mut service = Salve::on(&cluster).mode("enforce").start();
    cluster.break_node("workers-0");
    let act = wait_for_act(&service, "workers-0");
    let why = wait_for("the outcome", || {
        Some(service.ask(&["explain", "workers-0"]).success().stdout).filter(|shown| shown.contains("done"))
    });
    assert_shows(
        &why,
        &["Machine machines/workers-0", "machines/workers", "Ready", "short-circuit", "passed"],
    );

    cluster.break_node("workers-1");
    cluster.break_node("workers-2");
    let hold = wait_for_hold(&service, "workers-2", "short-circuit");
    for name in ["workers-2", "Machine/machines/workers-2", field(&hold, "id"), field(&hold, "incident")] {
        let why_not = service.ask(&["explain", name]).success().stdout;
        assert_shows(
            &why_not,
            &[field(&hold, "message"), "held", "unhealthy 3", "not reached", "What to do"],
        );
    }
    assert_shows(&service.ask(&["explain", "workers-4"]).success().stdout, &["no finding"]);
    assert_eq!(service.ask(&["explain", "workers-44"]).code, 2);

    let table = service.ask(&["status"]).success().stdout;
    assert_shows(&table, &["enforce", "machines/workers", "short-circuited", "workers-2"]);
    let unhealthy = |status: Vec<Value>| status[0]["pools"]["items"][0]["unhealthy"].clone();
    assert_eq!(unhealthy(service.ask(&["status", "-o", "json"]).success().json_lines()), 3);
    let then = ["status", "-o", "json", "--at", field(&act, "time")];
    assert_eq!(unhealthy(service.ask(&then).success().json_lines()), 1);

    let live = service.ask(&["explain", field(&act, "id"), "-o", "json"]).success().json_lines();
    service.stop_and_replay();
    assert_eq!(service.read(&["explain", field(&act, "id"), "-o", "json"]).success().json_lines(), live);
    assert_eq!(unhealthy(service.read(&then).success().json_lines()), 1);
    for unseen in ["2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"] {
        assert_eq!(service.read(&["status", "--at", unseen]).code, 2, "{unseen}");
    }
    assert_eq!(pool.deleted(), ["workers-0"]);
}

#[test]
fn an_export_is_verified_replayed_backtested_and_imported_offline() {
    let (cluster, pool) = five_workers();
    let (mut service, folder) = (Salve::on(&cluster).mode("enforce").start(), scratch());
    cluster.break_node("workers-0");
    let act = wait_for_act(&service, "workers-0");
    service.ask(&["replay"]).success();
    service.read(&["replay"]).success();
    let export = service.ask(&["journal", "export"]).success().stdout;
    service.stop();
    let file = write_file(&folder, "export.jsonl", &export);
    let verified = salve(&["journal", "verify", "-f", text(&file), "-o", "json"]).success().json_lines();
    let head = field(&verified[0]["head"], "hash");
    salve(&["journal", "verify", "-f", text(&file), "--head", head]).success();
    assert_eq!(salve(&["journal", "verify", "-f", text(&file), "--head", &"0".repeat(64)]).code, 1);
    let changed = write_file(&folder, "changed.jsonl", export.replace("workers-0", "workers-9"));
    assert_eq!(salve(&["journal", "verify", "-f", text(&changed)]).code, 1);

    let replayed = |range: &[&str]| {
        let arguments = [&["replay", "-f", text(&file), "-o", "json"], range].concat();
        salve(&arguments).success().json_lines()[0]["decisions"].as_u64().unwrap()
    };
    assert!(replayed(&["--from", field(&act, "time"), "--cluster", "lab"]) >= 1);
    assert_eq!(salve(&["replay", "-f", text(&file), "--cluster", "elsewhere"]).code, 2);

    let backtest = |max_unhealthy: Value| {
        let policy = write_file(&folder, "policy.json", pool.health_check(max_unhealthy).to_string());
        salve(&["replay", "-f", text(&file), "--policy", text(&policy)])
    };
    assert_shows(&backtest(json!("60%")).success().stdout, &["change 0 steps"]);
    let stricter = backtest(json!(0));
    assert_eq!(stricter.code, 1);
    assert_shows(&stricter.stdout, &["dropped", "workers-0", "replace-machine"]);

    let restored = folder.path().join("restored");
    let import = ["journal", "import", "-f", text(&file), "--data-dir", text(&restored)];
    salve(&import).success();
    assert_ne!(salve(&import).code, 0);
    let decisions = salve(&["decisions", "--data-dir", text(&restored), "-o", "json"]).success();
    assert!(decisions.json_lines().contains(&act));
}

#[test]
fn follow_filters_and_misses_nothing_across_a_restart() {
    let (cluster, _pool) = five_workers();
    let mut service = Salve::on(&cluster).mode("approve").start();
    cluster.break_node("workers-0");
    wait_for_hold(&service, "workers-0", "approval");
    let mut follow = command();
    follow.args(["decisions", "--follow", "--guard", "approval", "-o", "json", "--server", service.url()]);
    let mut follower = Process::spawn("follower", follow);
    wait_until("the past to be printed", || follower.stdout().contains("workers-0"));

    service.process(Service::Planner).kill();
    cluster.break_node("workers-1");
    service.process(Service::Planner).restart();
    service.wait_ready();
    wait_for_hold(&service, "workers-1", "approval");
    wait_until("the follower to print each once", || {
        let printed: Vec<Value> = follower.stdout().lines().filter_map(|line| line.parse().ok()).collect();
        printed == service.matching(json!({"guard": "approval"}))
    });
    assert!(follower.is_running());
}

#[test]
fn doctor_and_plan_read_a_live_cluster_without_writing() {
    let (cluster, pool) = five_workers();
    let mut idle = pool.health_check(json!("40%"));
    idle["metadata"]["name"] = json!("idle");
    idle["spec"]["selector"] = json!({"matchLabels": {"pool": "absent"}});
    cluster.create(&idle);
    cluster.break_node("workers-3");
    let kubeconfig = cluster.kubeconfig();
    let notes = salve(&["doctor", "--kubeconfig", text(&kubeconfig), "-o", "json"]).json_lines();
    let warns = |note: &Value| note["level"] == "warning" && field(note, "subject").contains("machines/idle");
    assert!(notes.iter().any(warns), "{notes:?}");
    assert_shows(
        &salve(&["doctor", "--kubeconfig", text(&kubeconfig)]).stdout,
        &["LEVEL", "machines/workers"],
    );
    let plan = salve(&["plan", "--kubeconfig", text(&kubeconfig), "-o", "json"]).success().json_lines();
    assert!(contains(
        &plan[0],
        &json!({"cluster": "lab", "verdict": "act", "target": {"name": "workers-3"}})
    ));
    assert!(pool.deleted().is_empty());
}

#[test]
fn status_shows_what_another_controller_removed_while_salve_would_have_held() {
    let (cluster, pool) = five_workers();
    for node in ["workers-0", "workers-1", "workers-2"] {
        cluster.break_node(node);
    }
    let mut service = Salve::on(&cluster).start();
    wait_for_hold(&service, "workers-1", "short-circuit");
    pool.remove("workers-1");
    let status = wait_for("the removal", || {
        Some(service.ask(&["status"]).success().stdout).filter(|shown| shown.contains("REMOVED BY OTHERS"))
    });
    assert_shows(status.split("REMOVED BY OTHERS").last().unwrap(), &["workers-1", "short-circuit"]);
    service.stop_and_replay();
}
