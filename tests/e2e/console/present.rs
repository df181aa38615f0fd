//! The page, `status` and `explain` say what is true now, or that they cannot know.

use salve_lab::{json, wait_until};

use super::page::signed_in;
use crate::cli::{assert_shows, five_workers, wait_for_hold};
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
