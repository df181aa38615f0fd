//! The words in which playbooks and guards speak. Nothing here knows the state.

mod assessment;
mod circuit;
mod collections;
mod hold;
mod margin;
mod planned;
mod standing;
mod step;
mod subjects;
mod time;

pub use assessment::{Assessment, Escalation, Finding, Next};
pub use circuit::Circuit;
pub use collections::{
    FixedState, IndexMap, IndexSet, Lookup, Sorted, add_new, count, in_cluster, lists, remove_from,
};
pub use hold::Hold;
pub use margin::{DatabaseMember, Margin};
pub use planned::{MAINTENANCE, REQUESTED, Readiness, Stake, Work, is_planned};
pub use standing::{FIND_THE_SILENCE, Standing, TargetState};
pub use step::Step;
pub use subjects::{
    ALERT_SOURCE, BRAKES, POD, REPAIRING, cluster_subject, fault_subject, invalid_subject, is_fleet_fault,
    is_zone, policy_files_subject, stuck_subject, zone_subject,
};
pub use time::soonest;
