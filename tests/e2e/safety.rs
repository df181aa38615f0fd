//! SafetyChecks and the etcd veto, on their real sources.

mod etcd;
mod sources;

use salve_lab::{Value, json};

fn check(kind: &str, app: &str, source: Value) -> Value {
    let metadata =
        if kind == "SafetyCheck" { json!({"namespace": "shop", "name": app}) } else { json!({"name": app}) };
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": {
        "selector": {"matchLabels": {"app": app}}, "every": "1s", "source": source,
        "safeWhen": "source.status.health == 'green'", "reason": "'it is ' + source.status.health",
    }})
}
