//! Says which record comes next.

pub mod case;

use salve_proto::Timestamp;
use salve_proto::wire::{Mode, Note, Output, Subject};

use self::case::{Case, Turn};
use crate::Engine;
use crate::ledger::GateState;
use crate::playbook::Next;
use crate::schedule::{Task, soonest};
use crate::view::View;

impl Engine {
    /// The output to record at position `seq`, or `None` when there is nothing more to decide at this time.
    /// Apply each before asking for the next.
    pub fn decide(&mut self, seq: u64, now: Timestamp) -> Option<Output> {
        self.ledger.expire(now, &mut self.schedule);
        loop {
            let output = match self.schedule.next_task(now)? {
                Task::Survey(subject) => {
                    self.survey(subject, now);
                    None
                }
                Task::Pool(pool) => self.judge_gate(pool, now).map(Output::Note),
                Task::Decide(since, subject) => self.rule(subject, since, seq, now),
            };
            if output.is_some() {
                return output;
            }
        }
    }

    /// Finds the subject's place in the order, and counts its finding toward a fault across the fleet.
    fn survey(&mut self, subject: Subject, now: Timestamp) {
        let view = View::new(self, &subject, now);
        let assessment = case::assess(&view);
        let incident = self.ledger.incidents.get(&subject);
        let since = assessment.finding.as_ref().map_or(now, |finding| finding.since);
        let since = incident.map_or(since, |incident| since.min(incident.opened));
        let is_quiet = matches!(assessment.next, Next::Healthy | Next::Gone) && incident.is_none();
        // Every cluster has crash loops that no policy covers.
        let covered = assessment.finding.filter(|finding| finding.policy.is_some());
        if let Some(pools) = self.schedule.spread.note(&subject, covered.map(|finding| (finding.name, since)))
        {
            pools.into_iter().for_each(|pool| self.schedule.pool(pool));
        }
        if is_quiet {
            self.schedule.rest(subject, since, assessment.recheck.filter(|due| *due > now), None);
        } else {
            self.schedule.surveyed(since, subject);
        }
    }

    fn rule(&mut self, subject: Subject, since: Timestamp, seq: u64, now: Timestamp) -> Option<Output> {
        let case = Case::new(self, &subject, seq, now);
        let turn = case.turn();
        let assessment = case.assessment;
        match turn {
            Turn::Record(output) => {
                if let Output::Ruling(ruling) = &output {
                    self.announce(ruling, &assessment);
                }
                Some(output)
            }
            Turn::Rest { until, hold } => {
                let request_expires = self.ledger.people.wishes.get(&subject).map(|wish| wish.until);
                let until = soonest(now, [until, assessment.recheck, request_expires]);
                self.schedule.rest(subject, since, until, hold.as_ref());
                None
            }
        }
    }

    /// Keeps the record of when each short circuit closed and reopened.
    fn judge_gate(&mut self, pool: Subject, now: Timestamp) -> Option<Note> {
        self.schedule.report(pool.clone());
        if !self.world.is_whole(&pool.cluster) {
            return None;
        }
        let gate = self.playbooks.get(pool.playbook).gate(&pool, &View::new(self, &pool, now))?;
        // The limit on repairs in flight grows with the pool.
        self.schedule.next_in_turn(&pool);
        let cool_down = gate.cool_down.unwrap_or_else(|| self.world.cool_down(&pool.cluster));
        let cooling = |pool| Some(Note::GateCooling { pool, unhealthy: gate.unhealthy, cool_down });
        match self.ledger.gates.get(&pool).copied() {
            Some(GateState::Closed) if gate.open => cooling(pool),
            Some(GateState::Closed) => None,
            _ if !gate.open => {
                let may_write = self.world.mode_for(&pool.cluster, pool.playbook, gate.mode) != Mode::Observe;
                if let Some(policy) = gate.policy.as_ref().filter(|_| may_write) {
                    self.notify(&pool.cluster, policy, true, "RemediationRestricted", &gate.message);
                }
                Some(Note::GateClosed(pool))
            }
            Some(GateState::Cooling { until, .. }) if until <= now => Some(Note::GateSettled(pool)),
            // While members keep coming back by themselves, the rest may too.
            Some(GateState::Cooling { unhealthy, .. }) if gate.unhealthy < unhealthy => cooling(pool),
            Some(GateState::Cooling { until, .. }) => {
                self.schedule.rest_pool(pool, Some(until));
                None
            }
            None => None,
        }
    }
}
