//! Runs the `salve` binary as a user would.

pub mod chart;
mod cli;
mod install;
mod pod;
mod server;

pub use cli::{Output, command, run, salve, text};
pub use install::{Salve, Service, Setup};
pub use pod::ChartPod;
pub use server::Server;
