//! Commands that run to their end.

use std::path::Path;
use std::process::Command;

use salve_lab::{Process, Value};

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        assert_eq!(self.code, 0, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        let parse = |line: &str| line.parse().unwrap_or_else(|error| panic!("{error} in {line:?}"));
        self.stdout.lines().map(parse).collect()
    }
}

/// The binary with a bare environment, so that it can never find the developer's own cluster.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_salve"));
    command.env_clear().env("HOME", "/nonexistent").env("KUBECONFIG", "/nonexistent/kubeconfig");
    command.envs(["PATH", "TMPDIR"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command
}

#[track_caller]
pub fn salve(arguments: &[&str]) -> Output {
    let mut command = command();
    command.args(arguments);
    run(command)
}

/// Fails the test if the command hangs or is killed by a signal.
#[track_caller]
pub fn run(command: Command) -> Output {
    let mut process = Process::spawn(&format!("{:?}", command.get_args().collect::<Vec<_>>()), command);
    let status = process.wait();
    let code = status.code().unwrap_or_else(|| panic!("ended with {status}"));
    Output { code, stdout: process.stdout(), stderr: process.stderr() }
}

/// A path as an argument.
pub fn text(path: &impl AsRef<Path>) -> &str {
    path.as_ref().to_str().expect("a lab path is UTF-8")
}
