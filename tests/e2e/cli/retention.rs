//! Bounding the journal.

use std::path::Path;

use salve_lab::{Value, scratch, wait_until, write_file};

use super::five_workers;
use crate::support::{Salve, salve, text};

/// The first and last record of an export that verifies and replays.
fn checked(export: &Path) -> (u64, u64) {
    salve(&["replay", "-f", text(&export)]).success();
    let verified = salve(&["journal", "verify", "-f", text(&export), "-o", "json"]).success().json_lines();
    let number = |value: &Value| value.as_u64().unwrap();
    (number(&verified[0]["firstSeq"]), number(&verified[0]["head"]["seq"]))
}

#[test]
fn what_is_archived_and_what_is_kept_make_up_the_whole_history() {
    let (cluster, _pool) = five_workers();
    cluster.break_node("workers-0");
    for (limit, value) in [("--retain-age", "1s"), ("--retain-size", "32KiB")] {
        let (archive, folder) = (scratch(), scratch());
        let setup = Salve::on(&cluster).mode("approve").tokens().arg(limit).arg(value);
        let mut service = setup.arg("--archive").arg(text(&archive)).start();
        let explain = |service: &Salve| service.ask(&["explain", "workers-0"]).stdout;
        wait_until("the hold", || explain(&service).contains("salve approve"));
        wait_until("the hold's record to be dropped", || {
            for verb in ["pause", "resume"] {
                service.ask(&[verb, "workers-4", "--reason", &"filler ".repeat(100)]).success();
            }
            // A read may fail if its records are dropped under it.
            let listed = service.ask(&["decisions", "--guard", "approval"]);
            listed.code == 0 && listed.stdout.is_empty()
        });
        wait_until("the hold to be explained still", || {
            explain(&service).contains("needs a person's approval")
        });
        cluster.break_node("workers-1");
        wait_until("a later hold", || {
            service.ask(&["explain", "workers-1"]).stdout.contains("salve approve")
        });
        service.stop_and_replay();
        cluster.heal_node("workers-1");

        let kept = write_file(&folder, "kept.jsonl", service.read(&["journal", "export"]).success().stdout);
        let files = std::fs::read_dir(&archive).unwrap().map(|entry| entry.unwrap().path());
        let archived = files.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl"));
        let mut stretches: Vec<_> = archived.map(|path| checked(&path)).collect();
        stretches.sort_unstable();
        let (first_kept, _) = checked(&kept);
        // A stop may fall between archiving a stretch and dropping it.
        stretches.retain(|(first, _)| *first < first_kept);
        let next = stretches.iter().try_fold(1, |next, (first, last)| (*first == next).then_some(last + 1));
        assert!(first_kept > 1 && next == Some(first_kept), "{limit}: {stretches:?}, then {first_kept}");
        assert_eq!(service.read(&["replay", "--from", "2001-01-01T00:00:00Z"]).code, 2);
    }
}
