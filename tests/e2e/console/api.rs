//! Who may call the API, and what it serves.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Duration;

use salve_lab::{Process, Value, contains, http, json, scratch, wait_until, write_file};

use crate::cli::{five_workers, wait_for_act};
use crate::support::{Salve, command, salve, text};

const PAUSE: &str = r#"{"scope": {"all": true}, "reason": "a test"}"#;

fn status(service: &Salve, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> u16 {
    http::send(method, &format!("{}{path}", service.url()), headers, body).unwrap().status
}

#[test]
fn every_route_of_the_openapi_document_checks_its_token() {
    let ((cluster, _pool), folder) = (five_workers(), scratch());
    let lines = [&["token", "on-call"][..], &["token", "auditor", "--read-only"]]
        .map(|line| salve(line).success().stdout);
    let [writer, reader] =
        lines.each_ref().map(|line| format!("Bearer {}", line.split_whitespace().last().unwrap()));
    let tokens = write_file(&folder, "tokens", lines.concat());
    let mut service = Salve::on(&cluster).arg("--tokens").arg(text(&tokens)).start();
    let call = |method, path: &str, bearer: &str, body| {
        status(&service, method, &format!("/api/v1{path}"), &[("authorization", bearer)], body)
    };

    let document = http::get(&format!("{}/api/v1/openapi.json", service.url())).unwrap().json();
    let paths = document["paths"].as_object().unwrap();
    assert_eq!(paths.len(), 28);
    for (path, operations) in paths {
        let method = if operations["post"].is_object() { "POST" } else { "GET" };
        assert_eq!(call(method, path, "", PAUSE), 401, "{path}");
        assert_eq!(call(method, path, "Bearer not-one-of-the-secrets", PAUSE), 401, "{path}");
        if method == "POST" {
            assert_eq!(call(method, path, &reader, PAUSE), 403, "{path}");
            assert_eq!(call(method, path, &writer, "{}"), 400, "{path}");
        }
    }
    assert!(document["components"]["schemas"]["Outlook"]["properties"]["nextCheck"].is_object());
    for reference in document.to_string().split(r##""$ref":"#"##).skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.80}");
    }

    assert_eq!(call("GET", "/status", &reader, ""), 200);
    assert_eq!(call("GET", "/status?at=yesterday", &reader, ""), 400);
    assert_eq!(call("GET", "/decisions?guard=rate", &reader, ""), 200);
    assert_eq!(call("GET", "/decisions?guard=rat", &reader, ""), 400);
    let misspelt = r#"{"target": "workers-0", "overrides": ["rat"], "reason": "a test"}"#;
    assert_eq!(call("POST", "/request", &writer, misspelt), 400);
    assert_eq!(call("POST", "/pause", &writer, r#"{"scope": {"all": true}, "reason": " "}"#), 400);
    assert_eq!(call("POST", "/pause", &writer, r#"{"scope": {}, "reason": "no scope"}"#), 400);
    assert_eq!(call("POST", "/pause", &writer, PAUSE), 200);
    let mut follow = command();
    follow.args(["decisions", "--follow", "--server", service.url(), "--token", &writer["Bearer ".len()..]]);
    let mut follower = Process::spawn("follower", follow);
    cluster.break_node("workers-0");
    wait_until("the follower to print", || follower.stdout().contains("workers-0"));
    cluster.break_node("workers-1");
    wait_until("its feed to be open", || follower.stdout().contains("workers-1"));
    write_file(&folder, "tokens", &lines[1]);
    assert_eq!(follower.wait().code(), Some(1));
    assert!(follower.stderr().contains("does not know that token"), "{}", follower.stderr());
    assert_eq!(call("POST", "/resume", &writer, PAUSE), 401);
    service.stop_and_replay();
}

#[test]
fn without_tokens_loopback_may_read_and_nobody_may_write() {
    let (cluster, _pool) = five_workers();
    let service = Salve::on(&cluster).start();
    assert_eq!(status(&service, "GET", "/api/v1/status", &[], ""), 200);
    assert_eq!(status(&service, "POST", "/api/v1/pause", &[], PAUSE), 403);
    for path in ["/", "/api/v1/status", "/metrics"] {
        assert_eq!(status(&service, "GET", path, &[("host", "rebound.example")], ""), 403);
        assert_eq!(status(&service, "GET", path, &[("origin", "https://other.example")], ""), 403);
    }
}

/// The first `count` server-sent events that are not journal heads, with their ids.
fn feed(service: &Salve, query: &str, header: &str, count: usize) -> Vec<(String, Value)> {
    let mut connection = TcpStream::connect(service.url().trim_start_matches("http://")).unwrap();
    connection.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    // HTTP/1.0 has no chunks, so the body can be read line by line.
    write!(connection, "GET /api/v1/feed{query} HTTP/1.0\r\n{header}\r\n").unwrap();
    let mut id = String::new();
    let lines = BufReader::new(connection).lines().map(Result::unwrap).take(200);
    let events = lines.filter_map(|line| {
        if let Some(position) = line.strip_prefix("id: ") {
            id = position.into();
        }
        let event: Value = line.strip_prefix("data: ")?.parse().unwrap();
        (event["type"] != "dev.salve.head").then(|| (id.clone(), event))
    });
    events.take(count).collect()
}

#[test]
fn the_feed_resumes_after_the_last_event_received() {
    let (cluster, _pool) = five_workers();
    cluster.break_node("workers-0");
    let mut service = Salve::on(&cluster).mode("enforce").start();
    let act = wait_for_act(&service, "workers-0");
    let before = act["seq"].as_u64().unwrap() - 1;
    let events = feed(&service, &format!("?after={before}"), "", 2);
    let decision = json!({"specversion": "1.0", "type": "dev.salve.decision", "id": act["id"], "data": act});
    assert!(contains(&events[0].1, &decision), "{events:?}");
    let outcome = json!({"type": "dev.salve.outcome", "data": {"decision": act["id"], "result": "done"}});
    assert!(contains(&events[1].1, &outcome), "{events:?}");
    assert_eq!(feed(&service, "?after=0", &format!("Last-Event-ID: {}\r\n", events[0].0), 1), events[1..]);
    service.stop_and_replay();
}
