//! The objects of a PerconaServerMongoDB named `shop`. No operator runs: the lab writes what it would.

use serde_json::{Value, json};

use super::{ADMIN, MONITOR, PASSWORD, ReplicaSet};
use crate::kinds::{Kind, SECRET};
use crate::pods::{self, Condition};
use crate::{Cluster, Model, Scope, merge};

pub const PERCONA: Kind = Kind::new("psmdb.percona.com/v1", "PerconaServerMongoDB");
pub const NAMESPACE: &str = "db";

#[derive(Clone)]
pub struct Percona {
    cluster: Cluster,
}

impl Percona {
    /// Creates the object and its Secrets. `spec` is merged over one that declares `set` alone.
    pub fn create(cluster: &Cluster, set: &ReplicaSet, spec: Value) -> Self {
        let percona = Self::without_object(cluster);
        cluster.install_kind(PERCONA, Scope::Namespaced);
        percona.create_secret(
            "shop-users",
            json!({
                "MONGODB_CLUSTER_MONITOR_USER": MONITOR, "MONGODB_CLUSTER_MONITOR_PASSWORD": PASSWORD,
                "MONGODB_CLUSTER_ADMIN_USER": ADMIN, "MONGODB_CLUSTER_ADMIN_PASSWORD": PASSWORD,
            }),
        );
        let mut object = json!({
            "apiVersion": "psmdb.percona.com/v1",
            "kind": "PerconaServerMongoDB",
            "metadata": {"namespace": NAMESPACE, "name": "shop"},
            "spec": {
                "secrets": {"users": "shop-users"},
                "replsets": [{"name": set.setup().name, "size": set.setup().members}],
            },
        });
        if let Some([authority, certificate, key]) = set.certificates() {
            percona.create_secret(
                "shop-ssl",
                json!({"ca.crt": authority, "tls.crt": certificate, "tls.key": key}),
            );
            object["spec"]["tls"] = json!({"mode": "requireTLS", "allowInvalidCertificates": false});
        }
        merge(&mut object["spec"], spec);
        cluster.create(&object);
        percona
    }

    /// For pods that only a policy's selector finds.
    pub fn without_object(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone() }
    }

    pub fn create_secret(&self, name: &str, entries: Value) {
        let metadata = json!({"namespace": NAMESPACE, "name": name});
        self.cluster.create(
            &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": entries}),
        );
    }

    pub fn set_monitor_password(&self, password: &str) {
        let patch = json!({"stringData": {"MONGODB_CLUSTER_MONITOR_PASSWORD": password}});
        self.cluster.patch(SECRET, &format!("{NAMESPACE}/shop-users"), &patch);
    }

    pub fn pod_name(set: &ReplicaSet, index: usize) -> String {
        format!("shop-{}-{index}", set.setup().name)
    }

    pub fn pod_path(set: &ReplicaSet, index: usize) -> String {
        format!("{NAMESPACE}/{}", Self::pod_name(set, index))
    }

    /// Gives member `index` its pod on the node `workers-<index>`.
    pub fn add_pod(&self, set: &ReplicaSet, index: usize, condition: Condition) {
        self.add_pod_on(&format!("workers-{index}"), set, index, condition);
    }

    pub fn add_pod_on(&self, node: &str, set: &ReplicaSet, index: usize, condition: Condition) {
        let (name, owner) = (Self::pod_name(set, index), format!("shop-{}", set.setup().name));
        let mut pod = pods::owned_pod(NAMESPACE, &name, &owner, node, condition);
        merge(&mut pod["metadata"]["labels"], labels(set));
        pod["spec"]["containers"][0]["ports"] =
            json!([{"name": "mongodb", "containerPort": set.port(index)}]);
        pod["spec"]["volumes"] = json!([{"name": "mongod-data", "persistentVolumeClaim": {"claimName": format!("mongod-data-{name}")}}]);
        self.cluster.create(&pod);
    }

    /// Gives every member a pod, and a volume that outlives its machine.
    pub fn add_pods(&self, set: &ReplicaSet, condition: Condition) {
        for index in 0..set.setup().members {
            self.add_volume(set, index, false);
            self.add_pod(set, index, condition);
        }
    }

    pub fn add_volume(&self, set: &ReplicaSet, index: usize, local: bool) {
        let name = format!("mongod-data-{}", Self::pod_name(set, index));
        let (modes, size) = (json!(["ReadWriteOnce"]), json!({"storage": "1Gi"}));
        let mut spec = json!({"accessModes": modes, "capacity": size, "claimRef": {"namespace": NAMESPACE, "name": name}});
        let host = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [format!("workers-{index}")]});
        let source = match local {
            true => json!({"local": {"path": "/data"},
                           "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [host]}]}}}),
            false => json!({"csi": {"driver": "disks.example", "volumeHandle": name}}),
        };
        merge(&mut spec, source);
        self.cluster.create(&json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}));
        self.cluster.create(&json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": NAMESPACE, "name": name, "labels": labels(set)},
            "spec": {"accessModes": modes, "resources": {"requests": size}, "volumeName": name},
        }));
    }

    /// Plays kubelet and StatefulSet controller: an evicted member's mongod is stopped and started in a new pod.
    pub fn run_controller(&self, set: &ReplicaSet) -> Model {
        let (cluster, set) = (self.cluster.clone(), set.clone());
        Model::run(move || {
            let terminating = pods::terminating(&cluster);
            for index in 0..set.setup().members {
                let path = Self::pod_path(&set, index);
                if terminating.contains(&path) {
                    if set.process(index).is_running() {
                        set.process(index).terminate();
                    }
                    // The pod is Ready well before the member is back, as it is under the operator.
                    pods::replace(&cluster, &path, &Self::pod_name(&set, index), Condition::Healthy);
                    set.restart(index);
                }
            }
        })
    }
}

fn labels(set: &ReplicaSet) -> Value {
    json!({
        "app.kubernetes.io/name": "percona-server-mongodb",
        "app.kubernetes.io/instance": "shop",
        "app.kubernetes.io/replset": set.setup().name,
        "app.kubernetes.io/component": if set.setup().role == Some("--configsvr") { "cfg" } else { "mongod" },
    })
}
