//! FoundationDB: the operator's cluster object, `status json`, and fdbcli.

mod arguments;
pub(crate) mod check;
mod cluster;
mod fdbcli;
mod lock;
pub(crate) mod object;
pub(crate) mod policy;
pub(crate) mod saved;
mod script;
mod status;
#[cfg(test)]
mod tests;

pub use cluster::{
    BLOCKED_ANNOTATION, LISTED_ANNOTATION, STOP_ANNOTATION, cluster, match_labels, noted, resume_patch,
};
pub use fdbcli::{Client, RunError};
pub use lock::Lock;
pub use object::{CLUSTER, reading};
pub use script::{Answer, Reply, Script};
pub use status::status;
