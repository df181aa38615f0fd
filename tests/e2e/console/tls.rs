//! The planner with a certificate of its own.

use std::fs;
use std::net::TcpStream;

use salve_lab::{Authority, Nats, http, json, scratch, wait_until, write_file};

use crate::cli::assert_shows;
use crate::support::{Server, chart, command, run, salve, text};

#[test]
fn it_serves_tls_only_and_takes_up_a_renewed_certificate() {
    let (nats, folder, files) = (Nats::single(), scratch(), scratch());
    let (first, second) = (Authority::new(), Authority::new());
    let (old, new) = (first.issue("planner"), second.issue("planner"));
    let as_notepad_saves =
        |path| format!("\u{feff}{}", fs::read_to_string(path).unwrap().replace('\n', " \r\n"));
    let chain = write_file(&files, "tls.crt", as_notepad_saves(&old.certificate));
    let key = write_file(&files, "tls.key", as_notepad_saves(&old.key));
    let planner = |key| {
        let mut planner = command();
        planner.args(["planner", "--nats", &nats.url(), "--data-dir", text(&folder)]);
        planner.args(["--tls-cert", text(&chain), "--tls-key", key]);
        planner
    };
    for (key, cause) in [(&new.key, "no certificate and its key"), (&chain, "no unencrypted private key")] {
        let mut wrong = planner(text(key));
        wrong.args(["--listen", "127.0.0.1:0"]);
        let refused = run(wrong);
        assert!(refused.code == 2 && refused.stderr.contains(cause), "{refused:?}");
    }

    let mut server = Server::start("planner", planner(text(&key)));
    let log = |server: &Server| server.process.log();
    wait_until("it to lead", || log(&server).contains("leading"));
    assert!(http::get(&format!("{}/healthz", server.url)).is_none(), "it answers no plain HTTP");
    let _never_shakes_hands = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    server.url = server.url.replace("http:", "https:");
    let status =
        |authority: &Authority| server.ask(&["status", "--server-ca", text(&authority.certificate())]);
    assert_shows(&status(&first).success().stdout, &["No cluster has reported"]);
    assert_shows(&status(&second).stderr, &["certificate"]);
    let plain = salve(&["status", "--server", &server.url.replace("https:", "http:")]);
    assert_shows(&plain.stderr, &["use https://"]);

    fs::copy(&new.certificate, &chain).unwrap();
    status(&first).success();
    assert_shows(&log(&server), &["keeps its last certificate"]);
    fs::copy(&new.key, &key).unwrap();
    status(&second).success();
    server.stop();
}

#[test]
fn the_chart_gives_the_planner_its_certificate_and_probes_it_over_tls() {
    let rendered =
        |planner| chart::helm(&["template", "salve"], &json!({"planner": planner})).success().stdout;
    let with_tls = rendered(json!({"tlsSecret": "console-tls"}));
    assert_shows(
        &with_tls,
        &["--tls-cert=/etc/salve/tls/tls.crt", "mountPath: /etc/salve/tls,", "console-tls"],
    );
    assert_eq!(with_tls.matches("scheme: HTTPS").count(), 3);
    assert!(!rendered(json!({})).contains("scheme:"));
}
