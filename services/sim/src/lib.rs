//! A simulated fleet, for `salve demo` and the tests.

mod agent;
pub mod demo;
pub mod fdb;
mod fleet;
mod mongodb;
