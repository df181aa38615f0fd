//! Real mongod replica sets, on loopback or as pods, and the objects that the Percona operator would make for them.

mod percona;
mod pod_set;
mod replica_set;
mod writer;

pub use percona::{NAMESPACE, PERCONA, Percona};
pub use pod_set::{PodSet, Site};
pub use replica_set::{ADMIN, MONITOR, PASSWORD, ReplicaSet, Setup};
pub use writer::Writer;
