//! What Salve publishes and what it reads: decisions, outcomes, their subjects, and its policy kinds.
//!
//! Later releases may add fields, and values to the enums, so those types are `#[non_exhaustive]`.
//! A guard, a resolution or a result that this release does not know is read from JSON as `Unrecognized`.

mod cloud_event;
mod decision;
pub mod kinds;
mod open_enum;
mod outcome;
pub mod subjects;
mod time;
mod uid;
#[doc(hidden)]
pub mod wire;

pub use cloud_event::{CloudEvent, JournalHead};
pub use decision::{Decision, Guard, Resolution, Target, Verdict};
#[doc(hidden)]
pub use open_enum::Known;
pub use outcome::{Outcome, OutcomeKind};
#[doc(hidden)]
pub use time::Span;
pub use time::{InvalidTime, Timestamp};
#[doc(hidden)]
pub use uid::Uid;

/// Text that is cheap to clone, and needs no allocation up to 23 bytes.
#[doc(hidden)]
pub type Name = smol_str::SmolStr;
