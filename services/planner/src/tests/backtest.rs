use salve_proto::wire::machines::{Remedy, Rung};
use salve_proto::wire::{Body, Mode, Object};
use salve_proto::{Span, Timestamp};

use super::fixture::{Rig, START, policy};
use crate::{Backtest, ChangeKind, History, ReplayOptions};

fn backtest(history: &History, from: Option<Timestamp>, policy: Object) -> Backtest {
    history.backtest(&ReplayOptions { from, ..Default::default() }, vec![policy], &mut |_, _| ()).unwrap()
}

fn changes(backtest: &Backtest) -> Vec<(ChangeKind, &str, bool)> {
    backtest.changes.iter().map(|it| (it.change, it.target.name.as_str(), it.speculative)).collect()
}

#[test]
fn a_policy_that_decides_alike_changes_nothing_from_any_starting_point() {
    for mode in [Mode::Observe, Mode::Enforce] {
        let (mut rig, history, _dir) = Rig::on_disk(mode);
        rig.incident("n1");
        rig.checkpoint();
        rig.incident("n2");
        assert_eq!(backtest(&history, None, policy(300, 2)).unchanged, 2);
        for seconds in [0, 100, 300, 310, 400, 970, 1270] {
            let result = backtest(&history, Some(START + Span::seconds(seconds)), policy(300, 3));
            assert_eq!(result.changes, [], "{mode} from {seconds}");
        }
    }
}

#[test]
fn a_longer_timeout_delays_a_repair_to_a_time_that_no_record_has() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Observe);
    rig.incident("n1");
    let result = backtest(&history, None, policy(345, 2));
    assert_eq!(changes(&result), [(ChangeKind::Delayed, "n1", false)]);
    assert_eq!(result.changes[0].backtest_at, Some(START + Span::seconds(345)));
}

#[test]
fn a_longer_timeout_delays_a_repair_that_ended_the_fault_and_drops_one_that_was_not_needed() {
    for (mode, change) in [(Mode::Enforce, ChangeKind::Delayed), (Mode::Observe, ChangeKind::Dropped)] {
        let (mut rig, history, _dir) = Rig::on_disk(mode);
        rig.incident("n1");
        let result = backtest(&history, None, policy(900, 2));
        assert_eq!(changes(&result), [(change, "n1", false)]);
        let due = (change == ChangeKind::Delayed).then_some(START + Span::seconds(900));
        assert_eq!(result.changes[0].backtest_at, due);
        assert!(result.changes[0].reason.contains("the timeout is"), "{}", result.changes[0].reason);
    }
}

#[test]
fn a_longer_timeout_that_outlasts_the_journal_delays() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Observe);
    rig.set_ready("n1", false);
    rig.pass(400);
    assert_eq!(changes(&backtest(&history, None, policy(900, 2))), [(ChangeKind::Delayed, "n1", false)]);
}

#[test]
fn a_rung_that_follows_an_added_one_in_the_same_instant_is_speculative() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.set_ready("n1", false);
    rig.pass(120);
    rig.set_ready("n1", true);
    let mut ladder = policy(60, 2);
    let Body::MachinePolicy(spec) = &mut ladder.body else { unreachable!() };
    spec.workers.insert(0, Rung { remedy: Remedy::Cordon, timeout: None });
    let result = backtest(&history, None, ladder);
    assert_eq!(changes(&result), [(ChangeKind::Added, "n1", false), (ChangeKind::Added, "n1", true)]);
    let [first, second] = &result.changes[..] else { unreachable!() };
    assert_eq!((first.action.as_str(), first.backtest_at), ("cordon", second.backtest_at));
}

#[test]
fn a_tighter_limit_drops_a_repair_and_says_why() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    let result = backtest(&history, None, policy(300, 0));
    assert_eq!(changes(&result), [(ChangeKind::Dropped, "n1", false)]);
    assert!(result.changes[0].reason.contains("1 of 10"), "{}", result.changes[0].reason);
}

#[test]
fn what_follows_a_targets_first_divergence_is_speculative() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.set_ready("n1", false);
    rig.pass(120);
    rig.set_ready("n1", true);
    rig.pass(3600);
    rig.incident("n1");
    rig.incident("n2");
    let expected = [
        (ChangeKind::Added, "n1", false),
        (ChangeKind::Advanced, "n1", true),
        (ChangeKind::Advanced, "n2", false),
    ];
    assert_eq!(changes(&backtest(&history, None, policy(60, 2))), expected);
}
