//! Outside formats and clients: manifests, their projections, and the Kubernetes API.

pub mod adopt;
pub mod alerts;
pub mod api;
mod catalog;
mod check;
pub mod doctor;
pub mod etcd;
pub mod fdb;
pub mod hooks;
pub mod input;
pub mod json;
pub mod machines;
pub mod meta;
pub mod mongodb;
mod obstacles;
pub mod pods;
mod policy;
mod problem;
#[cfg(test)]
mod properties;
mod resource;
pub mod safety;
mod saved;
mod status_file;
mod strict;
pub mod volumes;
mod watched;

pub use check::{Checked, check, doubts};
pub use policy::brake::{BRAKE_NAME, is_braking, opens_gate};
pub use problem::{Problem, Severity};
pub use saved::policies;
pub use status_file::{StatusFile, saved_events};
pub use strict::Invalid;
pub use watched::{Namespaces, Watched};
