//! Alerts as faults, from a real Prometheus and a real Alertmanager.

use std::collections::BTreeSet;
use std::fs;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};

use salve_lab::kinds::NODE;
use salve_lab::objects::{node, secret};
use salve_lab::webhook::Webhook;

use super::*;
use crate::support::{Service, chart, salve, text};

/// An exporter, and the Prometheus that scrapes it and has the rule DiskFailing.
struct Disks {
    failing: Arc<Mutex<BTreeSet<usize>>>,
    prometheus: Process,
    port: u16,
    _exporter: Webhook,
}

impl Disks {
    fn start(folder: &TempDir, mut config: Value, flags: &[String]) -> Self {
        let failing = Arc::new(Mutex::new(BTreeSet::new()));
        let shown = failing.clone();
        let exporter = Webhook::start(Ipv4Addr::LOCALHOST, move |_| {
            let sample = |index| {
                format!(
                    "disk_errors{{host=\"web-{index}:9100\"}} {}\n",
                    u8::from(shown.lock().unwrap().contains(&index))
                )
            };
            (200, (0..5).map(sample).collect())
        });
        let rule = json!({"alert": "DiskFailing", "expr": "disk_errors > 0", "for": "1s", "annotations": {"summary": "{{ $labels.host }} has bad sectors"}});
        let rules = write_file(
            folder,
            "rules.yaml",
            json!({"groups": [{"name": "disks", "rules": [rule]}]}).to_string(),
        );
        let scrape = json!({"job_name": "disks", "static_configs": [{"targets": [exporter.url().trim_start_matches("http://")]}]});
        let every = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        merge(&mut config, json!({"global": every, "rule_files": [rules], "scrape_configs": [scrape]}));
        let port = free_port();
        Self {
            failing,
            prometheus: monitoring::prometheus(port, &config, flags, folder),
            port,
            _exporter: exporter,
        }
    }

    fn fail(&self, nodes: impl IntoIterator<Item = usize>) {
        *self.failing.lock().unwrap() = nodes.into_iter().collect();
    }
}

fn five_nodes(source: Value) -> Cluster {
    let cluster = Cluster::start();
    chart::install_crds(&cluster);
    for index in 0..5 {
        cluster.create(&node(&format!("web-{index}"), &[]));
    }
    let alerts = json!([{"name": "DiskFailing", "nodeLabel": "host", "timeout": "1s"}]);
    let steps = json!([{"action": "cordon", "timeout": "1h"}]);
    let spec = json!({"selector": {}, "unhealthyAlerts": alerts, "alertSource": source, "healthyDelay": "0s", "steps": steps});
    cluster.apply(&own("RemediationPolicy", "disks", spec));
    cluster
}

fn wait_for_cordon(cluster: &Cluster, name: &str, is_cordoned: bool) {
    wait_until("the cordon", || (cluster.object(NODE, name)["spec"]["unschedulable"] == true) == is_cordoned);
}

#[test]
fn an_alert_of_a_prometheus_with_tls_is_a_fault_unless_it_fires_everywhere_and_its_outage_ends_nothing() {
    let (folder, authority) = (scratch(), Authority::new());
    let Identity { certificate, key } = authority.issue("prometheus");
    let web = write_file(
        &folder,
        "web.yaml",
        json!({"tls_server_config": {"cert_file": certificate, "key_file": key}}).to_string(),
    );
    let mut disks = Disks::start(&folder, json!({}), &[format!("--web.config.file={}", text(&web))]);
    let cluster = five_nodes(
        json!({"prometheus": format!("https://127.0.0.1:{}", disks.port), "secretName": "metrics"}),
    );
    let ca = fs::read_to_string(authority.certificate()).unwrap();
    cluster.create(&secret(&format!("{}/metrics", chart::NAMESPACE), json!({"ca.crt": ca})));
    let mut planner = enforce_unpaced(&cluster).split().alert_secret("metrics").start();

    disks.fail(0..5);
    planner.wait_for_decision(held("web-0", "short-circuit"));
    assert_eq!(planner.matching(json!({"verdict": "act"})), Vec::<salve_lab::Value>::new());
    disks.fail([0]);
    let act = planner.wait_for_decision(acted("web-0", "cordon"));
    assert_eq!(act["finding"], "node-alert");
    assert!(act["message"].as_str().unwrap().contains("(web-0:9100 has bad sectors)"), "{act}");
    wait_for_cordon(&cluster, "web-0", true);

    disks.prometheus.kill();
    planner.wait_for_decision(held("web-0", "stale-view"));
    let examined =
        salve(&["doctor", "--namespace", chart::NAMESPACE, "--kubeconfig", text(&cluster.kubeconfig())])
            .stdout;
    assert!(examined.contains("its alerts cannot be read: Prometheus could not be reached"), "{examined}");
    assert_eq!(planner.matching(acted("web-0", "uncordon")), Vec::<salve_lab::Value>::new());
    disks.fail([]);
    disks.prometheus.restart();
    wait_for_cordon(&cluster, "web-0", false);
    planner.stop_and_replay();
    assert_eq!(cluster.denials(), []);
}

#[test]
fn an_alert_that_alertmanager_has_silenced_is_held_and_the_executor_asks_again() {
    let (folder, port) = (scratch(), free_port());
    let _alertmanager = monitoring::alertmanager(
        port,
        &json!({"route": {"receiver": "none"}, "receivers": [{"name": "none"}]}),
        &folder,
    );
    let url = format!("http://127.0.0.1:{port}");
    let alerting = json!({"alerting": {"alertmanagers": [{"static_configs": [{"targets": [format!("127.0.0.1:{port}")]}]}]}});
    let disks = Disks::start(&folder, alerting, &[]);
    let cluster = five_nodes(json!({"alertmanager": url}));
    let mut planner = Salve::on(&cluster).mode("approve").tokens().split().start();
    disks.fail([0]);
    planner.wait_for_decision(held("web-0", "approval"));

    // The planner's view stays as it was, so only the executor can know.
    planner.process(Service::Watcher).freeze();
    let matchers = json!([{"name": "alertname", "value": "DiskFailing", "isRegex": false}]);
    let silence = json!({"matchers": matchers, "startsAt": ago(0), "endsAt": "2099-01-01T00:00:00Z", "createdBy": "test", "comment": "known"});
    let posted = http::send(
        "POST",
        &format!("{url}/api/v2/silences"),
        &[("content-type", "application/json")],
        &silence.to_string(),
    );
    assert!(posted.unwrap().is_success());
    planner.ask(&["approve", "web-0", "--reason", "go on"]).success();
    let outcome = wait_for_outcome(&planner, &planner.wait_for_decision(acted("web-0", "cordon")));
    assert!(
        contains(&outcome, &json!({"result": "refused", "message": "the alert has been silenced"})),
        "{outcome}"
    );

    planner.process(Service::Watcher).thaw();
    planner.wait_for_decision(held("web-0", "paused"));
    assert_ne!(cluster.object(NODE, "web-0")["spec"]["unschedulable"], true);
    planner.stop_and_replay();
}

/// Prometheus leaves bearer tokens to a proxy, which this plays.
#[test]
fn a_token_is_sent_to_the_source_and_stays_out_of_the_journal() {
    let proxy = Webhook::start(Ipv4Addr::LOCALHOST, |call| {
        let alert = json!({"labels": {"alertname": "DiskFailing", "host": "web-1"}, "startsAt": ago(3600)});
        let is_known = call.headers.get("authorization").is_some_and(|token| token == "Bearer the-token");
        if is_known { (200, json!([alert]).to_string()) } else { (401, String::new()) }
    });
    let cluster = five_nodes(json!({"alertmanager": proxy.url(), "secretName": "metrics"}));
    cluster.create(&secret(&format!("{}/metrics", chart::NAMESPACE), json!({"token": "the-token\n"})));
    let mut planner = enforce(&cluster).alert_secret("metrics").start();
    wait_for_cordon(&cluster, "web-1", true);
    planner.stop_and_replay();
    assert!(!(planner.read(&["journal", "export"]).success().stdout + &planner.log()).contains("the-token"));
}
