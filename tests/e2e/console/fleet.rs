//! A fleet of any size. Its planner runs in this process, so that it needs no API servers.

use std::sync::Arc;

use salve_adapters::input::Document;
use salve_bus::Bus;
use salve_console::{Console, SameOrigin, Tokens};
use salve_lab::http::{self, Reply};
use salve_lab::pods::Condition::Healthy;
use salve_lab::pods::owned_pod;
use salve_lab::{TempDir, Value, json, scratch, wait_until, write_file};
use salve_planner::{Options, Planner};
use salve_proto::wire::machines::{Condition, Node, Status};
use salve_proto::wire::{Body, Config, Event, EventBatch, Feed, Input, Kind, Labels, Meta, Mode, Object};
use salve_proto::{Span, Timestamp};
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::support::{Output, salve};

const DOWN_PER_CLUSTER: usize = 20;
/// Of `on-call`, who may do anything.
pub const SECRET: &str = "a-secret-for-the-lab-only";
/// The clock stands still, so one heartbeat keeps a cluster fresh.
const NOW: Timestamp = Timestamp::from_seconds(1_772_359_200);

/// Clusters `cluster-C` of Nodes `node-C-N`, and a stale one, `silent`. Fields drop in order.
pub struct Fleet {
    pub url: String,
    _stop_the_planner: DropGuard,
    _runtime: Runtime,
    _folder: TempDir,
}

fn node(cluster: usize, number: usize) -> Event {
    let name = format!("node-{cluster}-{number}");
    let labels = Labels::new(&name, [("topology.kubernetes.io/zone", ["a", "b", "c"][number % 3])]);
    let status = if number < DOWN_PER_CLUSTER { Status::False } else { Status::True };
    let conditions =
        [Condition { kind: "Ready".into(), status, since: NOW - Span::hours(1), detail: None }].into();
    let meta = Meta { labels, uid: name.as_str().into(), ..Meta::new(Kind::Node, "", &name) };
    Object { meta, body: Body::Node(Node { conditions, ..Node::default() }) }.into()
}

/// A pool of nodes whose short circuit has tripped, and a SafetyCheck with one member.
fn listing(cluster: usize, nodes: usize) -> Vec<Event> {
    let template = json!({"apiVersion": "lab.example/v1", "kind": "RebootTemplate", "namespace": "lab", "name": "reboot"});
    let policy = Document::live(json!({
        "apiVersion": "remediation.medik8s.io/v1alpha1", "kind": "NodeHealthCheck", "metadata": {"name": "all"},
        "spec": {"selector": {}, "minHealthy": "99%", "remediationTemplate": template},
    }));
    let check = Document::live(json!({
        "apiVersion": "salve.dev/v1alpha1", "kind": "SafetyCheck", "metadata": {"namespace": "shop", "name": "pg"},
        "spec": {"selector": {"matchLabels": {"app": "pg"}}, "source": {"http": {"port": 1, "path": "/"}},
                 "safeWhen": "true"},
    }));
    let mut pod = owned_pod("shop", &format!("pg-{cluster}"), "pg", &format!("node-{cluster}-25"), Healthy);
    pod["metadata"]["uid"] = format!("pg-{cluster}").into();
    let mut events = salve_adapters::saved_events(&[policy, check, Document::live(pod)], &[], NOW).unwrap();
    let end = events.iter().position(|event| *event == Event::ListEnd(Feed::of(Kind::Node))).unwrap();
    events.splice(end..end, (0..nodes).map(|number| node(cluster, number)));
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

impl Fleet {
    /// `tokens` are further lines for the tokens file.
    pub fn start(clusters: usize, nodes: usize, tokens: &str) -> Self {
        let (folder, runtime, stop) = (scratch(), Runtime::new().unwrap(), CancellationToken::new());
        let tokens = write_file(&folder, "tokens", format!("on-call write {SECRET}\n{tokens}"));
        let tokens = Some(Tokens::read(&tokens).unwrap());
        let opening = vec![Input::Configure(Box::new(Config::new(Mode::Enforce, Vec::new())))];
        let url = runtime.block_on(async {
            let (bus, options) = (
                Bus::in_process(),
                Options { data_dir: folder.path().join("data"), opening, ..Options::default() },
            );
            let planner = Planner::start_with_clock(bus.clone(), options, Arc::new(|| NOW)).await.unwrap();
            let console =
                Console { planner: planner.handle(), fleet: "large".into(), tokens, simulated: false };
            tokio::spawn(planner.run(stop.clone()));
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(
                axum::serve(listener, SameOrigin::new(address, None).protect(console.routes(stop.clone())))
                    .into_future(),
            );
            for cluster in 0..clusters {
                report(&bus, &format!("cluster-{cluster}"), listing(cluster, nodes), true).await;
            }
            report(&bus, "silent", vec![Event::Started], false).await;
            format!("http://{address}")
        });

        let fleet = Self { url, _stop_the_planner: stop.drop_guard(), _runtime: runtime, _folder: folder };
        wait_until("the whole fleet", || {
            let totals = fleet.get(SECRET, "status?limit=0").json()["totals"].take();
            totals["held"] == clusters * DOWN_PER_CLUSTER && totals["staleClusters"] == 1
        });
        fleet
    }

    pub fn get(&self, secret: &str, route: &str) -> Reply {
        self.send("GET", secret, route, "")
    }

    pub fn post(&self, secret: &str, route: &str, mut body: Value) -> Reply {
        body["reason"] = "a test".into();
        self.send("POST", secret, route, &body.to_string())
    }

    pub fn ask(&self, secret: &str, arguments: &[&str]) -> Output {
        salve(&[arguments, &["--server", &self.url, "--token", secret]].concat())
    }

    fn send(&self, method: &str, secret: &str, route: &str, body: &str) -> Reply {
        let (url, bearer) = (format!("{}/api/v1/{route}", self.url), format!("Bearer {secret}"));
        http::send(method, &url, &[("authorization", &bearer)], body).unwrap()
    }
}
