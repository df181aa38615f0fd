//! Bus -> engine -> journal -> bus, and everything that reads the journal back.
//!
//! [`Core`] is the loop without I/O or a clock. [`Planner`] runs it as a service, and [`History`] answers
//! questions from what it wrote.

mod audit;
mod batch;
mod cancellations;
mod checkpoints;
mod compression;
mod core;
mod error;
mod executors;
mod feed;
mod fold;
mod history;
mod keys;
mod log;
mod plan;
mod poison;
mod questions;
mod quota;
mod read_ahead;
mod rules_checkpoint;
mod service;
mod sources;
#[cfg(test)]
mod tests;
mod timekeeper;
mod vouching;

pub use audit::{Activity, PastRequest, Period, describe_request};
pub use audit::{
    Backtest, Change, ChangeKind, Difference, Evidence, Explanation, GuardCheck, GuardState, Replay,
    ReplayOptions, Sent, Stretch, StretchResult, Verified, import, replay, verify,
};
pub use audit::{figures, report};
pub use batch::Batch;
pub use error::Error;
pub use feed::{FeedBody, FeedEvent};
pub use fold::stored_layout;
pub use history::History;
pub use log::{Log, MemoryLog, Recorded};
pub use plan::{Planned, plan};
pub use salve_journal::{Entry, Key, Position};
pub use salve_proto::JournalHead as Head;
pub use service::{
    Clock, Feed, Handle, Health, Options, Outage, Planner, Receipt, Retention, Role, check_opening,
};

pub use timekeeper::{HostTime, Timekeeper};

pub use self::core::{Committed, Core};
