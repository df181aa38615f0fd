//! Cleans up after this process however it ends, kill -9 included.
//!
//! A small shell holds a pipe from us. Each line lists the live process groups; when the pipe closes, the
//! shell kills the last list and removes the scratch folder.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

const SCRIPT: &str = r#"
while read -r line; do groups=$line; done
for group in $groups; do kill -KILL "-$group"; done
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

struct Reaper {
    folder: PathBuf,
    watch: Mutex<(Child, BTreeSet<u32>)>,
}

static REAPER: LazyLock<Reaper> = LazyLock::new(|| {
    let folder = tempfile::Builder::new().prefix("salve-lab-").tempdir().expect("a temporary folder").keep();
    let shell = Command::new("sh")
        .args(["-c", SCRIPT, "salve-lab-reaper"])
        .arg(&folder)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        // Out of reach of the terminal's Ctrl-C.
        .process_group(0)
        .spawn();
    Reaper { folder, watch: Mutex::new((shell.expect("starting sh"), BTreeSet::new())) }
});

pub(crate) fn folder() -> &'static Path {
    &REAPER.folder
}

pub(crate) fn adopt(group: u32) {
    update(|groups| groups.insert(group));
}

pub(crate) fn forget(group: u32) {
    update(|groups| groups.remove(&group));
}

fn update(change: impl FnOnce(&mut BTreeSet<u32>) -> bool) {
    let (shell, groups) = &mut *REAPER.watch.lock().unwrap_or_else(PoisonError::into_inner);
    if change(groups) {
        let line = groups.iter().map(|group| format!("{group} ")).collect::<String>() + "\n";
        let pipe = shell.stdin.as_mut().expect("the reaper's pipe");
        pipe.write_all(line.as_bytes()).expect("the reaper has gone");
    }
}
