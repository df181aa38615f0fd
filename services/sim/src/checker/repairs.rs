//! The repairs that the journal leaves open.

use std::collections::BTreeMap;

use salve_proto::wire::{Command, CommandResult, Subject};
use salve_proto::{Name, OutcomeKind, Timestamp, Uid};

pub struct Repair {
    pub began: Timestamp,
    pub uid: Uid,
    /// A machine's pool, if a policy covered it when the repair began.
    pub pool: Option<Name>,
    /// Every policy that it has run under drains before it reboots.
    pub must_drain: bool,
    /// The cluster's hosts when it began.
    pub members: Vec<Uid>,
    /// When its first drain was sent, whatever came of that.
    pub drains_since: Option<Timestamp>,
    /// Those that ran, may have, or have no result yet.
    pub steps: Vec<Step>,
    /// The journal showed its planned work done when Salve said so.
    pub is_proved: bool,
}

pub struct Step {
    pub command: Command,
    /// The boot id that its Node showed when it was sent.
    pub boot: Option<u32>,
    pub outcome: Option<OutcomeKind>,
}

impl Repair {
    pub fn is_disruptive(&self) -> bool {
        self.steps.iter().any(|step| !step.command.restorative)
    }

    pub fn steps_of<'a>(&'a self, action: &'a str) -> impl Iterator<Item = &'a Step> {
        self.steps.iter().filter(move |step| step.command.action == action)
    }

    /// The step whose outcome is not known.
    pub fn pending(&self) -> Option<&Step> {
        self.steps.last().filter(|step| matches!(step.outcome, None | Some(OutcomeKind::Unknown)))
    }
}

#[derive(Default)]
pub struct Repairs(pub BTreeMap<Subject, Repair>);

impl Repairs {
    pub fn count(&self) -> usize {
        self.0.values().filter(|repair| repair.is_disruptive()).count()
    }

    pub fn disruptive(&self, subject: &Subject) -> Option<&Repair> {
        self.0.get(subject).filter(|repair| repair.is_disruptive())
    }

    pub fn in_pool<'a>(
        &'a self,
        cluster: &'a str,
        pool: &'a str,
    ) -> impl Iterator<Item = (&'a Subject, &'a Repair)> {
        self.0.iter().filter(move |(subject, it)| {
            subject.cluster == cluster && it.pool.as_deref() == Some(pool) && it.is_disruptive()
        })
    }

    /// False if the command already had its result.
    pub fn answer(&mut self, result: &CommandResult) -> bool {
        let is_awaited =
            |repair: &&mut Repair| repair.pending().is_some_and(|step| step.command.id == result.id);
        let Some(repair) = self.0.get_mut(&result.target).filter(is_awaited) else { return false };
        let Some(step) = repair.steps.pop() else { return false };
        let did_nothing = match result.outcome {
            OutcomeKind::Unknown => step.command.restorative,
            outcome => matches!(outcome, OutcomeKind::Refused | OutcomeKind::Failed),
        };
        if !did_nothing {
            repair.steps.push(Step { outcome: Some(result.outcome), ..step });
        } else if repair.steps.is_empty() {
            self.0.remove(&result.target);
        }
        true
    }
}
