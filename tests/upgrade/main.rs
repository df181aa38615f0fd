//! Upgrades from release fae9b55, against its own binary. scripts/test-upgrade runs them.

mod fleet;
mod hub;
mod ladder;
mod release;
mod single;
#[path = "../e2e/support/mod.rs"]
pub mod support;
