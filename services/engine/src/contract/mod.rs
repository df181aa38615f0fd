//! What playbooks and guards may read, and what they must answer.

mod evictions;
mod playbook;
mod rollouts;
mod view;

pub use evictions::{left_alone, observed_eviction};
pub use playbook::{AllPlaybooks, Rules, Veto};
pub use rollouts::{BadRollout, bad_rollout, rollout_assessment};
pub use view::View;
