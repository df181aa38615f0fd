//! The command line, as people and scripts use it.

mod audit;
mod files;
mod people;
mod replay;
mod report;
mod retention;

use salve_lab::{Cluster, Family, Pool, Value, json};

use crate::support::Salve;

/// A cluster with five healthy workers, of which the policy lets two be unhealthy.
pub fn five_workers() -> (Cluster, Pool) {
    let cluster = Cluster::start();
    let pool = Pool::create(&cluster, Family::OpenShift, "workers", 5);
    cluster.create(&pool.health_check(json!("40%")));
    (cluster, pool)
}

#[track_caller]
pub fn wait_for_act(salve: &Salve, name: &str) -> Value {
    salve.wait_for_decision(json!({"verdict": "act", "target": {"name": name}}))
}

#[track_caller]
pub fn wait_for_hold(salve: &Salve, name: &str, guard: &str) -> Value {
    salve.wait_for_decision(json!({"verdict": "hold", "guard": guard, "target": {"name": name}}))
}

#[track_caller]
pub fn assert_shows(text: &str, expected: &[&str]) {
    for part in expected {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
