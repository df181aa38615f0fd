//! The `salve` binary against real servers. One test binary, because linking is slow.

mod agent;
mod cli;
mod console;
mod fdb;
mod hub;
mod mongodb;
mod pods;
pub mod support;
mod telemetry;
