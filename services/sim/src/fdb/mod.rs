//! A model of FoundationDB, of its operator and of the parts of Kubernetes under them.
//!
//! It shares no rule with the engine, and judges the loss of data by itself. Time is an argument,
//! in milliseconds since 1970. One `Database` may be served by a `Site` in each of several clusters.

mod database;
mod distributor;
mod fdbcli;
mod objects;
mod operator;
mod platform;
mod server;
mod status;
#[cfg(test)]
mod tests;

pub use database::{Cure, Database};
pub use distributor::Distributor;
pub use fdbcli::Reply;
pub use objects::{Kind, Objects};
pub use operator::Operator;
pub use platform::{Site, ZONE_LABEL};
pub use server::{Server, Servers};
