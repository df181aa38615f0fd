//! What came of a command, and the end of its repair.

use salve_proto::wire::{Claims, CommandResult, Ending, Playbook, Subject};
use salve_proto::{OutcomeKind, Timestamp};

use crate::run::engine::Engine;
use crate::state::ledger::{Repair, RepairRequest, Setback, Taken};

impl Engine {
    pub(super) fn apply_result(&mut self, now: Timestamp, result: &CommandResult) {
        let Some(step) = self.state.ledger.repairs.open_step(&result.id).cloned() else { return };
        let Taken { command, updated, .. } = &step;
        let subject = &command.target;
        let outcome = match result.outcome {
            // A restorative step is safe to repeat.
            OutcomeKind::Unknown if command.restorative => OutcomeKind::Failed,
            outcome => outcome,
        };
        let ran = !matches!(outcome, OutcomeKind::Refused | OutcomeKind::Failed);
        if let Some(incident) = self.state.ledger.incidents.get_mut(subject) {
            let earlier = incident.setback.take();
            incident.setback = (!ran).then(|| Setback {
                count: earlier.as_ref().map_or(1, |earlier| earlier.count + 1),
                last: now,
                failed: outcome == OutcomeKind::Failed,
                message: result.message.clone(),
                since: earlier.and_then(|earlier| earlier.since).or(Some(now)),
                needs_person: result.needs_person,
            });
            self.wake_stuck(subject);
        }
        if !ran {
            for (bucket, rate) in &step.tokens {
                self.state.ledger.tokens.give_back(bucket, *rate, *updated, now);
                self.schedule.next_in_turn(bucket);
            }
        } else if let Some(repair) = self.state.ledger.repairs.get(subject).filter(|_| !step.repeated) {
            let claims = if command.restorative { Claims::default() } else { repair.claims.clone() };
            self.note_progress(&claims, &step.tokens, now);
        }
        if ran {
            self.state.ledger.people.answers.remove(subject);
            // Only a step sent while a request stood is for it, and tidying up a host is not the step it names.
            let tidies = command.restorative && subject.playbook == Playbook::Machines;
            let is_for = |request: &&mut RepairRequest| {
                (request.since..request.until).contains(updated) && !(tidies && request.action.is_some())
            };
            if let Some(request) = self.state.ledger.people.requests.get_mut(subject).filter(is_for) {
                (request.started, request.overrides) = (true, Vec::new());
            }
        }
        self.playbooks.get_mut(subject.playbook).answered(command, result, now, &mut self.schedule);
        if let Some(never_ran) = self.state.ledger.repairs.answer(subject, outcome, now) {
            self.free(subject, &never_ran, Ending::Abandoned, now);
        }
        self.schedule.subject(subject.clone());
    }

    pub(crate) fn end_repair(&mut self, subject: &Subject, ending: Ending, now: Timestamp) {
        let Some(repair) = self.state.ledger.repairs.remove(subject) else { return };
        let request = self.state.ledger.people.requests.get(subject);
        // Planned work that goes wrong says nothing of whether repairs help.
        let counted =
            if request.is_some_and(|it| it.concluded.is_some()) { Ending::Abandoned } else { ending };
        for futility in &repair.claims.futility {
            self.state.ledger.attempts.count(futility, counted, repair.started, now);
            self.schedule.waiters(futility.scope());
        }
        for place in &repair.claims.places {
            self.state.ledger.settle(place, subject, now);
        }
        if let Some(incident) =
            self.state.ledger.incidents.get_mut(subject).filter(|_| repair.is_disruptive())
        {
            incident.ending = Some(ending);
        }
        // Whoever asked for the policy's own steps has what they wanted once the target is well.
        let is_met = |request: &RepairRequest| {
            request.started || request.action.is_none() && matches!(ending, Ending::Helped | Ending::Unproved)
        };
        match self.state.ledger.people.requests.get_mut(subject).filter(|request| request.campaign.is_none())
        {
            Some(request) if ending == Ending::GaveWay => request.start_again(now),
            Some(request) if is_met(request) => _ = self.state.ledger.people.requests.remove(subject),
            _ => {}
        }
        let replacement = self.playbooks.machines().successor_of(subject);
        self.free(subject, &repair, ending, now);
        self.end_turn(subject, ending, replacement, now);
    }

    fn free(&mut self, subject: &Subject, repair: &Repair, ending: Ending, now: Timestamp) {
        self.playbooks.get_mut(subject.playbook).ended(
            subject,
            repair,
            ending,
            now,
            &self.state,
            &mut self.schedule,
        );
        for slot in &repair.claims.slots {
            self.schedule.next_in_turn(&slot.scope);
        }
        for budget in &repair.claims.budgets {
            self.schedule.report(budget.clone());
        }
        self.schedule.repair_ended();
        self.schedule.subject(subject.clone());
    }
}
