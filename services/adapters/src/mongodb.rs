//! MongoDB: the objects that describe a database, and a client that asks its members.

mod client;
mod connection;
mod credentials;
mod failure;
pub(crate) mod percona;
pub(crate) mod policy;
mod reading;
pub mod reply;
pub(crate) mod saved;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use failure::Failure;
pub use percona::PERCONA;
pub use policy::database;
