//! The commands that end by themselves.

pub mod adopt;
pub mod audit;
pub mod check;
pub mod decisions;
pub mod demo;
pub mod doctor;
pub mod gate;
pub mod journal;
pub mod maintain;
pub mod people;
pub mod plan;
pub mod replay;
pub mod report;
pub mod setup;
