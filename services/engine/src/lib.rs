//! The rules. The engine has no I/O, clock, randomness or hash order: the same records give the same decisions.
//!
//! [`Engine::apply`] folds a record into the state, and [`Engine::decide`] says which record comes next.
//! Each layer imports only from those to its left:
//!
//! ```text
//! model <- state <- contract <- { guards, playbooks } <- run <- query
//! ```

mod contract;
mod guards;
mod model;
mod playbooks;
mod query;
mod run;
mod state;
#[cfg(test)]
mod testing;

pub use guards::order as guard_order;
pub use query::particulars::Routing;
pub use query::{campaigns, status};
pub use run::{Considered, Engine, Frozen, RULES};
pub use state::ledger::is_fault;
