//! A simulated fleet, for `salve demo` and the tests.

mod agent;
mod checker;
pub mod demo;
pub mod fdb;
mod fleet;
mod mongodb;
pub mod simulation;
