//! The planner on NATS, where it must not start, and how it is brought back.

use std::process::Command;

use salve_lab::{Nats, scratch};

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
