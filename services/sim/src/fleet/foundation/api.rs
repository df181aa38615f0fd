//! The Kubernetes objects of the FoundationDB model, as JSON, and their projection into the store.

use std::collections::BTreeMap;

use salve_adapters::Watched;
use salve_adapters::json::Json;
use salve_proto::Timestamp;
use salve_proto::wire::Key;
use serde_json::{Value, json};

use crate::fdb::{Kind, Objects};
use crate::fleet::store::Store;

#[derive(Default)]
pub struct Api {
    objects: BTreeMap<(Kind, String), Value>,
    /// What has changed since it was last projected, with its key if it has been removed.
    changed: BTreeMap<(Kind, String), Option<Key>>,
    created: u32,
    pub now: Timestamp,
}

fn id(kind: Kind, object: &Value) -> (Kind, String) {
    (kind, object.text("metadata.name").to_owned())
}

fn project(object: &Value) -> Option<salve_proto::wire::Object> {
    Some(Watched::of(object)?.project_or_report(object))
}

pub(super) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        match target.as_object_mut() {
            Some(target) if value.is_null() => _ = target.remove(&key),
            _ => merge(&mut target[key], value),
        }
    }
}

impl Api {
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.objects
            .range((kind, String::new())..)
            .take_while(move |((own, _), _)| *own == kind)
            .map(|(_, object)| object)
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.objects.get(&(kind, name.to_owned()))
    }

    pub fn edit(&mut self, kind: Kind, name: &str, patch: Value) {
        let id = (kind, name.to_owned());
        if let Some(object) = self.objects.get_mut(&id) {
            let before = object.clone();
            merge(object, patch);
            if *object != before {
                self.changed.entry(id).or_default();
            }
        }
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        if self.get(kind, name).is_some_and(|object| object.at("metadata.deletionTimestamp").is_null()) {
            self.edit(kind, name, json!({"metadata": {"deletionTimestamp": self.now}}));
        }
    }

    /// The store has its own Nodes. These only tell the model which hosts run containers.
    pub fn set_nodes(&mut self, nodes: impl Iterator<Item = Value>) {
        self.objects.retain(|(kind, _), _| *kind != Kind::Node);
        self.objects.extend(nodes.map(|node| (id(Kind::Node, &node), node)));
    }

    /// Returns whether anything had changed.
    pub fn publish(&mut self, store: &mut Store) -> bool {
        let changed = std::mem::take(&mut self.changed);
        let any = !changed.is_empty();
        for (id, removed) in changed {
            if let Some(key) = removed {
                store.remove(key);
            }
            if let Some(object) = self.objects.get(&id).and_then(project) {
                store.put(object);
            }
        }
        any
    }
}

impl Objects for Api {
    fn list(&self, kind: Kind) -> Vec<Value> {
        self.all(kind).cloned().collect()
    }

    fn create(&mut self, kind: Kind, mut object: Value) {
        self.created += 1;
        merge(
            &mut object,
            json!({"metadata": {"uid": format!("fdb-{}", self.created), "creationTimestamp": self.now}}),
        );
        self.changed.entry(id(kind, &object)).or_default();
        self.objects.entry(id(kind, &object)).or_insert(object);
    }

    fn patch(&mut self, kind: Kind, live: &Value, patch: Value) {
        self.edit(kind, live.text("metadata.name"), patch);
    }

    fn remove(&mut self, kind: Kind, live: &Value) {
        if self.objects.remove(&id(kind, live)).is_some() {
            self.changed.insert(id(kind, live), project(live).map(|object| object.meta.key()));
        }
    }
}
