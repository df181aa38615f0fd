//! kill -9, damaged journals and failing disks.

use std::fs;
use std::process::Command;

use salve_lab::kinds::*;
use salve_lab::*;

use crate::machines::*;
use crate::support::{Salve, Server, Service, command, text};

fn crash(salve: &mut Salve, service: Service) {
    salve.process(service).restart();
    salve.wait_ready();
}

/// How many messages the executor's subscription has been sent, once it has one.
fn orders_delivered(nats: &Nats) -> Option<u64> {
    let page = nats.monitor(0, "connz?subs=detail")?;
    let connections = page["connections"].as_array()?.iter();
    let mut subscriptions = connections.filter_map(|it| it["subscriptions_list_detail"].as_array()).flatten();
    subscriptions.find(|it| it["subject"].as_str().is_some_and(|it| it.contains(".commands.")))?["msgs"]
        .as_u64()
}

/// Each round breaks a node and kills a service a little later than the last, so the kills land before the
/// event, around the commit and after the effect.
fn repairs_each_machine_once_through_kills(split: bool, victims: &[Service]) {
    let cluster = Cluster::start();
    let pool = workers(&cluster, victims.len() + 2, "100%");
    let _controller = pool.run_controller(Fate::Healthy);
    let mut salve = enforce_unpaced(&cluster).split_if(split).start();

    let mut broken = Vec::new();
    for (round, victim) in victims.iter().enumerate() {
        let acknowledged = salve.decisions();
        broken.push(pool.name(round));
        cluster.break_node(&broken[round]);
        std::thread::sleep(std::time::Duration::from_millis(1 << round));
        crash(&mut salve, *victim);
        wait_until("the repair", || pool.deleted().contains(&broken[round]));
        assert!(salve.decisions().starts_with(&acknowledged), "round {round} lost or changed a decision");
    }
    salve.stop_and_replay();
    // A request whose sender is killed can take effect, and yet be logged as failed.
    let mut accepted = deletions(&cluster);
    accepted.dedup();
    assert_eq!((pool.deleted(), accepted), (broken, deletions(&cluster)));
}

#[test]
fn one_process_repairs_each_machine_once_through_kills() {
    repairs_each_machine_once_through_kills(false, &[Service::Planner; 9]);
}

#[test]
fn three_processes_repair_each_machine_once_through_kills() {
    use Service::*;
    repairs_each_machine_once_through_kills(
        true,
        &[Watcher, Executor, Watcher, Planner, Executor, Executor, Planner],
    );
}

#[test]
fn spent_tokens_stay_spent() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "100%");
    let mut salve =
        enforce(&cluster).policy(unpaced(json!({"clusterRate": {"burst": 1, "every": "1h"}}))).start();
    cluster.break_node("workers-0");
    wait_for_deleted(&pool, &["workers-0"]);

    crash(&mut salve, Service::Planner);
    cluster.break_node("workers-1");
    salve.wait_for_decision(held("workers-1", "rate"));
    salve.stop_and_replay();
    assert_eq!(deletions(&cluster), ["workers-0"]);
}

#[test]
fn a_reboot_whose_result_was_lost_is_not_repeated() {
    let cluster = Cluster::start();
    cluster.add_node("metal", &[]);
    let policy = json!({"selector": {}, "maxUnhealthy": "100%", "steps": [{"action": "reboot"}]});
    let mut salve = enforce(&cluster).policy(own("RemediationPolicy", "metal", policy)).split().start();
    let reboot_request = || annotation(&cluster, NODE, "metal", "salve.dev/reboot");

    // The command reaches the executor, but NATS dies before its result can leave.
    wait_for("the executor to subscribe", || orders_delivered(salve.nats()));
    salve.process(Service::Executor).freeze();
    let before = orders_delivered(salve.nats());
    cluster.break_node("metal");
    let act = salve.wait_for_decision(acted("metal", "reboot-machine"));
    wait_until("the command to be delivered", || orders_delivered(salve.nats()) > before);
    salve.nats().node(0).freeze();
    salve.process(Service::Executor).thaw();
    wait_for("the reboot annotation", reboot_request);
    salve.process(Service::Executor).kill();
    salve.nats().node(0).restart();

    // The rebooter takes the request, and the node has yet to come back.
    annotate(&cluster, NODE, "metal", "salve.dev/reboot", Value::Null);
    crash(&mut salve, Service::Executor);
    wait_for_outcome(&salve, &act);
    assert_eq!(with_verdict(&salve.stop_and_replay(), "act"), [&act]);
    assert_eq!(reboot_request(), None);
}

#[test]
fn a_journal_that_lost_its_tail_stops_repairs_and_says_why() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "100%");
    let mut salve = enforce_unpaced(&cluster).start();
    cluster.break_node("workers-0");
    wait_for_deleted(&pool, &["workers-0"]);
    salve.stop_and_replay();

    // sled itself would open this, and quietly go on from what is left.
    let segment = fs::read_dir(salve.data_dir().join("segments")).unwrap().next().unwrap().unwrap().path();
    let mut bytes = fs::read(segment.join("db")).unwrap();
    let last_record = bytes.windows(9).rposition(|window| window == b"workers-0").unwrap();
    bytes[last_record] ^= 1;
    fs::write(segment.join("db"), bytes).unwrap();

    cluster.break_node("workers-1");
    let replay = salve.read(&["replay"]);
    assert!(replay.code == 1 && replay.stderr.contains("damaged"), "{replay:?}");
    // The second start shows that the first did not cut the journal to make it fit.
    for start in 1..=2 {
        let process = salve.process(Service::Planner);
        process.restart();
        assert_eq!(process.wait().code(), Some(1));
        assert!(process.stderr().matches("damaged").count() >= start, "{}", process.stderr());
    }
    assert_eq!(deletions(&cluster), ["workers-0"]);
}

/// A file size limit stands in for a full disk, which takes root to arrange.
#[test]
fn a_disk_that_takes_no_more_stops_repairs_and_loses_nothing() {
    let cluster = Cluster::start();
    let pool = workers(&cluster, 5, "100%");
    let folder = scratch();
    let kubeconfig = cluster.kubeconfig();
    let arguments = ["run", "--mode=enforce", "--kubeconfig", text(&kubeconfig), "--data-dir", text(&folder)];

    // Output goes through a pipe, which the limit does not touch. Its first line is Salve's process id.
    let script = r#"trap '' XFSZ; { sh -c 'echo $$; exec "$@"' sh "$@"; echo "exit $?"; } 2>&1 | cat"#;
    let mut limited = Command::new("sh");
    limited.args(["-c", script, "sh"]).arg(command().get_program()).args(arguments);
    let mut salve = Server::start("salve", limited);
    salve.wait_ready();
    wait_for_status(&cluster, MHC, "machines/workers", json!({"currentHealthy": 5}));
    let id = salve.process.stdout().lines().next().unwrap().to_owned();
    assert!(Command::new("prlimit").args(["--fsize=0", "--pid", &id]).status().unwrap().success());

    cluster.break_node("workers-0");
    salve.process.wait();
    let log = salve.process.stdout();
    assert!(log.contains("File too large") && log.ends_with("exit 1\n"), "{log}");
    wait_for_deleted(&pool, &[]);

    let mut unlimited = command();
    unlimited.args(arguments);
    let mut salve = Server::start("salve", unlimited);
    wait_for_deleted(&pool, &["workers-0"]);
    salve.stop();
    crate::support::salve(&["replay", "--data-dir", text(&folder)]).success();
}
