//! Planners and an agent of either release, on one NATS server.

use std::path::PathBuf;

use salve_lab::{Nats, TempDir, Value, scratch, wait_until};

use crate::ladder::Ladder;
use crate::release::Release;
use crate::support::{Server, chart, text};

pub struct Hub {
    pub ladder: Ladder,
    nats: Nats,
    folder: TempDir,
}

pub struct Agent([Server; 2]);

impl Hub {
    pub fn create() -> Self {
        Self { ladder: Ladder::create("agent"), nats: Nats::single(), folder: scratch() }
    }

    pub fn data_dir(&self, planner: &str) -> PathBuf {
        self.folder.path().join(planner)
    }

    /// It does not wait for readiness.
    pub fn spawn_planner(&self, release: Release, name: &str, flags: &[&str]) -> Server {
        let mut command = release.command(&["planner", "--mode", "enforce", "--nats", &self.nats.url()]);
        command.arg("--data-dir").arg(self.data_dir(name)).args(flags);
        Server::start(&format!("{release:?} planner {name}"), command)
    }

    #[track_caller]
    pub fn planner(&self, release: Release, name: &str, flags: &[&str]) -> Server {
        let mut planner = self.spawn_planner(release, name, flags);
        planner.wait_ready();
        planner
    }

    /// It does not wait for readiness.
    pub fn agent(&self, release: Release) -> Agent {
        Agent(["watcher", "executor"].map(|service| {
            let kubeconfig =
                self.ladder.cluster.kubeconfig_for(chart::NAMESPACE, &format!("salve-{service}"));
            let flags = ["--cluster", "lab", "--nats", &self.nats.url(), "--kubeconfig", text(&kubeconfig)];
            let command = release.command(&[&[service], &flags[..]].concat());
            Server::start(&format!("{release:?} {service}"), command)
        }))
    }
}

impl Agent {
    #[track_caller]
    pub fn stop(mut self) {
        for server in &mut self.0 {
            server.stop();
        }
    }
}

pub fn leads(planner: &Server) -> bool {
    planner.metric("salve_leader") == Some(1.0)
}

/// The row of the one cluster in `salve status`, or null.
#[track_caller]
pub fn cluster_status(planner: &Server) -> Value {
    planner.ask(&["status", "-o", "json"]).success().json_lines()[0]["clusters"]["items"][0].clone()
}

#[track_caller]
pub fn wait_for_agent(planner: &Server, release: Release) {
    wait_until(&format!("status to show an agent of {}", release.version()), || {
        let cluster = cluster_status(planner);
        cluster["fresh"] == true && [&cluster["watcher"], &cluster["executor"]] == [release.version(); 2]
    });
}

impl Drop for Hub {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let decisions =
                Release::New.command(&["decisions", "--data-dir", text(&self.data_dir("a"))]).output();
            let decisions = decisions.map(|output| output.stdout).unwrap_or_default();
            eprintln!("---- decisions ----\n{}", String::from_utf8_lossy(&decisions));
        }
    }
}
