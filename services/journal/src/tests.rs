use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;
use uuid::Uuid;

use crate::files::Layout;
use crate::{Entry, Error, Journal, Key, Limits, Position, Reader};

const ID: Uuid = Uuid::from_u128(7);

fn open(dir: &Path) -> Journal {
    Journal::open(dir, ID).unwrap().with_limits(Limits { segment_bytes: 40_000, ..Limits::default() })
}

/// Ten kilobytes that differ for each entry, so that every entry spans several values.
fn payload(number: u64) -> Vec<u8> {
    format!("entry {number:04}").repeat(1000).into_bytes()
}

/// Appends entries of three records; the second record has the entry's parity as its term.
fn grow(journal: &mut Journal, entries: u64) {
    for _ in 0..entries {
        let head = journal.head();
        let entry = Entry::after(&head, head.at + 1000, 3, &payload(head.number + 1));
        journal.append(&entry, &[Key { term: entry.end().number % 2, seq: head.seq + 2 }]).unwrap();
    }
}

fn written(entries: u64) -> (TempDir, Layout) {
    let dir = TempDir::new().unwrap();
    grow(&mut open(dir.path()), entries);
    let layout = Layout(dir.path().to_owned());
    (dir, layout)
}

fn read_all(reader: &Reader) -> Result<Vec<u64>, Error> {
    let check = |entry: Entry| {
        assert!(entry.payload() == payload(entry.end().number));
        entry.end().number
    };
    reader.entries(reader.base()).map(|entry| entry.map(check)).collect()
}

#[track_caller]
fn assert_damaged<T>(result: Result<T, Error>, naming: &str) {
    let message = result.err().expect("the damage went unnoticed").to_string();
    assert!(message.contains("damaged") && message.contains(naming), "{message}");
}

fn flip_every(path: &Path, needle: &[u8]) {
    let mut bytes = fs::read(path).unwrap();
    let places: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(needle)).collect();
    assert!(!places.is_empty());
    for at in places {
        bytes[at] ^= 1;
    }
    fs::write(path, bytes).unwrap();
}

fn flip_last(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn entry_bytes_never_change() {
    let entry = Entry::after(&Position::origin(ID), 1_700_000_000_000, 2, b"ab");
    let expected = concat!(
        "01",
        "0000000000000001",
        "0000000000000001",
        "00000002",
        "0000018bcfe56800",
        "6bae426822df52caf9dc36c8319247d6debb080aa918fa7830ac1c5edabd22c1",
        "6162",
        "17cb70d908dd454adb0c5e1172b634504c17ceb123bb576869a6aa2cd67a7872"
    );
    assert_eq!(hex::encode(entry.bytes()), expected);
    assert_eq!(Entry::from_bytes(hex::decode(expected).unwrap()).unwrap(), entry);
}

/// The folder `golden` was written by the first release, and every later one has to read it.
#[test]
fn a_folder_from_the_first_release_is_read() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("golden");
    let reader = Reader::open(&golden).unwrap();
    let payloads: Vec<_> =
        reader.entries(reader.base()).map(|entry| entry.unwrap().payload().to_vec()).collect();
    assert_eq!((reader.id(), payloads), (ID, vec![b"two".to_vec(), b"three".to_vec()]));
    assert_eq!(reader.snapshot(&reader.base()).unwrap(), b"one");
    assert_eq!(reader.find(5, 0, 9).unwrap(), [2, 3]);
}

#[test]
fn any_changed_or_missing_byte_of_an_entry_is_refused() {
    let bytes = Entry::after(&Position::origin(ID), 5, 1, b"payload").bytes().to_vec();
    for at in 0..bytes.len() {
        let mut changed = bytes.clone();
        changed[at] ^= 0x80;
        assert_damaged(Entry::from_bytes(changed), "entry");
        assert_damaged(Entry::from_bytes(bytes[..at].to_vec()), "entry");
    }
}

#[test]
fn entries_and_keys_survive_reopening_across_segments() {
    let (dir, layout) = written(10);
    let mut journal = open(dir.path());
    grow(&mut journal, 1);
    assert!(layout.index(12).exists(), "segments rotate");
    for reader in [journal.reader(), Reader::open(dir.path()).unwrap()] {
        assert_eq!(read_all(&reader).unwrap(), (1..=11).collect::<Vec<_>>());
        assert_eq!(reader.entry(14).unwrap().first_seq(), 13);
        assert_eq!(reader.find(1, 0, 99).unwrap(), [2, 8, 14, 20, 26, 32]);
        assert_eq!(reader.find(0, 5, 3).unwrap(), [11, 17, 23]);
        assert!(reader.find(2, 0, 99).unwrap().is_empty());
    }
}

#[test]
fn large_entries_never_spill_into_unsynced_blobs() {
    let dir = TempDir::new().unwrap();
    let mut journal = Journal::open(dir.path(), ID).unwrap();
    for _ in 0..3 {
        journal.append(&Entry::after(&journal.head(), 0, 1, &vec![9; 1 << 20]), &[]).unwrap();
    }
    assert_eq!(fs::read_dir(Layout(dir.path().to_owned()).segment(0).join("blobs")).unwrap().count(), 0);
}

#[test]
fn an_entry_from_another_chain_is_refused() {
    let (dir, _) = written(1);
    let mut journal = open(dir.path());
    let other = Entry::after(&Position::origin(ID), 0, 3, b"other");
    assert_damaged(journal.append(&Entry::after(&other.end(), 0, 1, b"fork"), &[]), "does not follow");
}

#[test]
fn a_second_writer_is_refused() {
    let dir = TempDir::new().unwrap();
    let _first = open(dir.path());
    assert!(matches!(Journal::open(dir.path(), ID), Err(Error::Locked(_))));
}

#[test]
fn reading_an_empty_folder_creates_nothing() {
    let dir = TempDir::new().unwrap();
    assert!(matches!(Reader::open(dir.path()), Err(Error::Missing(_))));
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn a_damaged_tail_is_reported_and_left_as_it_is() {
    let (dir, layout) = written(3);
    let db = layout.segment(0).join("db");
    flip_every(&db, b"entry 0003");
    let before = fs::read(&db).unwrap();
    assert_damaged(Journal::open(dir.path(), ID), "segments");
    assert_damaged(Reader::open(dir.path()), "segments");
    assert!(fs::read(&db).unwrap() == before);
}

#[test]
fn damage_in_a_sealed_segment_stops_reading() {
    let (dir, layout) = written(6);
    flip_every(&layout.segment(0).join("db"), b"entry 0002");
    assert_damaged(read_all(&Reader::open(dir.path()).unwrap()), "");
    flip_last(&layout.index(0));
    assert_damaged(Reader::open(dir.path()).unwrap().find(1, 0, 9), ".index");
}

#[test]
fn whatever_is_done_to_a_segment_it_reads_whole_or_is_reported() {
    let dir = TempDir::new().unwrap();
    // Reopening makes sled write snapshots and reuse parts of its file.
    for _ in 0..3 {
        grow(&mut Journal::open(dir.path(), ID).unwrap(), 8);
    }
    let mut noticed = 0;
    for (name, places) in [("db", 30), ("conf", 3)] {
        let path = Layout(dir.path().to_owned()).segment(0).join(name);
        let whole = fs::read(&path).unwrap();
        let used: Vec<_> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
        for (round, &at) in used.iter().step_by(used.len() / places).enumerate() {
            let mut bytes = whole.clone();
            match round % 3 {
                0 => bytes[at] ^= 0x10,
                1 => bytes.truncate(at),
                _ => {
                    for byte in bytes[at..].iter_mut().take(4096) {
                        *byte = 0xff;
                    }
                }
            }
            fs::write(&path, bytes).unwrap();
            match Reader::open(dir.path()).and_then(|reader| read_all(&reader)) {
                Ok(entries) => assert_eq!(entries.len(), 24, "{name} at {at}"),
                Err(error) => {
                    assert!(matches!(error, Error::Damaged(_)), "{name} at {at}: {error}");
                    noticed += 1;
                }
            }
        }
        fs::write(&path, whole).unwrap();
    }
    assert!(noticed > 0);
}

#[test]
fn a_missing_file_is_damage() {
    let parts: [fn(&Layout) -> PathBuf; 4] =
        [Layout::head, |layout| layout.segment(0), |layout| layout.index(0), |layout| layout.segment(12)];
    for part in parts {
        let (dir, layout) = written(6);
        crate::files::remove(&part(&layout)).unwrap();
        assert_damaged(Journal::open(dir.path(), ID), part(&layout).to_str().unwrap());
    }
}

#[test]
fn a_full_disk_refuses_the_entry_and_loses_nothing() {
    let (dir, _) = written(2);
    let mut journal = open(dir.path()).with_limits(Limits { reserve_bytes: u64::MAX, ..Limits::default() });
    let refused = journal.append(&Entry::after(&journal.head(), 0, 1, b"more"), &[]);
    assert!(refused.unwrap_err().to_string().contains("the disk is full"));
    assert_eq!(read_all(&journal.reader()).unwrap(), [1, 2]);
}

#[test]
fn trimming_keeps_what_follows_a_snapshot() {
    let (dir, layout) = written(5);
    let mut journal = open(dir.path());
    journal.save_snapshot(b"state").unwrap();
    let position = journal.head();
    grow(&mut journal, 2);
    let (early, before) =
        (Reader::open(dir.path()).unwrap(), journal.reader().bytes_from(&Position::origin(ID)));
    journal.trim(&position).unwrap();
    drop(journal);

    let reader = open(dir.path()).reader();
    assert_eq!((reader.base(), reader.snapshot(&position).unwrap()), (position, b"state".to_vec()));
    assert_eq!(read_all(&reader).unwrap(), [6, 7]);
    assert!(!layout.segment(0).exists() && reader.bytes_from(&position) < before);
    assert!(matches!(reader.entry(3), Err(Error::Trimmed { first: 16, .. })));
    assert!(matches!(early.entry(3), Err(Error::Trimmed { .. })));
}

#[test]
fn nothing_is_trimmed_behind_a_damaged_snapshot() {
    let (dir, layout) = written(2);
    let mut journal = open(dir.path());
    journal.save_snapshot(b"state").unwrap();
    flip_last(&layout.snapshot(6));
    assert_damaged(journal.trim(&journal.head()), ".snapshot");
    assert_eq!(read_all(&journal.reader()).unwrap(), [1, 2]);
}

#[test]
fn a_copy_can_begin_at_a_snapshot() {
    let (source, _) = written(4);
    let position = Reader::open(source.path()).unwrap().head();
    let (dir, _) = written(1);
    let mut journal = open(dir.path());
    journal.restart(ID, Some((position, b"state"))).unwrap();
    grow(&mut journal, 1);
    drop(journal);
    assert_eq!(read_all(&open(dir.path()).reader()).unwrap(), [5]);
}

/// The test starts its own binary again as the writer, which this variable tells to write until it is killed.
const WRITER_DIR: &str = "SALVE_TEST_WRITER_DIR";

#[test]
fn a_writer_can_be_read_at_any_time_and_killed_at_any_time() {
    if let Some(dir) = std::env::var_os(WRITER_DIR) {
        let mut journal = open(Path::new(&dir));
        loop {
            grow(&mut journal, 1);
            println!("acknowledged {}", journal.head().number);
        }
    }
    let dir = TempDir::new().unwrap();
    for round in 1..=6 {
        let mut writer = Command::new(std::env::current_exe().unwrap())
            .args(["--nocapture", "a_writer_can_be_read_at_any_time"])
            .env(WRITER_DIR, dir.path())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let lines = BufReader::new(writer.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut acknowledged =
            lines.filter_map(|line| line.split_once("acknowledged ")?.1.parse::<u64>().ok());
        let seen = acknowledged.nth(round).unwrap();
        let live = (round % 2 == 0).then(|| Reader::open(dir.path()));
        writer.kill().unwrap();
        writer.wait().unwrap();
        assert!(live.is_none_or(|reader| reader.unwrap().head().number >= seen));
        assert!(open(dir.path()).head().number >= acknowledged.last().unwrap_or(seen));
    }
    assert!(read_all(&Reader::open(dir.path()).unwrap()).unwrap().len() > 20);
}

#[test]
fn a_snapshot_replaces_the_last_unless_that_follows_its_weight_of_records_or_a_long_time() {
    let (day, heavy) = (std::time::Duration::from_secs(86_400), vec![0; 4 << 20]);
    let kept = |state: &[u8], keep_every| {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(folder.path(), Uuid::nil()).unwrap();
        for at in 1..=3 {
            let entry = Entry::after(&journal.head(), at * 1000, 1, &[7; 2000]);
            journal.append(&entry, &[]).unwrap();
            journal.snapshot_slot().unwrap().fill(state, keep_every).unwrap();
        }
        let on_disk = Reader::open(folder.path()).unwrap().snapshots();
        assert_eq!(on_disk, journal.reader().snapshots());
        Vec::from_iter(on_disk.iter().map(|position| position.seq))
    };
    assert_eq!(kept(&heavy, day), [3]);
    assert_eq!(kept(&heavy, std::time::Duration::from_secs(2)), [2, 3]);
    assert_eq!(kept(b"light", day), [1, 2, 3]);
}
