//! Holds the services' imports to one direction: no circle between files, and the rules in [`table`].

mod imports;
mod paths;
mod rules;
pub mod table;
#[cfg(test)]
mod tests;

pub use imports::Imports;
pub use rules::{Rule, violations};
