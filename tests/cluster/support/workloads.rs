//! Pods that really run. Each workload has the label `app=<name>`, in the namespace `default`.

use salve_lab::kinds::POD;
use salve_lab::objects::{find_condition, is_deleting, named};
use salve_lab::{Cluster, Kind, Value, json, merge, wait_for};

use super::cluster;

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = named(kind, name);
    object["spec"] = spec;
    object
}

/// A busybox container that ends at SIGTERM.
pub fn idle_container() -> Value {
    json!({"name": "main", "image": "lab.test/busybox:1", "command": ["sh", "-c", "trap exit TERM; sleep 9999 & wait"]})
}

/// A Deployment or StatefulSet of idle pods on a pool's nodes. `pod` is merged into their spec.
pub fn workload(kind: Kind, name: &str, replicas: u32, pool: &str, pod: Value) -> Value {
    let mut spec = json!({"nodeSelector": {"pool": pool}, "containers": [idle_container()]});
    merge(&mut spec, pod);
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    object(
        kind,
        name,
        json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}),
    )
}

/// The pods that have this label, such as `app=web`, in every namespace.
pub fn pods(label: &str) -> Vec<Value> {
    pods_in(cluster(), label)
}

pub fn pods_in(cluster: &Cluster, label: &str) -> Vec<Value> {
    let (key, value) = label.split_once('=').expect("KEY=VALUE");
    cluster.list(POD).into_iter().filter(|pod| pod["metadata"]["labels"][key] == value).collect()
}

pub fn is_ready(pod: &Value) -> bool {
    !is_deleting(pod) && find_condition(&pod["status"]["conditions"], "Ready")["status"] == "True"
}

pub fn node_of(pod: &Value) -> &str {
    pod["spec"]["nodeName"].as_str().unwrap_or_default()
}

/// Waits until exactly this many pods with the label are Ready, and returns them.
#[track_caller]
pub fn wait_for_pods(label: &str, count: usize) -> Vec<Value> {
    wait_for(&format!("{count} Ready pods with {label}"), || {
        Some(pods(label).into_iter().filter(is_ready).collect::<Vec<_>>()).filter(|pods| pods.len() == count)
    })
}

/// The part of a pod's spec that gives each pod with this label a node of its own in the pool.
pub fn spread_over(pool: &str, label: &str) -> Value {
    let (key, value) = label.split_once('=').expect("KEY=VALUE");
    let apart =
        json!([{"labelSelector": {"matchLabels": {key: value}}, "topologyKey": "kubernetes.io/hostname"}]);
    json!({
        "nodeSelector": {"pool": pool},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}},
    })
}
