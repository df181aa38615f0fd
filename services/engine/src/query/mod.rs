//! Answers for people. Nothing here changes the state, or is read by a decision.

mod find;
mod outlook;
mod overview;
pub mod status;
