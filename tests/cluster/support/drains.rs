//! `kubectl drain` on the three nodes of a database at once: first without the gate, and then with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use salve_lab::{Model, Process, Value, json, merge, wait_for, wait_until};

use super::workloads::{is_ready, node_of, pods, spread_over, wait_for_pods};
use super::{Node, Release, cluster};

const POOL: &str = "databases";

/// Three members, and six nodes for them. Salve is left node-1.
pub struct Members {
    label: &'static str,
    nodes: Vec<String>,
}

impl Members {
    pub fn with_label(label: &'static str) -> Self {
        let first = ["node-2", "node-3", "node-4"].map(Node::named);
        for node in &first {
            node.join(POOL);
        }
        Self { label, nodes: first.into_iter().chain(Node::pool::<3>(POOL)).map(|node| node.name).collect() }
    }

    pub fn placement(&self) -> Value {
        spread_over(POOL, self.label)
    }

    /// The members have nowhere to go until `is_lost` holds, so that a short loss cannot be missed.
    pub fn drain_without_gate(&self, what: &str, is_lost: impl FnMut() -> bool) {
        let hosts = self.hosts();
        self.kubectl("cordon");
        for mut drain in drain_at_once(&hosts) {
            assert!(drain.wait().success());
        }
        wait_until(what, is_lost);
        self.kubectl("uncordon");
    }

    /// Returns what the drains printed. No two members may ever be away together.
    pub fn drain_through_gate(&self, salve: &Release) -> String {
        let hosts = self.hosts();
        wait_until("the gate to allow a first drain", || salve.ask(&["can-disrupt", &hosts[0]]).code == 0);
        wait_for_gate(salve);
        let (label, fewest) = (self.label, Arc::new(AtomicUsize::new(usize::MAX)));
        let seen = fewest.clone();
        let census = Model::run(move || {
            seen.fetch_min(pods(label).iter().filter(|pod| is_ready(pod)).count(), Ordering::Relaxed);
        });

        let mut drains = drain_at_once(&hosts);
        for done in 1..=drains.len() {
            wait_until("the next drain to end", || {
                drains.iter_mut().map(|drain| usize::from(!drain.is_running())).sum::<usize>() >= done
            });
        }
        assert!(drains.iter_mut().all(|drain| drain.wait().success()));
        assert!(self.hosts().iter().all(|host| !hosts.contains(host)));
        drop(census);
        assert_eq!(fewest.load(Ordering::Relaxed), 2);
        salve.replay();
        drains.iter().map(Process::log).collect()
    }

    fn hosts(&self) -> Vec<String> {
        wait_for_pods(self.label, 3).iter().map(|pod| node_of(pod).to_owned()).collect()
    }

    fn kubectl(&self, verb: &str) {
        cluster().kubectl(&Vec::from_iter([verb].into_iter().chain(self.nodes.iter().map(String::as_str))));
    }
}

pub fn install_with_gate(name: &str, mut values: Value) -> Release {
    merge(&mut values, json!({"gate": {"enabled": true, "mode": "enforce"}}));
    Release::install(name, values)
}

/// Until a pod is Ready behind its Service, the API server admits evictions without the gate.
pub fn wait_for_gate(salve: &Release) {
    wait_for("the API server to reach the gate", || {
        cluster().evict("default/no-such-pod");
        salve.metrics().contains("salve_gate_reviews_total{").then_some(())
    });
}

fn drain_at_once(nodes: &[String]) -> Vec<Process> {
    nodes.iter().map(|node| cluster().spawn_kubectl(&["drain", node])).collect()
}
