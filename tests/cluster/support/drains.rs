//! `kubectl drain` on the three nodes of a database at once: first without the gate, and then with it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use salve_lab::{Cluster, Model, Process, Value, json, merge, wait_for, wait_until};

use super::workloads::{is_ready, node_of, pods_in, spread_over};
use super::{Node, Release, cluster, neighbour};

const POOL: &str = "databases";

/// Three members, and two nodes for each. Salve is left the other nodes.
pub struct Members {
    label: &'static str,
    clusters: Vec<&'static Cluster>,
}

impl Members {
    pub fn with_label(label: &'static str) -> Self {
        join_first_nodes();
        Node::pool::<3>(POOL);
        Self { label, clusters: vec![cluster()] }
    }

    /// Two in the first cluster, and one in its neighbour.
    pub fn in_two_clusters(label: &'static str) -> Self {
        join_first_nodes();
        Node::pool::<1>(POOL);
        neighbour().kubectl(&["label", "--overwrite", "node", "node-35", "node-36", &format!("pool={POOL}")]);
        Self { label, clusters: vec![cluster(), neighbour()] }
    }

    pub fn placement(&self) -> Value {
        spread_over(POOL, self.label)
    }

    /// Waits until all three are Ready, and returns their nodes.
    pub fn wait_for_hosts(&self) -> Vec<Host> {
        wait_for("three Ready members", || {
            Some(ready_hosts(&self.clusters, self.label)).filter(|hosts| hosts.len() == 3)
        })
    }

    /// The members have nowhere to go until `is_lost` holds, so that a short loss cannot be missed.
    pub fn drain_without_gate(&self, what: &str, is_lost: impl FnMut() -> bool) {
        let hosts = self.wait_for_hosts();
        self.kubectl("cordon");
        for mut drain in drain_at_once(&hosts) {
            assert!(drain.wait().success());
        }
        wait_until(what, is_lost);
        self.kubectl("uncordon");
    }

    /// Returns what the drains printed. No two members may ever be away together.
    pub fn drain_through_gate(&self, planner: &Release) -> String {
        let hosts = self.wait_for_hosts();
        for host in &hosts {
            wait_until("the gate to allow a first drain", || {
                planner.ask(&["can-disrupt", &host.name]).code == 0
            });
        }
        let (clusters, label, fewest) =
            (self.clusters.clone(), self.label, Arc::new(AtomicUsize::new(usize::MAX)));
        let seen = fewest.clone();
        let census = Model::run(move || {
            // Clusters are listed in turn, so one count may catch a member before it is back and the next after it left.
            let count = || ready_hosts(&clusters, label).len();
            let counted = Some(count()).filter(|&first| first >= 2 || clusters.len() == 1);
            seen.fetch_min(counted.unwrap_or_else(count), Ordering::Relaxed);
        });

        let mut drains = drain_at_once(&hosts);
        for done in 1..=drains.len() {
            wait_until("the next drain to end", || {
                drains.iter_mut().map(|drain| usize::from(!drain.is_running())).sum::<usize>() >= done
            });
        }
        assert!(drains.iter_mut().all(|drain| drain.wait().success()));
        assert!(self.wait_for_hosts().iter().all(|new| hosts.iter().all(|old| old.name != new.name)));
        drop(census);
        assert_eq!(fewest.load(Ordering::Relaxed), 2);
        planner.replay();
        drains.iter().map(Process::log).collect()
    }

    fn kubectl(&self, verb: &str) {
        for cluster in &self.clusters {
            cluster.kubectl(&[verb, "--selector", &format!("pool={POOL}")]);
        }
    }
}

pub struct Host {
    cluster: &'static Cluster,
    name: String,
}

/// Returns once the API server asks it.
pub fn install_with_gate(cluster: &'static Cluster, name: &str, mut values: Value) -> Release {
    merge(&mut values, json!({"gate": {"enabled": true, "mode": "enforce"}}));
    let release = Release::install_in(cluster, name, values);
    release.wait_for_gate();
    release
}

fn join_first_nodes() {
    for node in ["node-2", "node-3", "node-4"] {
        Node::named(node).join(POOL);
    }
}

fn ready_hosts(clusters: &[&'static Cluster], label: &str) -> Vec<Host> {
    let mut hosts = Vec::new();
    for &cluster in clusters {
        let ready = pods_in(cluster, label).into_iter().filter(is_ready);
        hosts.extend(ready.map(|pod| Host { cluster, name: node_of(&pod).to_owned() }));
    }
    hosts
}

fn drain_at_once(hosts: &[Host]) -> Vec<Process> {
    hosts.iter().map(|host| host.cluster.spawn_kubectl(&["drain", &host.name])).collect()
}
