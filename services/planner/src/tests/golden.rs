//! `golden` holds an export that the first release wrote, and the feed that it gave. Every release has to read it,
//! and either reproduce it or have raised `RULES`.

use std::fs;
use std::path::Path;

use salve_proto::wire::{Mode, Reach};

use super::fixture::Rig;
use super::service::pause;
use crate::{History, ReplayOptions};

fn feed(history: &History) -> String {
    history.events(0).map(|event| event.unwrap().to_json("default") + "\n").collect()
}

/// It begins at a snapshot taken in the middle of a repair. Write it again only along with a migration.
fn write(folder: &Path) {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.set_ready("n1", false);
    rig.pass(300);
    rig.checkpoint();
    rig.incident("n1");
    rig.core.submit(pause(Reach::Fleet));
    rig.set_ready("n2", false);
    rig.pass(300);
    rig.log.trim(&history.reader.snapshots()[0]).unwrap();
    fs::create_dir_all(folder).unwrap();
    history.export(&mut fs::File::create(folder.join("export.jsonl")).unwrap()).unwrap();
    fs::write(folder.join("feed.jsonl"), feed(&history)).unwrap();
}

#[test]
fn the_golden_export_is_read_and_replayed() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("golden");
    if std::env::var_os("SALVE_WRITE_GOLDEN").is_some() {
        write(&folder);
    }
    let history = History::from_export(&fs::read(folder.join("export.jsonl")).unwrap()[..]).unwrap();
    assert_eq!(feed(&history), fs::read_to_string(folder.join("feed.jsonl")).unwrap());
    let (engine, time) = history.engine_at(None).unwrap();
    let overview = engine.overview(time);
    assert_eq!((overview.incidents, overview.repairs, overview.pauses.len()), (1, 0, 1));
    let difference = history.replay(&ReplayOptions::default(), &mut |_, _| ()).unwrap().difference;
    assert!(difference.as_ref().is_none_or(|difference| difference.other_rules.is_some()), "{difference:?}");
}
