//! Outside formats and clients: manifests, their projections, and the Kubernetes API.

pub mod api;
mod check;
pub mod doctor;
pub mod fdb;
pub mod input;
pub mod json;
pub mod machines;
pub mod meta;
pub mod mongodb;
pub mod pods;
mod policy;
mod problem;
#[cfg(test)]
mod properties;
mod saved;
mod strict;
pub mod volumes;
mod watched;

pub use check::{Checked, check};
pub use policy::{BRAKE_NAME, is_braking};
pub use problem::{Problem, Severity};
pub use saved::{StatusFile, policies, saved_events};
pub use strict::Invalid;
pub use watched::Watched;
