//! Decisions, and the steps that they take.

use salve_proto::wire::{Claims, Issued, Playbook, Rate, Ruling, Subject};
use salve_proto::{Guard, Timestamp, Verdict};

use crate::model::{REPAIRING, is_planned, stuck_subject};
use crate::run::engine::Engine;
use crate::state::ledger::Recorded;

impl Engine {
    pub(super) fn apply_ruling(&mut self, seq: u64, now: Timestamp, ruling: &Ruling) {
        let subject = &ruling.subject;
        let current =
            Recorded { seq, time: now, ruling: Ruling { issued: None, reservation: None, ..ruling.clone() } };
        let (before, causes) = self.state.ledger.incidents.record(current);
        for stuck in causes {
            self.schedule.holds_changed(&stuck);
            self.schedule.subject(stuck);
        }
        if subject.playbook == Playbook::Gate {
            self.apply_gate_ruling(
                now,
                ruling,
                before.as_ref().and_then(|it| it.current.ruling.cause.as_ref()),
            );
        }
        // A database may have a step of its own that ends the hold.
        for held in before.iter().map(|before| &before.current.ruling).chain([ruling]) {
            self.schedule.subjects(held.cause.clone().filter(|_| held.guard == Some(Guard::Database)));
        }
        if let Some(before) = before.filter(|before| before.current.ruling.verdict == Verdict::Escalate)
            && let Some(scope) = &before.current.ruling.cause
        {
            self.state.ledger.attempts.stood_down(scope, subject, before.healthy_since.is_some(), now);
            self.schedule.waiters(scope);
        }
        self.note_in_campaign(ruling, now);
        // Planned work waits behind a failure, and makes way for one.
        if !is_planned(&ruling.finding) && REPAIRING.contains(&subject.playbook) {
            self.schedule.waiters(subject);
            let under_way = self
                .state
                .ledger
                .people
                .requests
                .iter()
                .filter(|(_, it)| it.started && ruling.guard.is_some());
            self.schedule.subjects(under_way.map(|(subject, _)| subject.clone()));
        }
        match (ruling.verdict, &ruling.cause, &ruling.issued) {
            (Verdict::Escalate, Some(scope), _) => self.state.ledger.attempts.escalated(scope, subject),
            (Verdict::Act, _, Some(issued)) => self.apply_step(now, ruling, issued),
            (Verdict::Resolve, ..) => {
                self.state.ledger.people.answers.remove(subject);
            }
            _ => {}
        }
        self.wake_stuck(subject);
        self.schedule.subject(subject.clone());
        self.schedule.report(subject.clone());
    }

    /// Wakes the long hold of which this subject is the cause, if there is one.
    pub(super) fn wake_stuck(&mut self, cause: &Subject) {
        let (stuck, incidents) = (stuck_subject(cause), &self.state.ledger.incidents);
        if incidents.held.contains_key(&stuck) || incidents.get(&stuck).is_some() {
            self.schedule.subject(stuck);
        }
    }

    /// A step has got through, so the holds under its slots, budgets and buckets are not stuck.
    pub(super) fn note_progress(&mut self, claims: &Claims, tokens: &[(Subject, Rate)], now: Timestamp) {
        let slots = claims.slots.iter().map(|slot| &slot.scope);
        for cause in slots.chain(&claims.budgets).chain(tokens.iter().map(|(bucket, _)| bucket)) {
            let stuck = stuck_subject(cause);
            if self.state.ledger.incidents.held.contains_key(&stuck) {
                self.state.ledger.progress.insert(stuck.clone(), now);
                self.schedule.subject(stuck);
            }
        }
    }

    fn apply_step(&mut self, now: Timestamp, ruling: &Ruling, issued: &Issued) {
        // A real step has got through only once its result says that it ran.
        if ruling.dry_run {
            self.note_progress(&issued.claims, &issued.tokens, now);
        }
        let Self { state, schedule, playbooks, .. } = self;
        if ruling.dry_run {
            state.ledger.note_dry_run(&ruling.subject, now);
            state.ledger.people.requests.remove(&ruling.subject);
            state.ledger.dry_runs.take_step(ruling, issued, now);
        } else {
            playbooks.get_mut(ruling.subject.playbook).taken(&issued.command, now, state, schedule);
            for budget in &issued.claims.budgets {
                schedule.report(budget.clone());
            }
            state.ledger.repairs.take_step(ruling, issued, now);
        }
        for (bucket, rate) in &issued.tokens {
            state.ledger.tokens.take(bucket, *rate, now);
        }
    }
}
