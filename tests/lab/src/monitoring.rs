//! Real Prometheus and Alertmanager servers.

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::{Process, program, write_file};

/// `flags` follow its configuration, its storage and its address.
pub fn prometheus(port: u16, config: &Value, flags: &[String], folder: &TempDir) -> Process {
    let mut command = Command::new(program("prometheus"));
    command.arg("--config.file").arg(write_file(folder, "prometheus.yaml", config.to_string()));
    command.arg("--storage.tsdb.path").arg(folder.path().join("prometheus"));
    command.arg(format!("--web.listen-address=127.0.0.1:{port}")).args(flags);
    listening(Process::spawn("prometheus", command), "ready to receive web requests")
}

pub fn alertmanager(port: u16, config: &Value, folder: &TempDir) -> Process {
    alertmanager_with(port, config, &[], folder)
}

pub fn alertmanager_with(port: u16, config: &Value, flags: &[String], folder: &TempDir) -> Process {
    let mut command = Command::new(program("alertmanager"));
    command.args(flags);
    command.arg("--config.file").arg(write_file(folder, "alertmanager.yaml", config.to_string()));
    command.arg("--storage.path").arg(folder.path()).arg("--cluster.listen-address=");
    command.arg(format!("--web.listen-address=127.0.0.1:{port}"));
    listening(Process::spawn("alertmanager", command), "Listening on")
}

fn listening(mut server: Process, words: &str) -> Process {
    crate::wait_until(words, || server.is_running() && server.log().contains(words));
    server
}
