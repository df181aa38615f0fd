//! Real mongod replica sets on loopback, and the objects that the Percona operator would make for them.

mod percona;
mod replica_set;
mod writer;

pub use percona::{NAMESPACE, PERCONA, Percona};
pub use replica_set::{ADMIN, MONITOR, PASSWORD, ReplicaSet, Setup};
pub use writer::Writer;
