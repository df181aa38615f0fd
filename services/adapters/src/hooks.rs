//! Redfish controllers, webhooks and Jobs: the ways to act on a host from outside Kubernetes.

pub(crate) mod address;
pub(crate) mod client;
pub mod job;
pub(crate) mod reading;
pub(crate) mod redfish;
pub(crate) mod secret;
#[cfg(test)]
mod tests;
pub(crate) mod webhook;

pub use client::CallError;
pub use redfish::{Controller, System};
pub use secret::Secret;
pub use webhook::Receiver;
