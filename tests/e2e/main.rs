//! The `salve` binary against real servers. One test binary, because linking is slow.

mod agent;
mod cli;
mod compat;
mod console;
mod crash;
mod deploy;
mod examples;
mod fdb;
mod fleet;
mod gate;
mod hub;
mod machines;
mod mongodb;
mod node_agent;
mod pods;
mod safety;
pub mod support;
mod telemetry;
