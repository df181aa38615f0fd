//! `can-disrupt` and `reserve`.

use salve_lab::{Process, http, scratch, write_file};

use super::*;
use crate::support::{command, salve, text};

#[test]
fn a_reserved_node_binds_evictions_and_other_reservations_until_it_is_released() {
    let cluster = shop();
    let (mut salve, _gate) = start_gated(Salve::on(&cluster).mode("enforce"), &cluster);
    let reserve = |node| ["reserve", node, "--for", "10m", "--reason", "new firmware"];
    salve.ask(&["can-disrupt", "workers-1"]).success();
    assert_eq!(salve.decisions(), Vec::<Value>::new());
    let misspelt = salve.ask(&["can-disrupt", "worker-1"]);
    assert!(misspelt.code != 0 && misspelt.stderr.contains("knows no Node"), "{misspelt:?}");

    salve.ask(&reserve("workers-0")).success();
    let until =
        || salve.ask(&["status", "-o", "json"]).json_lines()[0]["reservations"]["items"][0]["until"].clone();
    let first = until();
    let shorter = salve.ask(&["reserve", "workers-0", "--for", "1m", "--reason", "again"]).success();
    assert!(first.is_string() && until() == first && shorter.stdout.contains("already holds"), "{shorter:?}");
    wait_for_answer(&salve, "workers-1", "web-0 is reserved by on-call with Node workers-0");
    assert_refused(&cluster, "shop/web-1", "web-0 is reserved");
    let refused = salve.ask(&reserve("workers-1"));
    assert!(refused.code == 1 && refused.stderr.contains("DisruptionBudget web"), "{refused:?}");
    let status = &salve.ask(&["status", "-o", "json"]).json_lines()[0];
    let held = json!({"holder": "on-call", "reason": "new firmware", "target": {"name": "workers-0"}});
    assert!(salve_lab::contains(&status["reservations"]["items"][0], &held), "{status}");
    assert_eq!(status["refusals"]["total"], 2, "{status}");
    wait_until("the metrics", || {
        let refusals = r#"salve_refused_disruptions{cluster="lab",caller="on-call",guard="budget"}"#;
        [r#"salve_reservations{cluster="lab",holder="on-call"}"#, refusals].map(|it| salve.metric(it))
            == [Some(1.0); 2]
    });
    let body = json!({"node": "workers-3", "seconds": 60, "reason": "no token"}).to_string();
    let url = format!("{}/api/v1/reserve", salve.url());
    assert_eq!(http::send("POST", &url, &[("content-type", "application/json")], &body).unwrap().status, 401);

    let mut patient = command();
    patient.args(reserve("workers-1")).args(["--wait", "--server", salve.url()]);
    patient.env("SALVE_TOKEN", salve.token.as_ref().unwrap());
    let mut patient = Process::spawn("reserve --wait", patient);
    wait_until("it to say why it waits", || patient.stderr().contains("waiting: DisruptionBudget web"));
    salve.ask(&["release", "workers-0", "--reason", "done"]).success();
    assert!(patient.wait().success());
    assert_admitted(&cluster, "shop/web-1");
    salve.stop_and_replay();
}

#[test]
fn can_disrupt_answers_from_saved_objects_and_from_a_cluster_without_a_planner() {
    let (cluster, folder) = (shop(), scratch());
    salve_lab::pods::set_condition(&cluster, "shop/web-0", Condition::CrashLoop);
    let saved = cluster.kubectl(&["get", "nodes,pods,disruptionbudgets.salve.dev", "-A", "-o", "yaml"]);
    for (flag, path) in
        [("-f", write_file(&folder, "saved.yaml", saved)), ("--kubeconfig", cluster.kubeconfig())]
    {
        salve(&["can-disrupt", "workers-0", flag, text(&path)]).success();
        let no = salve(&["can-disrupt", "workers-1", flag, text(&path)]);
        assert!(no.code == 1 && no.stdout.contains("web-0 is down"), "{no:?}");
    }
}
