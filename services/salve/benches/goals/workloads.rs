//! The pods of a made-up cluster, 30 to a Node, in the proportions of Kubernetes' own load test.

use salve_proto::wire::{Body, Object, pods};
use salve_proto::{Name, Span, Timestamp};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::fleet::project;

pub const PODS_A_NODE: usize = 30;
pub const NODES_A_NAMESPACE: usize = 100;
/// How many workloads of which kind and size make the 3,000 pods of a namespace.
const MIX: [(usize, &str, usize); 4] =
    [(3, "Deployment", 250), (25, "Deployment", 30), (270, "Deployment", 5), (30, "StatefulSet", 5)];

pub struct Workload {
    kind: &'static str,
    namespace: String,
    name: String,
    revision: String,
    pub replicas: usize,
    has_sidecar: bool,
    /// How many pods of the cluster come before its own.
    first_pod: usize,
}

/// In the order in which an API server lists them.
pub fn of_cluster(nodes: usize) -> Vec<Workload> {
    let (mut all, mut first_pod) = (Vec::new(), 0);
    for team in 0..nodes / NODES_A_NAMESPACE {
        let kinds = MIX.into_iter().flat_map(|(count, kind, replicas)| vec![(kind, replicas); count]);
        for (number, (kind, replicas)) in kinds.enumerate() {
            let (namespace, name) = (format!("team-{team:02}"), format!("orders-backend-{number:03}"));
            let (revision, has_sidecar) = (random_text(10), number % 2 == 0);
            all.push(Workload { kind, namespace, name, revision, replicas, has_sidecar, first_pod });
            first_pod += replicas;
        }
    }
    all
}

fn random_text(length: usize) -> String {
    Uuid::new_v4().simple().to_string()[..length].to_owned()
}

/// Within the last month.
fn random_time() -> Timestamp {
    let age = Span::seconds(3600 + Uuid::new_v4().as_u64_pair().1 % 2_592_000);
    Timestamp::from_seconds(Timestamp::now().millis() / 1000) - age
}

impl Workload {
    fn is_stateful(&self) -> bool {
        self.kind == "StatefulSet"
    }

    fn labels(&self) -> Value {
        json!({
            "app.kubernetes.io/name": self.name, "app.kubernetes.io/instance": format!("{}-prod", self.name),
            "app.kubernetes.io/version": "2.14.3", "app.kubernetes.io/component": "server",
            "app.kubernetes.io/part-of": self.namespace, "app.kubernetes.io/managed-by": "Helm",
        })
    }

    fn containers(&self) -> Vec<(&'static str, String)> {
        let own =
            format!("registry.example.com/{}/{}:2.14.3-{}", self.namespace, self.name, &self.revision[..7]);
        let sidecar =
            self.has_sidecar.then(|| ("proxy", "registry.example.com/mesh/proxy:1.24.2".to_owned()));
        [("server", own)].into_iter().chain(sidecar).collect()
    }

    fn pod_spec(&self) -> Value {
        let containers =
            self.containers().into_iter().map(|(name, image)| json!({"name": name, "image": image}));
        json!({"containers": Vec::from_iter(containers)})
    }

    /// Itself, and a Deployment's ReplicaSet.
    pub fn controllers(&self) -> Vec<Value> {
        let controller = |kind: &str, name: &str, labels: Value| {
            let annotations = json!({"deployment.kubernetes.io/revision": "7"});
            json!({
                "apiVersion": "apps/v1", "kind": kind,
                "metadata": {"namespace": self.namespace, "name": name, "labels": labels, "annotations": annotations},
                "spec": {
                    "replicas": self.replicas, "selector": {"matchLabels": self.labels()},
                    "template": {"metadata": {"labels": self.labels()}, "spec": self.pod_spec()},
                },
            })
        };
        let mut labels = self.labels();
        labels["pod-template-hash"] = json!(self.revision);
        let set = (!self.is_stateful()).then(|| controller("ReplicaSet", &self.owner().1, labels));
        [controller(self.kind, &self.name, self.labels())].into_iter().chain(set).collect()
    }

    fn owner(&self) -> (&str, String) {
        match self.is_stateful() {
            true => (self.kind, self.name.clone()),
            false => ("ReplicaSet", format!("{}-{}", self.name, self.revision)),
        }
    }

    fn pod_name(&self, index: usize) -> String {
        let suffix =
            if self.is_stateful() { index.to_string() } else { format!("{index:02x}{}", random_text(3)) };
        format!("{}-{suffix}", self.owner().1)
    }

    /// The number of its Node, and its address.
    fn place(&self, index: usize, nodes: usize) -> (usize, String) {
        // A prime, so that siblings are far apart and every Node gets its 30.
        let (node, turn) = ((self.first_pod + index) * 7919 % nodes, (self.first_pod + index) / nodes);
        (node, format!("10.{}.{}.{}", 64 + node / 256, node % 256, 2 + turn))
    }

    pub fn pod(&self, index: usize, nodes: usize, node_name: impl Fn(usize) -> String) -> Value {
        let (name, (node, address), since) = (self.pod_name(index), self.place(index, nodes), random_time());
        let (mut labels, mut spec, (kind, owner)) = (self.labels(), self.pod_spec(), self.owner());
        spec["nodeName"] = json!(node_name(node));
        if self.is_stateful() {
            labels["controller-revision-hash"] = json!(format!("{}-{}", self.name, self.revision));
            labels["statefulset.kubernetes.io/pod-name"] = json!(name);
            labels["apps.kubernetes.io/pod-index"] = json!(index.to_string());
            spec["volumes"] =
                json!([{"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}}]);
        } else {
            labels["pod-template-hash"] = json!(self.revision);
        }
        let statuses = self.containers().into_iter().map(|(name, image)| {
            let state = json!({"running": {"startedAt": since}});
            json!({"name": name, "image": image, "imageID": image, "ready": true, "restartCount": 0, "state": state})
        });
        let owners = salve_lab::objects::controlled_by("apps/v1", kind, &owner);
        json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {"namespace": self.namespace, "name": name, "labels": labels, "ownerReferences": owners},
            "status": {
                "phase": "Running", "podIP": address, "containerStatuses": Vec::from_iter(statuses),
                "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": since}],
            },
        })
    }

    /// Its controllers and pods as a watcher sends them. Projecting each of millions would take minutes, so a
    /// Deployment's pods are made from its first.
    pub fn objects(&self, nodes: usize, node_name: impl Fn(usize) -> String) -> Vec<Object> {
        let mut objects = Vec::from_iter(self.controllers().iter().map(project));
        let first = project(&self.pod(0, nodes, &node_name));
        objects.extend((0..self.replicas).map(|index| match self.is_stateful() {
            true => project(&self.pod(index, nodes, &node_name)),
            false => self.sibling(&first, index, nodes, &node_name),
        }));
        for object in &mut objects {
            (object.meta.uid, object.meta.created) = (Uuid::new_v4().into(), random_time());
        }
        objects
    }

    fn sibling(
        &self,
        first: &Object,
        index: usize,
        nodes: usize,
        node_name: impl Fn(usize) -> String,
    ) -> Object {
        let (mut object, (node, address)) = (first.clone(), self.place(index, nodes));
        object.meta.name = self.pod_name(index).into();
        let pod = pod_in(&mut object).expect("the first is a pod");
        (pod.node, pod.ip) = (Some(node_name(node).into()), Some(Name::from(address)));
        restart(pod);
        object
    }
}

pub fn pod_in(object: &mut Object) -> Option<&mut pods::Pod> {
    let Body::Pods(body) = &mut object.body else { return None };
    if let pods::Object::Pod(pod) = &mut **body { Some(pod) } else { None }
}

/// A change that leaves it well.
pub fn restart(pod: &mut pods::Pod) {
    pod.ready_since = random_time();
    for container in &mut pod.containers {
        container.running_since = Some(pod.ready_since - Span::seconds(4));
    }
}
