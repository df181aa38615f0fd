//! Snapshots that are written aside, and compressed batches.

use salve_journal::Journal;
use salve_proto::wire::{Event, Feed, Kind, Mode};
use tempfile::TempDir;

use super::fixture::{EU, ID, Rig, node};
use crate::batch::Header;
use crate::log::Recorded;
use crate::vouching::vouches_for;
use crate::{Core, History, ReplayOptions, verify};

fn is_vouched_for(history: &History, nth: usize) -> bool {
    let (reader, position) = (&history.reader, history.reader.snapshots()[nth]);
    vouches_for(reader.entries_after(position), &reader.snapshot(&position).unwrap()).unwrap()
}

fn step_until_vouched(rig: &mut Rig<Journal>, history: &History) {
    salve_lab::wait_until("the snapshot's hash to be committed", || {
        rig.step();
        let last = history.reader.entry(history.head().seq).unwrap();
        Header::of(&last).unwrap().awaited_snapshot.is_some()
    });
}

#[test]
fn a_snapshot_written_aside_holds_the_state_at_its_checkpoint_and_is_vouched_for_later() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.core.write_every_snapshot_aside();
    rig.incident("n1");
    rig.checkpoint();
    rig.set_ready("n2", false);
    salve_lab::wait_until("the snapshot to be vouched for", || {
        rig.step();
        !history.reader.snapshots().is_empty() && is_vouched_for(&history, 0)
    });
    rig.pass(300);
    let recovered = Core::recover(&history.reader).unwrap();
    assert!(recovered.engine().snapshot().unwrap() == rig.core.engine().snapshot().unwrap());

    let mut whole = Vec::new();
    history.export(&mut whole).unwrap();
    // An import follows the journal as a standby does.
    assert!(is_vouched_for(&History::from_export(&whole[..]).unwrap(), 0));

    rig.log.trim(&history.reader.snapshots()[0]).unwrap();
    let mut trimmed = Vec::new();
    history.export(&mut trimmed).unwrap();
    let replay = History::from_export(&trimmed[..])
        .unwrap()
        .replay(&ReplayOptions::default(), &mut |_, _| ())
        .unwrap();
    assert!(replay.difference.is_none() && replay.decisions > 0);
    assert!(verify(&trimmed[..], None).is_ok());
    let base = history.reader.base();
    assert!(!vouches_for(history.reader.entries_after(base), b"another state").unwrap());
}

#[test]
fn one_that_its_planner_did_not_live_to_name_is_never_vouched_for() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.core.write_every_snapshot_aside();
    rig.checkpoint();
    rig.core.finish_snapshot().unwrap();
    rig.set_ready("n1", false);
    rig.checkpoint();
    step_until_vouched(&mut rig, &history);
    assert_eq!([0, 1].map(|nth| is_vouched_for(&history, nth)), [false, true]);
}

#[test]
fn a_long_list_is_compressed_and_read_back() {
    let folder = TempDir::new().unwrap();
    let mut rig = Rig::new(Journal::open(folder.path(), ID).unwrap(), Mode::Observe);
    let nodes = (0..2000).map(|index| node(&format!("node-{index:04}"), true, rig.now));
    let feed = Feed::of(Kind::Node);
    let events = [Event::ListBegin(feed.clone())].into_iter().chain(nodes).chain([Event::ListEnd(feed)]);
    let batch = rig.watcher.batch(events.collect(), rig.now);
    let plain = salve_proto::wire::codec::encode(&batch).unwrap().len();
    rig.core.receive_events(&EU, batch, rig.now);
    rig.step();
    let reader = rig.log.reader();
    assert!(reader.entry(reader.head().seq).unwrap().bytes().len() < plain / 5);
    let recovered = Core::recover(&reader).unwrap();
    assert_eq!(recovered.engine().overview(rig.now).clusters[0].nodes, 2000);
}
