//! Why Salve did what it did, whether it would do so again, and proof that the record is whole.

mod backtest;
mod explain;
mod export;
mod replay;
mod summary;
mod text;
mod verify;

pub use backtest::{Backtest, Change, ChangeKind};
pub use explain::{Evidence, Explanation, GuardCheck, GuardState, Sent};
pub use replay::{Difference, Replay, ReplayOptions, replay};
pub use verify::{Verified, import, verify};

fn to_json(value: &(impl serde::Serialize + std::fmt::Debug)) -> serde_json::Value {
    // JSON has no maps whose keys are not text.
    serde_json::to_value(value).unwrap_or_else(|_| format!("{value:?}").into())
}
