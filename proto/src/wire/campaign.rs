//! Planned work on every Node of a selection.

use serde::{Deserialize, Serialize};

use super::{Action, FLEET, Playbook, Selector, Subject};
use crate::Name;

/// Each has a proof of its own.
pub const ACTIONS: [Action; 4] = [Action::RebootMachine, Action::ReplaceMachine, Action::Drain, Action::Run];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "CampaignSpec")]
pub struct Spec {
    /// It is matched against Nodes once, at the start.
    pub selector: Selector,
    /// Empty for all.
    pub clusters: Vec<Name>,
    pub action: Name,
    /// It stops when this many Nodes have failed.
    pub max_failures: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "CampaignChange")]
pub enum Change {
    Start(Box<Spec>),
    Pause,
    /// Also goes on past the failures that have stopped it.
    Resume,
    Cancel,
}

pub fn subject(name: &str) -> Subject {
    Subject::new(Playbook::Campaigns, &FLEET, "Campaign", "", name)
}
