//! Nodes that a test may break.

use std::sync::atomic::{AtomicUsize, Ordering};

use salve_lab::kinds::NODE;
use salve_lab::objects::find_condition;
use salve_lab::{Value, json, wait_for, wait_until};

use super::{cluster, cluster_lab};

static NEXT_NUMBER: AtomicUsize = AtomicUsize::new(5);

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
}

impl Node {
    pub fn named(name: &str) -> Self {
        Self { name: name.into() }
    }

    /// Boots new nodes, labels them `pool=<pool>`, and waits until they are Ready.
    pub fn pool<const SIZE: usize>(pool: &str) -> [Self; SIZE] {
        let nodes = [(); SIZE].map(|()| {
            let node = Self { name: format!("node-{}", NEXT_NUMBER.fetch_add(1, Ordering::Relaxed)) };
            node.power_on();
            node
        });
        for node in &nodes {
            node.wait_for_ready("True");
            node.join(pool);
        }
        nodes
    }

    pub fn join(&self, pool: &str) {
        self.patch(json!({"metadata": {"labels": {"pool": pool}}}));
    }

    pub fn is_on(&self) -> bool {
        cluster_lab(&["power", &self.name]) == "On"
    }

    pub fn power_on(&self) {
        cluster_lab(&["power", &self.name, "on"]);
    }

    /// Returns once the node's last process has ended.
    pub fn power_off(&self) {
        cluster_lab(&["power", &self.name, "off"]);
    }

    pub fn reboot(&self) {
        cluster_lab(&["reboot", &self.name]);
    }

    /// Powers it off and erases its disk. The Node object stays.
    pub fn destroy(&self) {
        cluster_lab(&["destroy", &self.name]);
    }

    /// Its pods keep running. A reboot starts the kubelet again.
    pub fn stop_kubelet(&self) {
        cluster_lab(&["kubelet", &self.name, "stop"]);
    }

    pub fn start_kubelet(&self) {
        cluster_lab(&["kubelet", &self.name, "start"]);
    }

    #[track_caller]
    pub fn object(&self) -> Value {
        cluster().object(NODE, &self.name)
    }

    pub fn patch(&self, patch: Value) {
        cluster().patch(NODE, &self.name, &patch);
    }

    pub fn is_cordoned(&self) -> bool {
        self.object()["spec"]["unschedulable"] == true
    }

    /// As its kubelet last reported it.
    pub fn boot_id(&self) -> String {
        self.object()["status"]["nodeInfo"]["bootID"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn wait_for_boot_after(&self, boot_id: &str) -> String {
        let what = format!("{} to report a new boot id", self.name);
        let new = wait_for(&what, || Some(self.boot_id()).filter(|new| new != boot_id));
        self.wait_for_ready("True");
        new
    }

    /// Waits for its Ready condition to be `True`, `False` or `Unknown`.
    #[track_caller]
    pub fn wait_for_ready(&self, status: &str) {
        wait_until(&format!("{} to be Ready={status}", self.name), || {
            let node = cluster().get(NODE, &self.name).unwrap_or_default();
            find_condition(&node["status"]["conditions"], "Ready")["status"] == status
        });
    }
}
