//! The lab's nodes, workloads on them, and Salve as its chart installs it.

#[path = "../../e2e/support/cli.rs"]
#[allow(dead_code, reason = "shared with the end-to-end tests")]
pub mod cli;
pub mod controllers;
pub mod drains;
pub mod hub;
mod lab;
pub mod mongodb;
mod node;
pub mod patroni;
mod release;
pub mod workloads;

pub use lab::{BRIDGE, CABLE_END, cluster, cluster_lab, neighbour, script};
pub use node::Node;
pub use release::{Release, policy};
