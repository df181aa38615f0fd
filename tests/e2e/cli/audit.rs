//! Reading a journal: explain, status, replay, export, and following it live.

use salve_lab::objects::named;
use salve_lab::{Kind, Process, Scope, Value, contains, json, scratch, wait_for, wait_until, write_file};

use super::{assert_shows, five_workers, wait_for_act, wait_for_hold};
use crate::support::{Output, Salve, Server, Service, command, run, salve, text};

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
    assert_eq!(service.ask(&["explain", "workers-44"]).code, 2);

    let table = service.ask(&["status"]).success().stdout;
    assert_shows(&table, &["enforce", "machines/workers", "tripped", "workers-2"]);
    let unhealthy = |status: Vec<Value>| status[0]["pools"]["items"][0]["unhealthy"].clone();
    assert_eq!(unhealthy(service.ask(&["status", "-o", "json"]).success().json_lines()), 3);
    let then = ["status", "-o", "json", "--at", field(&act, "time")];
    assert_eq!(unhealthy(service.ask(&then).success().json_lines()), 1);

    cluster.add_node("stray", &[]);
    // Dated ahead, so that its timeout cannot pass however slow the test is.
    cluster.set_condition("workers-3", "Ready", "False", -3600);
    let undecided = [
        ("workers-4", "healthy", "Ready=True since"),
        ("workers-3", "pending", "passes at"),
        ("stray", "uncovered", "Give it a policy"),
    ];
    for (name, state, says) in undecided {
        let now = |shown: Output| shown.json_lines().pop().map(|explained| explained["now"]["state"].clone());
        wait_until(state, || now(service.ask(&["explain", name, "-o", "json"])) == Some(json!(state)));
        assert_shows(&service.ask(&["explain", name]).success().stdout, &[state, says, "Evidence"]);
    }

    let live = service.ask(&["explain", field(&act, "id"), "-o", "json"]).success().json_lines();
    service.stop_and_replay();
    let mut stored = service.read(&["explain", field(&act, "id"), "-o", "json"]).success().json_lines();
    stored[0]["now"]["time"] = live[0]["now"]["time"].clone();
    assert_eq!(stored, live);
    for (name, state, says) in undecided {
        assert_shows(&service.read(&["explain", name]).success().stdout, &[state, says, "Evidence"]);
    }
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
    super::replay::assert_reports(&service.data_dir(), &act);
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

    let restored = folder.path().join("salve-data");
    let import = ["journal", "import", "-f", text(&file), "--data-dir", text(&restored)];
    salve(&import).success();
    assert_ne!(salve(&import).code, 0);
    let mut without_flags = command();
    without_flags.args(["decisions", "-o", "json"]).current_dir(&folder);
    assert!(run(without_flags).success().json_lines().contains(&act));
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

    service.process(Service::Planner).kill();
    std::fs::remove_dir_all(service.data_dir()).unwrap();
    service.process(Service::Planner).restart();
    assert_eq!(follower.wait().code(), Some(1));
    assert!(follower.stderr().contains("the planner now has journal"), "{}", follower.stderr());
}

#[test]
fn doctor_and_plan_read_a_live_cluster_without_writing() {
    let (cluster, pool) = five_workers();
    let mut idle = pool.health_check(json!("40%"));
    idle["metadata"]["name"] = json!("idle");
    idle["spec"]["selector"] = json!({"matchLabels": {"pool": "absent"}});
    cluster.create(&idle);
    cluster.break_node("workers-3");
    let operated = Kind::new("apps.foundationdb.org/v1beta2", "FoundationDBCluster");
    cluster.install_kind(operated, Scope::Namespaced);
    let mut without_pods = named(operated, "db/ledger");
    without_pods["spec"] = json!({"version": "7.3.69"});
    cluster.create(&without_pods);
    let kubeconfig = cluster.kubeconfig();
    let doctor = salve(&["doctor", "--kubeconfig", text(&kubeconfig), "-o", "json"]);
    assert_eq!(doctor.code, 1);
    for (level, subject, says) in [
        ("warning", "machines/idle", "matches no Machine"),
        ("error", "db/ledger", "pod"),
        ("warning", "db/ledger", "replacements.enabled is false"),
        ("warning", "db/ledger", "killProcesses is false"),
    ] {
        let is_it = |note: &Value| {
            note["level"] == level
                && field(note, "subject").contains(subject)
                && field(note, "message").contains(says)
        };
        assert!(doctor.json_lines().iter().any(is_it), "{says}: {}", doctor.stdout);
    }
    assert_shows(
        &salve(&["doctor", "--kubeconfig", text(&kubeconfig)]).stdout,
        &["LEVEL", "machines/workers"],
    );
    let plan = salve(&["plan", "--kubeconfig", text(&kubeconfig), "-o", "json"]).success().json_lines();
    let act = json!({"cluster": "lab", "verdict": "act", "target": {"name": "workers-3"}});
    assert!(plan.iter().any(|decision| contains(decision, &act)), "{plan:?}");
    assert!(pool.deleted().is_empty());
}

#[test]
fn each_context_is_a_cluster_of_its_own() {
    let ([eu, us], folder) = ([five_workers(), five_workers()], scratch());
    let mut config =
        json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []});
    for (name, (cluster, _)) in [("eu", &eu), ("us", &us)] {
        let own: Value = std::fs::read_to_string(cluster.kubeconfig()).unwrap().parse().unwrap();
        let context = json!({"cluster": name, "user": name});
        for (list, key, value) in [
            ("clusters", "cluster", &own["clusters"][0]["cluster"]),
            ("users", "user", &own["users"][0]["user"]),
            ("contexts", "context", &context),
        ] {
            config[list].as_array_mut().unwrap().push(json!({"name": name, key: value}));
        }
    }
    let kubeconfig = write_file(&folder, "kubeconfig", config.to_string());
    let both = ["--kubeconfig", text(&kubeconfig), "--context", "eu", "--context", "us"];
    eu.0.break_node("workers-1");
    us.0.break_node("workers-2");
    let acts = [("eu", "workers-1"), ("us", "workers-2")]
        .map(|(cluster, name)| json!({"cluster": cluster, "verdict": "act", "target": {"name": name}}));
    let plan = salve(&[&["plan", "-o", "json"], &both[..]].concat()).success().json_lines();
    assert!(acts.iter().all(|act| plan.iter().any(|decision| contains(decision, act))), "{plan:?}");
    assert_eq!(salve(&[&["plan", "--cluster", "one"], &both[..]].concat()).code, 2);

    let mut serve = command();
    serve.args(["run", "--mode", "enforce", "--data-dir", text(&folder.path().join("data"))]).args(both);
    let mut service = Server::start("salve", serve);
    wait_until("both repairs", || eu.1.deleted() == ["workers-1"] && us.1.deleted() == ["workers-2"]);
    let explained = |more: &[&str]| {
        service.ask(&[&["explain", "workers-1", "-o", "json"], more].concat()).success().json_lines()
    };
    assert_eq!(explained(&[]).len(), 2);
    assert!(matches!(&explained(&["--cluster", "us"])[..], [one] if one["now"]["state"] == "healthy"));
    service.stop();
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
