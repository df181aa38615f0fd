//! The scheduler, kubelets, volume controller and StatefulSets under one part of a database.

use std::collections::{BTreeMap, BTreeSet};

use salve_adapters::json::Json;
use serde_json::{Value, json};

use super::objects::{Kind, Objects, named, rfc3339};
use super::server::{Server, Servers};

pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";
const GROUP_LABEL: &str = "foundationdb.org/fdb-process-group-id";
const CLASS_LABEL: &str = "foundationdb.org/fdb-process-class";
const CLUSTER_LABEL: &str = "foundationdb.org/fdb-cluster-name";

/// Group `<class>-<n>` runs on the n-th of the nodes, round robin. An image with `missing` in its name cannot be pulled.
#[derive(Clone, Debug)]
pub struct Site {
    pub namespace: String,
    pub name: String,
    /// Groups whose process does not run although their pod does, until that pod is deleted.
    pub broken: BTreeSet<String>,
    /// Groups whose process was killed, each with the time at which it runs again.
    pub restarting: BTreeMap<String, i64>,
    /// How long ago the next processes are taken to have started.
    pub backdate_ms: i64,
    /// Tells the loopback addresses of a database's sites apart.
    index: u8,
    volumes_made: u32,
    /// The UID of the pod in which each group's process was started.
    running: BTreeMap<String, String>,
}

impl Site {
    pub fn new(namespace: &str, name: &str, index: u8) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            broken: BTreeSet::new(),
            restarting: BTreeMap::new(),
            backdate_ms: 0,
            index,
            volumes_made: 0,
            running: BTreeMap::new(),
        }
    }

    pub fn step(&mut self, objects: &mut dyn Objects, servers: &mut dyn Servers, now_ms: i64) {
        let (claims, volumes) = (self.own(objects, Kind::Claim), objects.list(Kind::Volume));
        let pods = self.own(objects, Kind::Pod);
        self.run_pods(objects, servers, &pods, &claims, now_ms);
        for claim in &claims {
            let name = claim.text("metadata.name");
            if !is_deleting(claim) {
                self.bind(objects, claim, &volumes);
            } else if !pods
                .iter()
                .any(|pod| claim_of(pod) == Some(name) && pod.opt_text("spec.nodeName").is_some())
            {
                objects.remove(Kind::Claim, claim);
            }
        }
        let own =
            volumes.iter().filter(|volume| volume.text("metadata.name").starts_with(&self.volume_prefix()));
        for volume in own {
            let unclaimed = |uid| claims.iter().all(|claim| claim.text("metadata.uid") != uid);
            let is_released = volume.opt_text("spec.claimRef.uid").is_some_and(unclaimed);
            if is_released && volume.text("spec.persistentVolumeReclaimPolicy") == "Delete" {
                servers.destroy_disk(volume.text("metadata.name"));
                objects.remove(Kind::Volume, volume);
            }
        }
    }

    /// Keeps `<name>-<class>-0` and so on in being, each with its claim, as a StatefulSet does.
    pub fn run_stateful_set(&self, objects: &mut dyn Objects, class: &str, replicas: u32) {
        let (pods, claims) = (self.own(objects, Kind::Pod), self.own(objects, Kind::Claim));
        let set = format!("{}-{class}", self.name);
        let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": set, "uid": set, "controller": true});
        for name in
            (0..replicas).map(|ordinal| format!("{set}-{ordinal}")).filter(|it| named(&pods, it).is_none())
        {
            let labels = json!({CLUSTER_LABEL: self.name, CLASS_LABEL: class});
            let claim = (class != "stateless").then(|| format!("data-{name}"));
            match claim.as_deref().map(|claim| (claim, named(&claims, claim))) {
                Some((claim, None)) => objects.create(Kind::Claim, self.claim(claim, &labels)),
                Some((_, Some(claim))) if is_deleting(claim) => {}
                _ => {
                    objects.create(Kind::Pod, self.pod(&name, &labels, &owner, claim.as_deref(), "sidecar:1"))
                }
            }
        }
    }

    /// The volume that a pod's claim is bound to.
    pub fn volume_of(pod: &Value, objects: &dyn Objects) -> Option<Value> {
        let claims = objects.list(Kind::Claim);
        let volume = named(&claims, claim_of(pod)?)?.text("spec.volumeName");
        named(&objects.list(Kind::Volume), volume).cloned()
    }

    /// Makes each volume a local one, on the host of its pod.
    pub fn pin_volumes(objects: &mut dyn Objects) {
        for pod in objects.list(Kind::Pod) {
            if let Some(volume) = Self::volume_of(&pod, objects).filter(|it| Self::host_of(it).is_none())
                && let Some(host) = pod.opt_text("spec.nodeName")
            {
                let on_host = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [host]});
                let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [on_host]}]}});
                objects.patch(Kind::Volume, &volume, json!({"spec": {"nodeAffinity": affinity}}));
            }
        }
    }

    /// The host that a local volume is on.
    pub fn host_of(volume: &Value) -> Option<&str> {
        let term = volume.items("spec.nodeAffinity.required.nodeSelectorTerms").first()?;
        term["matchExpressions"][0]["values"][0].as_str()
    }

    /// The group whose process runs in this pod.
    pub fn group_of(pod: &Value) -> &str {
        pod.label(GROUP_LABEL).unwrap_or(pod.text("metadata.name"))
    }

    pub(super) fn own(&self, objects: &dyn Objects, kind: Kind) -> Vec<Value> {
        let mut found = objects.list(kind);
        found.retain(|it| {
            it.text("metadata.namespace") == self.namespace && it.label(CLUSTER_LABEL) == Some(&self.name)
        });
        found
    }

    pub(super) fn labels(&self, group: &str, class: &str) -> Value {
        json!({CLUSTER_LABEL: self.name, CLASS_LABEL: class, GROUP_LABEL: group})
    }

    pub(super) fn claim(&self, name: &str, labels: &Value) -> Value {
        json!({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim",
            "metadata": {"namespace": self.namespace, "name": name, "labels": labels},
            "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": "model", "resources": {"requests": {"storage": "16G"}}},
        })
    }

    pub(super) fn pod(
        &self,
        name: &str,
        labels: &Value,
        owner: &Value,
        claim: Option<&str>,
        sidecar: &str,
    ) -> Value {
        let volumes = Vec::from_iter(
            claim.map(|it| json!({"name": "data", "persistentVolumeClaim": {"claimName": it}})),
        );
        let group = labels[GROUP_LABEL].as_str().unwrap_or(name);
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": {"namespace": self.namespace, "name": name, "labels": labels, "ownerReferences": [owner]},
            "spec": {
                "hostname": name,
                "volumes": volumes,
                "containers": [
                    {"name": "foundationdb", "image": "foundationdb:7.3.69", "env": [{"name": "FDB_INSTANCE_ID", "value": group}]},
                    {"name": "foundationdb-kubernetes-sidecar", "image": sidecar},
                ],
            },
        })
    }

    fn volume_prefix(&self) -> String {
        format!("{}-{}-volume-", self.name, self.index)
    }

    /// A volume that was reserved for a claim of this name is preferred to a new one.
    fn bind(&mut self, objects: &mut dyn Objects, claim: &Value, volumes: &[Value]) {
        let (name, uid) = (claim.text("metadata.name"), claim.text("metadata.uid"));
        let reference = json!({"namespace": self.namespace, "name": name, "uid": uid});
        let wanted = claim.opt_text("spec.volumeName");
        let offered = volumes.iter().find(|volume| {
            let holder = volume.at("spec.claimRef");
            (holder.text("namespace"), holder.text("name")) == (&self.namespace, name)
                && holder.opt_text("uid").is_none_or(|holder| holder == uid)
                && wanted.is_none_or(|wanted| wanted == volume.text("metadata.name"))
        });
        match (offered, wanted) {
            (Some(volume), _) if volume.opt_text("spec.claimRef.uid").is_none() => {
                objects.patch(Kind::Volume, volume, json!({"spec": {"claimRef": reference}}));
            }
            (Some(volume), None) => {
                objects.patch(
                    Kind::Claim,
                    claim,
                    json!({"spec": {"volumeName": volume.text("metadata.name")}}),
                );
            }
            (Some(_), Some(_)) if claim.text("status.phase") != "Bound" => {
                objects.patch(Kind::Claim, claim, json!({"status": {"phase": "Bound"}}));
            }
            (None, None) => {
                self.volumes_made += 1;
                let volume = format!("{}{}", self.volume_prefix(), self.volumes_made);
                let spec = json!({
                    "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "16G"}, "storageClassName": "model",
                    "persistentVolumeReclaimPolicy": "Delete", "claimRef": reference,
                    "csi": {"driver": "model", "volumeHandle": volume},
                });
                let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": volume}, "spec": spec});
                objects.create(Kind::Volume, volume);
            }
            (_, Some(_)) => {}
        }
    }

    fn run_pods(
        &mut self,
        objects: &mut dyn Objects,
        servers: &mut dyn Servers,
        pods: &[Value],
        claims: &[Value],
        now_ms: i64,
    ) {
        let nodes = objects.list(Kind::Node);
        let mut running = BTreeMap::new();
        self.restarting.retain(|_, back_ms| now_ms < *back_ms);
        for pod in pods {
            let (group, uid) = (Self::group_of(pod), pod.text("metadata.uid"));
            let number: usize = group.rsplit('-').next().and_then(|it| it.parse().ok()).unwrap_or(0);
            let Some(node) = named(&nodes, pod.text("spec.nodeName")) else {
                if is_deleting(pod) {
                    objects.remove(Kind::Pod, pod);
                } else if let Some(node) = nodes.get(number % nodes.len().max(1))
                    && Self::volume_of(pod, objects).is_none_or(|volume| Self::host_of(&volume).is_none())
                    && claim_of(pod)
                        .is_none_or(|name| named(claims, name).is_some_and(|claim| !is_deleting(claim)))
                {
                    objects.patch(Kind::Pod, pod, json!({"spec": {"nodeName": node.text("metadata.name")}}));
                }
                continue;
            };
            let is_ready = |it: &Value| it.text("type") == "Ready" && it.text("status") == "True";
            if !node.items("status.conditions").iter().any(is_ready) {
                continue;
            }
            if is_deleting(pod) {
                self.broken.remove(group);
                objects.remove(Kind::Pod, pod);
                continue;
            }
            let bound = |name| named(claims, name).filter(|claim| claim.text("status.phase") == "Bound");
            let disk = match claim_of(pod).map(bound) {
                Some(None) => continue,
                claim => claim.flatten().map(|claim| claim.text("spec.volumeName").to_owned()),
            };
            let class = pod.label(CLASS_LABEL).unwrap_or_default();
            let ip = format!("127.{}.{}.{}", self.index + 1, class.len(), number + 1);
            let started_ms = now_ms - self.backdate_ms;
            if pod.items("status.containerStatuses").is_empty() {
                objects.patch(Kind::Pod, pod, json!({"status": pod_status(pod, &ip, started_ms)}));
            }
            let is_down = self.broken.contains(group) || self.restarting.contains_key(group);
            if pod.items("spec.containers").iter().any(is_missing) || is_down {
                continue;
            }
            if self.running.get(group).map(String::as_str) != Some(uid) {
                servers.start(Server {
                    group: group.to_owned(),
                    class: class.to_owned(),
                    address: format!("{ip}:4501"),
                    zone: node.label(ZONE_LABEL).unwrap_or(node.text("metadata.name")).to_owned(),
                    disk,
                    started_ms,
                    arguments: servers.configured(),
                });
            }
            running.insert(group.to_owned(), uid.to_owned());
        }
        for group in self.running.keys().filter(|group| !running.contains_key(*group)) {
            servers.stop(group);
        }
        self.running = running;
    }
}

fn pod_status(pod: &Value, ip: &str, started_ms: i64) -> Value {
    let since = rfc3339(started_ms);
    let container = |it: &Value| {
        let state = match is_missing(it) {
            true => json!({"waiting": {"reason": "ImagePullBackOff"}}),
            false => json!({"running": {"startedAt": since}}),
        };
        json!({"name": it["name"], "image": it["image"], "imageID": "", "ready": !is_missing(it), "restartCount": 0, "state": state})
    };
    let containers = pod.items("spec.containers");
    let (phase, ready) =
        if containers.iter().any(is_missing) { ("Pending", "False") } else { ("Running", "True") };
    json!({
        "phase": phase,
        "podIP": ip,
        "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since}],
        "containerStatuses": containers.iter().map(container).collect::<Vec<_>>(),
    })
}

fn is_missing(container: &Value) -> bool {
    container.text("image").contains("missing")
}

fn is_deleting(object: &Value) -> bool {
    !object.at("metadata.deletionTimestamp").is_null()
}

fn claim_of(pod: &Value) -> Option<&str> {
    pod.items("spec.volumes").iter().find_map(|volume| volume.opt_text("persistentVolumeClaim.claimName"))
}
