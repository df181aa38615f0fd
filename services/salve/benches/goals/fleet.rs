//! The events of a made-up fleet. A target is a Machine with its Node, and each cluster has one health check.

use salve_adapters::Watched;
use salve_proto::wire::machines::Status;
use salve_proto::wire::{Body, Config, Event, EventBatch, Feed, Input, Kind, Mode, Object, codec};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::workloads;

pub const BATCH_EVENTS: usize = 1024;
/// About what a watcher puts in one.
const LIST_BATCH_EVENTS: usize = 256;

/// A prime, so that successive faults are far apart in memory and every machine has its turn.
const STRIDE: usize = 389;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Shape {
    pub clusters: usize,
    pub machines: usize,
}

impl Shape {
    pub fn targets(self) -> f64 {
        (self.clusters * self.machines) as f64
    }
}

pub fn opening() -> Vec<Input> {
    vec![Input::Configure(Box::new(Config::new(Mode::Observe, Vec::new())))]
}

/// With what a kubelet reports: four conditions and its images.
pub fn node_manifest(name: &str) -> Value {
    let conditions =
        [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")];
    let condition = |(kind, status)| {
        json!({
            "type": kind, "status": status, "reason": format!("KubeletReports{kind}"), "message": "kubelet is posting its status",
            "lastTransitionTime": "2026-01-01T00:00:00Z", "lastHeartbeatTime": "2026-01-01T00:00:00Z",
        })
    };
    let image = |number| {
        let name = format!("registry.example.com/platform/component-{number}");
        json!({"names": [format!("{name}@sha256:{number:064}"), format!("{name}:v1.2.3")], "sizeBytes": 123_456_789})
    };
    let labels = json!({
        "pool": "workers", "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64",
        "node-role.kubernetes.io/worker": "", "topology.kubernetes.io/zone": "zone-a",
    });
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "conditions": conditions.map(condition),
            "images": Vec::from_iter((0..10).map(image)),
            "nodeInfo": {"bootID": Uuid::new_v4()},
        },
    })
}

pub fn machine_manifest(name: &str) -> Value {
    let api_version = "machine.openshift.io/v1beta1";
    json!({
        "apiVersion": api_version, "kind": "Machine",
        "metadata": {
            "namespace": "machines", "name": name, "labels": {"pool": "workers"}, "finalizers": ["lab.salve.dev/machine"],
            "ownerReferences": salve_lab::objects::controlled_by(api_version, "MachineSet", "workers"),
        },
        "spec": {"providerSpec": {"value": {"padding": "x".repeat(600)}}},
        "status": {"phase": "Running", "lastUpdated": "2026-01-01T00:00:00Z", "nodeRef": {"name": name}},
    })
}

pub fn health_check_manifest() -> Value {
    let conditions =
        ["False", "Unknown"].map(|status| json!({"type": "Ready", "status": status, "timeout": "300s"}));
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineHealthCheck",
        "metadata": {"namespace": "machines", "name": "workers"},
        "spec": {"selector": {"matchLabels": {"pool": "workers"}}, "unhealthyConditions": conditions, "maxUnhealthy": "40%"},
    })
}

pub fn project(manifest: &Value) -> Object {
    Watched::of(manifest).unwrap().project(manifest).unwrap()
}

/// One cluster's watcher. It keeps no objects, so that it adds nothing to the memory that is measured.
pub struct Source {
    pub name: Name,
    number: usize,
    machines: usize,
    sent: u64,
    faults: usize,
    node: Object,
}

impl Source {
    pub fn all(shape: Shape) -> Vec<Self> {
        let node = project(&node_manifest("template"));
        let source = |number| {
            let name = format!("cluster-{number}").into();
            Self { name, number, machines: shape.machines, sent: 0, faults: 0, node: node.clone() }
        };
        (0..shape.clusters).map(source).collect()
    }

    /// As long as OpenShift's, which are too long to be stored inline.
    pub fn host_name(&self, index: usize) -> String {
        format!("prod-{:04}-worker-eu-1a-{index:05}", self.number)
    }

    fn named(&self, template: &Object, index: usize) -> Object {
        let mut object = template.clone();
        object.meta.name = self.host_name(index).into();
        object.meta.uid = Uuid::from_u64_pair(
            (self.number * 2 + usize::from(template.meta.kind == Kind::Node)) as u64,
            index as u64,
        )
        .into();
        if let Body::Machine(machine) = &mut object.body {
            machine.node = Some(object.meta.name.clone());
        }
        object
    }

    pub fn list(&mut self, now: Timestamp) -> Vec<EventBatch> {
        let each =
            |template: &Object| Vec::from_iter((0..self.machines).map(|index| self.named(template, index)));
        let feeds = [
            (Kind::Node, each(&self.node)),
            (Kind::OpenShiftMachine, each(&project(&machine_manifest("template")))),
            (Kind::OpenShiftHealthCheck, vec![project(&health_check_manifest())]),
        ];
        self.list_feeds(Event::opening(), feeds, now).collect()
    }

    /// Its pods and their controllers.
    pub fn workloads(&self) -> Vec<Object> {
        let all = workloads::of_cluster(self.machines);
        all.iter().flat_map(|it| it.objects(self.machines, |index| self.host_name(index))).collect()
    }

    pub fn list_workloads(&mut self, objects: &[Object], now: Timestamp) -> impl Iterator<Item = EventBatch> {
        let feeds = [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::Pod]
            .map(|kind| (kind, Vec::from_iter(objects.iter().filter(|it| it.meta.kind == kind).cloned())));
        self.list_feeds(Vec::new(), feeds, now)
    }

    fn list_feeds<const FEEDS: usize>(
        &mut self,
        mut events: Vec<Event>,
        feeds: [(Kind, Vec<Object>); FEEDS],
        now: Timestamp,
    ) -> impl Iterator<Item = EventBatch> {
        for (kind, objects) in feeds {
            events.push(Event::ListBegin(Feed::of(kind)));
            events.extend(objects.into_iter().map(Event::from));
            events.push(Event::ListEnd(Feed::of(kind)));
        }
        let (batches, mut events) = (events.len().div_ceil(LIST_BATCH_EVENTS), events.into_iter());
        // One more, which is empty and so a heartbeat.
        (0..=batches).map(move |_| self.received(events.by_ref().take(LIST_BATCH_EVENTS).collect(), now))
    }

    /// As they come off the bus, where no two objects share a name or labels.
    pub fn received(&mut self, events: Vec<Event>, now: Timestamp) -> EventBatch {
        codec::decode(&codec::encode(&self.batch(events, now)).unwrap()).unwrap()
    }

    /// Changes to Nodes that leave each of them well.
    pub fn stir(&mut self, events: usize, now: Timestamp) -> EventBatch {
        let changes =
            Vec::from_iter((0..events).map(|turn| self.ready(self.faults + turn, Status::True, now)));
        self.faults += events;
        self.batch(changes, now)
    }

    /// Each of these Nodes has been Unknown since its time.
    pub fn fail(&mut self, times: &[Timestamp], now: Timestamp) -> EventBatch {
        let changes = times.iter().enumerate().map(|(turn, since)| self.ready(turn, Status::Unknown, *since));
        self.batch(changes.collect(), now)
    }

    /// Each node turns Unknown and recovers eight turns later, so every event is a real change.
    pub fn churn(&mut self, events: usize, now: Timestamp) -> EventBatch {
        const DOWN_AT_ONCE: usize = 8;
        let mut changes = Vec::with_capacity(events);
        while changes.len() < events {
            // The last fault outlasts its batch and is already past its timeout, so it leads to decisions.
            let age = if changes.len() + 2 >= events { Span::hours(1) } else { Span::ZERO };
            changes.push(self.ready(self.faults + DOWN_AT_ONCE, Status::Unknown, now - age));
            changes.push(self.ready(self.faults, Status::True, now));
            self.faults += 1;
        }
        self.batch(changes, now)
    }

    fn ready(&self, turn: usize, status: Status, since: Timestamp) -> Event {
        let mut object = self.named(&self.node, turn * STRIDE % self.machines);
        let Body::Node(node) = &mut object.body else { unreachable!("the template is a Node") };
        let ready = node.conditions.iter_mut().find(|condition| condition.kind == "Ready").unwrap();
        (ready.status, ready.since) = (status, since);
        object.into()
    }

    pub fn heartbeat(&mut self, now: Timestamp) -> EventBatch {
        self.batch(Vec::new(), now)
    }

    fn batch(&mut self, events: Vec<Event>, sent_at: Timestamp) -> EventBatch {
        let seq = self.sent;
        self.sent += events.len() as u64;
        EventBatch { incarnation: Uuid::from_u64_pair(1, self.number as u64), seq, sent_at, events }
    }
}
