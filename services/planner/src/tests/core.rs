use salve_proto::wire::Vocabulary;
use salve_proto::wire::{Input, Mode, Order, Record};
use salve_proto::{Name, OutcomeKind, Span};

use super::fixture::{EU, ID, Rig, START, Watcher, node, opening};
use crate::service::write_behind;
use crate::{
    Batch, Core, Entry, Error, Key, Log, MemoryLog, Position, Recorded, ReplayOptions, plan, replay,
};

fn inputs(log: &MemoryLog) -> Vec<Input> {
    let records = log.entries().iter().flat_map(|entry| Batch::decode(entry).unwrap().records);
    records.filter_map(|record| if let Record::Input(input) = record { Some(input) } else { None }).collect()
}

fn events_recorded(log: &MemoryLog) -> usize {
    inputs(log).iter().filter(|input| matches!(input, Input::Event { .. })).count()
}

fn assert_replays(log: &MemoryLog) {
    assert_eq!(replay(log, &ReplayOptions::default(), &mut |_, _| ()).unwrap().difference, None);
}

fn with_a_command() -> Rig<MemoryLog> {
    let mut rig = Rig::in_memory();
    rig.set_ready("n1", false);
    rig.pass(300);
    assert_eq!(rig.commands.len(), 1);
    rig
}

/// Takes so many entries, and then fails.
struct Failing<'a>(&'a mut MemoryLog, usize);

impl Log for Failing<'_> {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        self.1 = self.1.checked_sub(1).ok_or(Error::Stopped)?;
        self.0.append(entry, keys)
    }

    fn save_snapshot(&mut self, at: &Position, state: &[u8]) -> Result<(), Error> {
        self.0.save_snapshot(at, state)
    }
}

#[test]
fn an_idle_fleet_writes_nothing() {
    let mut rig = Rig::in_memory();
    rig.pass(600);
    let head = rig.log.head();
    rig.pass(3600);
    assert!(rig.is_fresh());
    assert_eq!(rig.log.head(), head);
}

#[test]
fn a_command_is_sent_again_until_its_result_is_committed() {
    let mut rig = with_a_command();
    rig.pass(10);
    assert_eq!(rig.commands[1], rig.commands[0]);
    rig.hello(Vocabulary::own().clone());
    rig.answer(OutcomeKind::Done);
    rig.pass(60);
    assert_eq!(rig.commands.len(), 2);
    assert_replays(&rig.log);
}

#[test]
fn a_new_leader_resends_under_the_same_id_without_a_relist() {
    let mut rig = with_a_command();
    rig.restart();
    assert!(!rig.is_fresh() && rig.commands.len() == 1);
    rig.send(Vec::new());
    let [(first, old_epoch), (second, new_epoch)] = &rig.commands[..] else { panic!("{:?}", rig.commands) };
    assert!(first == second && new_epoch > old_epoch);
    assert_eq!((rig.relists, rig.reboots().len()), (0, 1));
    assert_replays(&rig.log);
}

#[test]
fn the_epoch_rises_even_when_the_journal_was_lost() {
    let (old, mut new) = (with_a_command(), Core::new(ID));
    new.lead(Vec::new(), old.now);
    new.step(old.now, &mut MemoryLog::new(ID)).unwrap();
    assert!(new.epoch() > old.core.epoch());
}

#[test]
fn a_deposed_leader_commits_and_sends_nothing() {
    let mut rig = Rig::in_memory();
    let mut old = std::mem::replace(&mut rig.core, Core::new(ID));
    rig.restart();
    let head = rig.log.head();
    old.receive_events(&EU, rig.watcher.batch(vec![node("n1", false, START - Span::hours(1))], START), START);
    assert!(matches!(old.step(START, &mut rig.log), Err(Error::Fenced)));
    assert_eq!(rig.log.head(), head);
}

#[test]
fn only_the_commands_own_cluster_can_answer_it_and_only_once() {
    let mut rig = with_a_command();
    let result = rig.commands[0].0.result(OutcomeKind::Done, "");
    let results =
        |rig: &Rig<MemoryLog>| inputs(&rig.log).iter().filter(|it| matches!(it, Input::Result(_))).count();
    rig.core.receive_result(&"us".into(), result.clone());
    rig.step();
    assert_eq!(results(&rig), 0);
    rig.core.receive_result(&EU, result);
    rig.answer(OutcomeKind::Done);
    rig.answer(OutcomeKind::Done);
    assert_eq!(results(&rig), 1);
}

#[test]
fn a_late_refusal_does_not_free_a_slot_whose_outcome_is_unknown() {
    let mut rig = with_a_command();
    let id = rig.commands[0].0.id;
    rig.answer(OutcomeKind::Unknown);
    rig.answer(OutcomeKind::Refused);
    assert!(rig.core.engine().unresolved_command(&id).is_some());
    rig.answer(OutcomeKind::Done);
    assert!(rig.core.engine().unresolved_command(&id).is_none());
}

#[test]
fn a_repeated_batch_is_recorded_once_even_across_a_restart() {
    let mut rig = Rig::in_memory();
    let (before, batch) =
        (events_recorded(&rig.log), rig.watcher.batch(vec![node("n1", false, START)], START));
    rig.deliver(batch.clone());
    rig.deliver(batch.clone());
    rig.restart();
    rig.deliver(batch);
    assert_eq!((events_recorded(&rig.log), rig.relists), (before + 1, 0));
}

#[test]
fn a_gap_makes_the_view_stale_until_the_cluster_has_listed_again() {
    let mut rig = Rig::in_memory();
    let late_heartbeat = rig.watcher.batch(Vec::new(), START);
    let _lost = rig.watcher.batch(vec![node("n1", false, START)], START);
    rig.set_ready("n2", false);
    rig.deliver(late_heartbeat);
    assert!(!rig.is_fresh());
    assert_eq!(rig.relists, 1);
    rig.pass(10);
    assert_eq!(rig.relists, 2, "the request may have been lost");

    rig.watcher = Watcher::new();
    let list = rig.watcher.list(10, rig.now);
    rig.deliver(list);
    assert!(!rig.is_fresh());
    rig.send(Vec::new());
    assert!(rig.is_fresh());
}

#[test]
fn an_old_incarnation_never_overwrites_a_newer_one() {
    let mut rig = Rig::in_memory();
    let (mut old, mut new) = (Watcher::new(), Watcher::new());
    let (old_list, never_seen) = (old.list(10, START), Watcher::new().list(10, START - Span::seconds(1)));
    rig.deliver(old_list.clone());
    rig.deliver(new.list(10, START));
    rig.restart();
    rig.deliver(new.batch(Vec::new(), START));
    let before = events_recorded(&rig.log);
    rig.deliver(old_list);
    rig.deliver(never_seen);
    assert_eq!((events_recorded(&rig.log), rig.relists, rig.is_fresh()), (before, 0, true));

    // Only when the newer watcher has gone is the older one asked to start again.
    rig.now = START + Span::seconds(40);
    rig.deliver(old.batch(Vec::new(), rig.now));
    assert_eq!(rig.relists, 1);
}

#[test]
fn a_backlogs_old_fault_waits_for_its_recovery() {
    let mut rig = Rig::in_memory();
    let later = |seconds| START + Span::seconds(seconds);
    let backlog = [
        rig.watcher.batch(vec![node("n1", false, START)], START),
        rig.watcher.batch(Vec::new(), later(590)),
        rig.watcher.batch(vec![node("n1", true, later(595))], later(595)),
        rig.watcher.batch(Vec::new(), later(600)),
    ];
    rig.now = later(600);
    rig.restart();
    for batch in backlog {
        rig.deliver(batch);
    }
    assert!(rig.is_fresh() && rig.reboots().is_empty());
}

#[test]
fn a_clock_that_is_far_off_never_makes_a_view_fresh() {
    for skewed in [START + Span::minutes(5), START - Span::minutes(5)] {
        let mut rig = Rig::in_memory();
        rig.restart();
        let heartbeat = rig.watcher.batch(Vec::new(), skewed);
        rig.deliver(heartbeat);
        assert!(!rig.is_fresh());
    }
}

#[test]
fn a_silent_cluster_goes_stale_alone_and_gets_no_command() {
    let mut rig = with_a_command();
    let (us, mut watcher) = (Name::new("us"), Watcher::new());
    rig.core.receive_events(&us, watcher.list(3, rig.now), rig.now);
    for _ in 0..2 {
        rig.now = rig.now + Span::seconds(30);
        rig.core.receive_events(&us, watcher.batch(Vec::new(), rig.now), rig.now);
        let committed = rig.core.step(rig.now, &mut rig.log).unwrap();
        assert!(!committed.orders.iter().any(|(_, order)| matches!(order, Order::Command { .. })));
    }
    assert_eq!(rig.core.engine().views().collect::<Vec<_>>(), [(&EU, false), (&us, true)]);
}

#[test]
fn time_never_falls_in_the_journal() {
    let mut rig = Rig::in_memory();
    rig.now = START - Span::seconds(5);
    rig.set_ready("n1", false);
    assert!(rig.log.entries().iter().all(|entry| entry.end().at == START.millis()));
}

#[test]
fn a_crash_within_a_long_list_neither_loses_nor_repeats_an_event() {
    let mut rig = Rig::in_memory();
    let before = (events_recorded(&rig.log), rig.log.entries().len());
    let list = Watcher::new().list(8_000, START);
    rig.core.receive_events(&EU, list.clone(), START);
    assert!(write_behind::step(&mut rig.core, START, &mut Failing(&mut rig.log, 1)).is_err());
    assert_eq!(rig.log.entries().len(), before.1 + 1);
    rig.restart();
    rig.deliver(list.clone());
    assert_eq!(events_recorded(&rig.log), before.0 + list.events.len());
    assert!(rig.log.entries().iter().all(|entry| entry.bytes().len() < 300 << 10));
    assert_replays(&rig.log);
}

#[test]
fn a_large_step_whose_last_write_fails_returns_nothing_to_send() {
    let mut rig = Rig::in_memory();
    rig.core.receive_events(&EU, Watcher::new().list(2100, START), START);
    assert!(write_behind::step(&mut rig.core, START, &mut Failing(&mut rig.log, 0)).is_err());
}

#[test]
fn a_follower_takes_the_very_snapshots_that_the_leader_took() {
    let mut rig = Rig::in_memory();
    rig.core.set_checkpoint_age(Span::seconds(20));
    rig.set_ready("n2", false);
    rig.incident("n1");
    rig.restart();
    rig.incident("n3");
    rig.checkpoint();
    let (mut follower, mut copy) = (Core::new(ID), MemoryLog::new(ID));
    for entry in rig.log.entries() {
        follower.copy(entry, &mut copy).unwrap();
    }
    assert!(rig.log.snapshots().len() > 3);
    for at in rig.log.snapshots() {
        assert!(copy.snapshot(&at).unwrap() == rig.log.snapshot(&at).unwrap(), "at {}", at.seq);
        let from = Some(salve_proto::Timestamp::from_millis(at.at + 1));
        let replayed = replay(&copy, &ReplayOptions { from, ..Default::default() }, &mut |_, _| ()).unwrap();
        assert_eq!(replayed.difference, None);
    }
}

#[test]
fn a_plan_dates_findings_from_the_objects_own_times() {
    let mut events = Watcher::new().list(5, START).events;
    events.insert(7, node("old", false, START - Span::minutes(6)));
    events.insert(7, node("new", false, START - Span::minutes(1)));
    let decisions = plan(opening(Mode::Observe), vec![(EU, events)], START).unwrap().decisions;
    let shown: Vec<_> =
        decisions.iter().map(|it| (it.target.name.as_str(), it.verdict.as_str(), it.dry_run)).collect();
    assert_eq!(shown, [("old", "act", true)]);
}
