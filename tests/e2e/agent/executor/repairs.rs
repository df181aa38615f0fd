//! The user's own webhooks and Jobs, and deleting a Node. The test plays the Job controller.

use std::net::Ipv4Addr;
use std::sync::{Mutex, mpsc};

use salve_lab::objects::{condition, job_template, name_of, secret};
use salve_lab::webhook::Webhook;
use salve_proto::OutcomeKind::Unknown;
use salve_proto::wire::hooks::{self, Hook, Job};

use super::*;

fn call(server: &Webhook, path: &str, secret: Option<&str>) -> Change {
    Change::Run(Hook::Webhook(hooks::Webhook {
        url: format!("{}{path}", server.url()),
        secret: secret.map(Into::into),
    }))
}

#[test]
fn a_repairs_webhook_is_called_once_for_its_step_and_doubt_is_reported_as_unknown() {
    let mut bench = Bench::new();
    let (_held, never) = mpsc::channel::<()>();
    let never = Mutex::new(never);
    let server = Webhook::start(Ipv4Addr::LOCALHOST, move |call| {
        if call.path == "/silent" {
            let _ = never.lock().unwrap().recv();
        }
        (call.path[1..].parse().unwrap_or(200), String::new())
    });
    bench.step(call(&server, "/200", Some("hook")), Failed, "Secret default/hook does not exist");
    bench.cluster.create(&secret("default/hook", json!({"token": "for-the-lab\n"})));

    let until = after_seconds(600);
    let first = bench.lasting(call(&server, "/200", Some("hook")), until);
    bench.run(&first, Done, "confirmed");
    bench.restart();
    bench.run(&expired(&first), Unknown, "never repeated");
    bench.run(&bench.lasting(call(&server, "/200", Some("hook")), until), Unknown, "never repeated");
    let [received] = &server.calls()[..] else { panic!("{:?}", server.calls()) };
    assert_eq!(received.headers["authorization"], "Bearer for-the-lab");
    let expected =
        json!({"id": first.id, "action": "run", "cluster": CLUSTER, "node": NAME, "machine": MACHINE_NAME});
    assert!(contains(&received.body, &expected), "{received:?}");

    bench.attempt(call(&server, "/404", None), Failed, "answered 404");
    bench.attempt(call(&server, "/500", None), Unknown, "answered 500");
    bench.attempt(call(&server, "/silent", None), Unknown, "gave no answer");
    assert_eq!(server.calls().len(), 4);
}

fn end_job(cluster: &Cluster, job: &Value, conditions: [&str; 2]) {
    let mut status =
        json!({"startTime": now(), "conditions": conditions.map(|kind| condition(kind, "True", 0))});
    if conditions[1] == "Complete" {
        merge(&mut status, json!({"completionTime": now(), "succeeded": 1}));
    }
    cluster.patch_status(JOB, &name_of(job), &status);
}

#[test]
fn a_step_has_one_job_however_often_it_is_sent_and_only_completion_confirms() {
    let mut bench = Bench::new();
    let hook = || Hook::Job(Job { cron_job: "pdu".into() });
    bench.step(Change::Fence(hook()), Failed, "CronJob default/pdu does not exist");
    bench
        .cluster
        .create(&job_template("default/pdu", json!({"name": "main", "image": "example.invalid/pdu:1"})));

    let (complete, failed) = (["SuccessCriteriaMet", "Complete"], ["FailureTarget", "Failed"]);
    for (change, conditions, outcome, text) in [
        (Change::Run(hook()), complete, Done, "completed"),
        (Change::Run(hook()), failed, Unknown, "failed: Lab"),
        (Change::Fence(hook()), failed, Unfinished, "the host may be off"),
        (Change::Fence(hook()), complete, Done, "completed; set the out-of-service taint"),
    ] {
        let (until, earlier) = (after_seconds(600), bench.cluster.list(JOB));
        let first = bench.lasting(change.clone(), until);
        bench.send(&first, 2);
        let job =
            wait_for("its Job", || bench.cluster.list(JOB).into_iter().find(|job| !earlier.contains(job)));
        let variables = &job["spec"]["template"]["spec"]["containers"][0]["env"];
        assert_eq!(variables[2], json!({"name": "SALVE_NODE", "value": NAME}));
        bench.order(Order::Cancel(first.id));
        bench.expect(Unfinished, "cancelled");
        assert!(!bench.is_fenced());

        bench.restart();
        end_job(&bench.cluster, &job, conditions);
        bench.run(&bench.lasting(change, until), outcome, text);
        assert_eq!(bench.cluster.list(JOB).len(), earlier.len() + 1);
    }
    assert!(bench.is_fenced());
}

#[test]
fn only_the_very_node_is_deleted_and_never_one_with_a_machine() {
    let mut bench = Bench::new();
    bench.step(Change::DeleteNode, Refused, "has a Machine");
    let without_machine = |bench: &Bench| {
        let mut command = bench.command(Change::DeleteNode);
        host_effect(&mut command).machine = None;
        command
    };
    let (first, late) = (without_machine(&bench), without_machine(&bench));
    bench.run(&first, Done, "deleted Node w-0");
    assert_eq!(bench.cluster.get(NODE, NAME), None);

    bench.cluster.add_node(NAME, &[]);
    bench.run(&without_machine(&bench), Refused, "Ready=True now");
    bench.cluster.break_node(NAME);
    bench.run(&late, Done, "already gone");
    assert!(!bench.cluster.is_deleted(NODE, NAME));
}
