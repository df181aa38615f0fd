//! One real MongoDB set whose pods are in two clusters. A model plays the kubelets and the StatefulSets.

use salve_lab::mongodb::{self, Percona, ReplicaSet, Writer};
use salve_lab::{Nats, Process, scratch};

use super::*;
use crate::support::{Server, command};

#[test]
fn a_set_that_is_drained_in_two_clusters_at_once_keeps_its_majority() {
    let (set, nats, folder) = (ReplicaSet::start(mongodb::Setup::default()), Nats::single(), scratch());
    let mut planner = command();
    planner.args(["planner", "--mode", "enforce", "--nats", &nats.url(), "--data-dir"]).arg(folder.path());
    let mut planner = Server::start("planner", planner);
    planner.wait_ready();
    let sites = [("eu", 0..2), ("edge", 2..3)].map(|(name, members)| {
        let (cluster, gate) = (with_nodes(), Gate::new());
        let percona =
            Percona::create(&cluster, &set, json!({"replsets": [{"name": "rs0", "size": members.len()}]}));
        for index in members.clone() {
            percona.add_volume(&set, index, false);
            percona.add_pod(&set, index, Condition::Healthy);
        }
        let mut watcher = command();
        watcher.args(["watcher", "--cluster", name, "--nats", &nats.url()]).args(gate.arguments());
        watcher.arg("--kubeconfig").arg(cluster.kubeconfig());
        let mut watcher = Server::start(name, watcher);
        watcher.wait_ready();
        gate.register(&cluster, &watcher.url);
        (percona.run_controller(&set), watcher, gate, cluster, members)
    });
    for (cluster, node) in [("eu", "workers-0"), ("edge", "workers-2")] {
        wait_until("a yes", || planner.ask(&["can-disrupt", node, "--cluster", cluster]).code == 0);
    }
    let writer = Writer::start(&set);

    let mut drains: Vec<Process> = Vec::new();
    for (.., cluster, members) in &sites {
        drains.extend(
            members.clone().map(|index| cluster.spawn_kubectl(&["drain", &format!("workers-{index}")])),
        );
    }
    for drain in &mut drains {
        assert!(drain.wait().success());
    }
    set.wait_for_serving(3);
    assert_eq!(writer.lost_writes(), [0; 0]);

    let turns =
        planner.decisions().into_iter().filter(|it| it["verdict"] == "act" || it["verdict"] == "resolve");
    let turns: Vec<_> =
        turns.filter(|it| it["target"]["kind"] == "Pod").map(|it| it["verdict"].clone()).collect();
    assert_eq!(turns[..5], ["act", "resolve", "act", "resolve", "act"]);
    assert!(drains.iter().filter(|drain| drain.stderr().contains("shop/rs0")).count() >= 2);
    planner.ask(&["replay"]).success();
}
