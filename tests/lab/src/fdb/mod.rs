//! The two ways into a model of FoundationDB: an `fdbcli` for the PATH, and a kubelet that answers pod exec.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use serde_json::json;
use tempfile::TempDir;

use crate::kinds::NODE;
use crate::{Authority, Cluster, Process, free_port, program, scratch, write_file};

/// The exit code, standard output and standard error.
pub type Ended = (i32, String, String);

pub struct StandIns {
    relay_port: u16,
    kubelet_port: u16,
    stopped: Arc<AtomicBool>,
    _kubelet: Process,
    folder: TempDir,
}

impl StandIns {
    /// `run` gets the pod's name, which is empty for the local fdbcli, and the command.
    pub fn start(run: impl Fn(&str, &[String]) -> Ended + Send + Sync + 'static) -> Self {
        let relay = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let relay_port = relay.local_addr().unwrap().port();
        let stopped = Arc::new(AtomicBool::new(false));
        let (is_stopped, run) = (Arc::clone(&stopped), Arc::new(run));
        thread::spawn(move || {
            for connection in relay.incoming().flatten().take_while(|_| !is_stopped.load(Ordering::SeqCst)) {
                let run = Arc::clone(&run);
                // It fails if the caller was killed, and has hung up.
                thread::spawn(move || answer(connection, &*run));
            }
        });

        let folder = scratch();
        let script = write_file(&folder, "stand_in.py", include_str!("stand_in.py"));
        let python = program("python");
        let launcher = format!("#!/bin/sh\nexec {python:?} -I -S {script:?} {relay_port} fdbcli \"$@\"\n");
        fs::set_permissions(write_file(&folder, "fdbcli", launcher), Permissions::from_mode(0o755)).unwrap();

        let (authority, kubelet_port) = (Authority::new(), free_port());
        let identity = authority.issue("kubelet");
        let mut command = Command::new(python);
        command.arg(script).args([&relay_port.to_string(), "kubelet", &kubelet_port.to_string()]);
        command.args([&identity.certificate, &identity.key]);
        let mut kubelet = Process::spawn("kubelet", command);
        kubelet.wait_for_port(kubelet_port);
        Self { relay_port, kubelet_port, stopped, _kubelet: kubelet, folder }
    }

    /// The folder that holds `fdbcli`.
    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Sends the API server here for exec in this node's pods.
    pub fn serve(&self, cluster: &Cluster, node: &str) {
        let status = json!({
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self.kubelet_port}},
        });
        cluster.patch_status(NODE, node, &status);
    }
}

impl Drop for StandIns {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // Wakes the relay's thread, so that it ends.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.relay_port));
    }
}

fn answer(mut connection: TcpStream, run: &impl Fn(&str, &[String]) -> Ended) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&connection).read_line(&mut line)?;
    let (pod, command): (String, Vec<String>) = serde_json::from_str(&line)?;
    connection.write_all(json!(run(&pod, &command)).to_string().as_bytes())
}
