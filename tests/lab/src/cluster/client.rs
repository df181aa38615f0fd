//! Reading and writing objects. A name is `name`, or `namespace/name` for a namespaced kind.

use std::path::Path;

use serde_json::{Value, json};

use super::Cluster;
use crate::http::Reply;
use crate::kinds::{CRD, NAMESPACE};
use crate::objects::{is_deleting, items, name_of, named};
use crate::{Kind, wait_for, wait_until, yaml};

const MERGE_PATCH: &str = "application/merge-patch+json";

#[derive(Clone)]
pub(super) struct Resource {
    root: String,
    plural: String,
    namespaced: bool,
    has_status: bool,
}

impl Resource {
    fn collection(&self, namespace: &str) -> String {
        match self.namespaced {
            true => format!("{}/namespaces/{namespace}/{}", self.root, self.plural),
            false => format!("{}/{}", self.root, self.plural),
        }
    }

    fn path(&self, name: &str) -> String {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        format!("{}/{name}", self.collection(namespace))
    }
}

impl Cluster {
    /// Any call, with any outcome. A PATCH is a merge patch.
    #[track_caller]
    pub fn request(&self, method: &str, path: &str, body: Option<&Value>) -> Reply {
        self.send(method, path, if method == "PATCH" { MERGE_PATCH } else { "application/json" }, body)
    }

    #[track_caller]
    pub fn path(&self, kind: Kind, name: &str) -> String {
        self.resource(kind.api_version, kind.kind).path(name)
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> Option<Value> {
        let reply = self.request("GET", &self.path(kind, name), None);
        if reply.status == 404 { None } else { Some(accepted(reply)) }
    }

    #[track_caller]
    pub fn object(&self, kind: Kind, name: &str) -> Value {
        accepted(self.request("GET", &self.path(kind, name), None))
    }

    /// The objects of every namespace.
    #[track_caller]
    pub fn list(&self, kind: Kind) -> Vec<Value> {
        let Resource { root, plural, .. } = self.resource(kind.api_version, kind.kind);
        let mut objects =
            items(&accepted(self.request("GET", &format!("{root}/{plural}"), None))["items"]).to_vec();
        for object in &mut objects {
            object["apiVersion"] = json!(kind.api_version);
            object["kind"] = json!(kind.kind);
        }
        objects
    }

    /// Creates the object, with its status, and its namespace if that is missing.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let resource = self.prepare(object);
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let created = accepted(self.request("POST", &resource.collection(namespace), Some(object)));
        self.complete(&resource, object, created)
    }

    /// Like `create`, by server-side apply.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        let resource = self.prepare(object);
        let options = "fieldManager=lab&force=true&fieldValidation=Strict";
        let path = format!("{}?{options}", resource.path(&name_of(object)));
        let applied = accepted(self.send("PATCH", &path, "application/apply-patch+yaml", Some(object)));
        self.complete(&resource, object, applied)
    }

    #[track_caller]
    pub fn apply_yaml(&self, text: &str) {
        for object in yaml(text) {
            self.apply(&object);
        }
    }

    #[track_caller]
    pub fn apply_file(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        self.apply_yaml(&std::fs::read_to_string(path).unwrap_or_else(|e| panic!("{}: {e}", path.display())));
    }

    #[track_caller]
    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Value {
        accepted(self.request("PATCH", &self.path(kind, name), Some(patch)))
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn patch_status(&self, kind: Kind, name: &str, status: &Value) -> Value {
        let path = format!("{}/status", self.path(kind, name));
        accepted(self.request("PATCH", &path, Some(&json!({"status": status}))))
    }

    /// Deletes as a user would: finalizers and grace periods hold.
    #[track_caller]
    pub fn delete(&self, kind: Kind, name: &str) {
        accepted(self.request("DELETE", &self.path(kind, name), None));
    }

    /// Takes the object away at once, if it is there.
    #[track_caller]
    pub fn remove(&self, kind: Kind, name: &str) {
        let path = self.path(kind, name);
        for (method, body) in [
            ("PATCH", json!({"metadata": {"finalizers": null}})),
            ("DELETE", json!({"gracePeriodSeconds": 0})),
        ] {
            let reply = self.request(method, &path, Some(&body));
            if reply.status != 404 {
                accepted(reply);
            }
        }
    }

    /// Whether the object is gone or going.
    #[track_caller]
    pub fn is_deleted(&self, kind: Kind, name: &str) -> bool {
        self.get(kind, name).is_none_or(|object| is_deleting(&object))
    }

    #[track_caller]
    pub(crate) fn patch_strategically(&self, path: &str, patch: &Value) {
        accepted(self.send("PATCH", path, "application/strategic-merge-patch+json", Some(patch)));
    }

    #[track_caller]
    fn prepare(&self, object: &Value) -> Resource {
        if let Some(namespace) = object["metadata"]["namespace"].as_str()
            && self.get(NAMESPACE, namespace).is_none()
        {
            self.apply(&named(NAMESPACE, namespace));
        }
        let text = |field: &str| object[field].as_str().unwrap_or_else(|| panic!("no {field} in {object}"));
        self.resource(text("apiVersion"), text("kind"))
    }

    #[track_caller]
    fn complete(&self, resource: &Resource, wanted: &Value, stored: Value) -> Value {
        if stored["kind"] == CRD.kind {
            self.wait_until_served(&stored);
        } else if resource.has_status
            && !crate::contains(&stored["status"], &wanted["status"])
            && wanted["status"].is_object()
        {
            let path = format!("{}/status", resource.path(&name_of(&stored)));
            return accepted(self.request("PATCH", &path, Some(&json!({"status": wanted["status"]}))));
        }
        stored
    }

    fn wait_until_served(&self, definition: &Value) {
        let text = |pointer| definition.pointer(pointer).and_then(Value::as_str).unwrap();
        for version in
            items(&definition["spec"]["versions"]).iter().filter(|version| version["served"] == true)
        {
            let api_version = format!("{}/{}", text("/spec/group"), version["name"].as_str().unwrap());
            let Resource { root, plural, .. } = self.resource(&api_version, text("/spec/names/kind"));
            wait_until(&format!("{plural} to be served"), || {
                self.request("GET", &format!("{root}/{plural}"), None).is_success()
            });
        }
    }

    #[track_caller]
    fn resource(&self, api_version: &str, kind: &str) -> Resource {
        let key = (api_version.to_owned(), kind.to_owned());
        if let Some(known) = self.0.resources.lock().unwrap().get(&key) {
            return known.clone();
        }
        let what = format!("{api_version} {kind} in discovery (is its CRD installed?)");
        let resource = wait_for(&what, || self.discover(api_version, kind));
        self.0.resources.lock().unwrap().insert(key, resource.clone());
        resource
    }

    fn discover(&self, api_version: &str, kind: &str) -> Option<Resource> {
        let root = if api_version == "v1" { "/api/v1".into() } else { format!("/apis/{api_version}") };
        let listing = Some(self.request("GET", &root, None)).filter(Reply::is_success)?.json();
        let resources = items(&listing["resources"]);
        let is_whole = |resource: &&Value| resource["name"].as_str().is_some_and(|name| !name.contains('/'));
        let found = resources.iter().filter(is_whole).find(|resource| resource["kind"] == kind)?;
        let plural = found["name"].as_str()?.to_owned();
        let has_status = resources.iter().any(|resource| resource["name"] == format!("{plural}/status"));
        Some(Resource { root, plural, namespaced: found["namespaced"] == true, has_status })
    }

    #[track_caller]
    fn send(&self, method: &str, path: &str, media: &str, body: Option<&Value>) -> Reply {
        match self.0.endpoint.send(method, path, media, body) {
            Ok(reply) => reply,
            Err(error) => panic!("{method} {path}: {error:?}"),
        }
    }
}

#[track_caller]
fn accepted(reply: Reply) -> Value {
    assert!(reply.is_success(), "the API server answered {}: {}", reply.status, reply.body);
    reply.json()
}
