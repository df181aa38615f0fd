//! Evictions.

use salve_lab::kinds::{CONFIG_MAP, NODE, POD};
use salve_lab::objects::named;
use salve_lab::pods::{self, terminating};

use super::*;
use crate::support::Service;

#[test]
fn a_drain_is_told_why_it_waits_and_a_reservation_survives_kill_9() {
    let cluster = shop();
    let (mut salve, _gate) = start_gated(Salve::on(&cluster).mode("enforce"), &cluster);
    cluster.kubectl(&["drain", "workers-1", "--dry-run=server"]);
    assert_admitted(&cluster, "shop/batch-0");
    assert_eq!(salve.decisions(), Vec::<Value>::new());

    assert_admitted(&cluster, "shop/web-0");
    let mut drain = cluster.spawn_kubectl(&["drain", "workers-1"]);
    wait_until("kubectl to give the reason", || {
        drain.stderr().contains("DisruptionBudget web allows 1 of 3")
    });
    let status = salve.ask(&["status"]).stdout;
    assert!(status.contains("shop/web-0") && status.contains("shop/web-1"), "{status}");
    assert_eq!(salve.metric(r#"salve_gate_reviews_total{outcome="granted"}"#), Some(2.0));

    // With the pod gone and no workload to miss it, only the journal knows.
    cluster.remove(POD, "shop/web-0");
    drop(drain);
    salve.process(Service::Planner).restart();
    salve.wait_ready();
    wait_for_answer(&salve, "workers-1", "1 missing");
    assert_refused(&cluster, "shop/web-1", "1 missing");

    let _kubelets = cluster.run_kubelets();
    drain = cluster.spawn_kubectl(&["drain", "workers-1"]);
    cluster.create(&owned_pod("shop", "web-0", "web", "workers-3", Condition::Healthy));
    assert!(drain.wait().success());
    let decisions = salve.stop_and_replay();
    let grants = decisions.iter().filter(|it| it["verdict"] == "act").map(|it| it["target"]["name"].clone());
    assert_eq!(Vec::from_iter(grants), ["web-0", "web-1"]);
    assert_eq!(cluster.denials(), []);
}

#[test]
fn of_evictions_that_come_at_once_one_is_granted() {
    let cluster = shop();
    let (mut salve, _gate) = start_gated(Salve::on(&cluster).mode("enforce").split(), &cluster);
    std::thread::scope(|scope| {
        for index in 0..12 {
            let cluster = &cluster;
            scope.spawn(move || cluster.evict(&format!("shop/web-{}", index % 3)));
        }
    });
    assert_eq!(terminating(&cluster).len(), 1);
    assert_eq!(salve.stop_and_replay().iter().filter(|it| it["verdict"] == "act").count(), 1);
}

#[test]
fn an_observing_gate_admits_warns_and_records() {
    let cluster = shop();
    let (mut salve, _gate) = start_gated(Salve::on(&cluster), &cluster);
    assert_eq!(assert_admitted(&cluster, "shop/web-0"), "");
    let warning = assert_admitted(&cluster, "shop/web-1");
    assert!(warning.contains("would have refused this: DisruptionBudget web"), "{warning}");
    salve.wait_for_decision(
        json!({"verdict": "hold", "guard": "budget", "dryRun": true, "target": {"name": "web-1"}}),
    );
    salve.stop_and_replay();
}

#[test]
fn with_the_hub_away_only_protected_pods_are_refused_and_kubectl_opens_the_gate() {
    let cluster = shop();
    add_pods(&cluster, "cache");
    let setup = Salve::on(&cluster).mode("enforce").split().policy(budget("cache"));
    let (mut salve, _gate) = start_gated(setup, &cluster);
    salve.process(Service::Planner).kill();
    salve.nats().node(0).kill();

    assert_admitted(&cluster, "shop/batch-0");
    pods::set_condition(&cluster, "shop/web-2", Condition::CrashLoop);
    assert_admitted(&cluster, "shop/web-2");
    assert_refused(&cluster, "shop/cache-0", "does not answer");
    assert_refused(&cluster, "shop/web-0", "kubectl -n shop annotate pod web-0 salve.dev/gate=open");

    cluster.kubectl(&["-n", "shop", "annotate", "pod", "web-0", "salve.dev/gate=open"]);
    assert!(assert_admitted(&cluster, "shop/web-0").contains("gate is open"));
    assert_refused(&cluster, "shop/web-1", "does not answer");
    let mut switch = named(CONFIG_MAP, "default/salve");
    switch["data"] = json!({"gate": "open"});
    cluster.apply(&switch);
    assert_admitted(&cluster, "shop/web-1");
    let doctor =
        crate::support::salve(&["doctor", "--kubeconfig", crate::support::text(&cluster.kubeconfig())])
            .stdout;
    assert!(
        doctor.contains("has opened the gate") && doctor.contains("puts evictions to the gate"),
        "{doctor}"
    );
}

#[test]
fn a_budget_that_was_never_valid_holds_evictions_until_it_is_corrected() {
    let cluster = with_nodes();
    add_pods(&cluster, "web");
    let (mut salve, _gate) = start_gated(Salve::on(&cluster).mode("enforce"), &cluster);
    let mut wrong = budget("web");
    wrong["spec"]["minAvailable"] = json!(2);
    cluster.create(&wrong);
    salve.wait_for_decision(json!({"finding": "invalid-policy"}));
    let dry_run = format!("{}/eviction?dryRun=All", cluster.path(POD, "shop/web-0"));
    let eviction = named(salve_lab::Kind::new("policy/v1", "Eviction"), "shop/web-0");
    wait_until("the gate to refuse", || {
        cluster.request("POST", &dry_run, Some(&eviction)).body.contains("DisruptionBudget web is invalid")
    });

    cluster.kubectl(&[
        "patch",
        "disruptionbudgets.salve.dev/web",
        "--type=merge",
        "-p",
        r#"{"spec": {"minAvailable": null}}"#,
    ]);
    wait_for_answer(&salve, "workers-0", "Its one protected pod can be spared");
    assert_admitted(&cluster, "shop/web-0");
    salve.stop_and_replay();
}

#[test]
fn a_caller_without_the_secret_reserves_nothing_and_a_bad_review_is_refused() {
    let cluster = shop();
    let (salve, gate) = start_gated(Salve::on(&cluster).mode("enforce"), &cluster);
    let request = json!({"uid": "1", "subResource": "eviction", "namespace": "shop", "name": "web-0"});
    for path in ["/evictions", "/evictions/a-guess-at-the-secret"] {
        assert_eq!(gate.post(path, json!({"request": request}).to_string()).status, 403);
    }
    for body in [String::new(), "{}".into(), "[".repeat(100_000)] {
        assert_eq!(gate.post("/evictions/{secret}", body).status, 400);
    }
    assert_admitted(&cluster, "shop/web-1");
    assert_eq!(salve.decisions().len(), 1);
}

#[test]
fn salves_own_drain_passes_its_gate_and_binds_others() {
    let cluster = shop();
    let conditions = json!([{"type": "KernelDeadlock", "status": "True", "timeout": "1s"}]);
    let steps = ["cordon", "drain", "reboot"].map(|action| json!({"action": action}));
    let policy = json!({"apiVersion": "salve.dev/v1alpha1", "kind": "RemediationPolicy", "metadata": {"name": "all"},
        "spec": {"selector": {"matchLabels": {"pool": "a"}}, "maxUnhealthy": "100%", "unhealthyConditions": conditions, "steps": steps}});
    cluster.patch(NODE, "workers-0", &json!({"metadata": {"labels": {"pool": "a"}}}));
    let (mut salve, _gate) = start_gated(Salve::on(&cluster).mode("enforce").policy(policy), &cluster);

    cluster.set_condition("workers-0", "KernelDeadlock", "True", 60);
    wait_until("Salve's evictions", || terminating(&cluster) == ["shop/batch-0", "shop/web-0"]);
    assert_refused(&cluster, "shop/web-1", "web-0");
    assert!(!salve.stop_and_replay().iter().any(|it| it["action"] == "evict" && it["verdict"] == "act"));
}

#[test]
fn salves_own_namespace_is_never_gated() {
    let cluster = shop();
    let (salve, _gate) =
        start_gated(Salve::on(&cluster).mode("enforce").admin().arg("--namespace=shop"), &cluster);
    for index in 0..3 {
        assert_eq!(assert_admitted(&cluster, &format!("shop/web-{index}")), "");
    }
    assert_eq!(salve.decisions(), Vec::<Value>::new());
}

#[test]
fn idle_connections_to_the_gate_leave_room_for_the_api_server_and_for_the_journal() {
    let cluster = shop();
    let (mut salve, gate) = start_gated(Salve::on(&cluster).mode("enforce"), &cluster);
    let connect = |_| std::net::TcpStream::connect(&gate.arguments()[0]["--gate-listen=".len()..]).unwrap();
    let idle = Vec::from_iter((0..400).map(connect));
    assert_admitted(&cluster, "shop/web-0");
    assert_refused(&cluster, "shop/web-1", "web-0");
    let is_closed = |mut stream: &std::net::TcpStream| {
        stream.set_nonblocking(true).unwrap();
        !std::io::Read::read(&mut stream, &mut [0])
            .is_err_and(|it| it.kind() == std::io::ErrorKind::WouldBlock)
    };
    wait_until("the oldest to be closed", || idle[..200].iter().all(is_closed));
    assert!(!is_closed(&idle[399]));
    salve.stop_and_replay();
}
