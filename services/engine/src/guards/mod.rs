//! The guards. Each is a file with one function, `ask`, and a row in `table`.

pub mod ahead_of_time;
mod approval;
mod budget;
pub mod budgets;
mod clearance;
mod cool_down;
mod database;
mod freeze;
mod futile;
mod in_flight;
mod outsiders;
mod paused;
mod pod_disruption_budgets;
mod proposal;
mod rate;
mod short_circuit;
mod stale_view;
mod table;

pub use clearance::Clearance;
pub use proposal::Proposal;
pub use table::{order, row_of};
