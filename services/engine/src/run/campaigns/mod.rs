//! Which hosts a campaign has, and which of them may go next.

mod next_host;
mod selection;

pub use next_host::{Candidate, Choice, Chooser, in_order};
