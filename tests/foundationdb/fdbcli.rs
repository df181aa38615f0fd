//! The real fdbcli, and the keys that every scenario must keep.

use std::path::PathBuf;
use std::process::Command;

use salve_adapters::json::Json;
use salve_lab::fdb::Ended;
use salve_lab::{Value, wait_for};

use crate::world::{calls_data_whole, processes};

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

    /// For each shard in key order, whether all of these groups store it. The system's own keys are in the last.
    pub fn shards_on(&self, groups: &[&str]) -> Vec<bool> {
        let status = self.wait_for_status("a status", calls_data_whole);
        let named = processes(&status).filter(|it| groups.contains(&it.text("locality.instance_id")));
        let storage = named.flat_map(|it| it.items("roles")).filter(|role| role["role"] == "storage");
        let ids: Vec<_> = storage.map(|role| as_printed(role.text("id"))).collect();
        assert_eq!(ids.len(), groups.len());
        let map =
            self.ask(r"option on READ_SYSTEM_KEYS; getrange \xff/keyServers/ \xff/keyServers/\xff\xff 1000");
        let shards = map.lines().filter(|line| line.starts_with('`'));
        shards.map(|shard| ids.iter().all(|id| shard.contains(id))).collect()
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

/// A server's id from status, as fdbcli prints it within a value.
fn as_printed(id: &str) -> String {
    let print = |byte: u8| match byte {
        b'\\' => r"\\".to_owned(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!(r"\x{byte:02x}"),
    };
    u64::from_str_radix(id, 16).unwrap().to_le_bytes().map(print).concat()
}

/// Values of 2 KB.
fn pairs(batch: usize) -> impl Iterator<Item = (String, String)> {
    (0..KEYS_IN_BATCH)
        .map(move |index| (format!("k{batch:02}-{index:02}"), format!("{batch:02}{index:02}").repeat(500)))
}
