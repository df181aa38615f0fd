//! The gate, as the real API server calls it. Pods are objects only: no kubelet runs them.

mod admission;
mod nodes;
mod two_clusters;

use salve_lab::gate::Gate;
use salve_lab::pods::{Condition, owned_pod};
use salve_lab::{Cluster, Value, json, wait_until};

use crate::support::{Salve, Setup, chart};

pub fn budget(app: &str) -> Value {
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "DisruptionBudget", "metadata": {"name": app},
           "spec": {"targets": "Pods", "selector": {"matchLabels": {"app": app}}, "maxUnavailable": 1}})
}

/// Three pods of `app` in the namespace `shop`, each on the node `workers-<its number>`.
pub fn add_pods(cluster: &Cluster, app: &str) {
    for index in 0..3 {
        let (name, node) = (format!("{app}-{index}"), format!("workers-{index}"));
        cluster.create(&owned_pod("shop", &name, app, &node, Condition::Healthy));
    }
}

pub fn with_nodes() -> Cluster {
    let cluster = Cluster::start();
    chart::install_crds(&cluster);
    for index in 0..4 {
        cluster.add_node(&format!("workers-{index}"), &[]);
    }
    cluster
}

/// A budget protects the pods of `web`, and nothing those of `batch`.
fn shop() -> Cluster {
    let cluster = with_nodes();
    add_pods(&cluster, "web");
    add_pods(&cluster, "batch");
    cluster.create(&budget("web"));
    cluster
}

fn start_gated(setup: Setup, cluster: &Cluster) -> (Salve, Gate) {
    let gate = Gate::new();
    let salve = gate.arguments().iter().fold(setup.tokens(), |setup, it| setup.watcher_arg(it)).start();
    gate.register(cluster, salve.watcher_url());
    wait_for_answer(&salve, "workers-3", "Yes.");
    (salve, gate)
}

/// Waits until `can-disrupt` prints this.
#[track_caller]
pub fn wait_for_answer(salve: &Salve, node: &str, words: &str) {
    let mut last = String::new();
    wait_until(&format!("can-disrupt {node} to say {words:?}"), || {
        let output = salve.ask(&["can-disrupt", node]);
        if last != output.stdout {
            print!("{}", output.stdout);
        }
        last = output.stdout;
        last.contains(words) && output.code == i32::from(!last.starts_with("Yes"))
    });
}

#[track_caller]
fn assert_refused(cluster: &Cluster, pod: &str, words: &str) {
    let reply = cluster.evict(pod);
    assert!(reply.status == 429 && reply.body.contains(words), "{reply:?}");
}

#[track_caller]
fn assert_admitted(cluster: &Cluster, pod: &str) -> String {
    let reply = cluster.evict(pod);
    assert!(reply.is_success(), "{reply:?}");
    reply.headers.get("warning").map(|warning| warning.to_str().unwrap().to_owned()).unwrap_or_default()
}
