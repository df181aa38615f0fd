//! Machine repairs, from a fault on the API server to its effect there.

mod adoption;
mod alerts;
mod campaigns;
mod cluster_api;
mod node_health_check;
mod openshift;
mod own_kinds;
mod own_node;
mod policy_files;
mod upstream;

use salve_lab::objects::{items, named};
use salve_lab::*;

use crate::support::{Salve, Setup};

/// One of Salve's own kinds.
pub fn own(kind: &'static str, name: &str, spec: Value) -> Value {
    object(Kind::new("salve.dev/v1alpha1", kind), name, spec)
}

pub fn object(kind: Kind, name: &str, spec: Value) -> Value {
    let mut object = named(kind, name);
    object["spec"] = spec;
    object
}

/// A FleetPolicy that lifts the pacing guards, but for the given ones.
pub fn unpaced(limits: Value) -> Value {
    let lifted = json!({"burst": 1, "every": "0s"});
    let mut spec =
        json!({"clusterRate": lifted, "fleetRate": lifted, "maxInFlight": "100%", "coolDown": "0s"});
    merge(&mut spec, limits);
    own("FleetPolicy", "limits", spec)
}

pub fn enforce(cluster: &Cluster) -> Setup {
    Salve::on(cluster).mode("enforce")
}

/// For tests of what is repaired, rather than of when.
pub fn enforce_unpaced(cluster: &Cluster) -> Setup {
    enforce(cluster).policy(unpaced(json!({}))).executor_arg("--max-actions-per-minute=1000")
}

/// The OpenShift pool `workers` with its MachineHealthCheck.
pub fn workers(cluster: &Cluster, size: usize, max_unhealthy: &str) -> Pool {
    let pool = Pool::create(cluster, Family::OpenShift, "workers", size);
    cluster.create(&pool.health_check(json!(max_unhealthy)));
    pool
}

#[track_caller]
pub fn wait_for_deleted(pool: &Pool, names: &[&str]) {
    let deleted = wait_for(&format!("the deletion of {names:?}"), || {
        Some(pool.deleted()).filter(|deleted| deleted.len() >= names.len())
    });
    assert_eq!(deleted, names);
}

/// Returns the whole status once it has the pattern's fields.
#[track_caller]
pub fn wait_for_status(cluster: &Cluster, kind: Kind, name: &str, pattern: Value) -> Value {
    wait_for(&format!("the status of {name} to be like {pattern}"), || {
        Some(cluster.object(kind, name)["status"].take()).filter(|status| contains(status, &pattern))
    })
}

pub fn annotation(cluster: &Cluster, kind: Kind, name: &str, key: &str) -> Option<String> {
    cluster.object(kind, name)["metadata"]["annotations"][key].as_str().map(String::from)
}

/// Null removes the annotation.
pub fn annotate(cluster: &Cluster, kind: Kind, name: &str, key: &str, value: Value) {
    cluster.patch(kind, name, &json!({"metadata": {"annotations": {key: value}}}));
}

pub fn label(cluster: &Cluster, kind: Kind, name: &str, key: &str, value: &str) {
    cluster.patch(kind, name, &json!({"metadata": {"labels": {key: value}}}));
}

pub fn held(name: &str, guard: &str) -> Value {
    json!({"target": {"name": name}, "verdict": "hold", "guard": guard})
}

pub fn acted(name: &str, action: &str) -> Value {
    json!({"target": {"name": name}, "verdict": "act", "action": action})
}

pub fn with_verdict<'a>(decisions: &'a [Value], verdict: &str) -> Vec<&'a Value> {
    decisions.iter().filter(|decision| decision["verdict"] == verdict).collect()
}

/// The Machines that the API server was asked to delete, once for each request that it accepted, sorted.
pub fn deletions(cluster: &Cluster) -> Vec<String> {
    let accepted =
        |write: &Write| write.verb == "delete" && write.resource == "machines" && write.code == 200;
    let mut names: Vec<_> = cluster.writes().into_iter().filter(accepted).map(|write| write.name).collect();
    names.sort();
    names
}

/// What came of an `act` decision's command.
#[track_caller]
pub fn wait_for_outcome(planner: &crate::support::Server, decision: &Value) -> Value {
    wait_for("the command's outcome", || {
        let id = decision["id"].as_str().unwrap();
        let explanation = planner.ask(&["explain", id, "-o", "json"]).success().json_lines().remove(0);
        let command = items(&explanation["commands"]).iter().find(|command| command["decision"] == id)?;
        Some(command["outcome"].clone()).filter(Value::is_object)
    })
}
