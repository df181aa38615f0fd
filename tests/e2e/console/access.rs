//! Tokens that are limited to clusters and to verbs.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use salve_lab::{json, wait_until};

use super::browser::Browser;
use super::fleet::{Fleet, SECRET};
use crate::cli::assert_shows;
use crate::support::salve;

/// Two clusters, and the secret of a token with these flags.
fn fleet_with(flags: &[&str]) -> (Fleet, String) {
    let line = salve(&[&["token", "team"], flags].concat()).success().stdout;
    (Fleet::start(2, 30, &line), line.split_whitespace().nth(2).unwrap().to_owned())
}

fn tells_of_the_other(text: &str) -> bool {
    ["cluster-0", "node-0-", "pg-0", "silent", "everywhere"].iter().any(|name| text.contains(name))
}

#[test]
fn no_read_tells_a_limited_token_of_another_cluster() {
    let (fleet, team) = fleet_with(&["--cluster", "cluster-1"]);
    for cluster in 0..2 {
        let name = format!("cluster-{cluster}");
        for (route, body) in [
            ("pause", json!({"scope": {"cluster": name}})),
            ("reserve", json!({"node": format!("node-{cluster}-29"), "seconds": 60})),
        ] {
            assert!(fleet.post(SECRET, route, body).is_success(), "{route}");
        }
    }
    let plan = json!({"name": "everywhere", "selector": "!spare", "action": "drain"});
    let started = fleet.post(SECRET, "start-campaign", json!({"campaign": plan}));
    assert!(started.is_success(), "{started:?}");

    // Each shows the other cluster to a token without limits. The status is what the limited one gets.
    let reads = [
        ("status", 200),
        ("status?at=2026-03-01T10:00:00Z", 200),
        ("status?cluster=cluster-0", 404),
        ("incidents", 200),
        ("incidents?cluster=cluster-0", 200),
        ("explain?target=shop/pg", 200),
        ("explain?target=node-0-1", 404),
        ("targets?search=node-", 200),
        ("targets?search=node-0-1", 200),
        ("nodes?cluster=cluster-0", 404),
        ("databases", 200),
        ("databases?target=SafetyCheck/shop/pg", 200),
        ("requests", 200),
        ("decisions", 200),
        ("decisions?last=100&cluster=cluster-0", 200),
        ("can-disrupt?node=node-0-28", 404),
        ("campaigns", 200),
        ("campaigns?name=everywhere", 404),
        ("preview-campaign?name=other&selector=!spare&action=drain", 403),
        ("journal", 403),
    ];
    for (route, status) in reads {
        assert!(tells_of_the_other(&fleet.get(SECRET, route).body), "{route}");
        let reply = fleet.get(&team, route);
        assert!(
            reply.status == status && (status != 200 || !tells_of_the_other(&reply.body)),
            "{route}: {reply:?}"
        );
    }
    let held = |secret| -> u64 {
        let activity = fleet.get(secret, "activity").json();
        activity["periods"].as_array().unwrap().iter().map(|period| period["held"].as_u64().unwrap()).sum()
    };
    assert_eq!([held(SECRET), held(&team)], [40, 20]);
    assert!(fleet.get(&team, "explain?target=node-0-1").body.contains("this token sees only cluster-1"));
    assert_eq!(fleet.get(&team, "session").json()["clusters"], json!(["cluster-1"]));

    let mut feed = TcpStream::connect(fleet.url.trim_start_matches("http://")).unwrap();
    write!(feed, "GET /api/v1/feed?after=0 HTTP/1.0\r\nAuthorization: Bearer {team}\r\n\r\n").unwrap();
    let lines = BufReader::new(feed).lines().map(Result::unwrap);
    let so_far = String::from_iter(lines.take_while(|line| !line.contains("dev.salve.head")));
    assert!(so_far.contains("node-1-1") && !tells_of_the_other(&so_far), "{so_far}");

    let document = fleet.get(&team, "openapi.json").json();
    for (path, _) in document["paths"].as_object().unwrap().iter().filter(|(_, it)| it["get"].is_object()) {
        let mut tried = reads.iter().map(|(route, _)| *route).chain(["activity", "session", "feed"]);
        assert!(tried.any(|route| route.split('?').next() == Some(&path[1..])), "{path} is not tried here");
    }
}

#[test]
fn a_limited_token_changes_only_its_own_clusters() {
    let (fleet, team) = fleet_with(&["--cluster", "cluster-1"]);
    let plan =
        |name, clusters| json!({"name": name, "selector": "!spare", "action": "drain", "clusters": clusters});
    assert!(
        fleet.post(SECRET, "start-campaign", json!({"campaign": plan("theirs", "cluster-0")})).is_success()
    );
    let incident =
        fleet.get(SECRET, "incidents?cluster=cluster-0").json()["items"][0]["decision"]["incident"].take();
    for (route, body, status) in [
        ("pause", json!({"scope": {"all": true}}), 403),
        ("pause", json!({"scope": {"policy": "all"}}), 403),
        ("pause", json!({"scope": {"cluster": "cluster-0"}}), 403),
        ("pause", json!({"scope": {"target": "node-0-1"}}), 404),
        ("reset", json!({"target": incident}), 404),
        ("request", json!({"target": "node-0-1", "cluster": "cluster-0"}), 403),
        ("reserve", json!({"node": "node-0-29", "seconds": 60}), 404),
        ("forget", json!({"cluster": "silent"}), 403),
        ("cancel-campaign", json!({"name": "theirs"}), 404),
        ("start-campaign", json!({"campaign": plan("ours", "cluster-0,cluster-1")}), 403),
        ("start-campaign", json!({"campaign": plan("ours", "cluster-1")}), 200),
        ("pause-campaign", json!({"name": "ours"}), 200),
        ("pause", json!({"scope": {"cluster": "cluster-1"}}), 200),
        ("reset", json!({"target": "node-1-1"}), 200),
    ] {
        let reply = fleet.post(&team, route, body.clone());
        assert_eq!(reply.status, status, "{route} {body}: {reply:?}");
    }
    assert_eq!(fleet.get(SECRET, "requests?search=team").json().as_array().unwrap().len(), 4);
}

#[test]
fn a_bridge_may_request_repairs_but_override_no_guard_and_do_nothing_else() {
    let (fleet, bridge) = fleet_with(&["--verb", "request"]);
    let request = ["request", "node-0-29", "--reason", "its disk is failing"];
    let overriding = fleet.ask(&bridge, &[&request[..], &["--override", "database"]].concat());
    assert!(overriding.code == 1 && overriding.stderr.contains("may not override"), "{overriding:?}");
    fleet.ask(&bridge, &request).success();
    let document = fleet.get(&bridge, "openapi.json").json();
    for (path, _) in document["paths"].as_object().unwrap().iter().filter(|(_, it)| it["post"].is_object()) {
        let expected = if path == "/request" { 400 } else { 403 };
        assert_eq!(fleet.post(&bridge, &path[1..], json!({})).status, expected, "{path}");
    }
    assert_shows(&salve(&["token", "team", "--verb", "reboot"]).stderr, &["a verb is one of pause"]);

    let browser = Browser::start();
    browser.open(&format!("{}/#token={bridge}&target=node-0-28", fleet.url));
    let usable =
        "return [...document.querySelectorAll('[data-route]:enabled')].map((it) => it.dataset.route)";
    wait_until("its one button", || browser.run(usable, json!([])) == json!(["request"]));
}
