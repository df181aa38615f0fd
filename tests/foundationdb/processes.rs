//! Real fdbserver processes on loopback, each with a folder for its volume.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use salve_lab::{Process, TempDir, free_port, scratch, write_file};
use salve_sim::fdb::{Server, Servers};

/// Little data makes many shards, so that every pair of storage servers shares some.
const KNOBS: [&str; 3] =
    ["knob_disable_posix_kernel_aio=1", "knob_min_shard_bytes=100000", "knob_shard_bytes_per_sqrt_bytes=1"];

pub struct Processes {
    /// The arguments that a process gets when it next starts.
    pub configured: Vec<String>,
    running: BTreeMap<String, (Server, Process)>,
    destroyed: BTreeSet<String>,
    port: u16,
    folder: TempDir,
}

impl Processes {
    /// The coordinators are at these addresses.
    pub fn new(coordinators: &[&str]) -> Self {
        let (port, folder) = (free_port(), scratch());
        let coordinators: Vec<_> = coordinators.iter().map(|ip| format!("{ip}:{port}")).collect();
        write_file(&folder, "fdb.cluster", format!("main:first@{}\n", coordinators.join(",")));
        let configured = KNOBS.map(str::to_owned).to_vec();
        Self { configured, running: BTreeMap::new(), destroyed: BTreeSet::new(), port, folder }
    }

    /// The clients' copy, which they keep up to date.
    pub fn cluster_file(&self) -> PathBuf {
        self.folder.path().join("fdb.cluster")
    }

    pub fn server(&self, group: &str) -> Option<&Server> {
        self.running.get(group).map(|(server, _)| server)
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn destroyed(&self) -> &BTreeSet<String> {
        &self.destroyed
    }

    /// As fdbmonitor does.
    pub fn restart_exited(&mut self) {
        let exited = self
            .running
            .iter_mut()
            .filter_map(|(group, (_, process))| (!process.is_running()).then(|| group.clone()));
        for group in exited.collect::<Vec<_>>() {
            eprintln!("{group} exited: {}", self.running[&group].1.stderr());
            self.restart(&group);
        }
    }

    pub fn restart(&mut self, group: &str) {
        if let Some(server) = self.server(group).cloned() {
            self.start(Server { arguments: self.configured.clone(), ..server });
        }
    }

    fn command(&self, server: &Server) -> Command {
        let data = self.folder.path().join(server.disk.as_ref().unwrap_or(&server.group));
        fs::create_dir_all(data.join("logs")).unwrap();
        let mut command = Command::new("fdbserver");
        command.current_dir(data).args(["--cluster_file=fdb.cluster", "--datadir=.", "--logdir=logs"]);
        command.args([
            format!("--seed_cluster_file={}", self.cluster_file().display()),
            format!("--class={}", server.class),
            format!("--public_address={}", server.address),
            format!("--locality_instance_id={}", server.group),
            format!("--locality_machineid={}", server.zone),
            format!("--locality_zoneid={}", server.zone),
        ]);
        command.args(server.arguments.iter().map(|argument| format!("--{argument}")));
        command
    }
}

impl Servers for Processes {
    fn start(&mut self, mut server: Server) {
        self.stop(&server.group);
        if server.disk.as_ref().is_some_and(|disk| self.destroyed.contains(disk)) {
            return;
        }
        server.address = format!("{}:{}", server.address.split(':').next().unwrap(), self.port);
        let process = Process::spawn(&server.group, self.command(&server));
        self.running.insert(server.group.clone(), (server, process));
    }

    fn stop(&mut self, group: &str) {
        self.running.remove(group);
    }

    fn destroy_disk(&mut self, disk: &str) {
        self.running.retain(|_, (server, _)| server.disk.as_deref() != Some(disk));
        let data = self.folder.path().join(disk);
        if self.destroyed.insert(disk.to_owned()) && data.exists() {
            fs::remove_dir_all(data).unwrap();
        }
    }

    fn configured(&self) -> Vec<String> {
        self.configured.clone()
    }
}
