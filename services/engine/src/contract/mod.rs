//! What playbooks and guards may read, and what they must answer.

mod evictions;
pub mod members;
mod playbook;
mod rollouts;
mod view;

pub use evictions::{already_stopping, left_alone, observed_eviction};
pub use playbook::{AllPlaybooks, Rules, Veto};
pub use rollouts::{
    BadRollout, bad_rollout, is_in_bad_rollout, is_on_trial, rollout_assessment, start_deadline,
};
pub use view::View;
