//! Where a repair stands on its ladder. It is worked out from the steps taken, so the policy may change meanwhile.

use salve_proto::Span;
use salve_proto::wire::Action;
use salve_proto::wire::machines::{Change, Remedy, Rung};

use super::repairs::host_effect;
use crate::state::ledger::{Repair, Taken};

pub const REQUESTABLE: &[Action] = &[
    Action::Cordon,
    Action::Drain,
    Action::RebootMachine,
    Action::ReplaceMachine,
    Action::RemediateExternally,
    Action::Fence,
    Action::Run,
];

pub struct CurrentRung<'a> {
    pub step: &'a Taken,
    pub change: &'a Change,
    /// The rung's own, if it has one.
    pub timeout: Option<Span>,
}

impl CurrentRung<'_> {
    pub fn timeout_or_default(&self) -> Span {
        self.timeout.unwrap_or(self.change.action().timeout())
    }
}

/// A ladder may have several rungs of one action, with different templates or hooks.
pub fn makes(remedy: &Remedy, change: &Change) -> bool {
    match (remedy, change) {
        (Remedy::External(wanted), Change::Remediate { template, .. }) => wanted == template,
        (Remedy::Fence(wanted), Change::Fence(hook)) | (Remedy::Run(wanted), Change::Run(hook)) => {
            wanted == hook
        }
        _ => remedy.action() == change.action(),
    }
}

/// The executor works on it for a while, and is sent it again until it is done.
pub fn lasting(change: &Change) -> Option<Remedy> {
    match change {
        Change::Drain => Some(Remedy::Drain),
        Change::Fence(hook) => Some(Remedy::Fence(hook.clone())),
        Change::Run(hook) => Some(Remedy::Run(hook.clone())),
        _ => None,
    }
}

/// The last disruptive step, and the rungs above it.
pub fn climb<'a, 'r>(
    mut rungs: &'r [Rung],
    repair: Option<&'a Repair>,
) -> (Option<CurrentRung<'a>>, &'r [Rung]) {
    let mut current = None;
    for step in repair.into_iter().flat_map(|repair| &repair.steps).filter(|step| !step.command.restorative) {
        let Some(change) = host_effect(&step.command).map(|effect| &effect.change) else { continue };
        let position = rungs.iter().position(|rung| makes(&rung.remedy, change));
        current = Some(CurrentRung {
            step,
            change,
            timeout: position.and_then(|position| rungs[position].timeout),
        });
        rungs = &rungs[position.map_or(0, |position| position + 1)..];
    }
    (current, rungs)
}

/// The rungs for an action that a person asked for: the policy's way of preparing a host, then that action.
pub fn leading_to(wanted: &str, ladder: &[Rung], others: impl Iterator<Item = Rung>) -> Vec<Rung> {
    let plain = |remedy| Rung { remedy, timeout: None };
    let built_in = [Remedy::Cordon, Remedy::Drain, Remedy::Replace].map(plain);
    let mut known = ladder.iter().cloned().chain(others).chain(built_in);
    let Some(goal) = known.find(|rung| rung.remedy.action().as_str() == wanted) else { return Vec::new() };
    let preparation = match goal.remedy {
        Remedy::Cordon => Vec::new(),
        Remedy::Drain => vec![plain(Remedy::Cordon)],
        _ => ladder
            .iter()
            .take_while(|rung| matches!(rung.remedy, Remedy::Cordon | Remedy::Drain))
            .cloned()
            .collect(),
    };
    preparation.into_iter().chain([goal]).collect()
}
