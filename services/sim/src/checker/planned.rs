//! What planned work may do, and what it may claim.

use salve_proto::wire::machines::Change;
use salve_proto::wire::{Command, Playbook, Ruling, Subject};
use salve_proto::{Guard, OutcomeKind};

use super::hosts::change_of;
use super::repairs::Repair;
use super::{Checker, Invariant};

fn is_planned(ruling: &Ruling) -> bool {
    ["requested", "maintenance"].contains(&ruling.finding.as_str())
}

impl Checker {
    /// `starts` is true of the first step of its repair.
    pub(super) fn planned_step(&mut self, ruling: &Ruling, command: &Command, starts: bool) {
        let subject = &ruling.subject;
        let Some(mirror) = self
            .mirrors
            .get(&subject.cluster)
            .filter(|_| is_planned(ruling) && subject.playbook == Playbook::Machines)
        else {
            return;
        };
        let pool = |subject: &Subject| mirror.hosts.get(&subject.name).map(|host| &host.pool);
        let waits_for_slot = |other: &&Ruling| {
            let is_due = mirror.hosts.get(&other.subject.name).is_some_and(|host| host.due.is_some());
            (other.guard, other.dry_run, &other.subject.cluster)
                == (Some(Guard::InFlight), false, &subject.cluster)
                && other.cause.as_ref().is_some_and(|cause| Some(&cause.name) == pool(subject))
                && !is_planned(other)
                && is_due
        };
        let zone = |subject: &Subject| self.mirrors.get(&subject.cluster)?.zone_of(&subject.name);
        let in_other_zone =
            |other: &&Subject| zone(other).zip(zone(subject)).is_some_and(|(theirs, own)| theirs != own);
        let is_drained = self.repairs.0.get(subject).is_some_and(|repair| {
            repair.steps_of("drain").any(|drain| drain.outcome == Some(OutcomeKind::Done))
        });
        let has_turn = self.turns.contains(subject);
        let why = if let Some(failure) =
            self.rulings.values().find(waits_for_slot).filter(|_| starts && pool(subject).is_some())
        {
            format!("took the slot that {} waits for", failure.subject)
        } else if let Some(other) = self
            .turns
            .iter()
            .find(in_other_zone)
            .filter(|_| starts && has_turn && !self.has_escalated_in_turn)
        {
            format!("began beside {other}, which is in another zone")
        } else if has_turn
            && !command.restorative
            && !is_drained
            && !matches!(change_of(command), Some(Change::Cordon | Change::Drain))
        {
            "was not drained first".to_owned()
        } else {
            return;
        };
        self.fail(Invariant::Planned, format!("planned {} of {subject} {why}", command.action));
    }

    /// As the work is concluded. A list from a lagging cache may take the proof back before it ends.
    pub(super) fn note_proof(&mut self, subject: &Subject) {
        let Some(repair) = self.repairs.0.get_mut(subject) else { return };
        let last = repair.steps.iter().rfind(|step| !step.command.restorative);
        let host = self.mirrors.get(&subject.cluster).and_then(|mirror| mirror.hosts.get(&subject.name));
        repair.is_proved = last.is_some_and(|last| match change_of(&last.command) {
            Some(Change::Reboot(_)) => host.is_some_and(|host| host.boot != last.boot),
            Some(Change::Drain | Change::Run(_)) => last.outcome == Some(OutcomeKind::Done),
            _ => false,
        });
    }

    pub(super) fn maintained(&mut self, subject: &Subject, repair: &Repair) {
        if !repair.is_proved {
            self.fail(
                Invariant::Success,
                format!("the planned work on {subject} counts as done without proof"),
            );
        }
    }
}
