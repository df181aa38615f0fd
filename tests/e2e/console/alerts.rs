//! Alerts, through a real Alertmanager to its webhook receiver.

use std::net::Ipv4Addr;
use std::process::Command;

use salve_lab::kinds::{MACHINE, NODE};
use salve_lab::webhook::Webhook;
use salve_lab::{
    Authority, Fate, Process, TempDir, Value, contains, free_port, http, json, monitoring, program,
    repository, scratch, wait_until, write_file,
};

use crate::cli::{assert_shows, five_workers, wait_for_hold};
use crate::support::{Salve, Service, salve, text};
use crate::telemetry::Receiver;

fn alertmanager(port: u16, pager: &Receiver, flags: &[String], folder: &TempDir) -> Process {
    let route = json!({"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"});
    let receiver = json!({"name": "pager", "webhook_configs": [{"url": pager.url}]});
    monitoring::alertmanager_with(port, &json!({"route": route, "receivers": [receiver]}), flags, folder)
}

fn pages(pager: &Receiver, target: &str, status: &str) -> Vec<Value> {
    let alerts = pager.bodies().into_iter().flat_map(|body| body["alerts"].as_array().cloned().unwrap());
    alerts.filter(|alert| alert["labels"]["name"] == target && alert["status"] == status).collect()
}

#[test]
fn an_incident_pages_once_across_outages_and_restarts_and_resolves_when_it_is_closed_or_answered() {
    let ((cluster, pool), folder) = (five_workers(), scratch());
    let (outage, pager) = (Webhook::start(Ipv4Addr::LOCALHOST, |_| (503, String::new())), Receiver::start());
    let address = outage.url().to_owned();
    let port = address.rsplit(':').next().unwrap().parse().unwrap();
    let mut salve = Salve::on(&cluster).mode("approve").tokens().arg("--alertmanager").arg(&address).start();
    cluster.break_node("workers-0");
    let hold = wait_for_hold(&salve, "workers-0", "approval");
    wait_until("a failed call", || salve.metric("salve_alert_failures_total") > Some(0.0));

    salve.process(Service::Planner).kill();
    drop(outage);
    let _alertmanager = alertmanager(port, &pager, &[], &folder);
    salve.process(Service::Planner).restart();
    wait_until("the page", || !pages(&pager, "workers-0", "firing").is_empty());
    let page = &pages(&pager, "workers-0", "firing")[0];
    assert_eq!(page["labels"]["alertname"], "SalveApprovalPending");
    assert_eq!(page["labels"]["finding"], "node-condition");
    assert!(
        page["startsAt"].as_str().unwrap().parse::<salve_proto::Timestamp>().unwrap()
            <= salve_proto::Timestamp::now()
    );
    assert_eq!(
        page["annotations"]["explain"],
        format!("salve explain {}", hold["incident"].as_str().unwrap())
    );

    // Nothing would replace a machine without an owner, so a person is needed.
    salve.process(Service::Planner).kill();
    cluster.patch(MACHINE, "machines/workers-1", &json!({"metadata": {"ownerReferences": null}}));
    cluster.break_node("workers-1");
    salve.process(Service::Planner).restart();
    wait_until("the escalation", || !pages(&pager, "workers-1", "firing").is_empty());
    assert_eq!(pages(&pager, "workers-1", "firing")[0]["labels"]["alertname"], "SalveEscalation");
    assert!(pages(&pager, "workers-0", "resolved").is_empty());

    salve.process(Service::Planner).kill();
    pool.remove("workers-0");
    pool.grow(Fate::Healthy);
    salve.process(Service::Planner).restart();
    wait_until("the resolution", || !pages(&pager, "workers-0", "resolved").is_empty());
    assert_eq!(pages(&pager, "workers-0", "firing").len(), 1);

    // No controller replaces the Machine, so its incident stays open after the approval.
    cluster.break_node("workers-2");
    wait_until("the next page", || !pages(&pager, "workers-2", "firing").is_empty());
    salve.ask(&["approve", "workers-2", "--reason", "its disk is dead"]).success();
    wait_until("the answer to end it", || !pages(&pager, "workers-2", "resolved").is_empty());
    assert!(salve.matching(json!({"verdict": "resolve", "target": {"name": "workers-2"}})).is_empty());
    assert_eq!(pages(&pager, "workers-1", "firing").len(), 1);
    assert!(pages(&pager, "workers-1", "resolved").is_empty());
    salve.stop_and_replay();
}

#[test]
fn a_page_for_an_approval_ends_when_the_target_recovers_or_its_pool_trips() {
    let ((cluster, _pool), folder) = (five_workers(), scratch());
    let (port, pager) = (free_port(), Receiver::start());
    let _alertmanager = alertmanager(port, &pager, &[], &folder);
    let address = format!("http://127.0.0.1:{port}");
    let mut salve = Salve::on(&cluster).mode("approve").tokens().arg("--alertmanager").arg(&address).start();
    for node in ["workers-0", "workers-1"] {
        cluster.break_node(node);
        wait_until("its page", || !pages(&pager, node, "firing").is_empty());
    }

    cluster.heal_node("workers-0");
    wait_until("the recovery to end it", || !pages(&pager, "workers-0", "resolved").is_empty());
    assert!(salve.matching(json!({"verdict": "resolve", "target": {"name": "workers-0"}})).is_empty());
    assert!(pages(&pager, "workers-1", "resolved").is_empty());

    cluster.break_node("workers-2");
    cluster.break_node("workers-3");
    wait_until("the short circuit to end it", || !pages(&pager, "workers-1", "resolved").is_empty());
    salve.stop_and_replay();
}

#[test]
fn a_page_crosses_tls_with_a_token_that_rotates_and_can_be_routed_and_followed() {
    let ((cluster, pool), folder, pager) = (five_workers(), scratch(), Receiver::start());
    let (authority, port, proxy_port) = (Authority::new(), free_port(), free_port());
    let identity = authority.issue("alertmanager");
    let tls = json!({"tls_server_config": {"cert_file": identity.certificate, "key_file": identity.key}});
    let flag = format!("--web.config.file={}", write_file(&folder, "web.yaml", tls.to_string()).display());
    let _alertmanager = alertmanager(port, &pager, &[flag], &folder);
    let mut proxy = Command::new(program("python"));
    proxy.arg(repository().join("tests/e2e/console/bearer_proxy.py")).arg(proxy_port.to_string());
    proxy.args([&identity.certificate, &identity.key, &write_file(&folder, "taken", "second")]);
    proxy.arg(port.to_string());
    let proxy = Process::spawn("the proxy", proxy);
    wait_until("the proxy to listen", || proxy.stdout().contains("listening"));

    let own =
        json!({"team": "storage", "app.kubernetes.io/part-of": "shop", "severity": "none", "namespace": "x"});
    cluster.patch(pool.health_check_kind(), "machines/workers", &json!({"metadata": {"labels": own}}));
    cluster.patch(NODE, "workers-1", &json!({"metadata": {"labels": {"topology.kubernetes.io/zone": "b"}}}));
    cluster.patch(MACHINE, "machines/workers-1", &json!({"metadata": {"ownerReferences": null}}));
    cluster.break_node("workers-1");
    let observing = |mode| {
        json!({"apiVersion": "salve.dev/v1alpha1", "kind": "FleetPolicy", "metadata": {"name": "fleet"},
            "spec": {"modes": [{"mode": mode}]}})
    };
    let policy = write_file(&folder, "policy.json", observing("observe").to_string());
    let mut setup = Salve::on(&cluster).mode("enforce").tokens();
    for flag in [
        format!("--alertmanager=https://127.0.0.1:{proxy_port}"),
        format!("--alertmanager-ca={}", authority.certificate().display()),
        format!("--alertmanager-token-file={}", write_file(&folder, "token", "first\n").display()),
        format!("--policy={}", policy.display()),
        "--external-url=https://salve.example/hub".into(),
    ] {
        setup = setup.arg(&flag);
    }
    let mut salve = setup.start();
    wait_until("the old token to be refused", || salve.log().contains("401 Unauthorized"));
    write_file(&folder, "token", "\u{feff}second\r\n");
    wait_until("the page", || !pages(&pager, "workers-1", "firing").is_empty());
    let page = &pages(&pager, "workers-1", "firing")[0];
    let expected = json!({
        "labels": {"severity": "warning", "zone": "b", "team": "storage", "app_kubernetes_io_part_of": "shop",
            "namespace": "machines", "policy": "machines/workers"},
        "annotations": {"runbook_url": "https://salve.example/hub/on-call#machines"},
    });
    assert!(contains(page, &expected), "{page}");
    let manual = http::get(&format!("{}/on-call", salve.url())).unwrap().body;
    assert_shows(&manual, &["id=\"machines\"", "<code>node-condition</code>"]);

    // Once Salve is relied on, the same incident is graver.
    salve.stop();
    write_file(&folder, "policy.json", observing("enforce").to_string());
    salve.process(Service::Planner).restart();
    let has = |status, severity| {
        pages(&pager, "workers-1", status).iter().any(|page| page["labels"]["severity"] == severity)
    };
    wait_until("the graver page", || has("firing", "critical") && has("resolved", "warning"));
    assert!(!has("resolved", "critical"));
    salve.stop_and_replay();
}

#[test]
fn an_alertmanager_of_another_authority_is_told_nothing() {
    let ((cluster, _pool), folder, pager) = (five_workers(), scratch(), Receiver::start());
    let (authority, other, port) = (Authority::new(), Authority::new(), free_port());
    let identity = authority.issue("alertmanager");
    let tls = json!({"tls_server_config": {"cert_file": identity.certificate, "key_file": identity.key}});
    let flag = format!("--web.config.file={}", write_file(&folder, "web.yaml", tls.to_string()).display());
    let _alertmanager = alertmanager(port, &pager, &[flag], &folder);
    let trust = |it: &Authority| write_file(&folder, "ca.pem", std::fs::read(it.certificate()).unwrap());
    let setup = Salve::on(&cluster).mode("approve").arg(&format!("--alertmanager=https://127.0.0.1:{port}"));
    let mut salve = setup.arg("--alertmanager-ca").arg(text(&trust(&other))).start();
    cluster.break_node("workers-0");
    wait_for_hold(&salve, "workers-0", "approval");
    wait_until("the refusal", || salve.log().contains("invalid peer certificate"));
    assert!(pager.bodies().is_empty());
    trust(&authority);
    salve.process(Service::Planner).restart();
    wait_until("the page", || !pages(&pager, "workers-0", "firing").is_empty());
}

#[test]
fn credentials_that_cannot_work_are_refused_at_the_start() {
    let (folder, server) = (scratch(), Receiver::start());
    let (empty, words) =
        (write_file(&folder, "empty", "\n"), write_file(&folder, "words", "s3cret and more"));
    for (prefix, flag, file, cause) in [
        ("https://", "--alertmanager-token-file", &empty, "empty: there is no token in it"),
        ("https://", "--alertmanager-token-file", &words, "words: expected the token alone"),
        ("https://me:pw@", "--alertmanager-token-file", &words, "give either a user"),
        ("https://", "--alertmanager-ca", &words, "words: expected one or more certificates"),
        ("http://", "--alertmanager-ca", &words, "starts with https://"),
    ] {
        let address = server.url.replace("http://", prefix);
        let start = ["run", "--listen", "127.0.0.1:0", "--data-dir", text(&folder)];
        let refused = salve(&[&start[..], &["--alertmanager", &address, flag, text(file)]].concat());
        assert_eq!(refused.code, 2, "{refused:?}");
        assert_shows(&refused.stderr, &[cause]);
        assert!(!refused.stderr.contains("s3cret"));
    }
}
