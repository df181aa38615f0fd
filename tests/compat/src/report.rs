//! Reports on the first release's journals, and on those of the transcripts.

use std::collections::BTreeSet;

use salve_planner::figures::Report;
use salve_planner::{Batch, History};
use salve_proto::wire::{Ending, Note, Output, Record};
use salve_proto::{Span, Timestamp};
use salve_transcripts::Transcript;
use serde_json::{Value, json};

use crate::corpus::{Export, Folder};

fn report(history: &History, since: Option<Timestamp>, until: Option<Timestamp>) -> Report {
    history.report(since, until, &mut |_, _| ()).unwrap()
}

fn history_of(export: &Export) -> History {
    History::from_export(&export.bytes()[..]).unwrap()
}

/// Without the engine: how often this ending follows a disruptive command that was not turned down.
fn endings_in(batches: &[Batch], wanted: Ending) -> u64 {
    let (mut sent, mut count) = (Vec::<salve_proto::wire::Command>::new(), 0);
    let mut has_run = BTreeSet::new();
    for record in batches.iter().flat_map(|batch| &batch.records) {
        match (record, record.result()) {
            (Record::Output(Output::Ruling(ruling)), _) => {
                sent.extend(ruling.command().filter(|command| !command.restorative).cloned());
            }
            (Record::Output(Output::Note(Note::Ended { subject, ending })), _) => {
                count += u64::from(*ending == wanted && sent.iter().any(|it| it.target == *subject));
                sent.retain(|command| command.target != *subject);
            }
            (_, Some(result)) if !["refused", "failed"].contains(&result.outcome.as_str()) => {
                has_run.extend((result.outcome.as_str() != "unknown").then_some(result.id));
            }
            (_, Some(result)) => sent.retain(|it| it.id != result.id || has_run.contains(&it.id)),
            _ => {}
        }
    }
    count
}

#[test]
fn every_export_has_the_repairs_that_its_records_show_and_two_halves_make_the_whole() {
    let (mut succeeded, mut timed) = (0, 0);
    for export in Export::all() {
        let (history, name) = (history_of(&export), &export.name);
        let whole = report(&history, None, None);
        assert_eq!(whole.is_cut_short, name.contains("-trimmed"), "{name}");
        let repairs = whole.repairs.endings;
        if !whole.is_cut_short {
            let shown = [Ending::Helped, Ending::Failed].map(|it| endings_in(&export.contents().1, it));
            assert_eq!([repairs.succeeded, repairs.failed], shown, "{name}");
        }
        assert_eq!(
            whole.timeline.iter().map(|it| it.endings.total()).sum::<u64>(),
            repairs.total(),
            "{name}"
        );

        let middle = whole.from + Span::from_millis((whole.to - whole.from).millis() / 2);
        let halves = [(None, Some(middle)), (Some(middle + Span::from_millis(1)), None)];
        let [first, second] = halves.map(|(since, until)| report(&history, since, until));
        let counts = |it: &Report| {
            let (repairs, incidents) = (it.repairs.endings, &it.incidents);
            [repairs.succeeded, repairs.failed, incidents.fates.repaired, it.overrides.total]
        };
        let sums: [u64; 4] = std::array::from_fn(|index| counts(&first)[index] + counts(&second)[index]);
        assert_eq!(sums, counts(&whole), "{name}");
        (succeeded, timed) = (succeeded + repairs.succeeded, timed + whole.time_to_repair.count);
    }
    assert!(succeeded > 50 && timed > succeeded / 2, "{succeeded} succeeded, and {timed} were timed");
}

#[test]
fn a_folder_gives_the_same_report_as_its_export() {
    let exports = Export::all();
    for folder in Folder::all() {
        let (copy, export) = (folder.unpack(), exports.iter().find(|it| it.name == folder.name).unwrap());
        let both = [History::open(copy.path()).unwrap(), history_of(export)];
        let [from_folder, from_export] = both.map(|history| json!(report(&history, None, None)));
        assert_eq!(from_folder, from_export, "{}", folder.name);
    }
}

#[test]
fn a_period_that_begins_before_the_kept_history_is_cut_short() {
    let export = Export::all().into_iter().find(|export| export.name == "sim-16-trimmed").unwrap();
    let history = history_of(&export);
    let found = report(&history, Some(Timestamp::from_seconds(1)), None);
    assert_eq!(json!(found), json!(report(&history, None, None)));
    let error = history.report(None, Some(Timestamp::from_seconds(1)), &mut |_, _| ()).unwrap_err();
    assert!(error.to_string().contains("before the kept history"), "{error}");
}

fn of_transcript(name: &str) -> Value {
    let run = Transcript::all().unwrap().into_iter().find(|it| it.name == name).unwrap().run().unwrap();
    json!(salve_planner::report(&run.journal, None, None, &mut |_, _| ()).unwrap())
}

#[track_caller]
fn assert_has(report: &Value, expected: Value) {
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(report.pointer(pointer), Some(value), "{pointer} in {report}");
    }
}

#[test]
fn holds_are_followed_to_their_end_and_an_override_has_a_name() {
    let expected = json!({
        "/incidents": {"opened": 5, "escalated": 0, "repaired": 1, "repairFailed": 1, "recovered": 1, "removed": 1,
            "closed": 0, "open": 1},
        "/repairs/succeeded": 1,
        "/repairs/failed": 1,
        "/timeToDetect/medianSeconds": 600,
        "/timeToRepair/count": 1,
        "/timeToRepair/maxSeconds": 480,
        "/guards": [{"guard": "paused", "held": 4, "repaired": 0, "repairFailed": 1, "recovered": 1, "removed": 1,
            "closed": 0, "open": 1}],
        "/repeatOffenders/0/target/name": "workers-1",
        "/repeatOffenders/0/incidents": 2,
        "/overrides/total": 1,
        "/overrides/items/0/guards": ["paused"],
        "/observed/whileHeld": 0,
    });
    assert_has(&of_transcript("report::resolutions"), expected);
}

#[test]
fn observe_mode_is_compared_with_what_else_happened() {
    let found = of_transcript("report::beside_the_stock_controller");
    let expected = json!({
        "/observed/both": 1, "/observed/onlySalve": 1, "/observed/beforeTimeout": 1, "/observed/whileHeld": 1,
        "/observed/differences/items/2/guard": "short-circuit",
        "/repairs/byAction": [],
    });
    assert_has(&found, expected);
    let listed = found["observed"]["differences"]["items"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(listed.map(|it| &it["target"]["name"])),
        ["workers-1", "workers-2", "workers-4"]
    );
}

#[test]
fn a_request_to_a_remediator_is_an_act_too_and_counts_once_with_the_deletion_that_follows() {
    let expected =
        json!({"/observed/both": 1, "/observed/beforeTimeout": 1, "/observed/differences/total": 1});
    assert_has(&of_transcript("report::beside_a_remediator"), expected);
}

#[test]
fn the_gate_s_answers_are_counted_once_and_planned_work_is_no_repair() {
    let sum = |name: &str, field: &str| -> u64 {
        of_transcript(name)["gate"].as_array().unwrap().iter().map(|it| it[field].as_u64().unwrap()).sum()
    };
    assert_eq!(sum("gate::a_refusal_is_recorded_once_and_dropped_when_nobody_asks", "refused"), 1);
    let observing = "gate::dry_runs_reserve_nothing_and_observing_records_refusals";
    assert_eq!(sum(observing, "wouldRefuse"), 1);
    let campaign = of_transcript("campaigns::failures");
    assert!(campaign["maintenance"]["failed"].as_u64() > Some(0), "{campaign}");
    assert_has(&campaign, json!({"/repairs/failed": 0}));
}
