//! The lab that the tests of one module share, and that they run inside.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use salve_lab::kinds::NODE;
use salve_lab::{Cluster, Crds, Endpoint, Scope, json, repository};

use super::cli::run;
use super::controllers::MACHINE_SET;

/// The address of the lab itself, which every node and pod can reach.
pub const BRIDGE: [u8; 4] = [10, 200, 0, 1];

/// The first lab's end of the cable to its neighbour, which the pods of both can reach.
pub const CABLE_END: [u8; 4] = [10, 201, 0, 1];

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| attach(Path::new("/run/lab"), BRIDGE, 1));

static NEIGHBOUR: LazyLock<Cluster> = LazyLock::new(|| {
    cluster_lab(&["neighbour"]);
    attach(Path::new("/run/lab/neighbour"), [10, 201, 0, 2], 33)
});

fn attach(folder: &Path, address: [u8; 4], first_node: u8) -> Cluster {
    let read = |file| {
        fs::read_to_string(folder.join(file)).expect("not inside a lab: run these with scripts/test-cluster")
    };
    let tokens = read("keys/tokens.csv");
    let token = |user| {
        let mut lines = tokens.lines().map(|line| line.split(',').collect::<Vec<_>>());
        lines.find(|fields| fields[1] == user).expect("a user of the lab")[0].to_owned()
    };
    let tokens = ["test", "admin"].map(token);
    let endpoint =
        Endpoint::new((address, 443).into(), read("keys/ca.crt"), tokens, folder.join("audit.log"));
    let cluster = Cluster::attach(endpoint);

    for file in fs::read_dir(repository().join("deploy/chart/crds")).unwrap() {
        cluster.apply_file(file.unwrap().path());
    }
    cluster.install(Crds::OpenShift);
    cluster.install_kind(MACHINE_SET, Scope::Namespaced);
    cluster.install(Crds::Remediation);
    for number in first_node..first_node + 4 {
        cluster.patch(NODE, &format!("node-{number}"), &json!({"metadata": {"labels": {"pool": "stable"}}}));
    }
    cluster
}

/// Its first four nodes are the pool `stable`, where Salve runs. A test that has neighbours breaks nodes of its own.
pub fn cluster() -> &'static Cluster {
    &CLUSTER
}

/// A second cluster, of node-33 to node-36, with the images that the first had when this was first called.
pub fn neighbour() -> &'static Cluster {
    &NEIGHBOUR
}

pub fn script(arguments: &[&str]) -> Command {
    let mut command = Command::new(repository().join("scripts/cluster-lab"));
    command.args(arguments);
    command
}

/// Runs scripts/cluster-lab on the shared lab, and returns what it printed.
#[track_caller]
pub fn cluster_lab(arguments: &[&str]) -> String {
    // Outside a lab this fails, where the script would look for one that a person has started.
    cluster();
    run(script(arguments)).success().stdout.trim().to_owned()
}
