//! Replay, explain and the past state.

use salve_engine::status::TargetState;
use salve_proto::wire::{Input, Mode, Output, Record};
use salve_proto::{Guard, OutcomeKind, Span, Timestamp, Verdict};

use super::fixture::{ID, Rig, START};
use crate::batch::Draft;
use crate::{Batch, Error, GuardState, History, Log, MemoryLog, Recorded, Replay, ReplayOptions, replay};

/// The same journal with a sound chain, as other code would have written it.
fn rewritten(log: &MemoryLog, change: impl Fn(&mut Batch)) -> MemoryLog {
    let mut copy = MemoryLog::new(ID);
    for entry in log.entries() {
        let (mut batch, mut draft) = (Batch::decode(entry).unwrap(), Draft::new());
        change(&mut batch);
        for (seq, record) in batch.numbered() {
            draft.push(seq, record).unwrap();
        }
        draft.header = batch.header;
        copy.append(&draft.entry(&copy.head(), batch.at).unwrap().0, &[]).unwrap();
    }
    copy
}

fn edit_rulings(batch: &mut Batch, edit: impl Fn(&mut salve_proto::wire::Ruling)) {
    for record in &mut batch.records {
        if let Record::Output(Output::Ruling(ruling)) = record {
            edit(ruling);
        }
    }
}

/// Cites other evidence, which changes nothing that follows.
fn alter(batch: &mut Batch) {
    edit_rulings(batch, |ruling| ruling.evidence = vec![4_242_424]);
}

fn replayed(log: &MemoryLog, options: ReplayOptions) -> Replay {
    replay(log, &options, &mut |_, _| ()).unwrap()
}

fn two_incidents() -> (Rig<MemoryLog>, Timestamp) {
    let mut rig = Rig::in_memory();
    rig.incident("n1");
    let between = rig.now;
    rig.incident("n2");
    (rig, between)
}

#[test]
fn replay_reproduces_every_decision_and_reports_its_progress() {
    let (rig, _) = two_incidents();
    let mut last = (0, 0);
    let replay =
        replay(&rig.log, &ReplayOptions::default(), &mut |done, total| last = (done, total)).unwrap();
    let records = rig.log.head().seq;
    assert_eq!((replay.difference, replay.records, last), (None, records, (records, records)));
    assert_eq!((replay.decisions as usize, rig.reboots().len()), (rig.decisions.len(), 2));
}

#[test]
fn replay_names_the_first_record_that_differs_within_its_range() {
    let (rig, between) = two_incidents();
    let log = rewritten(&rig.log, alter);
    let first = replayed(&log, ReplayOptions::default()).difference.unwrap();
    assert_eq!((first.seq, first.other_rules), (rig.reboots()[0].seq, None));
    assert!(first.recorded.unwrap().to_string().contains("4242424"));

    let later = replayed(&log, ReplayOptions { from: Some(between), ..Default::default() });
    assert_eq!(later.difference.unwrap().seq, rig.reboots()[1].seq);
    let early = replayed(&log, ReplayOptions { to: Some(START + Span::minutes(4)), ..Default::default() });
    assert!(early.difference.is_none() && early.records > 0);
}

#[test]
fn replay_finds_a_decision_that_was_never_recorded() {
    let mut rig = Rig::in_memory();
    rig.set_ready("n1", false);
    rig.pass(300);
    let log = rewritten(&rig.log, |batch| batch.records.retain(|record| matches!(record, Record::Input(_))));
    let difference = replayed(&log, ReplayOptions::default()).difference.unwrap();
    assert!(difference.recorded.is_none() && difference.replayed.is_some());
}

#[test]
fn replay_of_one_cluster_passes_over_the_others_but_not_a_misspelling() {
    let (mut rig, _) = two_incidents();
    rig.core.receive_events(&"us".into(), super::fixture::Watcher::new().list(1, rig.now), rig.now);
    rig.step();
    let log = rewritten(&rig.log, alter);
    let of = |cluster: &str| {
        replay(&log, &ReplayOptions { cluster: Some(cluster.into()), ..Default::default() }, &mut |_, _| ())
    };
    assert!(of("eu").unwrap().difference.is_some());
    assert!(of("us").unwrap().difference.is_none());
    assert!(matches!(of("ue"), Err(Error::Unusable(_))));
}

#[test]
fn a_difference_under_other_rules_names_their_release_and_hides_no_other() {
    let (rig, between) = two_incidents();
    let under_old_rules = |until: Timestamp| {
        rewritten(&rig.log, |batch| {
            alter(batch);
            if batch.at <= until {
                (batch.header.rules, batch.header.release) = (0, "0.0.9".into());
            }
        })
    };
    let excused = replayed(&under_old_rules(rig.now), ReplayOptions::default()).difference.unwrap();
    assert_eq!(excused.other_rules.as_deref(), Some("0.0.9"));
    let real = replayed(&under_old_rules(between), ReplayOptions::default()).difference.unwrap();
    assert_eq!((real.seq, real.other_rules), (rig.reboots()[1].seq, None));
}

#[test]
fn new_wording_is_counted_apart_and_hides_no_real_difference() {
    let (rig, between) = two_incidents();
    let reworded = |altered_after: Timestamp| {
        let log = rewritten(&rig.log, |batch| {
            edit_rulings(batch, |ruling| ruling.message = "Reworded.".into());
            if batch.at > altered_after {
                alter(batch);
            }
        });
        replayed(&log, ReplayOptions::default())
    };
    let counts = |replay: &Replay| {
        Vec::from_iter(replay.stretches.iter().map(|it| (it.result, it.different, it.reworded)))
    };
    let decisions = rig.decisions.len() as u64;
    assert_eq!(counts(&reworded(rig.now)), [(crate::StretchResult::Reproduced, 0, decisions)]);
    assert_eq!(reworded(rig.now).difference, None);
    assert_eq!(counts(&reworded(between)), [(crate::StretchResult::Different, decisions / 2, decisions / 2)]);
    assert_eq!(reworded(between).difference.unwrap().seq, rig.reboots()[1].seq);
}

#[test]
fn other_rules_do_not_excuse_what_no_release_records() {
    let (rig, _) = two_incidents();
    let edits: [fn(&mut salve_proto::wire::Ruling); 2] = [
        |ruling| ruling.id = uuid::Uuid::nil(),
        |ruling| {
            if let Some(check) = ruling.checks.first_mut() {
                check.passed = false
            }
        },
    ];
    for edit in edits {
        let log = rewritten(&rig.log, |batch| {
            batch.header.rules = 0;
            edit_rulings(batch, edit);
        });
        let difference = replayed(&log, ReplayOptions::default()).difference.unwrap();
        assert_eq!((difference.seq, difference.other_rules), (rig.reboots()[0].seq, None));
    }
}

/// The old release's planner remembered something that today's rules do not derive from its records.
#[test]
fn replay_and_standbys_go_on_from_what_the_leader_remembered_when_the_rules_changed() {
    let mut rig = Rig::in_memory();
    rig.set_ready("n1", false);
    rig.pass(20);
    rig.log = rewritten(&rig.log, |batch| batch.header.rules = 0);
    let mut fold = crate::fold::Fold::new(rig.log.id());
    for entry in rig.log.entries() {
        fold.follow(entry, &Batch::decode(entry).unwrap()).unwrap();
    }
    fold.engine.apply(1, rig.now, &Record::Input(super::service::pause(salve_proto::wire::Reach::Fleet)));
    let old_head = rig.log.head();
    rig.log.save_snapshot(&old_head, &fold.freeze().unwrap().into_bytes().unwrap()).unwrap();

    rig.restart();
    rig.pass(310);
    assert_eq!(rig.decisions.last().unwrap().guard, Some(salve_proto::Guard::Paused));
    let replay = replayed(&rig.log, ReplayOptions::default());
    let stretches = replay.stretches.iter().map(|it| (it.last_seq, it.rules, it.result));
    let reproduced = crate::StretchResult::Reproduced;
    assert_eq!(
        Vec::from_iter(stretches),
        [(old_head.seq, 0, reproduced), (rig.log.head().seq, salve_engine::RULES, reproduced)]
    );
    let mut standby = crate::Core::new(rig.log.id());
    for entry in rig.log.entries() {
        standby.follow(entry).unwrap();
    }
    assert!(standby.engine().snapshot().unwrap() == rig.core.engine().snapshot().unwrap());

    rig.restart();
    let records = rig.log.entries().iter().flat_map(|entry| Batch::decode(entry).unwrap().records);
    assert_eq!(records.filter(|record| matches!(record, Record::Input(Input::Rules(_)))).count(), 1);
}

#[test]
fn explain_gives_the_evidence_the_guards_and_what_came_of_the_command() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    rig.checkpoint();
    rig.incident("n2");
    let act = rig.reboots()[0].clone();
    for query in ["n1", "node/n1", "uid-n1", &act.incident.to_string()] {
        let [explained] = &history.explain(query, Some("eu")).unwrap()[..] else { panic!("{query}") };
        assert_eq!(
            (explained.decision.as_ref().unwrap().verdict, &explained.timeline[0]),
            (Verdict::Resolve, &act)
        );
        assert!(
            explained
                .evidence
                .iter()
                .any(|it| it.time == START && it.summary.starts_with("Node n1: Ready=False"))
        );
        assert!(
            !explained.guards.is_empty() && explained.guards.iter().all(|it| it.state == GuardState::Passed)
        );
        assert_eq!(explained.commands[0].outcome.as_ref().unwrap().result, OutcomeKind::Done);
    }
    assert_eq!(history.explain(&act.id.to_string(), None).unwrap()[0].decision, Some(act));
    for (query, cluster) in [("n99", None), ("pod/n1", None), ("n1", Some("us")), ("", None)] {
        assert_eq!(history.explain(query, cluster).unwrap(), []);
    }
}

#[test]
fn explain_says_how_a_target_stands_with_no_decision_or_only_an_old_one() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    let failed = rig.now;
    for (name, has_decision) in [("n1", true), ("n2", false)] {
        rig.set_ready(name, false);
        let explained = history.explain(name, None).unwrap().remove(0);
        let (now, latest) = (&explained.now, explained.evidence.last().unwrap());
        assert_eq!((now.state, now.next_check), (TargetState::Pending, Some(failed + Span::seconds(300))));
        assert!(latest.time == failed && latest.summary.contains("Ready=False"), "{latest:?}");
        assert_eq!(
            (explained.decision.is_some(), explained.target.uid),
            (has_decision, format!("uid-{name}"))
        );
    }
}

#[test]
fn explain_says_why_not() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    for name in ["n1", "n2", "n3"] {
        rig.set_ready(name, false);
    }
    rig.pass(300);
    let explained = history.explain("n3", None).unwrap().remove(0);
    let check = |guard| explained.guards.iter().find(|check| check.guard == guard).unwrap();
    assert_eq!(
        (check(Guard::ShortCircuit).state, check(Guard::ShortCircuit).numbers["limit"]),
        (GuardState::Held, 2)
    );
    assert_eq!(
        (check(Guard::Paused).state, check(Guard::Rate).state),
        (GuardState::Passed, GuardState::NotReached)
    );
    assert!(explained.commands.is_empty());
}

#[test]
fn explain_and_the_past_state_read_only_the_segments_that_they_need() {
    let (mut rig, _, dir) = Rig::on_disk(Mode::Enforce);
    rig.checkpoint();
    let second = rig.log.reader().snapshots()[0].seq;
    rig.incident("n1");
    rig.checkpoint();
    let began = rig.now;
    rig.incident("n2");
    std::fs::write(dir.path().join(format!("segments/{second:020}/db")), "ruined").unwrap();

    let history = History::open(dir.path()).unwrap();
    assert_eq!(history.explain("n2", None).unwrap().len(), 1);
    let open_at =
        |seconds| history.engine_at(Some(began + Span::seconds(seconds))).unwrap().0.incidents().count();
    assert_eq!([open_at(299), open_at(300), open_at(900)], [0, 1, 0]);
    assert!(history.explain("n1", None).unwrap_err().is_damage());
    assert!(history.replay(&ReplayOptions::default(), &mut |_, _| ()).unwrap_err().is_damage());
}

#[test]
fn a_time_before_the_journal_is_refused() {
    let (_rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    assert!(matches!(history.engine_at(Some(START - Span::seconds(1))), Err(Error::BeforeHistory { .. })));
}
