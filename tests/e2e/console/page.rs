//! The web page in a browser.

use salve_lab::{Fate, http, json, wait_until};

use super::browser::{Browser, ENTER, TAB};
use crate::cli::{assert_shows, five_workers, wait_for_act};
use crate::gate::{add_pods, budget, wait_for_answer, with_nodes};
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
    browser.click("#incidents [data-route=deny]");
    browser.type_into("#ask input", "somebody is logged in\n");
    browser.wait_for_text("#incidents", "Denied by on-call");
    browser.click("#incidents .incident a");
    browser.wait_for_text("#now [data-route=approve]", "Approve after all");
    browser.click("#now [data-route=approve]");
    browser.type_into("#ask input", "its disk is dead\n");
    assert_eq!(wait_for_act(&salve, "workers-2")["actor"], "on-call");
    wait_until("the repair", || pool.deleted() == ["workers-2"]);
    browser.wait_for_text("#timeline", "replace-machine: done");
    assert_shows(
        &browser.texts("#timeline")[0],
        &["on-call denied", "somebody is logged in", "on-call approved"],
    );
    browser.wait_for_text("#guards", "Not paused");
    browser.click("#now [data-route=release]");
    browser.type_into("#ask input", "no replacement is wanted\n");
    browser.wait_for_text("#timeline", "on-call released");
    browser.back();

    browser.click("#account [data-route=pause]");
    browser.type_into("#ask input", &format!("{MARKUP}\n"));
    browser.wait_for_text("#pauses", MARKUP);
    assert_eq!(browser.run("return document.querySelectorAll('img').length", json!([])), 1);
    browser.click("#pauses [data-route=resume]");
    browser.type_into("#ask input", "done\n");
    wait_until("the pause to end", || browser.texts("#pauses li").is_empty());

    let origins =
        "return [...new Set(performance.getEntriesByType('resource').map((e) => new URL(e.name).origin))]";
    assert_eq!(browser.run(origins, json!([])), json!([salve.url()]));
    assert_eq!(browser.errors(), json!([]));
    salve.process(Service::Planner).terminate();
    browser.wait_for_text("#trouble", "Not up to date");
}

pub fn signed_in(salve: &Salve, address: &str) -> Browser {
    let browser = Browser::start();
    browser.open(&format!("{}/#token={}&{address}", salve.url(), salve.token.as_ref().unwrap()));
    browser
}

#[test]
fn a_lost_reply_is_looked_up_and_a_machine_that_is_long_gone_is_found_with_its_replacement() {
    let (cluster, pool) = five_workers();
    let _controller = pool.run_controller(Fate::Healthy);
    cluster.break_node("workers-2");
    let salve = Salve::on(&cluster).mode("approve").tokens().start();
    let asking = salve.wait_for_decision(json!({"guard": "approval"}));
    let browser = signed_in(&salve, "view=incidents");
    let lose_replies = "const send = fetch;
        fetch = (url, options) => send(url, options).then((reply) =>
            options.method === 'POST' ? Promise.reject(new TypeError('Failed to fetch')) : reply)";
    browser.run(lose_replies, json!([]));
    browser.click("#incidents [data-route=approve]");
    browser.type_into("#ask input", "its disk is dead\n");
    browser.wait_for_text("#recorded", "on-call approved the step");

    salve.wait_for_decision(json!({"verdict": "resolve", "target": {"name": "workers-2"}}));
    let late = salve.ask(&["deny", asking["id"].as_str().unwrap(), "--reason", "too late"]);
    assert_shows(&late.stderr, &["has moved on", "on-call approved", "its disk is dead", "repair succeeded"]);

    browser.type_into("#find", "workers-2\n");
    browser.click("#found a");
    browser.wait_for_text("#timeline", "replace-machine: done");
    browser.click("#now [data-key='Replaced by'] a");
    browser.wait_for_text(".heading", "healthy");
    browser.wait_for_text("#now [data-key='In the place of']", "workers-2");
    browser.back();
    browser.wait_for_text(".heading", "gone");
    assert!(browser.texts("#now button").is_empty());
    browser.back();
    browser.wait_for_text("#title", "Find");

    browser.open(&format!("{}/#incident=00000000-0000-0000-0000-000000000000", salve.url()));
    browser.wait_for_text("main", "Nothing at this address");
    let astray = http::get(&format!("{}/incidents", salve.url())).unwrap();
    assert!(astray.status == 404 && astray.body.contains(r#"<a href="/">"#), "{astray:?}");
}

#[test]
fn a_keyboard_reaches_an_approval_and_keeps_its_place_while_the_fleet_changes() {
    let (cluster, pool) = five_workers();
    cluster.break_node("workers-2");
    let salve = Salve::on(&cluster).mode("approve").tokens().start();
    let browser = signed_in(&salve, "");
    browser.wait_for_text("#incidents", "needs approval");
    browser.press("/workers-2");
    browser.press(ENTER);
    browser.wait_for_text("#found", "workers-2");
    let tab_to = |words: &str| {
        wait_until(&format!("the focus to reach {words}"), || {
            browser.press(TAB);
            browser.focused() == words
        })
    };
    tab_to("machines/workers-2");
    browser.press(ENTER);
    browser.wait_for_text("#guards", "1 unhealthy, 5 in all, limit 2");
    assert_eq!(browser.focused(), "machines/workers-2", "the heading has it");
    tab_to("Approve");
    cluster.break_node("workers-3");
    browser.wait_for_text("#guards", "2 unhealthy, 5 in all, limit 2");
    assert_eq!(browser.focused(), "Approve");
    browser.press(&format!("{ENTER}by keyboard{ENTER}"));
    wait_until("the repair", || pool.deleted() == ["workers-2"]);
}

#[test]
fn reservations_and_campaigns_are_shown_and_steered() {
    let cluster = with_nodes();
    add_pods(&cluster, "web");
    cluster.create(&budget("web"));
    let salve = Salve::on(&cluster).mode("enforce").tokens().start();
    wait_for_answer(&salve, "workers-0", "Its one protected pod");
    let explained = salve.ask(&["explain", "web-0", "-o", "json"]).success().json_lines().remove(0);
    assert_eq!(explained["now"]["state"], "healthy");
    assert_shows(
        explained["now"]["message"].as_str().unwrap(),
        &["The gate protects it", "DisruptionBudget"],
    );

    salve.ask(&["reserve", "workers-0", "--for", "10m", "--reason", "new firmware"]).success();
    assert_eq!(salve.ask(&["reserve", "workers-1", "--for", "10m", "--reason", "as well"]).code, 1);
    let browser = signed_in(&salve, "cluster=lab");
    browser.wait_for_text("#map .node.notable", "reserved");
    browser.click("#tabs [href='#view=reservations']");
    browser.wait_for_text("#refusals", "web-0 is reserved");
    salve_lab::pods::set_condition(&cluster, "shop/web-2", salve_lab::pods::Condition::CrashLoop);
    browser.wait_for_text("#refusals", "web-2 is down");
    assert_shows(&salve.ask(&["status"]).success().stdout, &["web-2 is down"]);
    browser.click("#reservations [data-route=release]");
    browser.type_into("#ask input", "flashed\n");
    browser.wait_for_text("#reservations", "Nothing is reserved");

    salve.ask(&["pause", "--all", "--reason", "so that it stands still"]).success();
    salve
        .ask(&["maintain", "start", "patch", "-l", "!spare", "--action", "drain", "--reason", "a kernel"])
        .success();
    browser.click("#tabs [href='#view=campaigns']");
    browser.click("#campaigns li a");
    browser.wait_for_text("#progress", "0 of 4 nodes done");
    assert_eq!(browser.texts("#nodes li").len(), 4);
    browser.click("[data-route=pause-campaign]");
    browser.type_into("#ask input", "not tonight\n");
    browser.wait_for_text("[data-route=resume-campaign]", "Resume");
    browser.click("#tabs [href='#view=journal']");
    browser.wait_for_text("#requests li:first-child", "on-call paused campaign patch");
    assert_eq!(browser.errors(), json!([]));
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
