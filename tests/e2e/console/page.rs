//! The web page in a browser.

use salve_lab::{json, wait_until};

use super::browser::Browser;
use crate::cli::{five_workers, wait_for_act};
use crate::support::{Salve, Service};
use crate::telemetry::Receiver;

const MARKUP: &str = "<img src=x onerror=\"document.title='run'\">";

#[test]
fn a_person_signs_in_reads_an_incident_and_approves_it() {
    let (cluster, pool) = five_workers();
    let mut salve = Salve::on(&cluster).mode("approve").tokens().start();
    let browser = Browser::start();
    browser.open(salve.url());
    browser.type_into("#sign-in input", "not-the-right-secret\n");
    browser.wait_for_text("#sign-in .refusal", "does not know");
    browser.type_into("#sign-in input", &format!("{}\n", salve.token.as_ref().unwrap()));
    browser.wait_for_text("#account", "on-call");
    browser.wait_for_text("#clusters", "lab");
    browser.errors();

    cluster.break_node("workers-2");
    browser.wait_for_text("#approvals", "replace-machine workers-2");
    browser.wait_for_text("#detail .guards", "short-circuit");
    browser.wait_for_text("#gauges", "1 of 2");
    browser.click("#approvals [data-route=approve]");
    browser.type_into("#ask input", "its disk is dead\n");
    assert_eq!(wait_for_act(&salve, "workers-2")["actor"], "on-call");
    wait_until("the repair", || pool.deleted() == ["workers-2"]);
    browser.wait_for_text("#detail .timeline", "replace-machine: done");

    browser.click("#account [data-route=pause]");
    browser.type_into("#ask input", &format!("{MARKUP}\n"));
    browser.wait_for_text("#pauses", MARKUP);
    assert_eq!(browser.run("return document.querySelectorAll('img').length", json!([])), 1);
    browser.click("#pauses [data-route=resume]");
    browser.type_into("#ask input", "done\n");
    wait_until("the pause to end", || browser.texts("#pauses .banner").is_empty());

    let origins =
        "return [...new Set(performance.getEntriesByType('resource').map((e) => new URL(e.name).origin))]";
    assert_eq!(browser.run(origins, json!([])), json!([salve.url()]));
    assert_eq!(browser.errors(), json!([]));
    salve.process(Service::Planner).terminate();
    browser.wait_for_text("#trouble", "Not up to date");
}

#[test]
fn another_page_can_neither_read_nor_drive_the_console() {
    let (cluster, _pool) = five_workers();
    let (salve, other_site) = (Salve::on(&cluster).tokens().start(), Receiver::start());
    let browser = Browser::start();
    let attempt = "const [url, token] = arguments, headers = {authorization: `Bearer ${token}`};
        const body = JSON.stringify({scope: {all: true}, reason: 'from a page'});
        const calls = [fetch(`${url}/metrics`), fetch(`${url}/api/v1/pause`, {method: 'POST', headers, body})];
        return Promise.all(calls.map((call) => call.then((reply) => reply.status, () => 'blocked')))";
    browser.open(&other_site.url);
    assert_eq!(browser.run(attempt, json!([salve.url(), salve.token])), json!(["blocked", "blocked"]));
    assert!(!salve.ask(&["status"]).success().stdout.contains("from a page"));
    browser.open(salve.url());
    assert_eq!(browser.run(attempt, json!([salve.url(), salve.token])), json!([200, 200]));
}
