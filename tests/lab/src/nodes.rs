//! What kubelets and the node controller would do.

use serde_json::json;

use crate::kinds::{NODE, POD};
use crate::objects::{self, find_condition, is_deleting, items, name_of};
use crate::{Cluster, Model, Value, ago, now, wait_until};

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

impl Cluster {
    pub fn add_node(&self, name: &str, labels: &[(&str, &str)]) -> Value {
        self.create(&objects::node(name, labels))
    }

    /// Sets one condition, dated back so that a test need not wait out a timeout.
    #[track_caller]
    pub fn set_condition(&self, node: &str, kind: &str, status: &str, seconds_ago: i64) {
        let patch = json!({"status": {"conditions": [objects::condition(kind, status, seconds_ago)]}});
        self.patch_strategically(&format!("/api/v1/nodes/{node}/status"), &patch);
    }

    /// The node has been unreachable for an hour. Its pods tolerate that, and their containers still say ready.
    #[track_caller]
    pub fn break_node(&self, node: &str) {
        self.set_condition(node, "Ready", "Unknown", 3600);
        let taint = |effect| json!({"key": UNREACHABLE, "effect": effect, "timeAdded": ago(3600)});
        self.replace_unreachable_taints(node, &["NoSchedule", "NoExecute"].map(taint));
        for pod in self.pods_on(node) {
            if find_condition(&pod["status"]["conditions"], "Ready")["status"] == "True" {
                self.set_pod_status(
                    &pod,
                    json!({"conditions": [objects::condition("Ready", "False", 3600)]}),
                );
            }
        }
    }

    #[track_caller]
    pub fn heal_node(&self, node: &str) {
        self.set_condition(node, "Ready", "True", 0);
        self.replace_unreachable_taints(node, &[]);
        // The pods' statuses follow the node's.
        for pod in self.pods_on(node) {
            let status = &pod["status"];
            if status["phase"] == "Running"
                && find_condition(&status["conditions"], "Ready")["status"] == "False"
                && items(&status["containerStatuses"]).iter().all(|container| container["ready"] == true)
            {
                self.set_pod_status(&pod, json!({"conditions": [objects::condition("Ready", "True", 0)]}));
            }
        }
    }

    /// The node comes back from a reboot, which counts as a restart of each running container.
    #[track_caller]
    pub fn reboot_node(&self, node: &str) {
        self.patch_status(NODE, node, &json!({"nodeInfo": {"bootID": uuid::Uuid::new_v4()}}));
        self.heal_node(node);
        for pod in self.pods_on(node) {
            let mut containers = items(&pod["status"]["containerStatuses"]).to_vec();
            for container in
                containers.iter_mut().filter(|container| container["state"]["running"].is_object())
            {
                let started = container["state"]["running"]["startedAt"].take();
                let run =
                    json!({"reason": "Unknown", "exitCode": 255, "startedAt": started, "finishedAt": now()});
                container["lastState"] = json!({"terminated": run});
                container["state"] = json!({"running": {"startedAt": now()}});
                container["restartCount"] = json!(container["restartCount"].as_u64().unwrap_or_default() + 1);
            }
            self.set_pod_status(&pod, json!({"containerStatuses": containers}));
        }
    }

    pub fn is_ready(&self, node: &str) -> bool {
        self.get(NODE, node)
            .is_some_and(|node| find_condition(&node["status"]["conditions"], "Ready")["status"] == "True")
    }

    /// Ends terminating pods on Ready nodes, and removes them a round later. On any other node they stay, as in a real cluster.
    pub fn run_kubelets(&self) -> Model {
        let cluster = self.clone();
        Model::run(move || {
            for pod in cluster.list(POD).iter().filter(|pod| is_deleting(pod)) {
                if !pod["spec"]["nodeName"].as_str().is_some_and(|node| cluster.is_ready(node)) {
                    continue;
                }
                if pod["status"]["phase"] == "Running" {
                    let unready = objects::condition("Ready", "False", 0);
                    cluster.set_pod_status(pod, json!({"phase": "Succeeded", "conditions": [unready]}));
                } else {
                    let uid = &pod["metadata"]["uid"];
                    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                    cluster.request("DELETE", &cluster.path(POD, &name_of(pod)), Some(&options));
                }
            }
        })
    }

    fn pods_on(&self, node: &str) -> Vec<Value> {
        let pods = self.request("GET", &format!("/api/v1/pods?fieldSelector=spec.nodeName={node}"), None);
        items(&pods.json()["items"]).to_vec()
    }

    /// Salve may have had the pod removed meanwhile.
    fn set_pod_status(&self, pod: &Value, status: Value) {
        let path = format!("{}/status", self.path(POD, &name_of(pod)));
        let reply = self.request("PATCH", &path, Some(&json!({"status": status})));
        assert!(reply.is_success() || reply.status == 404, "{reply:?}");
    }

    /// Salve may have had the node removed meanwhile, or may be writing to it.
    fn replace_unreachable_taints(&self, name: &str, wanted: &[Value]) {
        wait_until("a node's taints to be written", || {
            let Some(node) = self.get(NODE, name) else { return true };
            let others = items(&node["spec"]["taints"]).iter().filter(|taint| taint["key"] != UNREACHABLE);
            let patch = json!({
                "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
                "spec": {"taints": others.chain(wanted).collect::<Vec<_>>()},
            });
            self.request("PATCH", &self.path(NODE, name), Some(&patch)).is_success()
        });
    }
}
