//! A report, as `salve report -o json` prints it. docs/audit.md describes the fields.

use std::collections::VecDeque;

use salve_proto::{Guard, Resolution, Target, Timestamp};
use serde::Serialize;
use uuid::Uuid;

const LISTED_MAX: usize = 200;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub journal: Uuid,
    pub from: Timestamp,
    pub to: Timestamp,
    /// Retention has dropped records of the period that was asked for.
    #[serde(rename = "cutShort")]
    pub is_cut_short: bool,
    pub incidents: Incidents,
    pub repairs: Repairs,
    /// The Nodes that campaigns worked on.
    pub maintenance: Endings,
    pub time_to_detect: Durations,
    pub time_to_repair: Durations,
    pub timeline: Vec<Interval>,
    pub guards: Vec<Held>,
    pub gate: Vec<Answers>,
    pub repeat_offenders: Vec<Offender>,
    pub overrides: Latest<Override>,
    pub requests: Vec<Requests>,
    pub observed: Observed,
}

#[derive(Debug, Default, Serialize)]
pub struct Incidents {
    pub opened: u64,
    pub escalated: u64,
    #[serde(flatten)]
    pub fates: Fates,
}

/// What became of some incidents.
#[derive(Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Fates {
    pub repaired: u64,
    pub repair_failed: u64,
    pub recovered: u64,
    pub removed: u64,
    pub closed: u64,
    pub open: u64,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Repairs {
    #[serde(flatten)]
    pub endings: Endings,
    pub under_way: u64,
    /// By a repair's last disruptive step.
    pub by_action: Vec<ActionEndings>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Endings {
    pub succeeded: u64,
    pub failed: u64,
    /// The target recovered, and the step is not seen to have happened.
    pub unproved: u64,
    pub abandoned: u64,
}

#[derive(Debug, Serialize)]
pub struct ActionEndings {
    pub action: &'static str,
    #[serde(flatten)]
    pub endings: Endings,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Durations {
    pub count: u64,
    pub median_seconds: Option<u64>,
    pub p90_seconds: Option<u64>,
    pub max_seconds: Option<u64>,
    pub buckets: Vec<Bucket>,
}

/// Those that were longer than the bucket before allows. The last has no bound.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Bucket {
    pub up_to_seconds: Option<u64>,
    pub count: u64,
}

/// The repairs that ended from this time until the next interval's.
#[derive(Debug, Serialize)]
pub struct Interval {
    pub from: Timestamp,
    #[serde(flatten)]
    pub endings: Endings,
}

#[derive(Debug, Serialize)]
pub struct Held {
    pub guard: Guard,
    /// Incidents, each once however often the guard held it.
    pub held: u64,
    #[serde(flatten)]
    pub fates: Fates,
}

/// What the gate told one caller. Asking again until the answer changes counts once.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answers {
    pub caller: String,
    pub action: String,
    pub granted: u64,
    pub refused: u64,
    pub would_refuse: u64,
}

#[derive(Debug, Serialize)]
pub struct Offender {
    pub cluster: String,
    pub target: Target,
    pub incidents: u64,
    pub repairs: u64,
}

#[derive(Debug, Serialize)]
pub struct Override {
    pub time: Timestamp,
    pub actor: String,
    pub reason: String,
    pub cluster: String,
    pub target: Target,
    pub action: String,
    pub guards: Vec<Guard>,
    pub decision: Uuid,
}

#[derive(Debug, Serialize)]
pub struct Requests {
    pub actor: String,
    pub request: &'static str,
    pub count: u64,
}

/// Machines that Salve only observed: its decisions beside what something else did to them.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    pub both: u64,
    pub only_salve: u64,
    pub while_held: u64,
    pub before_timeout: u64,
    pub differences: Latest<Divergence>,
}

#[derive(Debug, Serialize)]
pub struct Divergence {
    pub time: Timestamp,
    pub cluster: String,
    pub target: Target,
    /// The name of the count that it is in.
    pub difference: &'static str,
    pub guard: Option<Guard>,
    /// What Salve made of the machine.
    pub message: String,
}

/// The end of a list that may be long, oldest first.
#[derive(Debug, Serialize)]
pub struct Latest<T> {
    pub total: u64,
    pub items: VecDeque<T>,
}

impl<T> Default for Latest<T> {
    fn default() -> Self {
        Self { total: 0, items: VecDeque::new() }
    }
}

impl<T> Latest<T> {
    pub(super) fn push(&mut self, item: T) {
        if self.items.len() == LISTED_MAX {
            self.items.pop_front();
        }
        self.items.push_back(item);
        self.total += 1;
    }
}

impl Fates {
    pub(super) fn count(&mut self, resolution: Resolution) {
        *match resolution {
            Resolution::Repaired => &mut self.repaired,
            Resolution::RepairFailed => &mut self.repair_failed,
            Resolution::Recovered => &mut self.recovered,
            Resolution::Removed => &mut self.removed,
            _ => &mut self.closed,
        } += 1;
    }
}

impl Endings {
    pub fn total(&self) -> u64 {
        self.succeeded + self.failed + self.unproved + self.abandoned
    }
}
