//! The page, `status` and `explain` say what is true now, or that they cannot know.

use std::net::Ipv4Addr;

use salve_lab::webhook::Webhook;
use salve_lab::{json, wait_until};

use super::page::signed_in;
use crate::cli::{assert_shows, five_workers, wait_for_hold};
use crate::gate::{add_pods, with_nodes};
use crate::support::Salve;

#[test]
fn a_hold_gives_its_present_reason_and_approval_is_offered_only_while_it_would_help() {
    let (cluster, _pool) = five_workers();
    cluster.break_node("workers-0");
    let salve = Salve::on(&cluster).mode("approve").tokens().start();
    let incident = wait_for_hold(&salve, "workers-0", "approval")["incident"].take();
    let browser = signed_in(&salve, &format!("incident={}", incident.as_str().unwrap()));
    browser.wait_for_text("#now [data-route=approve]", "Approve");
    assert_shows(&browser.texts("#now")[0], &["node-condition", "Ready=", "What to do"]);

    for (node, count) in [("workers-1", 2), ("workers-2", 3), ("workers-3", 4)] {
        cluster.break_node(node);
        browser.wait_for_text("#guards", &format!("{count} unhealthy"));
    }
    assert_shows(&browser.texts("#now")[0], &["4 of 5", "shared cause"]);
    assert!(browser.texts("[data-route=approve]").is_empty());
    let status = salve.ask(&["status"]).success().stdout;
    assert!(status.contains("0 awaiting approval") && !status.contains("3 of 5"), "{status}");
    assert_eq!(status.matches("4 of 5").count(), 4, "{status}");
    assert_shows(&salve.ask(&["explain", "workers-2"]).success().stdout, &["now: 4 of 5", "unhealthy 4"]);

    cluster.heal_node("workers-0");
    browser.wait_for_text("#now", "healthy");
    assert!(browser.texts("[data-route=approve]").is_empty());
}

#[test]
fn a_planner_without_nats_says_that_what_it_shows_is_old() {
    let (cluster, _pool) = five_workers();
    let mut salve = Salve::on(&cluster).tokens().split().start();
    let browser = signed_in(&salve, "");
    browser.wait_for_text("#totals", "cluster, 0 stale");

    salve.nats().node(0).kill();
    browser.wait_for_text("#trouble", "cannot reach NATS");
    browser.wait_for_text("#totals", "1 stale");
    assert_eq!(browser.run("return document.querySelector('[data-route=pause]').disabled", json!([])), true);
    assert_shows(&salve.ask(&["status"]).success().stdout, &["OUT OF DATE", "NATS", "stale since"]);
    assert_shows(&salve.ask(&["explain", "workers-0"]).success().stdout, &["out of date", "NATS", "unseen"]);
    let status = salve.ask(&["status", "-o", "json"]).json_lines().remove(0);
    assert_eq!(status["time"], status["outage"]["since"]);

    salve.nats().node(0).restart();
    browser.wait_for_text("#totals", "0 stale");
    wait_until("the banner to go", || browser.texts("#trouble").concat().is_empty());
}

#[test]
fn a_safety_check_shows_what_it_can_still_lose_and_a_node_its_earlier_incidents() {
    let (cluster, source) = (with_nodes(), Webhook::start(Ipv4Addr::LOCALHOST, |_| (200, "true".into())));
    add_pods(&cluster, "pg");
    cluster.create(&json!({
        "apiVersion": "salve.dev/v1alpha1", "kind": "ClusterSafetyCheck", "metadata": {"name": "pg"},
        "spec": {"selector": {"matchLabels": {"app": "pg"}}, "every": "1s", "safeWhen": "source",
                 "source": {"http": {"url": source.url()}}},
    }));
    let salve = Salve::on(&cluster).tokens().start();
    let browser = signed_in(&salve, "view=databases");
    browser.wait_for_text("#databases", "can lose 1 member");
    salve.ask(&["reserve", "workers-1", "--for", "10m", "--reason", "new firmware"]).success();
    browser.wait_for_text("#databases", "can lose no member");
    browser.click("#databases li .line a");
    browser.wait_for_text("#members li:first-child", "reserved or under repair");
    assert_eq!(browser.texts("#members li").len(), 3);

    // A Node of the same name with another UID has incidents of its own.
    salve.ask(&["release", "workers-1", "--reason", "flashed"]).success();
    let first = salve.wait_for_decision(json!({"verdict": "resolve"}))["incident"].take();
    cluster.remove(salve_lab::kinds::NODE, "workers-1");
    cluster.add_node("workers-1", &[]);
    wait_until("a second incident", || {
        salve.ask(&["release", "workers-1", "--reason", "it was still the old one"]);
        salve.ask(&["reserve", "workers-1", "--for", "10m", "--reason", "a new board"]);
        salve.matching(json!({"verdict": "act"})).iter().any(|grant| grant["incident"] != first)
    });
    browser.open(&format!("{}/#target=workers-1", salve.url()));
    browser.click("#history li a");
    browser.wait_for_text("#timeline", "flashed");
    assert!(!browser.texts("#now")[0].contains("a new board"));
}
