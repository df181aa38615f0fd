//! `salve demo`, in the terminal and in the browser.

use std::collections::BTreeSet;

use salve_lab::{Value, json, repository, scratch, wait_for, wait_until, write_file};

use super::browser::Browser;
use crate::cli::assert_shows;
use crate::support::{Server, command, salve, text};

#[test]
fn the_demo_prints_decisions_replays_them_and_serves_its_console() {
    let (folder, mut demo) = (scratch(), command());
    demo.args(["demo", "--keep-serving", "-o", "json", "--data-dir", text(&folder)]);
    let mut demo = Server::start("demo", demo);
    let said =
        wait_for("the script to end", || Some(demo.process.stderr()).filter(|said| said.contains("Ctrl-C")));
    assert_shows(&said, &["simulated", "no difference"]);
    let printed: Vec<Value> = demo.process.stdout().lines().filter_map(|line| line.parse().ok()).collect();
    assert_eq!(printed, demo.decisions()[..printed.len()]);
    let all = |pointer| {
        BTreeSet::from_iter(printed.iter().filter_map(|decision| decision.pointer(pointer)?.as_str()))
    };
    assert_eq!(all("/verdict"), ["act", "escalate", "hold", "resolve"].into());
    assert!(
        all("/target/kind").is_superset(&["Machine", "Pod", "ProcessGroup"].into()),
        "{:?}",
        all("/target/kind")
    );

    let browser = Browser::start();
    browser.open(said.split_whitespace().last().unwrap());
    browser.wait_for_text("#identity", "simulated fleet");
    browser.wait_for_text("#clusters", "us-1");
    browser.wait_for_text("#incidents", "bad-rollout");
    browser.wait_for_text("#plot .legend", "repairs begun");
    assert!(!browser.texts("#plot .bars .active").is_empty());
    if std::env::var_os("SALVE_UPDATE").is_some() {
        browser.save_screenshot(&repository().join("docs/console.png"));
    }
    let held = demo.matching(json!({"guard": "database", "target": {"kind": "Machine"}})).pop().unwrap();
    let incident = format!("incident={}", held["incident"].as_str().unwrap());
    let views = [
        (incident.as_str(), "#timeline", "held: database"),
        ("view=databases", "#databases", "fault domain"),
        ("cluster=eu-1&target=orders-rs0", "#members", "the primary"),
        ("nonsense", "main", "Nothing at this address"),
        ("cluster=us-1", "#map", "held: short-circuit"),
        ("view=limits", "#pools", "tripped"),
        ("view=journal&verdict=escalate", "#decisions", "bad-rollout"),
        ("find=workers-8", "#found", "eu-1"),
        ("view=nonsense", "main", "Nothing at this address"),
        ("view=incidents", "#incidents", "needs approval"),
    ];
    browser.become_a_dark_phone();
    for (address, part, words) in views {
        browser.open(&format!("{}/#{address}", demo.url));
        browser.wait_for_text(part, words);
        assert_eq!(browser.run("return document.documentElement.scrollWidth", json!([])), 390, "{address}");
        let shown = browser.texts("main").concat();
        assert!(
            ["`", "inFlight", "undefined", "null", "Z."].iter().all(|raw| !shown.contains(raw)),
            "{shown}"
        );
    }
    assert_eq!(browser.errors(), json!([]));
    browser.click("#incidents [data-route=approve]");
    browser.type_into("#ask input", "trying it out\n");
    wait_until("the approved step", || {
        !demo.matching(json!({"verdict": "act", "actor": "visitor"})).is_empty()
    });

    let stopped = &demo.matching(json!({"verdict": "escalate", "finding": "startup-timeout"}))[0];
    browser.open(&format!("{}/#incident={}", demo.url, stopped["incident"].as_str().unwrap()));
    browser.click("#now [data-route=reset]");
    browser.type_into("#ask input", "the image is mended\n");
    browser.wait_for_text("#timeline", "visitor reset the failed repairs");
    demo.wait_for_decision(json!({"verdict": "act", "incident": stopped["incident"]}));
    demo.stop();
    let read = |more: &[&str]| {
        salve(&[&["decisions", "-o", "json", "--data-dir", text(&folder)], more].concat()).json_lines()
    };
    let (holds, latest) = (read(&["--verdict", "hold"]), read(&["--verdict", "hold", "--last", "7"]));
    assert_eq!(latest, holds[holds.len() - 7..]);
    salve(&["replay", "--data-dir", text(&folder)]).success();
}

#[test]
fn the_demo_stays_out_of_a_folder_in_use() {
    let folder = scratch();
    write_file(&folder, "head", "");
    assert_eq!(salve(&["demo", "--listen", "127.0.0.1:0", "--data-dir", text(&folder)]).code, 2);
}

#[test]
fn the_story_fits_a_terminal_and_ends_with_a_summary_and_the_replay() {
    let folder = scratch();
    let told = salve(&["demo", "--listen", "127.0.0.1:0", "--data-dir", text(&folder)]).success().stdout;
    assert!(told.lines().count() <= 50 && told.lines().all(|line| line.chars().count() <= 80), "{told}");
    let words = Vec::from_iter(told.split_whitespace()).join(" ");
    let (story, ending) = words.split_once("repairs succeeded").expect("a summary");
    assert_shows(
        story,
        &["Replacing it.", "short circuit has tripped", "votes that an election needs", "campaign"],
    );
    assert!(!story.contains("reclaim policy"), "{told}");
    assert_shows(ending, &["no difference"]);

    // The story's step-down only makes way for a repair.
    let report = salve(&["report", "-o", "json", "--data-dir", text(&folder)]).json_lines().remove(0);
    assert_eq!(report["repairs"]["succeeded"], report["incidents"]["repaired"], "{report}");
}
