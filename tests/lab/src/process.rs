//! Child processes that never outlive their test.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;

use crate::{reaper, scratch, wait_for, wait_until};

const LINES_SHOWN_ON_FAILURE: usize = 40;

/// A child in its own process group, with its output in files. Dropping it kills the group.
pub struct Process {
    name: String,
    command: Command,
    child: Child,
    ended: Option<ExitStatus>,
    logs: TempDir,
}

impl Process {
    #[track_caller]
    pub fn spawn(name: &str, mut command: Command) -> Self {
        let logs = scratch();
        let log = |file| File::options().create(true).append(true).open(logs.path().join(file)).unwrap();
        command.stdin(Stdio::null()).stdout(log("stdout")).stderr(log("stderr")).process_group(0);
        let child = start(name, &mut command);
        Self { name: name.into(), command, child, ended: None, logs }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    /// kill -9.
    pub fn kill(&mut self) {
        if self.is_running() {
            let _ = kill_process_group(self.pid(), Signal::KILL);
            let status = self.child.wait().expect("waiting for a killed child");
            self.finish(status);
        }
    }

    /// Sends SIGTERM and waits for the exit.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.wait()
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        wait_for(&format!("{} to exit", self.name), || self.status())
    }

    /// SIGSTOP. On a busy host, the other threads run on until the one that takes the signal is scheduled.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
        let is_stopped = |thread: fs::DirEntry| {
            fs::read_to_string(thread.path().join("status")).is_ok_and(|it| it.contains("State:\tT"))
        };
        wait_until("every thread to stop", || {
            fs::read_dir(format!("/proc/{}/task", self.id())).unwrap().flatten().all(is_stopped)
        });
    }

    /// SIGCONT.
    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    /// Runs the same command again, after kill -9 if it is still running. The logs go on.
    pub fn restart(&mut self) {
        self.kill();
        self.child = start(&self.name, &mut self.command);
        self.ended = None;
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    pub fn log(&self) -> String {
        self.stdout() + &self.stderr()
    }

    /// Like `wait_until`, but fails at once if the process exits.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut() -> bool) {
        let what = format!("{}: {what}", self.name);
        wait_until(&what, || match self.status() {
            Some(status) => panic!("ended ({status}) while waiting for {what}"),
            None => condition(),
        });
    }

    #[track_caller]
    pub fn wait_for_port(&mut self, port: u16) {
        self.wait_until("its port to open", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
    }

    fn status(&mut self) -> Option<ExitStatus> {
        if self.ended.is_none()
            && let Some(status) = self.child.try_wait().expect("checking on a child")
        {
            // Its own children may still be there.
            let _ = kill_process_group(self.pid(), Signal::KILL);
            self.finish(status);
        }
        self.ended
    }

    /// From here on the id may be another process's, and is never signalled again.
    fn finish(&mut self, status: ExitStatus) {
        self.ended = Some(status);
        reaper::forget(self.id());
    }

    fn signal(&mut self, signal: Signal) {
        if self.is_running() {
            kill_process(self.pid(), signal).expect("signalling a child");
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_child(&self.child)
    }

    fn read(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.logs.path().join(file)).unwrap_or_default()).into_owned()
    }
}

#[track_caller]
fn start(name: &str, command: &mut Command) -> Child {
    let child = command.spawn().unwrap_or_else(|error| panic!("starting {name}: {error}"));
    reaper::adopt(child.id());
    child
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            for output in [self.stdout(), self.stderr()].iter().filter(|output| !output.is_empty()) {
                let lines: Vec<_> = output.lines().collect();
                let tail = &lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..];
                eprintln!("---- last lines from {} ----\n{}", self.name, tail.join("\n"));
            }
        }
    }
}
