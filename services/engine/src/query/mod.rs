//! Answers for people. Nothing here changes the state, or is read by a decision.

pub mod campaigns;
mod find;
mod outlook;
mod overview;
pub mod particulars;
mod preview;
pub mod status;
