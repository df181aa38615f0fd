//! A real API server, as the FoundationDB models use it.

use std::cell::RefCell;
use std::collections::BTreeMap;

use salve_adapters::json::Json;
use salve_lab::kinds::{NODE, POD, PV, PVC, SERVICE};
use salve_lab::{Cluster, Kind, Value, json, objects};
use salve_sim::fdb::{self as model, Objects};

pub const FDB: Kind = Kind::new("apps.foundationdb.org/v1beta2", "FoundationDBCluster");

/// Lists each kind once a step, unless the model writes to it.
pub struct Api(Cluster, RefCell<BTreeMap<model::Kind, Vec<Value>>>);

impl Api {
    pub fn new(cluster: &Cluster) -> Self {
        Self(cluster.clone(), RefCell::default())
    }

    pub fn begin_step(&mut self) {
        self.1.get_mut().clear();
    }

    /// Where to write an object.
    fn path(&self, kind: model::Kind, object: &Value) -> String {
        self.1.borrow_mut().remove(&kind);
        self.0.path(lab_kind(kind), &objects::name_of(object))
    }

    #[track_caller]
    fn write(&self, method: &str, path: &str, body: &Value) {
        let reply = self.0.request(method, path, Some(body));
        assert!(reply.is_success() || matches!(reply.status, 404 | 409), "{method} {path}: {}", reply.body);
    }
}

impl Objects for Api {
    fn list(&self, kind: model::Kind) -> Vec<Value> {
        self.1.borrow_mut().entry(kind).or_insert_with(|| self.0.list(lab_kind(kind))).clone()
    }

    fn create(&mut self, kind: model::Kind, object: Value) {
        self.write("POST", self.path(kind, &object).rsplit_once('/').unwrap().0, &object);
    }

    fn patch(&mut self, kind: model::Kind, live: &Value, mut patch: Value) {
        let path = self.path(kind, live);
        if let Some(node) = patch.opt_text("spec.nodeName") {
            let binding = json!({"metadata": {"name": live.at("metadata.name")}, "target": {"name": node}});
            return self.write("POST", &format!("{path}/binding"), &binding);
        }
        let path = if patch["status"].is_null() { path } else { format!("{path}/status") };
        patch["metadata"]["resourceVersion"] = live.at("metadata.resourceVersion").clone();
        self.write("PATCH", &path, &patch);
    }

    fn remove(&mut self, kind: model::Kind, live: &Value) {
        self.1.get_mut().remove(&kind);
        self.0.remove(lab_kind(kind), &objects::name_of(live));
    }
}

fn lab_kind(kind: model::Kind) -> Kind {
    match kind {
        model::Kind::FoundationDbCluster => FDB,
        model::Kind::Node => NODE,
        model::Kind::Pod => POD,
        model::Kind::Service => SERVICE,
        model::Kind::Claim => PVC,
        model::Kind::Volume => PV,
    }
}
