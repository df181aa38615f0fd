//! The types on the bus and in the journal. They are Salve's own, not part of this crate's API.
//!
//! They are stored by position, so add a field or a variant at the end, and never move or remove one. Older data
//! reads an added field as absent: see [`codec`].

mod action;
pub mod alerts;
pub mod campaign;
pub mod codec;
mod command;
pub mod etcd;
mod event;
pub mod fdb;
mod freeze;
pub mod gate;
pub mod hooks;
mod input;
mod labels;
pub mod machines;
pub mod mongodb;
mod object;
mod output;
pub mod pods;
mod policy;
mod report;
pub mod safety;
mod selector_text;
pub mod shell;
mod subject;
#[cfg(test)]
mod tests;
pub mod text;
mod vocabulary;
pub mod volumes;

pub use action::{Action, Class};
pub use command::{Command, CommandResult, Effect, Order};
pub use event::{Event, EventBatch, Feed};
pub use input::{Ask, Config, Input, Reach, Record, Request, RulesCheckpoint};
pub use labels::{Labels, Operator, Requirement, Selector};
pub use object::{Body, Key, Kind, Meta, Object, ObjectRef};
pub use output::{Check, Claims, Ending, Futility, Issued, Note, Numbers, Output, Ruling, Slot, numbers};
pub use policy::{
    Amount, Budget, BudgetLimit, FROM_AGENT_FILE, FleetPolicy, Freeze, Limits, Mode, ModeRule, Population,
    Rate, Rounding, Weekly,
};
pub use report::{BudgetReport, Notice, PoolReport, Report, UnhealthyNode};
pub use subject::{FLEET, Place, Playbook, Subject, qualified};

pub use vocabulary::{Hello, Vocabulary};

/// A policy is an object like any other.
pub type Policy = Object;
