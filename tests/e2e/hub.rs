//! The planner on NATS, where it must not start, how it is brought back, and its standby.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use salve_lab::{Nats, scratch, wait_until, write_file};

use crate::support::{Server, command, run, salve, text};

fn planner(nats: &Nats, data_dir: &str) -> Command {
    let mut planner = command();
    planner.args(["planner", "--nats", &nats.url(), "--data-dir", data_dir]);
    planner
}

fn lead(mut planner: Command, flags: &[&str]) {
    planner.args(flags);
    let mut server = Server::start("planner", planner);
    server.wait_ready();
    assert_eq!(server.metric("salve_leader"), Some(1.0));
    server.stop();
}

#[track_caller]
fn assert_refuses(mut planner: Command, code: i32, cause: &str) {
    planner.args(["--listen", "127.0.0.1:0"]);
    let output = run(planner);
    assert!(output.code == code && output.stderr.contains(cause), "{output:?}");
}

#[test]
fn a_server_with_a_broken_fence_is_refused() {
    assert_refuses(planner(&Nats::old(), text(&scratch())), 2, "needs 2.10 or newer");
}

#[test]
fn a_backup_restores_a_lost_stream_and_the_folder_that_went_further_is_a_fork() {
    let (nats, original, restored, files) = (Nats::single(), scratch(), scratch(), scratch());
    let (original, restored, backup) = (text(&original), text(&restored), files.path().join("backup.jsonl"));
    lead(planner(&nats, original), &[]);
    std::fs::write(&backup, salve(&["journal", "export", "--data-dir", original]).success().stdout).unwrap();
    lead(planner(&nats, original), &[]);

    let nats = Nats::single();
    salve(&["journal", "import", "-f", text(&backup), "--data-dir", restored]).success();
    assert_refuses(planner(&nats, restored), 1, "the stream has 0 entries");
    lead(planner(&nats, restored), &["--seed-stream"]);
    assert_refuses(planner(&nats, original), 1, "differ at or before record");
    salve(&["replay", "--data-dir", restored]).success();
}

/// Hands one connection to each server in turn, as a load balancer may. Returns its URL.
fn balancer(servers: [&Server; 3]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let addresses = servers.map(|server| server.url.trim_start_matches("http://").to_owned());
    thread::spawn(move || {
        for address in addresses {
            let (near, far) = (listener.accept().unwrap().0, TcpStream::connect(address).unwrap());
            for (mut from, mut to) in [(near.try_clone().unwrap(), far.try_clone().unwrap()), (far, near)] {
                thread::spawn(move || {
                    io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Write))
                });
            }
        }
    });
    url
}

#[test]
fn a_request_that_reaches_a_standby_is_tried_again_and_recorded_once() {
    let (nats, folders, files) = (Nats::single(), [scratch(), scratch()], scratch());
    let secret = "a-secret-for-the-lab-only";
    let tokens = write_file(&files, "tokens", format!("on-call write {secret}\n"));
    let [leader, standby] = folders.each_ref().map(|folder| {
        let mut command = planner(&nats, text(folder));
        command.args(["--tokens", text(&tokens)]);
        let mut server = Server::start("planner", command);
        server.token = Some(secret.into());
        server.wait_ready();
        server
    });
    let refused = standby.ask(&["pause", "--all", "--reason", "to the standby"]);
    assert!(refused.code == 1 && refused.stderr.contains("not the leader"), "{refused:?}");

    let url = balancer([&standby, &standby, &leader]);
    salve(&["pause", "--all", "--reason", "to either", "--server", &url, "--token", secret]).success();
    wait_until("the standby to know", || standby.ask(&["status"]).success().stdout.contains("to either"));
    let export = leader.ask(&["journal", "export"]).success().stdout;
    assert_eq!(["to either", "to the standby"].map(|reason| export.matches(reason).count()), [1, 0]);
}
