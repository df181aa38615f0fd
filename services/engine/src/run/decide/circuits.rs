//! Keeps the record of when each short circuit closed and reopened.

use salve_proto::Timestamp;
use salve_proto::wire::{Mode, Note, Subject};

use crate::model::is_zone;
use crate::run::engine::Engine;
use crate::state::ledger::CircuitState;

impl Engine {
    pub(super) fn judge_circuit(&mut self, pool: Subject, now: Timestamp) -> Option<Note> {
        self.schedule.report(pool.clone());
        let world = &self.state.world;
        // A zone needs only its Nodes, and holds the steps of several playbooks.
        let is_seen = if is_zone(&pool) {
            world.is_fresh(&pool.cluster)
        } else {
            world.is_whole_for(&pool.cluster, pool.playbook)
        };
        if !is_seen {
            return None;
        }
        let circuit = self.playbooks.get(pool.playbook).circuit(&pool, &self.view(&pool, now))?;
        // The limit on repairs in flight grows with the pool.
        self.schedule.next_in_turn(&pool);
        let cool_down = circuit.cool_down.unwrap_or_else(|| self.state.world.cool_down(&pool.cluster));
        let cooling = |pool| Some(Note::GateCooling { pool, unhealthy: circuit.unhealthy, cool_down });
        match self.state.ledger.circuits.get(&pool).copied() {
            Some(CircuitState::Closed) if circuit.open => cooling(pool),
            Some(CircuitState::Closed) => None,
            _ if !circuit.open => {
                let may_write =
                    self.state.world.mode_for(&pool.cluster, pool.playbook, circuit.mode) != Mode::Observe;
                if let Some(policy) = circuit.policy.as_ref().filter(|_| may_write) {
                    self.notify(&pool.cluster, policy, true, "RemediationRestricted", &circuit.message);
                }
                Some(Note::GateClosed(pool))
            }
            Some(CircuitState::Cooling { until, .. }) if until <= now => Some(Note::GateSettled(pool)),
            // While members keep coming back by themselves, the rest may too.
            Some(CircuitState::Cooling { unhealthy, .. }) if circuit.unhealthy < unhealthy => cooling(pool),
            Some(CircuitState::Cooling { until, .. }) => {
                self.schedule.rest_pool(pool, Some(until));
                None
            }
            None => None,
        }
    }
}
