//! The rules. The engine has no I/O, clock, randomness or hash order: the same records give the same decisions.
//!
//! [`Engine::apply`] folds a record into the state, and [`Engine::decide`] says which record comes next.

mod apply;
mod budgets;
mod decide;
mod engine;
mod fdb;
mod fleet;
mod guards;
mod ledger;
mod lookup;
mod machines;
mod mongodb;
mod outbox;
mod people;
mod playbook;
mod playbooks;
mod pods;
mod requests;
mod schedule;
mod settings;
mod snapshot;
pub mod status;
mod tally;
#[cfg(test)]
mod testing;
mod view;
mod world;

pub use engine::{Engine, RULES};
