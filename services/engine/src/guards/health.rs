//! The guards that ask whether a repair makes sense: `stale-view`, `short-circuit`, `cool-down` and `futile`.

use salve_proto::wire::{Kind, Numbers, Subject, numbers};
use salve_proto::{Guard, Name};

use super::{Hearing, Passage, held_by};
use crate::fleet::{cluster_subject, fault_subject};
use crate::ledger::{GateState, Streak};
use crate::playbook::{Class, Gate, Hold};
use crate::view::View;

/// A brake that has never been readable is not known to be off.
const BRAKES: [Kind; 4] =
    [Kind::DisruptionBudget, Kind::MachineDisruptionBudget, Kind::FreezeWindow, Kind::FleetPolicy];

pub fn stale_cluster(view: &View, cluster: &Name) -> Option<Hold> {
    let message = match view.world.sight(cluster) {
        Some(sight) => {
            format!("Cluster {cluster} has had no current heartbeat since {}.", sight.stale_since?)
        }
        None => format!("Cluster {cluster} has not been seen."),
    };
    Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
}

fn gate_numbers(gate: &Gate) -> Numbers {
    numbers([("unhealthy", gate.unhealthy), ("total", gate.total), ("limit", gate.limit)])
}

impl Hearing<'_> {
    pub(super) fn stale_view(&self) -> Passage {
        let (view, own) = (self.view, &self.view.subject.cluster);
        if self.step.class != Class::Disruptive {
            return held_by(stale_cluster(view, self.cluster()));
        }
        let places = self.step.places.iter().map(|place| &place.cluster);
        let mut clusters = [self.cluster(), own].into_iter().chain(&self.step.clusters).chain(places);
        held_by(
            clusters.find_map(|cluster| stale_cluster(view, cluster).or_else(|| self.blind_spot(cluster))),
        )
    }

    fn blind_spot(&self, cluster: &Name) -> Option<Hold> {
        let (world, sight) = (self.view.world, self.view.world.sight(cluster)?);
        let mut needed = self.step.feeds.iter().filter(|_| *cluster == self.view.subject.cluster);
        let feed = sight.blind_spot().or_else(|| needed.find(|feed| !sight.is_listed(feed)));
        let unread_brake = || {
            let is_unread = |(key, found): &(&salve_proto::wire::Key, &crate::world::Seen)| {
                BRAKES.contains(&key.kind)
                    && world.objects(cluster).at(key).or(world.stand_in(&found.meta)).is_none()
            };
            let (key, _) = sight.invalid.iter().find(is_unread)?;
            Some(format!(
                "{key} is invalid and has no earlier version, so what it would forbid is not known."
            ))
        };
        let message = feed.map(|feed| sight.describe(feed)).or_else(unread_brake)?;
        Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
    }

    /// The step's pools, and the fleet's own circuit for its finding while that is tripped or cooling.
    fn pools(&self) -> impl Iterator<Item = Subject> {
        let fleet = fault_subject(self.view.subject.playbook, self.finding);
        self.step.pools.iter().cloned().chain(fleet.filter(|pool| self.view.ledger.gates.contains_key(pool)))
    }

    pub(super) fn short_circuit(&self) -> Passage {
        let mut first = None;
        for pool in self.pools() {
            let Some(gate) = self.view.playbooks.get(pool.playbook).gate(&pool, self.view) else {
                let message = format!("The members of {pool} are not all seen.");
                return Hold::new(Guard::StaleView, cluster_subject(&pool.cluster), message).into();
            };
            if !gate.open {
                return Hold::new(Guard::ShortCircuit, pool, &gate.message).with(gate_numbers(&gate)).into();
            }
            first.get_or_insert_with(|| gate_numbers(&gate));
        }
        Ok(first.unwrap_or_default())
    }

    pub(super) fn cool_down(&self) -> Passage {
        held_by(self.pools().find_map(|pool| {
            let &GateState::Cooling { until, unhealthy } = self.view.ledger.gates.get(&pool)? else {
                return None;
            };
            let message = format!(
                "The short circuit of {pool} has only just reopened, and more may recover by themselves."
            );
            let left = numbers([
                ("unhealthy", unhealthy.into()),
                ("secondsLeft", (until - self.view.now).as_seconds()),
            ]);
            (self.view.now < until).then(|| Hold::new(Guard::CoolDown, pool, message).with(left).until(until))
        }))
    }

    fn streaks(&self) -> impl Iterator<Item = (&Subject, &Streak)> {
        let scopes =
            self.step.futility.iter().map(|futility| futility.scope()).filter(|_| self.admitted().is_none());
        scopes.filter_map(|scope| Some((scope, self.view.ledger.attempts.get(scope, self.view.now)?)))
    }

    fn attempts_allowed(&self) -> u32 {
        self.view.world.attempts(&self.view.subject.cluster)
    }

    fn streak_numbers(&self, attempts: u32) -> Numbers {
        numbers([("attempts", attempts), ("limit", self.attempts_allowed())])
    }

    pub(super) fn futile(&self) -> Passage {
        let stopped = || self.streaks().filter(|(_, streak)| streak.count >= self.attempts_allowed());
        if let Some((scope, streak)) =
            stopped().find(|(_, streak)| streak.escalated.is_some()).or(stopped().next())
        {
            return self.stop(scope, streak).into();
        }
        let first_wait = self.view.world.back_off(&self.view.subject.cluster);
        let wait = |streak: &Streak| first_wait * 2u64.saturating_pow(streak.count.saturating_sub(1));
        let longest = self.streaks().max_by_key(|(_, streak)| streak.last + wait(streak));
        match longest {
            Some((scope, streak)) if self.view.now < streak.last + wait(streak) => {
                let message = format!(
                    "The last repair that counts against {scope} did not help, so the next waits {}.",
                    wait(streak)
                );
                let hold =
                    Hold::new(Guard::Futile, scope.clone(), message).with(self.streak_numbers(streak.count));
                hold.until(streak.last + wait(streak)).into()
            }
            _ => Ok(self.streak_numbers(longest.map_or(0, |(_, streak)| streak.count))),
        }
    }

    fn stop(&self, scope: &Subject, streak: &Streak) -> Hold {
        let message = format!(
            "{} repairs of {scope} in a row did not help, so Salve has stopped. Find and fix the cause, then run \
             `salve reset {} --cluster {}`.",
            streak.count, self.view.subject.name, self.view.subject.cluster
        );
        Hold {
            until: streak.lapses(),
            ..Hold::new(Guard::Futile, scope.clone(), message).with(self.streak_numbers(streak.count))
        }
    }

    pub(super) fn reported_stop(&self) -> Option<Hold> {
        let is_own = |streak: &Streak| streak.escalated.as_ref() == Some(self.view.subject);
        let (scope, streak) =
            self.streaks().find(|(_, streak)| is_own(streak) && streak.count >= self.attempts_allowed())?;
        Some(self.stop(scope, streak))
    }

    pub(super) fn is_first_to_be_stopped(&self, hold: &Hold) -> bool {
        let streak = self.view.ledger.attempts.get(&hold.cause, self.view.now);
        streak.is_some_and(|streak| streak.count >= self.attempts_allowed() && streak.escalated.is_none())
    }
}
