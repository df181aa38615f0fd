//! The alerts that a RemediationPolicy names, as Prometheus or Alertmanager shows them.

mod client;
pub(crate) mod query;
mod reply;
#[cfg(test)]
mod tests;

pub use client::read;
pub use reply::reading;
