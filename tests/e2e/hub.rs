//! The planner on NATS, where it must not start, how it is brought back, and its standby.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use salve_lab::{Nats, http, scratch, wait_until, write_file};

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

fn leader_with_token(mut planner: Command, files: &salve_lab::TempDir) -> Server {
    let secret = "a-secret-for-the-lab-only";
    planner.args(["--tokens", text(&write_file(files, "tokens", format!("on-call write {secret}\n")))]);
    let mut server = Server::start("planner", planner);
    server.token = Some(secret.into());
    server.wait_ready();
    server
}

#[test]
fn idle_connections_leave_room_for_probes_and_for_a_pause() {
    let (nats, folder, files) = (Nats::single(), scratch(), scratch());
    let mut server = leader_with_token(planner(&nats, text(&folder)), &files);
    let idle = Vec::from_iter(
        (0..600).map(|_| TcpStream::connect(server.url.trim_start_matches("http://")).unwrap()),
    );
    server.wait_ready();
    server.ask(&["pause", "--all", "--reason", "past the crowd"]).success();
    let open = std::fs::read_dir(format!("/proc/{}/fd", server.process.id())).unwrap().count();
    assert!((256..450).contains(&open), "{open} files are open for {} connections", idle.len());
    server.stop();
}

#[test]
fn readers_beyond_the_limit_do_not_wait_in_the_places_of_probes_and_pauses() {
    let (nats, folder, files) = (Nats::single(), scratch(), scratch());
    let mut server = leader_with_token(planner(&nats, text(&folder)), &files);
    let token = server.token.clone().unwrap();
    let ask_for_a_feed = |_| {
        let mut feed = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        write!(feed, "GET /api/v1/feed HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").unwrap();
        feed
    };
    let _feeds = Vec::from_iter((0..400).map(ask_for_a_feed));
    assert_eq!(http::get(&format!("{}/readyz", server.url)).map(|reply| reply.status), Some(200));
    server.ask(&["pause", "--all", "--reason", "past the queue"]).success();
    server.stop();
}

#[test]
fn without_nats_the_probe_and_a_pause_name_it_as_the_cause() {
    let (mut nats, folder, files) = (Nats::single(), scratch(), scratch());
    let mut server = leader_with_token(planner(&nats, text(&folder)), &files);
    nats.node(0).kill();
    let readiness = format!("{}/readyz", server.url);
    wait_until("the cause", || {
        http::get(&readiness)
            .is_some_and(|it| it.status == 503 && it.body.starts_with("no planner can lead: cannot"))
    });
    let refused = server.ask(&["pause", "--all", "--reason", "nobody leads"]);
    assert!(refused.code == 1 && refused.stderr.contains("no planner can lead"), "{refused:?}");
    nats.node(0).restart();
    server.wait_ready();
}

#[test]
fn a_feed_that_is_asked_for_beyond_the_head_is_refused_and_any_list_of_exporters_is_taken() {
    let (nats, folder) = (Nats::single(), scratch());
    let mut command = planner(&nats, text(&folder));
    command.env("OTEL_TRACES_EXPORTER", "None, console");
    let mut server = Server::start("planner", command);
    server.wait_ready();
    assert!(server.process.log().contains(r#"passes over "console""#));
    let reply = http::get(&format!("{}/api/v1/feed?after=9000", server.url)).unwrap();
    assert!(reply.status == 409 && reply.body.contains("before 9000"), "{reply:?}");
    for more in [&[][..], &["--follow"]] {
        let refused = server.ask(&[&["decisions", "--after", "9000"], more].concat());
        assert!(refused.code == 1 && refused.stderr.contains("before 9000"), "{refused:?}");
    }
}

#[test]
fn a_standby_passes_writes_to_the_leader_under_the_planners_own_permissions() {
    let permissions = salve(&["nats-config", "--cluster", "lab"]).success().stdout;
    let nats = Nats::builder().config(&permissions.replace("$SALVE_NATS_PASSWORD_", "lab-")).start();
    let (folders, files) = ([scratch(), scratch()], scratch());
    let [mut leader, standby] = folders.each_ref().map(|folder| {
        let mut command = planner(&nats, text(folder));
        command.env("SALVE_NATS_PASSWORD", "lab-PLANNER");
        leader_with_token(command, &files)
    });
    assert_eq!(standby.metric("salve_leader"), Some(0.0));
    standby.ask(&["pause", "--all", "--reason", "to the standby"]).success();
    assert!(standby.ask(&["status"]).success().stdout.contains("to the standby"));
    let export = leader.ask(&["journal", "export"]).success().stdout;
    let recorded = Vec::from_iter(export.lines().filter(|line| line.contains("to the standby")));
    assert!(matches!(recorded[..], [only] if only.contains("on-call")), "{recorded:?}");
    let again = standby.ask(&["pause", "--all", "--reason", "again"]);
    assert!(again.code == 1 && again.stderr.contains("already paused"), "{again:?}");
    let unknown = standby.ask(&["can-disrupt", "workers-0"]);
    assert!(unknown.stderr.contains("knows no Node"), "{unknown:?}");

    let secret = standby.token.as_ref().unwrap();
    write_file(&files, "tokens", format!("bridge write {secret} clusters=lab"));
    let beyond = standby.ask(&["resume", "--all", "--reason", "not its to end"]);
    assert!(beyond.code == 1 && beyond.stderr.contains("limited to the clusters lab"), "{beyond:?}");

    write_file(&files, "tokens", format!("on-call write {secret}"));
    leader.stop();
    wait_until("the standby to lead", || standby.metric("salve_leader") == Some(1.0));
    standby.ask(&["resume", "--all", "--reason", "it leads now"]).success();
}
