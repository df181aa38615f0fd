//! The example subscriber, logged in as the generated NATS permissions allow.

use std::process::Command;

use salve_lab::{Nats, Process, Value, program, repository, scratch, wait_until};

use crate::cli::five_workers;
use crate::support::{Server, command, salve, text};

#[test]
fn the_python_subscriber_reads_in_order_and_goes_on_where_it_stopped() {
    let ((cluster, _pool), folder) = (five_workers(), scratch());
    let users = salve(&["nats-config", "--cluster", "lab"]).success().stdout;
    let passwords =
        ["PLANNER", "SUBSCRIBER", "AGENT_LAB"].map(|user| format!("SALVE_NATS_PASSWORD_{user}: lab-only\n"));
    let nats = Nats::builder().config(&(passwords.concat() + &users)).start();
    let login = |user| [("SALVE_NATS_USER", user), ("SALVE_NATS_PASSWORD", "lab-only")];
    let mut run = command();
    run.args(["run", "--mode", "enforce", "--nats", &nats.url(), "--data-dir", text(&folder)]);
    run.args(["--kubeconfig", text(&cluster.kubeconfig())]).envs(login("planner"));
    let mut service = Server::start("salve", run);
    service.wait_ready();

    let mut python = Command::new(program("python"));
    python.arg(repository().join("proto/examples/subscriber.py")).arg(nats.url()).envs(login("subscriber"));
    let mut subscriber = Process::spawn("subscriber", python);
    cluster.break_node("workers-0");
    wait_until("the outcome", || subscriber.stdout().contains(r#""what": "done""#));
    subscriber.kill();
    cluster.break_node("workers-1");
    wait_until("a decision meanwhile", || {
        service.decisions().iter().any(|found| found["target"]["name"] == "workers-1")
    });
    subscriber.restart();
    wait_until("the missed decision", || subscriber.stdout().contains("workers-1"));

    let mut events: Vec<Value> = subscriber.stdout().lines().map(|line| line.parse().unwrap()).collect();
    // The last event before the kill may not have been acknowledged.
    events.dedup();
    let heard: Vec<_> =
        events.iter().filter(|event| event["what"] != "done").map(|event| &event["id"]).collect();
    let decided = service.decisions();
    assert_eq!(heard, decided.iter().map(|decision| &decision["id"]).take(heard.len()).collect::<Vec<_>>());
    service.stop();
}
