//! How `salve replay` reports: its range, its progress and its exit codes.

use std::path::Path;
use std::process::Command;

use salve_journal::{Entry, Journal, Reader};
use salve_lab::{TempDir, Value, program, scratch};

use super::assert_shows;
use crate::support::{run, salve, text};

/// Runs a command with a terminal as its standard error, and prints what that received.
const ON_A_TERMINAL: &str = "import os, subprocess, sys
ours, theirs = os.openpty()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=theirs, env={}, check=True)
os.write(theirs, b'.')
print(os.read(ours, 4096))";

/// The same journal with a sound chain, as a release with these rules might have written it: each `old` is `new`.
fn rewritten(data_dir: &Path, rules: Option<u8>, old: &str, new: &str) -> TempDir {
    let (reader, folder) = (Reader::open(data_dir).unwrap(), scratch());
    let mut copy = Journal::open(folder.path(), reader.id()).unwrap();
    for entry in reader.entries(reader.base()).map(Result::unwrap) {
        let mut payload = entry.payload().to_vec();
        // After the format, and the number of the header's fields.
        payload[2] = rules.unwrap_or(payload[2]);
        while let Some(at) = payload.windows(old.len()).position(|window| window == old.as_bytes()) {
            payload[at..at + new.len()].copy_from_slice(new.as_bytes());
        }
        let records = u32::try_from(entry.end().seq + 1 - entry.first_seq()).unwrap();
        copy.append(&Entry::after(&copy.head(), entry.end().at, records, &payload), &[]).unwrap();
    }
    folder
}

/// `act` is the journal's first deletion.
pub fn assert_reports(data_dir: &Path, act: &Value) {
    let first = format!("Record {} ", act["seq"]);

    let reworded = rewritten(data_dir, None, "Deleting the Machine", "Removing the Machine");
    assert_shows(
        &salve(&["replay", "--data-dir", text(&reworded)]).success().stdout,
        &["reproduced (", "0 outputs different, 1 reworded"],
    );

    let same_rules = rewritten(data_dir, None, "replace-machine", "destroy-machine");
    let differing = salve(&["replay", "--data-dir", text(&same_rules)]);
    assert_eq!(differing.code, 1, "{differing:?}");
    assert_shows(&differing.stdout, &[&first, ": different (", "destroy-machine", "replace-machine"]);

    let time: salve_proto::Timestamp = act["time"].as_str().unwrap().parse().unwrap();
    let up_to = |time: &str| salve(&["replay", "--data-dir", text(&same_rules), "--to", time]).code;
    let just_before = time - salve_proto::Span::from_millis(1);
    assert_eq!([up_to(&just_before.to_string()), up_to(&time.to_string())], [0, 1]);

    let excused = salve(&[
        "replay",
        "--data-dir",
        text(&rewritten(data_dir, Some(0), "replace-machine", "destroy-machine")),
    ]);
    assert_eq!(excused.code, 3, "{excused:?}");
    assert_shows(
        &excused.stdout,
        &[&first, "made under other rules", &format!("Replay them with Salve {}", env!("CARGO_PKG_VERSION"))],
    );

    let mut python = Command::new(program("python"));
    python.args(["-c", ON_A_TERMINAL, env!("CARGO_BIN_EXE_salve"), "replay", "--data-dir", text(&data_dir)]);
    assert_shows(&run(python).success().stdout, &["Read ", " records (", "%)"]);
}
