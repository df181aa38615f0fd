//! Answers for people. Nothing here changes the state, or is read by a decision.

pub mod campaigns;
mod databases;
mod find;
mod listing;
mod nodes;
mod offers;
mod outlook;
mod overview;
pub mod particulars;
mod present;
mod preview;
mod related;
mod search;
pub mod status;
