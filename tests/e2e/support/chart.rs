//! The shipped Helm chart.

use std::path::PathBuf;
use std::process::Command;

use salve_lab::{Cluster, Value, json, merge, program, repository, scratch, write_file, yaml};

use super::{Output, run, text};

/// The release's namespace, where the executor keeps its ConfigMap.
pub const NAMESPACE: &str = "default";

pub fn folder() -> PathBuf {
    repository().join("deploy/chart")
}

/// Runs helm on the chart, with no cluster unless the arguments name a kubeconfig.
#[track_caller]
pub fn helm(arguments: &[&str], values: &Value) -> Output {
    let home = scratch();
    let mut command = Command::new(program("helm"));
    command.env_clear().env("HOME", home.path()).env("KUBECONFIG", "/nonexistent/kubeconfig");
    command.args(arguments).arg(folder()).args(["--namespace", NAMESPACE, "--values"]);
    command.arg(write_file(&home, "values.json", values.to_string()));
    run(command)
}

/// Creates the accounts and roles that these values give to the release `salve`.
#[track_caller]
pub fn grant(cluster: &Cluster, values: Value) {
    let mut complete = json!({"cluster": "lab", "nats": {"url": "nats://127.0.0.1:4222"}});
    merge(&mut complete, values);
    let rendered = helm(&["template", "salve", "--show-only", "templates/rbac.yaml"], &complete).success();
    for object in yaml(&rendered.stdout) {
        cluster.apply(&object);
    }
}

pub fn install_crds(cluster: &Cluster) {
    for file in std::fs::read_dir(folder().join("crds")).unwrap() {
        cluster.apply_file(file.unwrap().path());
    }
}

/// Installs the release, or upgrades it.
#[track_caller]
pub fn install(cluster: &Cluster, release: &str, values: &Value) -> Output {
    helm(&["upgrade", "--install", release, "--kubeconfig", text(&cluster.kubeconfig())], values).success()
}
