//! What holds a target now. A decision stands while its guard and cause do, so its own words and counts grow old.

use std::collections::BTreeMap;

use salve_proto::wire::gate::{Disruption, Permission, Purpose};
use salve_proto::wire::{Check, Numbers, Output, Playbook, Ruling};
use salve_proto::{Guard, Timestamp, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::POD;
use crate::run::{Decider, Engine, Turn};

/// What a hold or an escalation would say if it were decided now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reason {
    /// Absent for an escalation.
    pub guard: Option<Guard>,
    pub message: String,
    pub numbers: BTreeMap<String, i64>,
    /// Each guard that was asked for it.
    #[serde(skip)]
    pub checks: Vec<Check>,
}

impl Reason {
    fn new(guard: Option<Guard>, message: String, numbers: Numbers, checks: Vec<Check>) -> Self {
        let numbers = numbers.into_iter().map(|(name, number)| (name.to_string(), number)).collect();
        Self { guard, message, numbers, checks }
    }
}

impl Engine {
    /// `None` once nothing holds the step, as when its target has recovered.
    pub(super) fn present_reason(&self, recorded: &Ruling, now: Timestamp) -> Option<Reason> {
        if recorded.subject.playbook == Playbook::Gate && recorded.verdict == Verdict::Hold {
            return self.present_refusal(recorded, now);
        }
        if !matches!(recorded.verdict, Verdict::Hold | Verdict::Escalate) {
            return None;
        }
        // A campaign's own status says what it waits for.
        if recorded.subject.playbook == Playbook::Campaigns {
            let Ruling { guard, message, numbers, checks, .. } = recorded.clone();
            return Some(Reason::new(guard, message, numbers, checks));
        }
        let decider = Decider::new(self, &recorded.subject, 0, now);
        let standing = decider.turn();
        let afresh = match decider.without_incident().turn() {
            Turn::Record(Output::Ruling(ruling)) if ruling.verdict == recorded.verdict => Some(*ruling),
            _ => None,
        };
        match standing {
            // A wait after a refused command is known only to the incident, so `afresh` may have missed it.
            Turn::Rest { hold: Some(hold), .. } if recorded.verdict == Verdict::Hold => {
                let checks = afresh.filter(|it| it.guard == Some(hold.guard)).map(|it| it.checks);
                Some(Reason::new(Some(hold.guard), hold.message, hold.numbers, checks.unwrap_or_default()))
            }
            _ => afresh.map(|it| Reason::new(it.guard, it.message, it.numbers, it.checks)),
        }
    }

    fn present_refusal(&self, recorded: &Ruling, now: Timestamp) -> Option<Reason> {
        let eviction = Disruption {
            target: recorded.subject.clone(),
            uid: recorded.uid.clone(),
            caller: recorded.actor.clone().unwrap_or_default(),
            purpose: Purpose::Evict { is_observed: recorded.dry_run },
        };
        let permission = match recorded.subject.kind == POD {
            true => self.consider(&eviction, now).permission,
            false => self.can_disrupt(&recorded.subject, now),
        };
        let Permission::Refused { guard, message } = permission else { return None };
        Some(Reason::new(Some(guard), message, Vec::new(), Vec::new()))
    }
}
