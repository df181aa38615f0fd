//! The console over 100,000 nodes. The planner runs in this process, so that the fleet needs no API servers.

use std::sync::Arc;
use std::time::Instant;

use salve_adapters::input::Document;
use salve_bus::Bus;
use salve_console::{Console, SameOrigin, Tokens};
use salve_lab::{Value, http, json, scratch, wait_until, write_file};
use salve_planner::{Options, Planner};
use salve_proto::wire::machines::{Condition, Node, Status};
use salve_proto::wire::{Body, Event, EventBatch, Feed, Kind, Labels, Meta, Object};
use salve_proto::{Span, Timestamp};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use super::browser::Browser;
use crate::support::salve;

const CLUSTERS: usize = 100;
const NODES_PER_CLUSTER: usize = 1000;
const DOWN_PER_CLUSTER: usize = 20;
const SECRET: &str = "a-secret-for-the-lab-only";
/// The clock stands still, so one heartbeat keeps a cluster fresh.
const NOW: Timestamp = Timestamp::from_seconds(1_772_359_200);

fn node(cluster: usize, number: usize) -> Event {
    let name = format!("node-{cluster}-{number}");
    let labels = Labels::new(&name, [("topology.kubernetes.io/zone", ["a", "b", "c"][number % 3])]);
    let status = if number < DOWN_PER_CLUSTER { Status::False } else { Status::True };
    let conditions =
        [Condition { kind: "Ready".into(), status, since: NOW - Span::hours(1), detail: None }].into();
    let meta = Meta { labels, uid: name.as_str().into(), ..Meta::new(Kind::Node, "", &name) };
    Object { meta, body: Body::Node(Node { conditions, ..Node::default() }) }.into()
}

/// A short-circuited pool of nodes.
fn listing(cluster: usize) -> Vec<Event> {
    let template = json!({"apiVersion": "lab.example/v1", "kind": "RebootTemplate", "namespace": "lab", "name": "reboot"});
    let policy = Document::live(json!({
        "apiVersion": "remediation.medik8s.io/v1alpha1", "kind": "NodeHealthCheck", "metadata": {"name": "all"},
        "spec": {"selector": {}, "minHealthy": "99%", "remediationTemplate": template},
    }));
    let mut events = salve_adapters::saved_events(&[policy], &[], NOW).unwrap();
    let end = events.iter().position(|event| *event == Event::ListEnd(Feed::of(Kind::Node))).unwrap();
    events.splice(end..end, (0..NODES_PER_CLUSTER).map(|number| node(cluster, number)));
    events
}

async fn report(bus: &Bus, cluster: &str, events: Vec<Event>, heartbeat: bool) {
    let (link, count) = (bus.link(cluster).unwrap(), events.len() as u64);
    let batch = |seq, events| EventBatch { incarnation: Default::default(), seq, sent_at: NOW, events };
    link.publish_events(&batch(0, events)).await.unwrap();
    if heartbeat {
        link.publish_events(&batch(count, Vec::new())).await.unwrap();
    }
}

#[test]
fn the_page_and_its_answers_stay_small_with_a_hundred_thousand_targets() {
    let (folder, runtime, stop) = (scratch(), Runtime::new().unwrap(), CancellationToken::new());
    let tokens = Tokens::read(&write_file(&folder, "tokens", format!("on-call write {SECRET}"))).ok();
    let url = runtime.block_on(async {
        let (bus, options) =
            (Bus::in_process(), Options { data_dir: folder.path().join("data"), ..Options::default() });
        let planner = Planner::start_with_clock(bus.clone(), options, Arc::new(|| NOW)).await.unwrap();
        let console = Console { planner: planner.handle(), fleet: "large".into(), tokens, simulated: false };
        tokio::spawn(planner.run(stop.clone()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(
            axum::serve(listener, SameOrigin::new(address, None).protect(console.routes(stop.clone())))
                .into_future(),
        );
        for cluster in 0..CLUSTERS {
            report(&bus, &format!("cluster-{cluster}"), listing(cluster), true).await;
        }
        report(&bus, "silent", vec![Event::Started], false).await;
        format!("http://{address}")
    });
    let _stop_the_planner = stop.drop_guard();
    let get = |route: &str| {
        let bearer = format!("Bearer {SECRET}");
        http::send("GET", &format!("{url}/api/v1/{route}"), &[("authorization", &bearer)], "").unwrap()
    };
    let totals = || -> Value { get("status?limit=0").json()["totals"].take() };
    wait_until("the whole fleet", || {
        totals()["held"] == CLUSTERS * DOWN_PER_CLUSTER && totals()["staleClusters"] == 1
    });
    assert_eq!(totals()["nodes"], CLUSTERS * NODES_PER_CLUSTER);
    for route in
        ["status?limit=12", "incidents?limit=25&offset=1000", "decisions?last=8", "explain?target=node-7-7"]
    {
        let (began, reply) = (Instant::now(), get(route));
        eprintln!("{route}: {} bytes in {:?}", reply.body.len(), began.elapsed());
        assert!(reply.is_success() && reply.body.len() < 40_000, "{route}");
    }

    let browser = Browser::start();
    browser.open(&format!("{url}/#token={SECRET}"));
    browser.wait_for_text("#totals", "100,000");
    assert!(browser.texts("#clusters .cluster")[0].contains("stale"), "the worst comes first");
    assert!(browser.run("return document.querySelectorAll('*').length", json!([])).as_u64() < Some(1500));
    let first_page = browser.texts("#incidents .incident");
    browser.click("#incidents .pager button:last-child");
    browser.wait_for_text("#incidents .pager", "26 to 50");
    assert!(browser.texts("#incidents .incident").iter().all(|row| !first_page.contains(row)));
    browser.type_into("#search", "node-99-19");
    browser.wait_for_text("#detail h2", "node-99-19");

    salve(&["forget", "silent", "--reason", "it was retired", "--server", &url, "--token", SECRET]).success();
    browser.wait_for_text("#totals", "0 stale");
}
