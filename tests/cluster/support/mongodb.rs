//! What a lab needs before it can run a `PodSet`.

use salve_lab::mongodb::{NAMESPACE, PERCONA};
use salve_lab::objects::named;
use salve_lab::{Cluster, Scope, program};

use super::{cluster, cluster_lab};

pub fn prepare() {
    let probe = std::env::var("SALVE_MONGODB_PROBE").expect("scripts/test-cluster builds the probe");
    cluster_lab(&["image", "mongod:8", program("mongod").to_str().unwrap(), &probe]);
    prepare_kinds(cluster());
}

pub fn prepare_kinds(cluster: &Cluster) {
    cluster.install_kind(PERCONA, Scope::Namespaced);
    cluster.create(&named(salve_lab::kinds::NAMESPACE, NAMESPACE));
}
