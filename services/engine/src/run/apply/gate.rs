//! Questions to the gate, and the reservations that come of them.

use salve_proto::wire::gate::Disruption;
use salve_proto::wire::{Ruling, Subject};
use salve_proto::{Timestamp, Verdict};

use crate::guards::budgets::Budgets;
use crate::model::stuck_subject;
use crate::run::engine::Engine;
use crate::state::ledger::Asked;
use crate::state::topology::SeenPod;

impl Engine {
    pub(super) fn apply_disruption(&mut self, seq: u64, now: Timestamp, disruption: &Disruption) {
        self.state.ledger.gate.ask(Asked { disruption: disruption.clone(), seq, at: now });
        self.schedule.subject(disruption.target.clone());
    }

    /// `before` is the cause that held this target until now.
    pub(super) fn apply_gate_ruling(&mut self, now: Timestamp, ruling: &Ruling, before: Option<&Subject>) {
        let subject = &ruling.subject;
        self.state.ledger.gate.record(ruling);
        if ruling.reservation.is_some() {
            self.report_budgets_of(subject, now);
            self.wake_held_on_reserved(subject);
            // Those who wait for the same system are taking turns, and are not stuck.
            if let Some(stuck) =
                before.map(stuck_subject).filter(|it| self.state.ledger.incidents.held.contains_key(it))
            {
                self.state.ledger.progress.insert(stuck, now);
            }
        }
        if ruling.verdict == Verdict::Resolve {
            let pod = SeenPod::get(&self.state.world, &subject.cluster, &subject.namespace, &subject.name);
            let reserved = self.state.ledger.gate.reservations().get(subject).and_then(|it| it.pod.as_ref());
            if pod.zip(reserved).is_some_and(|(pod, reserved)| pod.meta.uid == reserved.meta.uid) {
                self.state.ledger.gate.stand_back(subject, now);
            }
            self.end_reservation(subject, now);
        }
    }

    pub(super) fn end_reservation(&mut self, subject: &Subject, now: Timestamp) {
        self.report_budgets_of(subject, now);
        if self.state.ledger.gate.end(subject).is_some() {
            self.schedule.waiters(subject);
            self.schedule.repair_ended();
        }
    }

    /// What holds a step may be the reservation from now on.
    fn wake_held_on_reserved(&mut self, subject: &Subject) {
        if self.state.ledger.gate.reservations().get(subject).is_some_and(|it| it.pod.is_none()) {
            self.wake_incidents();
        } else {
            self.schedule.repair_ended();
        }
    }

    fn report_budgets_of(&mut self, subject: &Subject, now: Timestamp) {
        let view = self.view(subject, now);
        for budget in view.reservation().map(|it| Budgets::over(&it.places, &view)).unwrap_or_default() {
            self.schedule.report(budget);
        }
    }
}
