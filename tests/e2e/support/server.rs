//! One long-running `salve` process.

use std::process::Command;

use salve_lab::{Process, Value, contains, free_port, http};

use super::{Output, command, run};

pub struct Server {
    pub process: Process,
    pub url: String,
    /// The secret that `ask` presents.
    pub token: Option<String>,
}

impl Server {
    /// Adds `--listen` on a free port. It does not wait for readiness.
    pub fn start(name: &str, mut command: Command) -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        command.args(["--listen", &address]);
        Self { process: Process::spawn(name, command), url: format!("http://{address}"), token: None }
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        let url = format!("{}/readyz", self.url);
        self.process.wait_until("readiness", || http::get(&url).is_some_and(|reply| reply.status == 200));
    }

    /// Runs a command against this planner.
    #[track_caller]
    pub fn ask(&self, arguments: &[&str]) -> Output {
        let mut command = command();
        command.args(arguments).args(["--server", &self.url]);
        command.envs(self.token.iter().map(|token| ("SALVE_TOKEN", token)));
        run(command)
    }

    /// Over HTTP, because tests poll this and a process for each poll is dear.
    #[track_caller]
    pub fn decisions(&self) -> Vec<Value> {
        let bearer = self.token.as_ref().map(|token| format!("Bearer {token}"));
        let headers: Vec<_> = bearer.iter().map(|bearer| ("authorization", bearer.as_str())).collect();
        let reply = http::send("GET", &format!("{}/api/v1/decisions", self.url), &headers, "");
        let reply = reply.expect("the planner does not answer");
        assert!(reply.is_success(), "{reply:?}");
        reply.body.lines().map(|line| line.parse().expect("a JSON line")).collect()
    }

    /// The decisions that have every field of the pattern.
    #[track_caller]
    pub fn matching(&self, pattern: Value) -> Vec<Value> {
        self.decisions().into_iter().filter(|decision| contains(decision, &pattern)).collect()
    }

    #[track_caller]
    pub fn wait_for_decision(&self, pattern: Value) -> Value {
        salve_lab::wait_for(&format!("a decision like {pattern}"), || {
            self.matching(pattern.clone()).into_iter().next()
        })
    }

    /// One sample of /metrics, named with its labels as they are printed.
    pub fn metric(&self, series: &str) -> Option<f64> {
        let page = http::get(&format!("{}/metrics", self.url))?.body;
        page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    #[track_caller]
    pub fn stop(&mut self) {
        let status = self.process.terminate();
        assert!(status.success(), "SIGTERM ended it with {status}");
    }
}
