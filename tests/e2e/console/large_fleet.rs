//! The console over 100 clusters and 100,000 nodes.

use std::time::Instant;

use salve_lab::json;

use super::browser::Browser;
use super::fleet::{Fleet, SECRET};

#[test]
fn the_page_and_its_answers_stay_small_and_every_list_can_be_read_to_its_end() {
    let fleet = Fleet::start(100, 1000, "");
    for route in [
        "status?limit=12",
        "incidents?limit=25&offset=1000",
        "decisions?last=8",
        "explain?target=node-7-7",
        "targets?search=node",
        "nodes?cluster=cluster-7",
        "databases",
        "activity",
    ] {
        let (began, reply) = (Instant::now(), fleet.get(SECRET, route));
        eprintln!("{route}: {} bytes in {:?}", reply.body.len(), began.elapsed());
        assert!(reply.is_success() && reply.body.len() < 50_000, "{route}");
    }
    let stretch = fleet.get(SECRET, "targets?search=pg-99").json();
    assert!(stretch["items"] == json!([]) && stretch["next"].is_string(), "pods come after 100,000 nodes");
    for cluster in 0..30 {
        let scope = json!({"scope": {"cluster": format!("cluster-{cluster}")}});
        assert!(fleet.post(SECRET, "pause", scope).is_success());
    }

    let browser = Browser::start();
    browser.open(&format!("{}/#token={SECRET}", fleet.url));
    browser.wait_for_text("#totals", "100,000");
    assert!(browser.texts("#clusters .cluster")[0].contains("stale"), "the worst comes first");
    assert!(browser.run("return document.querySelectorAll('*').length", json!([])).as_u64() < Some(1500));
    let first_page = browser.texts("#incidents .incident a");
    browser.click("#incidents [data-key=Next]");
    browser.wait_for_text("#incidents .pager", "13 to 24 of 2,00");
    assert!(browser.texts("#incidents .incident a").iter().all(|row| !first_page.contains(row)));
    assert_eq!(browser.focused(), "Next");
    browser.back();
    browser.wait_for_text("#incidents .pager", "1 to 12");
    browser.type_into("#incidents input", "NODE-99-19");
    browser.wait_for_text("#incidents .incident:only-child", "node-99-19");

    browser.open(&format!("{}/#view=clusters&clusters.offset=75", fleet.url));
    browser.wait_for_text("#clusters .pager", "76 to 100 of 101");
    browser.click("#clusters [data-key=Next]");
    browser.wait_for_text("#clusters .cluster:only-child", "cluster-99");
    browser.open(&format!("{}/#view=limits&pauses.offset=24", fleet.url));
    browser.wait_for_text("#pauses .pager", "25 to 30 of 30");
    browser.open(&format!("{}/#cluster=cluster-29", fleet.url));
    browser.wait_for_text("#pauses li:only-child", "Paused: cluster cluster-29");
    browser.wait_for_text("#map .pager", "1 to 600 of 1,000");
    assert_eq!(browser.texts("#map .node.notable").len(), 20);

    browser.type_into("#find", "pg-9\n");
    browser.wait_for_text("#found .pager", "That is all");
    assert_eq!(browser.texts("#found li").len(), 11, "pg-9, and pg-90 to pg-99");

    browser.open(&format!("{}/#cluster=silent", fleet.url));
    browser.click("[data-route=forget]");
    browser.type_into("#ask input", "it was retired\n");
    browser.wait_for_text("main", "no cluster is named silent");
    browser.click("main a");
    browser.wait_for_text("#totals", "0 stale");
}
