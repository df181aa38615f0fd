//! The real fdbcli, and the keys that every scenario must keep.

use std::path::PathBuf;
use std::process::Command;

use salve_adapters::json::Json;
use salve_lab::fdb::Ended;
use salve_lab::{Value, wait_for};

const BATCHES: usize = 60;
const KEYS_IN_BATCH: usize = 50;

#[derive(Clone)]
pub struct Fdbcli {
    pub cluster_file: PathBuf,
}

impl Fdbcli {
    pub fn run(&self, timeout: &str, script: &str) -> Ended {
        let mut command = Command::new("fdbcli");
        command.arg("-C").arg(&self.cluster_file).args(["--timeout", timeout, "--exec", script]);
        let output = command.output().expect("fdbcli is on PATH");
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        (output.status.code().unwrap_or(-1), text(&output.stdout), text(&output.stderr))
    }

    /// Tries until the database has answered, since any recovery can interrupt a command.
    #[track_caller]
    pub fn ask(&self, script: &str) -> String {
        wait_for(&format!("fdbcli to run {script:.60}"), || {
            let (code, stdout, stderr) = self.run("30", script);
            (code == 0 && !stdout.contains("ERROR") && !stderr.contains("ERROR")).then_some(stdout)
        })
    }

    /// The `cluster` part, or null.
    pub fn status(&self) -> Value {
        let (_, stdout, _) = self.run("10", "status json");
        let document = stdout.find('{').and_then(|start| stdout[start..].parse::<Value>().ok());
        document.unwrap_or_default().at("cluster").clone()
    }

    #[track_caller]
    pub fn wait_for_status(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.status()).filter(&holds))
    }

    pub fn write_keys(&self) {
        for batch in 0..BATCHES {
            let sets: String = pairs(batch).map(|(key, value)| format!("set {key} {value}; ")).collect();
            self.ask(&format!("writemode on; begin; {sets}commit"));
        }
    }

    /// A read of lost data never ends, so a loss shows as a wait that gives up.
    #[track_caller]
    pub fn assert_every_key_is_there(&self) {
        for batch in 0..BATCHES {
            let printed = self.ask(&format!("getrange k{batch:02}- k{batch:02}. {}", 2 * KEYS_IN_BATCH));
            let read = printed.lines().filter(|line| line.starts_with('`'));
            let written = pairs(batch).map(|(key, value)| format!("`{key}' is `{value}'"));
            assert!(read.eq(written), "batch {batch} differs from what was written");
        }
    }
}

/// Values of 2 KB.
fn pairs(batch: usize) -> impl Iterator<Item = (String, String)> {
    (0..KEYS_IN_BATCH)
        .map(move |index| (format!("k{batch:02}-{index:02}"), format!("{batch:02}{index:02}").repeat(500)))
}
