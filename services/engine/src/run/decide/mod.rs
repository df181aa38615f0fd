//! Says which record comes next.

mod breakdown;
mod campaigns;
mod circuits;
mod gate;
mod turn;

use salve_proto::wire::{Output, Playbook, Subject};
use salve_proto::{Span, Timestamp};

use crate::guards::row_of;
use crate::model::{Next, is_planned, soonest};
use crate::run::engine::Engine;
use crate::state::schedule::{Task, Waiting};

pub use self::turn::{Decider, Turn};

/// Queues go by age, and planned work is younger by this much.
const BEHIND_EVERY_FAILURE: Span = Span::hours(100 * 365 * 24);

impl Engine {
    /// The output to record at position `seq`, or `None` when there is nothing more to decide at this time.
    /// Apply each before asking for the next.
    pub fn decide(&mut self, seq: u64, now: Timestamp) -> Option<Output> {
        self.state.ledger.expire(now, &mut self.schedule);
        loop {
            let task = self.schedule.next_task(now)?;
            self.state.world.tidy(&task.subject().cluster);
            let output =
                self.contained(task.subject().clone(), seq, now, |engine| engine.perform(task, seq, now));
            if output.is_some() {
                return output;
            }
        }
    }

    fn perform(&mut self, task: Task, seq: u64, now: Timestamp) -> Option<Output> {
        match task {
            Task::Survey(subject) => self.survey(subject, now),
            Task::Sweep(group) => {
                self.playbooks.get(group.playbook).sweep(&group, &self.state, &mut self.schedule)
            }
            Task::Pool(pool) => return self.judge_circuit(pool, now).map(Output::Note),
            Task::Decide(since, subject) if subject.playbook == Playbook::Campaigns => {
                return self.steer(subject, since, seq, now);
            }
            Task::Decide(since, subject) => return self.rule(subject, since, seq, now),
        }
        None
    }

    /// Finds the subject's place in the order, and counts its finding toward a fault across the fleet.
    fn survey(&mut self, subject: Subject, now: Timestamp) {
        let view = self.view(&subject, now);
        let assessment = turn::assess(&self.playbooks, &view);
        let incident = self.state.ledger.incidents.get(&subject);
        let since = assessment.finding.as_ref().map_or(now, |finding| finding.since);
        let since = incident.map_or(since, |incident| since.min(incident.opened));
        let is_planned = assessment.finding.as_ref().is_some_and(|finding| is_planned(&finding.name));
        let since = if is_planned { since + BEHIND_EVERY_FAILURE } else { since };
        let is_quiet = matches!(assessment.next, Next::Healthy | Next::Gone) && incident.is_none();
        // Every cluster has crash loops that no policy covers.
        let covered = assessment.finding.filter(|finding| finding.policy.is_some());
        if let Some(pools) = self.schedule.spread.note(&subject, covered.map(|finding| (finding.name, since)))
        {
            self.schedule.pools(&pools);
        }
        if is_quiet {
            self.schedule.rest(subject, since, assessment.recheck.filter(|due| *due > now), None);
        } else {
            self.schedule.surveyed(since, subject);
        }
    }

    fn rule(&mut self, subject: Subject, since: Timestamp, seq: u64, now: Timestamp) -> Option<Output> {
        let decider = Decider::new(self, &subject, seq, now);
        let turn = decider.turn();
        let assessment = decider.assessment;
        self.cancel_if_lapsed(&subject, now);
        match turn {
            Turn::Record(output) => {
                if let Output::Ruling(ruling) = &output {
                    self.announce(ruling, &assessment);
                }
                Some(output)
            }
            Turn::Rest { until, hold } => {
                let request_expires =
                    self.state.ledger.people.requests.get(&subject).and_then(|request| request.expires());
                let until = soonest(now, [until, assessment.recheck, request_expires]);
                let waiting = hold.as_ref().map(|hold| Waiting {
                    hold,
                    on_repairs: row_of(hold.guard).is_some_and(|row| row.waits_on_repairs),
                });
                self.schedule.rest(subject, since, until, waiting);
                None
            }
        }
    }
}
