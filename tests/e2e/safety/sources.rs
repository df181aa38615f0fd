//! An object, an HTTP server and a real Prometheus.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use salve_lab::kinds::{Kind, POD};
use salve_lab::objects::{named, secret};
use salve_lab::pods::{Condition, owned_pod};
use salve_lab::webhook::Webhook;
use salve_lab::{Scope, free_port, merge, monitoring, repository, scratch, yaml};

use super::*;
use crate::gate::{add_pods, wait_for_answer, with_nodes};
use crate::support::{Salve, salve, text};

const CEPH: Kind = Kind::new("ceph.rook.io/v1", "CephCluster");

fn health(colour: &str) -> Value {
    json!({"status": {"health": colour}})
}

fn port_of(server: &Webhook) -> u16 {
    server.url().rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn an_object_is_read_under_the_charts_roles_and_doctor_and_explain_give_the_reason() {
    let cluster = with_nodes();
    add_pods(&cluster, "ceph");
    cluster.install_kind(CEPH, Scope::Namespaced);
    let object = json!({"apiVersion": CEPH.api_version, "kind": CEPH.kind, "name": "main"});
    cluster.create(&check("SafetyCheck", "ceph", json!({"object": object})));
    let mut planner = Salve::on(&cluster).start();
    wait_for_answer(&planner, "workers-0", "CephCluster main does not exist");

    let mut source = named(CEPH, "shop/main");
    merge(&mut source, health("yellow"));
    cluster.apply(&source);
    wait_for_answer(&planner, "workers-0", "says no: it is yellow");
    let explained = planner.ask(&["explain", "shop/ceph"]).success().stdout;
    assert!(explained.contains("it is yellow") && explained.contains(" ago"), "{explained}");
    let examined = salve(&["doctor", "--kubeconfig", text(&cluster.kubeconfig())]).stdout;
    assert!(examined.contains("says no: it is yellow"), "{examined}");

    merge(&mut source, health("green"));
    cluster.apply(&source);
    wait_for_answer(&planner, "workers-0", "Yes.");
    planner.stop_and_replay();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn members_are_asked_with_a_secret_and_a_source_that_hangs_or_floods_delays_no_other() {
    let cluster = with_nodes();
    add_pods(&cluster, "pg");
    cluster.create(&owned_pod("shop", "slow-0", "slow", "workers-3", Condition::Healthy));
    cluster.create(&secret("shop/login", json!({"token": "the-token-of-pg"})));
    let reply = Arc::new(Mutex::new((200, health("green").to_string())));
    let given = reply.clone();
    let members = Webhook::start(Ipv4Addr::LOCALHOST, move |_| given.lock().unwrap().clone());
    let (_holds_it_up, never) = mpsc::channel::<()>();
    let never = Mutex::new(never);
    let slow =
        Webhook::start(Ipv4Addr::LOCALHOST, move |_| (500, format!("{:?}", never.lock().unwrap().recv())));
    let http = json!({"port": port_of(&members), "path": "/health", "secretName": "login"});
    cluster.create(&check("SafetyCheck", "pg", json!({"http": http})));
    cluster.create(&check("ClusterSafetyCheck", "slow", json!({"http": {"url": slow.url()}})));
    let mut salve = Salve::on(&cluster).secrets_in("shop").start();

    wait_for_answer(&salve, "workers-0", "Yes.");
    assert_eq!(members.calls()[0].headers["authorization"], "Bearer the-token-of-pg");
    for (answer, words) in [
        ((200, health("red").to_string()), "it is red"),
        ((200, format!("{:?}", "x".repeat(2 << 20))), "MiB"),
        ((503, health("green").to_string()), "503"),
        ((200, "{}".to_owned()), "safeWhen failed"),
        ((200, health("green").to_string()), "Yes."),
    ] {
        *reply.lock().unwrap() = answer;
        wait_for_answer(&salve, "workers-0", words);
    }
    wait_for_answer(&salve, "workers-3", "no answer within 5 s");
    salve.stop_and_replay();
    assert!(
        !(salve.read(&["journal", "export"]).success().stdout + &salve.log()).contains("the-token-of-pg")
    );
}

#[test]
fn a_check_in_a_namespace_cannot_send_salve_to_a_url_and_still_vetoes() {
    let cluster = with_nodes();
    add_pods(&cluster, "pg");
    let server = Webhook::start(Ipv4Addr::LOCALHOST, |_| (200, health("green").to_string()));
    cluster.create(&check("SafetyCheck", "pg", json!({"http": {"url": server.url()}})));
    wait_for_answer(&Salve::on(&cluster).start(), "workers-0", "is for a ClusterSafetyCheck");
    assert_eq!(server.calls().len(), 0);
}

#[test]
fn the_kafka_check_follows_a_real_prometheus_and_its_silence() {
    let (cluster, folder, port) = (with_nodes(), scratch(), free_port());
    let lagging = Arc::new(AtomicU32::new(0));
    let shown = lagging.clone();
    let brokers = Webhook::start(Ipv4Addr::LOCALHOST, move |_| {
        let sample = |broker| {
            let labels = format!(r#"namespace="kafka",strimzi_io_cluster="main",pod="main-{broker}""#);
            let count = if broker == 1 { shown.load(Ordering::Relaxed) } else { 0 };
            format!("kafka_server_replicamanager_underreplicatedpartitions{{{labels}}} {count}\n")
        };
        (200, (0..3).map(sample).collect())
    });
    let scrape = json!({"job_name": "kafka", "static_configs": [{"targets": [format!("127.0.0.1:{}", port_of(&brokers))]}]});
    let config = json!({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]});
    let mut prometheus = monitoring::prometheus(port, &config, &[], &folder);

    for index in 0..3 {
        let name = format!("main-{index}");
        cluster.create(&owned_pod("kafka", &name, "main", &format!("workers-{index}"), Condition::Healthy));
        let labels = json!({"strimzi.io/cluster": "main", "strimzi.io/name": "main-kafka", "strimzi.io/broker-role": "true"});
        cluster.patch(POD, &format!("kafka/{name}"), &json!({"metadata": {"labels": labels}}));
    }
    let shipped = std::fs::read_to_string(repository().join("deploy/checks/strimzi-kafka.yaml")).unwrap();
    let mut check = yaml(&shipped).remove(0);
    merge(
        &mut check["spec"],
        json!({"every": "1s", "source": {"prometheus": {"url": format!("http://127.0.0.1:{port}")}}}),
    );
    cluster.create(&check);
    let mut salve = Salve::on(&cluster).start();

    wait_for_answer(&salve, "workers-0", "Yes.");
    lagging.store(7, Ordering::Relaxed);
    wait_for_answer(&salve, "workers-0", "some partitions lack a replica");
    check["spec"]["source"]["prometheus"]["query"] = json!("no_such_metric");
    cluster.apply(&check);
    wait_for_answer(&salve, "workers-0", "the query gave no samples");
    prometheus.kill();
    wait_for_answer(&salve, "workers-0", "has no answer: Prometheus");
    salve.stop_and_replay();
}
