//! Pods as the kubelet reports them.

use serde_json::{Value, json};

use crate::kinds::POD;
use crate::{Cluster, ago, merge};

pub const IMAGE: &str = "registry.example/app:1";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Healthy,
    CrashLoop,
    /// Running and Ready, and stopped by its liveness probe every three minutes.
    RestartLoop,
    CrashingSidecar,
}

impl Condition {
    /// The `status` of a pod that has been in this condition for an hour.
    pub fn status(self) -> Value {
        let container = |name: &str, state: Value| {
            json!({"name": name, "image": IMAGE, "imageID": "", "ready": state.get("running").is_some(),
                   "restartCount": 0, "state": state})
        };
        let running = |seconds| container("main", json!({"running": {"startedAt": ago(seconds)}}));
        let waiting = |name, reason: &str| container(name, json!({"waiting": {"reason": reason}}));
        let restarted = |mut container: Value, exit_code: i32, run_seconds: i64| {
            let run =
                json!({"exitCode": exit_code, "startedAt": ago(30 + run_seconds), "finishedAt": ago(30)});
            merge(&mut container, json!({"restartCount": 20, "lastState": {"terminated": run}}));
            container
        };
        let containers = match self {
            Self::Healthy => vec![running(3600)],
            Self::CrashLoop => vec![restarted(waiting("main", "CrashLoopBackOff"), 1, 2)],
            Self::RestartLoop => vec![restarted(running(29), 0, 179)],
            Self::CrashingSidecar => {
                vec![running(3600), restarted(waiting("sidecar", "CrashLoopBackOff"), 1, 2)]
            }
        };
        let ready =
            if containers.iter().all(|container| container["ready"] == true) { "True" } else { "False" };
        json!({
            "phase": "Running",
            "podIP": "127.0.0.1",
            "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": ago(3600)}],
            "containerStatuses": containers,
        })
    }
}

/// A pod of the StatefulSet `owner`, labelled `app: <owner>`.
pub fn owned_pod(namespace: &str, name: &str, owner: &str, node: &str, condition: Condition) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": namespace,
            "name": name,
            "labels": {"app": owner, "controller-revision-hash": format!("{owner}-1")},
            "ownerReferences": [
                {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": owner, "uid": owner, "controller": true},
            ],
        },
        "spec": {
            "nodeName": node,
            "containers": [{"name": "main", "image": IMAGE, "livenessProbe": {"tcpSocket": {"port": 80}}}],
        },
        "status": condition.status(),
    })
}

pub fn set_condition(cluster: &Cluster, pod: &str, condition: Condition) {
    cluster.patch_status(POD, pod, &condition.status());
}

/// The pods that have been asked to stop, as `namespace/name`.
pub fn terminating(cluster: &Cluster) -> Vec<String> {
    let pods = cluster.list(POD).into_iter().map(|pod| pod["metadata"].clone());
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    pods.filter(|meta| meta["deletionTimestamp"].is_string())
        .map(|meta| format!("{}/{}", text(&meta["namespace"]), text(&meta["name"])))
        .collect()
}

/// Removes a pod and creates its like under `new_name`.
pub fn replace(cluster: &Cluster, pod: &str, new_name: &str, condition: Condition) {
    let old = cluster.object(POD, pod);
    let meta = &old["metadata"];
    cluster.remove(POD, pod);
    cluster.create(&json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": meta["namespace"],
            "name": new_name,
            "labels": meta["labels"],
            "ownerReferences": meta["ownerReferences"],
        },
        "spec": old["spec"],
        "status": condition.status(),
    }));
}
