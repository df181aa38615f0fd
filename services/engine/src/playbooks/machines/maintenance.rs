//! A campaign's work on one host: cordon, drain, the action, its proof, and back into service.

use salve_proto::wire::machines::{Change, Remedy, Rung};
use salve_proto::wire::{Action, Ending, Subject};
use salve_proto::{Guard, OutcomeKind, Span, Verdict};

use super::host::Host;
use super::ladder::{CurrentRung, climb, lasting};
use super::memory::Machines;
use super::planner::{HostPlanner, Plan, wait};
use super::policy::Pool;
use crate::contract::View;
use crate::model::{Hold, Next, Readiness, Work, soonest};
use crate::state::ledger::{Campaign, Setback};

/// A command that is refused for this long is a failure of the host's turn.
const REFUSALS_LAST: Span = Span::minutes(5);

type Conclusion = Option<(Ending, String)>;

fn failed(why: String) -> Conclusion {
    Some((Ending::Failed, why))
}

impl Machines {
    /// Whether a campaign could begin on the subject of the view.
    pub fn readiness(&self, action: Action, view: &View) -> Readiness {
        let host = Host::named(view.world, view.subject);
        match host.filter(|host| !host.is_deleting() && host.joined().subject() == *view.subject) {
            Some(host) => {
                HostPlanner { planned: Some(action), ..HostPlanner::new(self, view, host) }.readiness()
            }
            None => Readiness::Gone,
        }
    }
}

impl<'a> HostPlanner<'a> {
    /// The host is well, so its pods are always evicted first, whatever its policy does to one that has failed.
    pub fn planned_ladder(mut asked: Vec<Rung>) -> Vec<Rung> {
        let plain = |remedy| Rung { remedy, timeout: None };
        let drain = asked.iter().find(|rung| rung.remedy == Remedy::Drain).cloned();
        let Some(goal) = asked.pop() else { return Vec::new() };
        let goal = Some(goal).filter(|goal| goal.remedy != Remedy::Drain);
        [plain(Remedy::Cordon), drain.unwrap_or(plain(Remedy::Drain))].into_iter().chain(goal).collect()
    }

    fn readiness(&self) -> Readiness {
        let (ladder, subject) = (self.ladder(), self.view.subject);
        if let Some(why) = self.why_impossible(&ladder) {
            return Readiness::Impossible(why);
        }
        let later = |cause: &Subject, message| Hold::new(Guard::InFlight, cause.clone(), message);
        let incident = self.view.ledger.incidents.get(subject).map(|incident| &incident.current.ruling);
        let has_fault = self.faults().next().is_some();
        if let Some(ruling) =
            incident.filter(|it| it.verdict == Verdict::Escalate && (has_fault || !self.host.is_ready()))
        {
            return Readiness::Unfit(format!("It needs a person first: {}", ruling.message));
        }
        if has_fault || self.view.repair().is_some() || self.view.request().is_some() {
            return Readiness::Later(later(
                subject,
                format!("{subject} has a fault or a repair of its own, which goes first."),
            ));
        }
        if !self.host.is_ready() {
            return Readiness::Unfit("It is not Ready, and no policy repairs that.".to_owned());
        }
        if let Some(hold) = self.concerned().find_map(|pool| self.dying_in(pool)) {
            return Readiness::Later(hold);
        }
        Readiness::Ready(Work {
            steps: ladder.iter().map(|rung| self.step(rung, None, "")).collect(),
            policy: self.lead().map(|pool| pool.object.meta.qualified_name().into()),
            mode: self.concerned().filter_map(|pool| pool.spec.mode).min(),
        })
    }

    fn why_impossible(&self, ladder: &[Rung]) -> Option<String> {
        let Some(goal) = ladder.last() else { return Some("no policy gives it such a step".to_owned()) };
        let is_unprovable =
            matches!(goal.remedy, Remedy::Reboot(_)) && self.host.node_state().is_some_and(|it| it.boot == 0);
        let unprovable = is_unprovable.then_some("it reports no boot id, so no reboot could be proved");
        ladder.iter().find_map(|rung| self.obstacle(&rung.remedy)).or(unprovable).map(str::to_owned)
    }

    /// Another host of the pool is down, and will want a slot when its timeout passes.
    fn dying_in(&self, pool: Pool<'a>) -> Option<Hold> {
        self.machines.tallies.get(&pool.id())?.down.iter().find_map(|place| {
            let member = Host::of(pool.cluster, self.host.cluster, self.view.world.at(place)?);
            let subject = member.joined().subject();
            let is_waiting = member.node.is_some()
                && !member.is_ready()
                && self.view.ledger.repairs.get(&subject).is_none();
            let due = pool
                .fault(member, &self.machines.flips)
                .filter(|it| is_waiting && self.view.now < it.due)?
                .due;
            let message =
                format!("{subject} in {} is not Ready, and its repair goes first.", subject.cluster);
            Some(Hold::new(Guard::InFlight, subject, message).until(due))
        })
    }

    pub fn maintain(&self, campaign: &Campaign, ladder: &[Rung]) -> Plan {
        let (last, above) = climb(ladder, self.view.repair());
        let is_goal = |last: &&CurrentRung| last.change.action() == campaign.action();
        let (goal, overdue) = (last.as_ref().filter(is_goal), last.as_ref().map(|last| self.overdue(last)));
        let conclusion = match goal.filter(|goal| *goal.change != Change::Drain) {
            Some(goal) => self.outcome_of(goal),
            None => self.before_goal(campaign, last.as_ref(), ladder),
        };
        if let Some((ending, why)) = conclusion.or_else(|| self.after_setbacks()) {
            return (Next::Conclude(ending, why), None);
        }
        let unfinished = last.as_ref().filter(|last| last.step.outcome == Some(OutcomeKind::Unfinished));
        let again =
            unfinished.and_then(|last| Some(Rung { remedy: lasting(last.change)?, timeout: last.timeout }));
        let gives_up = self.setback().and_then(|setback| setback.since).map(|since| since + REFUSALS_LAST);
        match (again.as_ref().or(above.first().filter(|_| goal.is_none())), overdue) {
            (Some(rung), _) => (
                self.step(rung, None, "").into(),
                soonest(self.view.now, [unfinished.and(overdue), gives_up]),
            ),
            (None, Some(overdue)) => wait(overdue),
            (None, None) => (Next::Wait, None),
        }
    }

    /// Until its action is under way, the work can be taken back.
    fn before_goal(&self, campaign: &Campaign, last: Option<&CurrentRung>, ladder: &[Rung]) -> Conclusion {
        let drain = last.filter(|last| *last.change == Change::Drain);
        let is_drained = drain.is_some_and(|drain| drain.step.outcome == Some(OutcomeKind::Done));
        if is_drained && campaign.action() == Action::Drain {
            return Some((Ending::Maintained, String::new()));
        }
        if campaign.cancelled.is_some() {
            return Some((Ending::Abandoned, "The campaign was cancelled.".to_owned()));
        }
        if !self.host.is_ready() || self.due().is_some() {
            return Some((
                Ending::GaveWay,
                "It failed in its turn, and its own repair goes first.".to_owned(),
            ));
        }
        if self.marks.interrupted || last.is_some_and(|last| self.has_lost_cordon(last)) {
            return failed("Someone uncordoned it in its turn.".to_owned());
        }
        if let Some(why) = self.why_impossible(ladder) {
            return failed(format!("The work cannot go on: {why}."));
        }
        let Some(late) = drain.filter(|drain| !is_drained && self.overdue(drain) <= self.view.now) else {
            return self.make_way().map(|why| (Ending::GaveWay, why));
        };
        match self.view.ledger.incidents.get(self.view.subject).map(|incident| &incident.current.ruling) {
            Some(held) if held.verdict == Verdict::Hold && self.setback().is_none() => {
                Some((Ending::GaveWay, format!("Its drain was held until its time was up: {}", held.message)))
            }
            _ => failed(format!(
                "Pods were still on it after {} of draining. `salve explain {}` names them, and what keeps each.",
                late.timeout_or_default(),
                self.view.subject.arguments()
            )),
        }
    }

    fn outcome_of(&self, goal: &CurrentRung) -> Conclusion {
        let has_happened = match goal.change {
            Change::Reboot(_) => self.has_rebooted(),
            Change::Run(_) => goal.step.outcome == Some(OutcomeKind::Done),
            _ => false,
        };
        if has_happened && self.has_recovered() {
            return Some((Ending::Maintained, String::new()));
        }
        let timeout = goal.timeout_or_default();
        let why = match goal.change {
            _ if self.view.now < self.overdue(goal) => return None,
            _ if has_happened || !self.host.is_ready() => {
                format!("It was not healthy again after {timeout}.")
            }
            Change::Reboot(annotation) => format!(
                "No reboot was seen in {timeout}: its boot id is the same. Check that something acts on {}.",
                annotation.key
            ),
            change => format!("The {} did not finish in {timeout}.", change.action()),
        };
        failed(why)
    }

    fn setback(&self) -> Option<&Setback> {
        self.view.ledger.incidents.get(self.view.subject)?.setback.as_ref()
    }

    /// The user's own step may be half done when it fails, so it is not run again.
    fn after_setbacks(&self) -> Conclusion {
        let setback = self.setback()?;
        let ran_own = self.job().is_some_and(|job| matches!(job.attempt, Some((Change::Run(_), _))));
        let has_lasted = setback.since.is_some_and(|since| since + REFUSALS_LAST <= self.view.now);
        let what = if setback.failed { "failed" } else { "was refused" };
        (setback.needs_person || setback.failed && ran_own || has_lasted).then(|| {
            (Ending::Failed, format!("Its last command {what}: {}.", setback.message.trim_end_matches('.')))
        })
    }

    /// A sentence, if a failure waits for what this work holds, and no other work is making room for it already.
    pub fn make_way(&self) -> Option<String> {
        let (view, claims) = (self.view, &self.view.repair()?.claims);
        let own = view.ledger.incidents.get(view.subject).map(|incident| &incident.current.ruling);
        // A database that holds both would otherwise have each wait for the other.
        let database =
            own.filter(|own| own.guard == Some(Guard::Database)).and_then(|own| own.cause.as_ref());
        let mut scopes = claims.slots.iter().map(|slot| &slot.scope).chain(&claims.budgets).chain(database);
        let failure = scopes.find_map(|scope| {
            let is_ending = |other: &Subject| {
                view.ledger.people.requests.get(other).is_some_and(|it| it.concluded.is_some())
            };
            view.failures_behind(scope)
                .nth(view.others_in(scope).filter(|(other, _)| is_ending(other)).count())
        })?;
        Some(format!("It made way for the repair of {failure} in {}.", failure.cluster))
    }
}
