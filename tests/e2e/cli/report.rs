//! `salve report` and the time to repair, after real repairs; and tables in a narrow terminal.

use salve_lab::{Fate, json, scratch, wait_until, write_file};

use super::{assert_shows, five_workers, wait_for_hold};
use crate::console::browser::Browser;
use crate::support::{Salve, command, run, salve, text};

const REASON: &str = "<img src=x> & \"so\" on\u{1b}[2J";

#[test]
fn a_planner_its_folder_and_its_export_give_one_report_in_each_format() {
    let ((cluster, pool), folder) = (five_workers(), scratch());
    let _controller = pool.run_controller(Fate::Healthy);
    let mut service = Salve::on(&cluster).mode("enforce").tokens().start();
    service.ask(&["pause", "--all", "--reason", "rack move"]).success();
    cluster.break_node("workers-0");
    wait_for_hold(&service, "workers-0", "paused");
    service.ask(&["request", "workers-0", "--override", "paused", "--reason", REASON]).success();
    let resolved = service.wait_for_decision(json!({"verdict": "resolve", "resolution": "repaired"}));
    assert!(resolved["faultSince"].is_string(), "{resolved}");
    wait_until("the histogram", || service.metric("salve_time_to_repair_seconds_count") == Some(1.0));

    let arguments = ["report", "--since", "1h", "--until", resolved["time"].as_str().unwrap(), "-o", "json"];
    let asked = service.ask(&arguments).success().json_lines();
    let seconds = service.metric("salve_time_to_repair_seconds_sum").unwrap();
    let expected = json!({
        "repairs": {"succeeded": 1, "failed": 0},
        "timeToRepair": {"count": 1, "maxSeconds": seconds as u64},
        "overrides": {"total": 1},
    });
    assert!(asked.len() == 1 && salve_lab::contains(&asked[0], &expected), "{asked:?}");
    assert_eq!(asked[0]["overrides"]["items"][0]["reason"], REASON);
    service.stop_and_replay();
    let export = write_file(&folder, "export.jsonl", service.read(&["journal", "export"]).success().stdout);
    let from_export = |arguments: &[&str]| salve(&[arguments, &["-f", text(&export)]].concat()).success();
    assert_eq!(service.read(&arguments).success().json_lines(), asked);
    assert_eq!(from_export(&arguments).json_lines(), asked);
    let explain = ["explain", "workers-0", "-o", "json"];
    assert_eq!(from_export(&explain).stdout, service.read(&explain).success().stdout);
    assert_shows(
        &from_export(&["report"]).stdout,
        &["1 repair ended: 1 succeeded.", "on-call", r"on\u001b[2J"],
    );

    let page = write_file(&folder, "report.html", from_export(&["report", "-o", "html"]).stdout);
    let browser = Browser::start();
    browser.open(&format!("file://{}", page.display()));
    browser.wait_for_text("td", "<img src=x> & \"so\" on");
    let drawn = "return [...document.querySelectorAll('[role=img] i')].filter((bar) => bar.offsetWidth * bar.offsetHeight).length";
    assert_eq!(browser.run(drawn, json!([])), 4);
    assert_eq!(browser.errors(), json!([]));
    browser.become_a_dark_phone();
    assert_eq!(browser.run("return document.documentElement.scrollWidth", json!([])), 390);

    for arguments in [&["decisions"][..], &["report"]] {
        let mut narrow = command();
        narrow.env("COLUMNS", "60").args(arguments).arg("--data-dir").arg(service.data_dir());
        let printed = run(narrow).success().stdout;
        assert!(printed.lines().all(|line| line.chars().count() <= 60), "{printed}");
        assert_shows(&printed, &["replace-machine", "workers-0"]);
    }
}

#[test]
fn a_report_names_what_is_wrong_with_its_input() {
    let folder = scratch();
    let other = write_file(&folder, "other.json", "{}\n");
    for (arguments, cause) in [
        (&["report", "--since", "1h", "--until", "2h"][..], "--since is later than --until"),
        (&["report", "--since", "last month"], "expected an RFC 3339 time"),
        (&["report", "-f", text(&other)], "other.json: this is not the output of"),
        (&["explain", "x", "-f", text(&other)], "other.json: this is not the output of"),
    ] {
        let refused = salve(arguments);
        assert_eq!(refused.code, 2, "{refused:?}");
        assert_shows(&refused.stderr, &[cause]);
    }
}
