//! MongoDB on real mongod processes and the real API server. No operator or kubelet runs.

mod diagnosis;
mod guard;
mod repair;

use salve_lab::mongodb::{ADMIN, MONITOR, NAMESPACE, PASSWORD};
use salve_lab::{Cluster, Value, json, wait_until};

use crate::support::{Salve, Setup};

fn database_policy(spec: Value) -> Value {
    json!({"apiVersion": "salve.dev/v1alpha1", "kind": "DatabasePolicy",
           "metadata": {"namespace": NAMESPACE, "name": "shop"}, "spec": spec})
}

/// Salve with leave to repair the PerconaServerMongoDB `shop`.
fn enforcing(cluster: &Cluster) -> Setup {
    let policy = database_policy(json!({"name": "shop", "mongodb": {}}));
    Salve::on(cluster).mode("enforce").secrets_in(NAMESPACE).policy(policy)
}

fn journal(salve: &Salve) -> String {
    salve.read(&["journal", "export"]).stdout
}

/// Runs `change`, and waits until a new record of the journal holds `text`.
fn until_recorded(salve: &Salve, text: &str, change: impl FnOnce()) {
    let before = journal(salve).matches(text).count();
    change();
    wait_until(&format!("the journal records {text}"), || journal(salve).matches(text).count() > before);
}

#[track_caller]
fn assert_mentions(decision: &Value, parts: &[&str]) {
    let message = decision["message"].as_str().unwrap();
    for part in parts {
        assert!(message.contains(part), "{part:?} is not in: {message}");
    }
}

#[track_caller]
fn assert_no_credentials(salve: &Salve) {
    let written = journal(salve) + &salve.log();
    assert!(written.contains("shop-rs0-0"), "the journal was not read");
    for secret in [PASSWORD, MONITOR, ADMIN, "PRIVATE KEY"] {
        assert!(!written.contains(secret), "{secret} was written down");
    }
}
