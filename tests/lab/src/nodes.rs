//! What kubelets and the node controller would do.

use serde_json::json;

use crate::kinds::{NODE, POD};
use crate::objects::{self, find_condition, is_deleting, name_of};
use crate::{Cluster, Model, Value};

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

    /// The node has been unreachable for an hour.
    #[track_caller]
    pub fn break_node(&self, node: &str) {
        self.set_condition(node, "Ready", "Unknown", 3600);
    }

    #[track_caller]
    pub fn heal_node(&self, node: &str) {
        self.set_condition(node, "Ready", "True", 0);
    }

    /// The node comes back from a reboot.
    #[track_caller]
    pub fn reboot_node(&self, node: &str) {
        self.patch_status(NODE, node, &json!({"nodeInfo": {"bootID": uuid::Uuid::new_v4()}}));
        self.heal_node(node);
    }

    pub fn is_ready(&self, node: &str) -> bool {
        self.get(NODE, node)
            .is_some_and(|node| find_condition(&node["status"]["conditions"], "Ready")["status"] == "True")
    }

    /// Removes terminating pods from Ready nodes. On any other node they stay, as in a real cluster.
    pub fn run_kubelets(&self) -> Model {
        let cluster = self.clone();
        Model::run(move || {
            for pod in cluster.list(POD).iter().filter(|pod| is_deleting(pod)) {
                if pod["spec"]["nodeName"].as_str().is_some_and(|node| cluster.is_ready(node)) {
                    let uid = &pod["metadata"]["uid"];
                    let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": uid}});
                    cluster.request("DELETE", &cluster.path(POD, &name_of(pod)), Some(&options));
                }
            }
        })
    }
}
