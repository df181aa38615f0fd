//! Real servers on loopback for tests, and models of the controllers that the lab cannot run.
//!
//! Calls block, and panic with the cause when they fail.

mod authority;
mod bmc;
mod cluster;
mod crds;
pub mod fdb;
mod files;
pub mod gate;
pub mod http;
pub mod kinds;
mod link;
mod model;
pub mod mongodb;
pub mod monitoring;
mod nats;
mod nodes;
pub mod objects;
pub mod pods;
mod pool;
mod ports;
mod process;
mod reaper;
mod runtime;
#[cfg(test)]
mod tests;
mod time;
pub mod webhook;

pub use authority::{Authority, Identity};
pub use bmc::Bmc;
pub use cluster::{Cluster, Endpoint, Write};
pub use crds::{Crds, Scope};
pub use files::{corpus, program, repository, scratch, write_file, yaml};
pub use kinds::Kind;
pub use link::Link;
pub use model::Model;
pub use nats::{Nats, NatsBuilder, wait_for_whole_cluster};
pub use objects::{contains, merge};
pub use pool::{Family, Fate, Pool};
pub use ports::free_port;
pub use process::Process;
pub use runtime::block_on;
pub use serde_json::{Value, json};
pub use tempfile::TempDir;
pub use time::{ago, now, wait_for, wait_until};
