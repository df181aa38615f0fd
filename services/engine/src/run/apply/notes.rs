//! The changes of state that are not published.

use salve_proto::Timestamp;
use salve_proto::wire::Note;

use crate::model::is_zone;
use crate::run::engine::Engine;
use crate::state::ledger::{CircuitState, Progress};

impl Engine {
    pub(super) fn apply_note(&mut self, now: Timestamp, note: &Note) {
        let (pool, state) = match note {
            Note::Ended { subject, ending } => return self.end_repair(subject, *ending, now),
            Note::Observed(result) => return self.apply_result(now, result),
            Note::Recovering { subject, healthy } => {
                if let Some(incident) = self.state.ledger.incidents.get_mut(subject) {
                    incident.healthy_since = healthy.then_some(now);
                }
                self.schedule.waiters(subject);
                return self.schedule.subject(subject.clone());
            }
            Note::Turn { campaign, subject } => return self.begin_turn(campaign, subject, now),
            Note::PassedOver { campaign, subject, has_failed, why } => {
                let progress = if *has_failed { Progress::Failed } else { Progress::Skipped };
                return self.pass_over(campaign, subject, progress, why, now);
            }
            Note::Concluded { subject, ending, why } => return self.conclude(subject, *ending, why, now),
            Note::GateClosed(pool) => (pool, Some(CircuitState::Closed)),
            Note::GateCooling { pool, unhealthy, cool_down } => {
                (pool, Some(CircuitState::Cooling { until: now + *cool_down, unhealthy: *unhealthy }))
            }
            Note::GateSettled(pool) => (pool, None),
        };
        let before = match state {
            Some(state) => self.state.ledger.circuits.insert(pool.clone(), state),
            None => self.state.ledger.circuits.remove(pool),
        };
        self.schedule.pool(pool.clone());
        self.schedule.holds_changed(pool);
        // Whatever held a repair there so far, the zone is now the cause.
        if is_zone(pool) && state == Some(CircuitState::Closed) {
            self.wake_cluster(&pool.cluster);
        }
        // A longer cool-down changes nothing for those who wait.
        if !matches!(
            (before, state),
            (Some(CircuitState::Cooling { .. }), Some(CircuitState::Cooling { .. }))
        ) {
            self.schedule.waiters(pool);
        }
    }
}
