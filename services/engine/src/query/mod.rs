//! Answers for people. Nothing here changes the state, or is read by a decision.

pub mod campaigns;
mod find;
mod outlook;
mod overview;
mod preview;
pub mod status;
