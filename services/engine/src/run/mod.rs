//! The engine itself: it applies records, and decides which comes next.

mod admit;
mod apply;
pub mod campaigns;
mod decide;
mod engine;
mod gate;
mod outbox;
mod registry;
mod snapshot;
mod stored_objects;

pub use admit::POLICY_KINDS;
pub use decide::{Decider, Turn};
pub use engine::{Engine, RULES};
pub use gate::Considered;
pub use registry::{ALL_PLAYBOOKS, label_in_status};
pub use snapshot::Frozen;
