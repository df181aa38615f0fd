//! Content, restores and full disks that must not stop or mislead the hub.

use salve_journal::Limits;
use salve_proto::wire::{Event, Feed, Input, Kind, Mode, Order, Reach};
use salve_proto::{Span, Timestamp};

use super::fixture::{EU, Rig, node};
use super::service::pause;
use crate::quota::{Admitted, Quota};
use crate::{FeedBody, FeedEvent, Retention};

#[test]
fn a_restored_journal_gives_its_new_decisions_new_ids() {
    let mut rig = Rig::in_memory();
    let backup = rig.log.clone();
    let watcher = rig.watcher.clone();
    let mut go_on = || {
        (rig.log, rig.watcher) = (backup.clone(), watcher.clone());
        rig.restart();
        rig.send(Vec::new());
        rig.incident("n1");
        rig.reboots().last().map(|reboot| (reboot.seq, reboot.id)).unwrap()
    };
    let (first, second) = (go_on(), go_on());
    assert_eq!(first.0, second.0);
    assert_ne!(first.1, second.1);
}

#[test]
fn a_record_of_any_size_makes_an_event_that_nats_takes() {
    let mut rig = Rig::in_memory();
    rig.incident("n1");
    let mut decision = rig.decisions.remove(0);
    decision.message = "\u{1}".repeat(400_000);
    decision.target.name = decision.message.clone();
    assert!(FeedEvent { seq: 1, body: FeedBody::Decision(decision) }.to_json("default").len() < 64 << 10);
}

#[test]
fn an_input_that_has_broken_the_engine_is_replaced_by_a_lost_feed_that_pages() {
    let mut rig = Rig::in_memory();
    let poison = node("n1", false, rig.now - Span::hours(1));
    rig.core.avoid(vec![Input::Event { cluster: EU, event: poison.clone() }]);
    rig.send(vec![poison]);
    rig.pass(70);
    let said = Vec::from_iter(
        rig.decisions.iter().map(|it| (it.finding.as_str(), it.message.contains("broke down on Node n1"))),
    );
    assert_eq!((said, rig.relists), (vec![("partial-view", true)], 0));
}

#[test]
fn a_cluster_beyond_its_quota_is_read_no_further_and_says_so_once() {
    let (mut rig, mut quota) = (Rig::in_memory(), Quota::new(1 << 20));
    let mut refusals = Vec::new();
    rig.send(vec![Event::ListBegin(Feed::of(Kind::Node))]);
    for round in 0..60 {
        let events =
            (0..100).map(|index| node(&format!("n{round}-{index}"), true, Timestamp::default())).collect();
        let batch = rig.watcher.batch(events, rig.now);
        match quota.admit(&EU, &batch, 0, rig.core.engine()) {
            Admitted::Yes => rig.deliver(batch),
            Admitted::No(cause) => refusals.push(cause.is_some()),
        }
    }
    assert!((1 << 20..9 << 17).contains(&rig.core.engine().bytes_of(&EU)));
    assert!(refusals[0] && !refusals[1..].contains(&true), "{refusals:?}");
}

#[test]
fn a_cancellation_is_sent_again() {
    let mut rig = Rig::in_memory();
    rig.set_ready("n1", false);
    rig.pass(300);
    rig.core.submit(pause(Reach::Fleet));
    let mut cancellations = 0;
    for _ in 0..6 {
        let orders = rig.core.step(rig.now, &mut rig.log).unwrap().orders;
        cancellations +=
            orders.iter().filter(|(_, order)| *order == Order::Cancel(rig.commands[0].0.id)).count();
        rig.now = rig.now + Span::seconds(5);
    }
    assert_eq!(cancellations, 4);
}

#[test]
fn a_command_is_cancelled_when_its_node_recovers() {
    let mut rig = Rig::in_memory();
    rig.set_ready("n1", false);
    rig.pass(300);
    let recovery = rig.watcher.batch(vec![node("n1", true, rig.now)], rig.now);
    rig.core.receive_events(&EU, recovery, rig.now);
    let orders = rig.core.step(rig.now, &mut rig.log).unwrap().orders;
    assert!(orders.contains(&(EU, Order::Cancel(rig.commands[0].0.id))), "{orders:?}");
}

#[test]
fn on_a_full_disk_retention_goes_before_the_first_commit() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    rig.checkpoint();
    let retention = Retention { max_bytes: Some(1), ..Retention::default() };
    let mut full = rig.log.with_limits(Limits { reserve_bytes: u64::MAX, ..Limits::default() });
    retention.make_room(&mut full, rig.now).unwrap();
    assert_eq!(history.reader.base(), history.reader.snapshots()[0]);
    assert!(history.reader.base().seq > 0);
}

#[test]
fn a_full_disk_without_a_snapshot_gets_room_for_one_only_under_a_retention() {
    let (mut rig, _history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    let mut full = rig.log.with_limits(Limits { reserve_bytes: u64::MAX, ..Limits::default() });
    Retention::default().make_room(&mut full, rig.now).unwrap();
    assert!(full.check_space(1).is_err());
    Retention { max_bytes: Some(1), ..Retention::default() }.make_room(&mut full, rig.now).unwrap();
    full.check_space(1).unwrap();
}
