//! Traces, logs, metrics and probes, and the Python subscriber.

mod receiver;
mod subscriber;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::net::TcpListener;

use salve_lab::objects::items;
use salve_lab::{Value, free_port, http, json, scratch, wait_for, wait_until};

pub use receiver::Receiver;

use crate::cli::{assert_shows, five_workers, wait_for_act};
use crate::support::{Salve, Server, command, text};

/// By span id: the service that sent it, and the span.
fn spans(collector: &Receiver) -> BTreeMap<String, (String, Value)> {
    let mut spans = BTreeMap::new();
    for batch in collector.bodies().iter().flat_map(|body| items(&body["resourceSpans"])) {
        let named = items(&batch["resource"]["attributes"]).iter().find(|pair| pair["key"] == "service.name");
        let service = named.unwrap()["value"]["stringValue"].as_str().unwrap();
        for span in items(&batch["scopeSpans"]).iter().flat_map(|scope| items(&scope["spans"])) {
            spans.insert(span["spanId"].as_str().unwrap().to_owned(), (service.to_owned(), span.clone()));
        }
    }
    spans
}

#[test]
fn one_trace_runs_from_the_watcher_through_the_planner_to_the_executor() {
    let ((cluster, pool), collector) = (five_workers(), Receiver::start());
    let mut salve = Salve::on(&cluster)
        .mode("enforce")
        .split()
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url)
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
        .env("SALVE_LOG_FORMAT", "json")
        .start();
    wait_until("a fresh view", || salve.metric(r#"salve_cluster_stale{cluster="lab"}"#) == Some(0.0));
    cluster.break_node("workers-0");
    let act = wait_for_act(&salve, "workers-0");
    wait_until("the repair", || pool.deleted() == ["workers-0"]);
    assert_eq!(salve.metric("salve_ready"), Some(1.0));
    assert!(salve.metric("salve_journal_bytes") > Some(0.0));
    salve.stop_and_replay();

    let (spans, id) = (spans(&collector), act["id"].as_str().unwrap());
    let is_the_call =
        |(service, span): &&(String, Value)| service == "salve-executor" && span.to_string().contains(id);
    let call = spans.values().find(is_the_call).unwrap_or_else(|| panic!("no call in {spans:#?}"));
    let parent = |(_, span): &&(String, Value)| spans.get(span["parentSpanId"].as_str()?);
    let chain: Vec<_> = std::iter::successors(Some(call), parent).collect();
    let mut services: Vec<_> = chain.iter().map(|(service, _)| service).collect();
    services.dedup();
    assert_eq!(services, ["salve-executor", "salve-planner", "salve-watcher"]);
    assert_eq!(BTreeSet::from_iter(chain.iter().map(|(_, span)| span["traceId"].as_str())).len(), 1);

    let log: Vec<Value> = salve.log().lines().map(|line| line.parse().expect(line)).collect();
    assert!(log.iter().all(|line| line["timestamp"].is_string() && line["level"].is_string()));
    assert!(log.iter().any(|line| line.to_string().contains(id)), "{}", json!(log));
}

#[test]
fn spans_go_out_as_protobuf_or_grpc_and_a_mute_collector_does_not_block_a_stop() {
    let (cluster, _pool) = five_workers();
    cluster.break_node("workers-0");
    for (protocol, mark) in [("", "application/x-protobuf"), ("grpc", "PRI * HTTP/2.0")] {
        let collector = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut salve = Salve::on(&cluster)
            .admin()
            .env("OTEL_EXPORTER_OTLP_ENDPOINT", &format!("http://{}", collector.local_addr().unwrap()))
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            // Everything then goes out in one request, at the stop.
            .env("OTEL_BSP_SCHEDULE_DELAY", "600000")
            .start();
        let act = wait_for_act(&salve, "workers-0");
        salve.stop();
        collector.set_nonblocking(true).unwrap();
        let mut sent = Vec::new();
        collector.accept().expect("an export").0.read_to_end(&mut sent).unwrap();
        assert_shows(&String::from_utf8_lossy(&sent), &[mark, act["id"].as_str().unwrap()]);
    }
}

#[test]
fn a_planner_that_waits_for_nats_is_alive_but_not_ready_and_stops_when_told() {
    let (folder, mut planner) = (scratch(), command());
    planner.args([
        "planner",
        "--data-dir",
        text(&folder),
        "--nats",
        &format!("nats://127.0.0.1:{}", free_port()),
    ]);
    let mut server = Server::start("planner", planner);
    let probe = |path| wait_for(path, || http::get(&format!("{}{path}", server.url))).status;
    assert_eq!((probe("/healthz"), probe("/readyz")), (200, 503));
    server.stop();
}
