//! Why Salve did what it did, whether it would do so again, and proof that the record is whole.

mod activity;
mod backtest;
mod explain;
mod export;
mod json;
mod replay;
mod report;
mod requests;
mod stretch;
mod summary;
mod verify;

pub use activity::{Activity, Period};
pub use backtest::{Backtest, Change, ChangeKind};
pub use explain::{Evidence, Explanation, GuardCheck, GuardState, Sent};
pub use replay::{Replay, ReplayOptions, replay};
pub(crate) use report::DURATION_BOUNDS;
pub use report::{figures, report};
pub use requests::{PastRequest, describe_request};
pub use stretch::{Difference, Stretch, StretchResult};
pub use verify::{Verified, import, verify};
