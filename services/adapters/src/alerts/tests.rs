use salve_proto::wire::Body;
use salve_proto::wire::alerts::{Query, State};
use serde_json::{Value, json};

use super::query::address;
use super::reading;
use crate::policy::remediation_policy::project;

fn query(alerts: Value, source: Value) -> Result<Query, String> {
    let spec = json!({"selector": {}, "steps": [{"action": "cordon"}], "unhealthyAlerts": alerts, "alertSource": source});
    match project(&json!({"spec": spec})).map_err(|invalid| invalid.to_string())? {
        Body::MachinePolicy(policy) => Ok(*policy.alerts.unwrap()),
        other => panic!("{other:?}"),
    }
}

fn disk(server: &str) -> Query {
    let alerts = json!([{"name": "Disk", "nodeLabel": "instance", "timeout": "1m"}]);
    query(alerts, json!({server: "http://metrics.test/under/"})).unwrap()
}

fn rules(health: &str, alerts: Value) -> Value {
    let rule = json!({"type": "alerting", "name": "Disk", "health": health, "lastError": "no such\nfunction", "duration": 60, "alerts": alerts});
    json!({"data": {"groups": [{"rules": [{"type": "recording", "name": "Disk"}, rule]}]}})
}

fn alert(instance: &str, state: &str, minute: u32) -> Value {
    json!({"labels": {"instance": instance}, "state": state, "activeAt": format!("2026-12-01T10:{minute:02}:00.5Z")})
}

#[test]
fn a_node_gets_the_alert_that_has_fired_longest_counted_from_the_end_of_its_for() {
    let alerts = json!([
        alert("a:9100", "pending", 1),
        alert("a:9100", "firing", 5),
        alert("a", "firing", 3),
        alert("", "firing", 1)
    ]);
    let read = reading(&disk("prometheus"), &rules("ok", alerts)).unwrap();
    let [only] = read.on("a") else { panic!("{read:?}") };
    assert_eq!((only.state, only.since), (State::Firing, "2026-12-01T10:04:00.5Z".parse().unwrap()));
    assert_eq!((read.nodes.len(), read.unplaced), (1, vec!["Disk".into()]));
}

#[test]
fn silence_from_a_rule_that_does_not_run_is_no_answer() {
    for (reply, cause) in [
        (rules("unknown", json!([])), "has not evaluated Disk yet"),
        (rules("err", json!([])), "fails: no such function"),
        (json!({"data": {"groups": []}}), "no alerting rule named Disk"),
        (json!("<html>"), "not Prometheus's"),
    ] {
        assert!(reading(&disk("prometheus"), &reply).unwrap_err().contains(cause), "{cause}");
    }
    assert!(reading(&disk("alertmanager"), &json!({})).unwrap_err().contains("not Alertmanager's"));
}

#[test]
fn an_alert_on_every_node_of_the_largest_cluster_fits_a_message_and_more_is_refused() {
    let everywhere = |nodes: u32| {
        let mut one = alert("", "firing", 0);
        one["annotations"] = json!({"summary": "x".repeat(5000)});
        let alerts = (0..nodes).map(|node| {
            one["labels"]["instance"] = format!("ip-10-0-{node}.eu-central-1.compute.internal").into();
            one.clone()
        });
        reading(&disk("prometheus"), &rules("ok", alerts.collect()))
    };
    assert!(salve_proto::wire::codec::encode(&everywhere(5000).unwrap()).unwrap().len() < 500 << 10);
    assert!(everywhere(9000).unwrap_err().contains("9000 Nodes"));
}

#[test]
fn each_server_is_asked_for_the_named_alerts_alone() {
    let asked = ["prometheus", "alertmanager"].map(|server| address(&disk(server)).unwrap().to_string());
    assert_eq!(asked[0], "http://metrics.test/under/api/v1/rules?rule_name%5B%5D=Disk");
    assert_eq!(asked[1], "http://metrics.test/under/api/v2/alerts?filter=alertname%3D%7E%22Disk%22");
}

#[test]
fn a_policy_that_could_not_work_names_its_field() {
    let (one, source) = (json!({"name": "A", "timeout": "1m"}), json!({"prometheus": "http://metrics.test"}));
    for (alerts, source, field) in [
        (json!([one]), json!(null), "spec.alertSource"),
        (json!([]), source.clone(), "needs unhealthyAlerts"),
        (
            json!([one]),
            json!({"prometheus": "http://a.test", "alertmanager": "http://b.test"}),
            "exactly one",
        ),
        (json!([one]), json!({"prometheus": "metrics.test:9090"}), "spec.alertSource.prometheus"),
        (json!([one]), json!({"alertmanager": "http://a.test/api/v2"}), "the server alone"),
        (json!([one, one]), source.clone(), "named twice"),
        (json!([{"name": "A\"|.*", "timeout": "1m"}]), source, "spec.unhealthyAlerts[0].name"),
    ] {
        assert!(query(alerts, source).unwrap_err().contains(field), "{field}");
    }
}
