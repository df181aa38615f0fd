//! Alerts, through a real Alertmanager to its webhook receiver.

use salve_lab::kinds::MACHINE;
use salve_lab::{Fate, Process, TempDir, Value, free_port, json, monitoring, scratch, wait_until};

use crate::cli::{five_workers, wait_for_hold};
use crate::support::{Salve, Service};
use crate::telemetry::Receiver;

fn alertmanager(port: u16, pager: &Receiver, folder: &TempDir) -> Process {
    let route = json!({"receiver": "pager", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"});
    let receiver = json!({"name": "pager", "webhook_configs": [{"url": pager.url}]});
    monitoring::alertmanager(port, &json!({"route": route, "receivers": [receiver]}), folder)
}

fn pages(pager: &Receiver, target: &str, status: &str) -> Vec<Value> {
    let alerts = pager.bodies().into_iter().flat_map(|body| body["alerts"].as_array().cloned().unwrap());
    alerts.filter(|alert| alert["labels"]["name"] == target && alert["status"] == status).collect()
}

#[test]
fn an_incident_pages_once_across_outages_and_restarts_and_resolves_when_it_is_closed_or_answered() {
    let ((cluster, pool), folder) = (five_workers(), scratch());
    let (port, pager) = (free_port(), Receiver::start());
    let address = format!("http://127.0.0.1:{port}");
    let mut salve = Salve::on(&cluster).mode("approve").tokens().arg("--alertmanager").arg(&address).start();
    cluster.break_node("workers-0");
    let hold = wait_for_hold(&salve, "workers-0", "approval");
    wait_until("a failed call", || salve.metric("salve_alert_failures_total") > Some(0.0));

    salve.process(Service::Planner).kill();
    let _alertmanager = alertmanager(port, &pager, &folder);
    salve.process(Service::Planner).restart();
    wait_until("the page", || !pages(&pager, "workers-0", "firing").is_empty());
    let page = &pages(&pager, "workers-0", "firing")[0];
    assert_eq!(page["labels"]["alertname"], "SalveApprovalPending");
    assert_eq!(page["labels"]["finding"], "node-condition");
    assert!(
        page["startsAt"].as_str().unwrap().parse::<salve_proto::Timestamp>().unwrap()
            <= salve_proto::Timestamp::now()
    );
    assert_eq!(
        page["annotations"]["explain"],
        format!("salve explain {}", hold["incident"].as_str().unwrap())
    );

    // Nothing would replace a machine without an owner, so a person is needed.
    salve.process(Service::Planner).kill();
    cluster.patch(MACHINE, "machines/workers-1", &json!({"metadata": {"ownerReferences": null}}));
    cluster.break_node("workers-1");
    salve.process(Service::Planner).restart();
    wait_until("the escalation", || !pages(&pager, "workers-1", "firing").is_empty());
    assert_eq!(pages(&pager, "workers-1", "firing")[0]["labels"]["alertname"], "SalveEscalation");
    assert!(pages(&pager, "workers-0", "resolved").is_empty());

    salve.process(Service::Planner).kill();
    pool.remove("workers-0");
    pool.grow(Fate::Healthy);
    salve.process(Service::Planner).restart();
    wait_until("the resolution", || !pages(&pager, "workers-0", "resolved").is_empty());
    assert_eq!(pages(&pager, "workers-0", "firing").len(), 1);

    // No controller replaces the Machine, so its incident stays open after the approval.
    cluster.break_node("workers-2");
    wait_until("the next page", || !pages(&pager, "workers-2", "firing").is_empty());
    salve.ask(&["approve", "workers-2", "--reason", "its disk is dead"]).success();
    wait_until("the answer to end it", || !pages(&pager, "workers-2", "resolved").is_empty());
    assert!(salve.matching(json!({"verdict": "resolve", "target": {"name": "workers-2"}})).is_empty());
    assert_eq!(pages(&pager, "workers-1", "firing").len(), 1);
    assert!(pages(&pager, "workers-1", "resolved").is_empty());
    salve.stop_and_replay();
}
