//! Kubernetes objects as JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::{Kind, ago};

/// An object with only a name, given as `name` or `namespace/name`.
pub fn named(kind: Kind, name: &str) -> Value {
    let metadata = match name.split_once('/') {
        Some((namespace, name)) => json!({"namespace": namespace, "name": name}),
        None => json!({"name": name}),
    };
    json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata})
}

/// `name` or `namespace/name`, as the calls of `Cluster` take it.
pub fn name_of(object: &Value) -> String {
    let name = object["metadata"]["name"].as_str().expect("an object has a name");
    object["metadata"]["namespace"].as_str().map_or(name.into(), |namespace| format!("{namespace}/{name}"))
}

pub fn condition(kind: &str, status: &str, seconds_ago: i64) -> Value {
    json!({"type": kind, "status": status, "reason": "Lab", "message": "", "lastTransitionTime": ago(seconds_ago)})
}

/// A node that has been Ready for a day.
pub fn node(name: &str, labels: &[(&str, &str)]) -> Value {
    let mut node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "conditions": [condition("Ready", "True", 86_400)],
            "nodeInfo": {"bootID": uuid::Uuid::new_v4()},
        },
    });
    for (key, value) in labels {
        node["metadata"]["labels"][key] = json!(value);
    }
    node
}

/// A Running, Ready pod with no owner.
pub fn pod(namespace: &str, name: &str, node: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"nodeName": node, "containers": [{"name": "main", "image": "example.invalid/app:1"}]},
        "status": {"phase": "Running", "conditions": [condition("Ready", "True", 3600)]},
    })
}

/// The `ownerReferences` of an object whose controller exists in name only.
pub fn controlled_by(api_version: &str, kind: &str, name: &str) -> Value {
    let uid = uuid::Uuid::new_v5(&uuid::Uuid::NAMESPACE_OID, format!("{kind}/{name}").as_bytes());
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, "controller": true}])
}

/// Applies a JSON merge patch.
pub fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(fields)) => {
            for (key, value) in fields {
                if value.is_null() {
                    target.remove(&key);
                } else {
                    merge(target.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (target, patch) => *target = patch,
    }
}

/// Whether `value` has every field of `pattern`, at any depth.
pub fn contains(value: &Value, pattern: &Value) -> bool {
    match pattern {
        Value::Object(fields) => fields.iter().all(|(key, field)| contains(&value[key], field)),
        _ => value == pattern,
    }
}

/// The items of an array, and none of anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The entry of a `conditions` array with this type, or null.
pub fn find_condition<'a>(conditions: &'a Value, kind: &str) -> &'a Value {
    items(conditions).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn secret(name: &str, keys: Value) -> Value {
    let mut secret = named(crate::kinds::SECRET, name);
    secret["stringData"] = keys;
    secret
}

/// A suspended CronJob, as the template of a step's Job.
pub fn job_template(name: &str, container: Value) -> Value {
    let pod = json!({"spec": {"restartPolicy": "Never", "containers": [container]}});
    let mut template = named(crate::kinds::CRON_JOB, name);
    template["spec"] =
        json!({"suspend": true, "schedule": "@yearly", "jobTemplate": {"spec": {"template": pod}}});
    template
}

/// Whether a Node has the out-of-service taint.
pub fn is_out_of_service(node: &Value) -> bool {
    let taint =
        json!({"key": "node.kubernetes.io/out-of-service", "value": "nodeshutdown", "effect": "NoExecute"});
    items(&node["spec"]["taints"]).iter().any(|found| contains(found, &taint))
}

/// A value of a Secret's `data`.
pub fn decode(base64: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(base64).expect("base64")).expect("text")
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}
