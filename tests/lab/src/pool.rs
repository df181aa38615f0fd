//! A pool of Machines with their Nodes, and a model of the controllers that own it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::kinds::*;
use crate::objects::{self, condition, find_condition, is_deleting, named};
use crate::{Cluster, Crds, Model, merge, now};

const MACHINES: &str = "machines";
/// The name of the Cluster API `Cluster` that every pool belongs to.
const WORKLOAD: &str = "workload";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenShift,
    ClusterApi,
    ClusterApiV1Beta1,
}

/// What becomes of a new machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Healthy,
    /// It never gets a node.
    Provisioning,
    Failed,
}

/// Machines in the namespace `machines` and Nodes of the same names, all labelled `pool=<name>`.
#[derive(Clone)]
pub struct Pool {
    management: Cluster,
    workload: Cluster,
    family: Family,
    name: String,
    next_index: Arc<AtomicUsize>,
    removed: Arc<Mutex<Vec<String>>>,
}

impl Pool {
    pub fn create(cluster: &Cluster, family: Family, name: &str, size: usize) -> Self {
        Self::create_across(cluster, cluster, family, name, size)
    }

    /// Cluster API's layout: Machines in one cluster and Nodes in another, joined by a kubeconfig Secret.
    pub fn create_across(
        management: &Cluster,
        workload: &Cluster,
        family: Family,
        name: &str,
        size: usize,
    ) -> Self {
        let pool = Self {
            management: management.clone(),
            workload: workload.clone(),
            family,
            name: name.into(),
            next_index: Arc::default(),
            removed: Arc::default(),
        };
        match family {
            Family::OpenShift => management.install(Crds::OpenShift),
            Family::ClusterApi => pool.register_workload(Crds::ClusterApi, CAPI_CLUSTER),
            Family::ClusterApiV1Beta1 => {
                pool.register_workload(Crds::ClusterApiV1Beta1, CAPI_V1BETA1_CLUSTER)
            }
        }
        for _ in 0..size {
            pool.grow(Fate::Healthy);
        }
        pool
    }

    pub fn name(&self, index: usize) -> String {
        format!("{}-{index}", self.name)
    }

    pub fn machine_kind(&self) -> Kind {
        match self.family {
            Family::OpenShift => MACHINE,
            Family::ClusterApi => CAPI_MACHINE,
            Family::ClusterApiV1Beta1 => CAPI_V1BETA1_MACHINE,
        }
    }

    pub fn health_check_kind(&self) -> Kind {
        Kind::new(self.machine_kind().api_version, "MachineHealthCheck")
    }

    /// The family's MachineHealthCheck for this pool: Ready False or Unknown for 300 s. Null sets no limit.
    pub fn health_check(&self, max_unhealthy: Value) -> Value {
        let ready = |field: &str, timeout: Value| {
            ["False", "Unknown"].map(|status| json!({"type": "Ready", "status": status, field: timeout}))
        };
        let mut check = named(self.health_check_kind(), &format!("{MACHINES}/{}", self.name));
        check["spec"] = json!({"selector": {"matchLabels": {"pool": self.name}}});
        let spec = &mut check["spec"];
        if self.family != Family::OpenShift {
            spec["clusterName"] = json!(WORKLOAD);
        }
        if self.family == Family::ClusterApi {
            spec["checks"]["unhealthyNodeConditions"] = json!(ready("timeoutSeconds", json!(300)));
            if !max_unhealthy.is_null() {
                spec["remediation"]["triggerIf"]["unhealthyLessThanOrEqualTo"] = max_unhealthy;
            }
        } else {
            let conditions = ready("timeout", json!("300s"));
            merge(spec, json!({"unhealthyConditions": conditions, "maxUnhealthy": max_unhealthy}));
        }
        check
    }

    /// Adds a machine under the next unused name, and returns that.
    pub fn grow(&self, fate: Fate) -> String {
        let name = self.name(self.next_index.fetch_add(1, Ordering::Relaxed));
        self.add(&name, fate);
        name
    }

    pub fn add(&self, name: &str, fate: Fate) -> Value {
        if fate == Fate::Healthy {
            let mut node = objects::node(name, &[("pool", &self.name)]);
            node["metadata"]["annotations"] = match self.family {
                Family::OpenShift => json!({"machine.openshift.io/machine": format!("{MACHINES}/{name}")}),
                _ => json!({
                    "cluster.x-k8s.io/machine": name,
                    "cluster.x-k8s.io/cluster-name": WORKLOAD,
                    "cluster.x-k8s.io/cluster-namespace": MACHINES,
                }),
            };
            self.workload.create(&node);
        }
        self.management.create(&self.manifest(name, fate))
    }

    #[track_caller]
    pub fn machine(&self, name: &str) -> Value {
        self.management.object(self.machine_kind(), &format!("{MACHINES}/{name}"))
    }

    /// Takes a machine and its node away at once.
    pub fn remove(&self, name: &str) {
        self.workload.remove(NODE, name);
        self.management.remove(self.machine_kind(), &format!("{MACHINES}/{name}"));
    }

    /// The machines that were deleted, or handed to their owner for deletion, sorted by name.
    pub fn deleted(&self) -> Vec<String> {
        let removed = self.removed.lock().unwrap();
        let mut names = [self.condemned(), removed.clone()].concat();
        names.sort();
        names
    }

    /// Plays the machine and MachineSet controllers: finishes each deletion and creates a replacement.
    pub fn run_controller(&self, replacement: Fate) -> Model {
        let pool = self.clone();
        Model::run(move || {
            let mut removed = pool.removed.lock().unwrap();
            for name in pool.condemned() {
                pool.remove(&name);
                pool.grow(replacement);
                removed.push(name);
            }
        })
    }

    fn condemned(&self) -> Vec<String> {
        let awaits_owner = |machine: &Value| {
            ["HealthCheckSucceeded", "OwnerRemediated"]
                .iter()
                .all(|kind| find_condition(&machine["status"]["conditions"], kind)["status"] == "False")
        };
        let machines = self.management.list(self.machine_kind());
        machines
            .iter()
            .filter(|machine| machine["metadata"]["labels"]["pool"] == self.name.as_str())
            .filter(|machine| is_deleting(machine) || awaits_owner(machine))
            .map(|machine| machine["metadata"]["name"].as_str().unwrap().to_owned())
            .collect()
    }

    fn manifest(&self, name: &str, fate: Fate) -> Value {
        let kind = self.machine_kind();
        let mut machine = named(kind, &format!("{MACHINES}/{name}"));
        let phase = if fate == Fate::Healthy { "Running".into() } else { format!("{fate:?}") };
        let common = json!({
            "metadata": {
                "labels": {"pool": self.name},
                "finalizers": ["lab.salve.dev/machine"],
                "ownerReferences": objects::controlled_by(kind.api_version, "MachineSet", &self.name),
            },
            "spec": {},
            "status": {"phase": phase, "lastUpdated": now()},
        });
        merge(&mut machine, common);
        if fate == Fate::Healthy {
            machine["status"]["nodeRef"] = json!({"name": name});
        }
        if self.family != Family::OpenShift {
            machine["metadata"]["labels"]["cluster.x-k8s.io/cluster-name"] = json!(WORKLOAD);
            machine["spec"] = json!({
                "clusterName": WORKLOAD,
                "bootstrap": {"dataSecretName": name},
                "infrastructureRef": {"apiGroup": "infrastructure.example.com", "kind": "LabMachine", "name": name},
            });
        }
        machine
    }

    fn register_workload(&self, crds: Crds, kind: Kind) {
        self.management.install(crds);
        let name = format!("{MACHINES}/{WORKLOAD}");
        if self.management.get(kind, &name).is_some() {
            return;
        }
        let mut secret = named(SECRET, &format!("{name}-kubeconfig"));
        let kubeconfig = std::fs::read(self.workload.kubeconfig()).unwrap();
        secret["data"] = json!({"value": BASE64_STANDARD.encode(kubeconfig)});
        self.management.create(&secret);

        let mut cluster = named(kind, &name);
        let conditions =
            ["InfrastructureReady", "ControlPlaneInitialized"].map(|c| condition(c, "True", 86_400));
        cluster["spec"] = json!({});
        cluster["status"] = json!({"conditions": conditions});
        self.management.create(&cluster);
    }
}
