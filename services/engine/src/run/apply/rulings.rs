//! Decisions, and the steps that they take.

use salve_proto::wire::{Issued, Ruling};
use salve_proto::{Guard, Timestamp, Verdict};

use crate::model::stuck_subject;
use crate::run::engine::Engine;
use crate::state::ledger::Recorded;

impl Engine {
    pub(super) fn apply_ruling(&mut self, seq: u64, now: Timestamp, ruling: &Ruling) {
        let subject = &ruling.subject;
        let current = Recorded { seq, time: now, ruling: Ruling { issued: None, ..ruling.clone() } };
        let (before, causes) = self.state.ledger.incidents.record(current);
        for stuck in causes {
            self.schedule.holds_changed(&stuck);
            self.schedule.subject(stuck);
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
        match (ruling.verdict, &ruling.cause, &ruling.issued) {
            (Verdict::Escalate, Some(scope), _) => self.state.ledger.attempts.escalated(scope, subject),
            (Verdict::Act, _, Some(issued)) => self.apply_step(now, ruling, issued),
            (Verdict::Resolve, ..) => {
                self.state.ledger.people.answers.remove(subject);
            }
            _ => {}
        }
        let stuck = stuck_subject(subject);
        if self.state.ledger.incidents.held.contains_key(&stuck) {
            self.schedule.subject(stuck);
        }
        self.schedule.subject(subject.clone());
        self.schedule.report(subject.clone());
    }

    fn apply_step(&mut self, now: Timestamp, ruling: &Ruling, issued: &Issued) {
        let Self { state, schedule, playbooks, .. } = self;
        let slots = issued.claims.slots.iter().map(|slot| &slot.scope);
        for cause in slots.chain(&issued.claims.budgets).chain(issued.tokens.iter().map(|(bucket, _)| bucket))
        {
            let stuck = stuck_subject(cause);
            if state.ledger.incidents.held.contains_key(&stuck) {
                state.ledger.progress.insert(stuck.clone(), now);
                schedule.subject(stuck);
            }
        }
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
