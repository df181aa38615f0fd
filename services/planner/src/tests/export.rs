use salve_proto::wire::Mode;
use tempfile::TempDir;

use super::fixture::Rig;
use crate::{Error, History, ReplayOptions, import, verify};

fn exported(history: &History) -> String {
    let mut out = Vec::new();
    history.export(&mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// A whole export, and one that begins at a snapshot.
fn exports() -> [String; 2] {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    rig.incident("n1");
    rig.checkpoint();
    rig.incident("n2");
    let whole = exported(&history);
    rig.log.trim(&history.reader.snapshots()[0]).unwrap();
    [whole, exported(&history)]
}

#[track_caller]
fn assert_altered(lines: &[&str], what: &str) {
    let error = verify(lines.join("\n").as_bytes(), None).expect_err(what);
    assert!(error.is_damage(), "{what}: {error}");
}

#[test]
fn an_export_imports_to_the_same_journal_and_replays() {
    for export in exports() {
        let dir = TempDir::new().unwrap();
        assert_eq!(import(export.as_bytes(), dir.path()).unwrap(), verify(export.as_bytes(), None).unwrap());
        for history in [History::open(dir.path()).unwrap(), History::from_export(export.as_bytes()).unwrap()]
        {
            assert!(exported(&history) == export);
            let replay = history.replay(&ReplayOptions::default(), &mut |_, _| ()).unwrap();
            assert!(replay.difference.is_none() && replay.decisions > 0);
            assert_eq!(history.explain("n2", None).unwrap().len(), 1);
        }
        assert!(matches!(import(export.as_bytes(), dir.path()), Err(Error::Unusable(_))));
    }
}

#[test]
fn any_dropped_repeated_or_swapped_line_is_found() {
    for export in exports() {
        let lines: Vec<_> = export.lines().collect();
        for at in 0..lines.len() {
            assert_altered(&[&lines[..at], &lines[at + 1..]].concat(), &format!("line {at} dropped"));
            assert_altered(&[&lines[..=at], &lines[at..]].concat(), &format!("line {at} repeated"));
            let mut swapped = lines.clone();
            swapped.swap(at, (at + 1) % lines.len());
            assert_altered(&swapped, &format!("line {at} swapped"));
        }
    }
}

#[test]
fn a_changed_character_in_any_line_is_found() {
    for export in exports() {
        let lines: Vec<_> = export.lines().collect();
        for (at, line) in lines.iter().enumerate() {
            for column in [line.len() / 3, line.len() / 2, line.len() - 4] {
                let other = if &line[column..=column] == "1" { "2" } else { "1" };
                let changed = format!("{}{other}{}", &line[..column], &line[column + 1..]);
                assert_altered(&[&lines[..at], &[&changed], &lines[at + 1..]].concat(), &changed);
            }
        }
    }
}

#[test]
fn a_neatly_cut_tail_shows_against_a_known_head() {
    let (mut rig, history, _dir) = Rig::on_disk(Mode::Enforce);
    let (cut, early) = (exported(&history), history.head().hash);
    rig.incident("n1");
    assert!(verify(cut.as_bytes(), None).is_ok());
    assert!(matches!(verify(cut.as_bytes(), Some(&history.head().hash)), Err(Error::Altered(_))));
    for known in [early, history.head().hash] {
        assert_eq!(verify(exported(&history).as_bytes(), Some(&known)).unwrap().head, history.head());
    }
}

#[test]
fn a_failed_import_leaves_nothing_behind() {
    let ([export, _], dir) = (exports(), TempDir::new().unwrap());
    assert!(import(&export.as_bytes()[..export.len() / 2], dir.path()).unwrap_err().is_damage());
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn an_export_survives_being_saved_on_windows_and_other_files_are_not_taken_for_one() {
    let [export, _] = exports();
    assert!(verify(format!("{}\r\n", export.replace('\n', "\r\n")).as_bytes(), None).is_ok());
    for other in ["", "apiVersion: v1\nkind: List\n", "{\"id\": 1}\n"] {
        assert!(matches!(verify(other.as_bytes(), None), Err(Error::Unusable(_))), "{other}");
    }
}
