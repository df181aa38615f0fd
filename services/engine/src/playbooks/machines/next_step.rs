//! A host under repair: whether to wait, to repeat the step, to take the next rung, or to end.

use salve_proto::wire::hooks::Hook;
use salve_proto::wire::machines::{Change, Cordon, Remedy, Rung};
use salve_proto::wire::{Action, Ending};
use salve_proto::{OutcomeKind, Span, Timestamp};

use super::alerts::Doubt;
use super::ladder::{CurrentRung, lasting, makes};
use super::planner::{HostPlanner, Plan, wait};
use super::repairs::{NO_TRACE_AFTER, host_effect, misses_cordon};
use super::requests::Request;
use crate::model::{Next, soonest};

impl HostPlanner<'_> {
    pub fn go_on(&self, last: &CurrentRung, above: &[Rung], ladder: &[Rung]) -> Plan {
        let (now, overdue) = (self.view.now, self.overdue(last));
        let is_unfinished = last.step.outcome == Some(OutcomeKind::Unfinished);
        let is_needed = self.is_forced() || !self.has_recovered();
        let is_urged = self.view.request().is_some_and(|request| !request.started)
            && is_needed
            && !self.has_lost_cordon(last);
        if let Some(ending) =
            self.ending(last, above.is_empty() && !is_unfinished, overdue).filter(|_| !is_urged)
        {
            return self.wind_up(ending);
        }
        if let Some(remedy) =
            lasting(last.change).filter(|_| is_unfinished && now < overdue && self.host.node.is_some())
        {
            let step = || self.step(&Rung { remedy, timeout: last.timeout }, None, "").into();
            return (if self.may_act() { step() } else { Next::Wait }, Some(overdue));
        }
        if let Some(plan) = self.refused_by_owner(last).or_else(|| self.power_on(last, overdue)) {
            return plan;
        }
        if let Some(advice) = self.stuck(last).filter(|_| !is_urged) {
            return if now < overdue { wait(overdue) } else { (Next::escalate(advice, Vec::new()), None) };
        }
        match self.alert_doubt().filter(|_| !self.may_act()) {
            Some(Doubt::Unreadable(hold)) => return (hold.into(), None),
            Some(Doubt::Pending) => return (Next::Wait, None),
            Some(Doubt::NotReady(_)) | None => {}
        }
        let (above, preface, retry_until) = self.rungs_left(last, above);
        let next = self.first_possible(above, Some(last), &preface);
        if next.is_none() && !is_urged && self.is_safely_off(last) {
            return (Next::End(Ending::Helped), None);
        }
        let ready_at = if is_urged { now } else { self.ready_at(last, next.is_some(), overdue) };
        let again =
            || self.first_possible(&ladder[ladder.len().saturating_sub(1)..], None, "").filter(|_| is_urged);
        match next.or_else(again) {
            _ if now < ready_at => wait(ready_at),
            Some(next) if self.may_act() => (next, retry_until),
            Some(_) if self.faults().next().is_some() => (Next::Wait, None),
            _ if now < overdue && self.doubt().is_some() && self.faults().next().is_none() => wait(overdue),
            _ => (Next::End(Ending::Failed), None),
        }
    }

    fn may_act(&self) -> bool {
        self.is_forced() || self.due().is_some()
    }

    pub fn overdue(&self, last: &CurrentRung) -> Timestamp {
        let began = lasting(last.change).and_then(|remedy| self.attempted_since(&remedy));
        began.unwrap_or(last.step.began) + last.timeout_or_default()
    }

    /// When the step that is being tried was first sent, whether or not it ever ran.
    pub fn attempted_since(&self, remedy: &Remedy) -> Option<Timestamp> {
        let (change, since) = self.job()?.attempt.as_ref()?;
        makes(remedy, change).then_some(*since)
    }

    /// The rungs still to try, a sentence on why the ladder goes on, and until when the first of them is tried.
    fn rungs_left<'r>(
        &self,
        last: &CurrentRung,
        above: &'r [Rung],
    ) -> (&'r [Rung], String, Option<Timestamp>) {
        let attempt =
            self.job().and_then(|job| job.attempt.as_ref()).filter(|(change, _)| change != last.change);
        if let Some((change, since)) = attempt
            && let Some(place) = above.iter().position(|rung| makes(&rung.remedy, change))
        {
            // Its commands are refused or fail. Pods that still serve are never left for that.
            let timeout = above[place].timeout.unwrap_or(change.action().timeout());
            let can_be_skipped =
                lasting(change).is_some() && (*change != Change::Drain || !self.host.is_ready());
            let retry_until = soonest(self.view.now, [Some(*since + timeout)]);
            return match retry_until {
                None if can_be_skipped => (&above[place + 1..], did_not_finish(change, timeout), None),
                _ => (&above[place..], String::new(), retry_until),
            };
        }
        let timeout = last.timeout_or_default();
        let preface = match last.change {
            change if last.step.outcome == Some(OutcomeKind::Unfinished) => did_not_finish(change, timeout),
            Change::Reboot(_) if self.misses_reboot() => format!("No reboot was seen in {timeout}. "),
            _ => self.request_of(last).and_then(Request::complaint).map_or_else(String::new, |it| it + " "),
        };
        (above, preface, None)
    }

    fn ready_at(&self, last: &CurrentRung, has_next: bool, overdue: Timestamp) -> Timestamp {
        match last.change {
            Change::Remediate { .. } if self.request_of(last).is_some_and(|request| request.failed) => {
                self.view.now
            }
            Change::Cordon if has_next => last.step.began + last.timeout.unwrap_or(Span::ZERO),
            Change::Drain if has_next => self.view.now,
            Change::Cordon | Change::Drain if self.is_forced() => {
                self.view.request().map_or(overdue, |request| request.until)
            }
            _ => overdue,
        }
    }

    /// What to tell a person if the step's time passes. The repair then keeps its slot.
    fn stuck(&self, last: &CurrentRung) -> Option<String> {
        let (target, timeout) = (self.view.subject.arguments(), last.timeout_or_default());
        match last.change {
            Change::Drain if last.step.outcome == Some(OutcomeKind::Unfinished) && self.host.is_ready() => {
                Some(format!(
                    "Pods are still on the Node after {timeout} of draining, so the repair goes no further and keeps its slot. \
                 Look for a PodDisruptionBudget that cannot be met. `salve request {target} --reason ...` goes on regardless."
                ))
            }
            Change::Delete | Change::AskOwner | Change::DeleteNode => Some(format!(
                "The {} has not been deleted after {timeout}, and the repair keeps its slot. Check its owner's \
                 controller and remediation limits, or free the slot with `salve release {target} --reason ...`.",
                self.view.subject.kind
            )),
            Change::Reboot(annotation)
                if self.is_forced() && !self.has_rebooted() && self.has_recovered() =>
            {
                Some(format!(
                    "The reboot has not happened after {timeout}: the boot id is the same. It may yet, so the repair keeps its \
                 slot. Check that something acts on {}, or withdraw the request with `salve release {target} --reason ...`.",
                    annotation.key
                ))
            }
            _ => None,
        }
    }

    /// A request that is left standing could be carried out at any later time, past every guard.
    fn refused_by_owner(&self, last: &CurrentRung) -> Option<Plan> {
        let refusal = self.host.machine()?.owner_refusal.as_ref().or(self.marks.owner_refusal.as_ref());
        refusal.filter(|_| *last.change == Change::AskOwner)?;
        Some((self.withdrawal().map_or(Next::End(Ending::Abandoned), Next::from), None))
    }

    fn power_on(&self, last: &CurrentRung, overdue: Timestamp) -> Option<Plan> {
        let Change::Fence(Hook::Redfish(redfish)) = last.change else { return None };
        let steps = &self.view.repair()?.steps;
        let is_on = steps
            .last()
            .is_some_and(|it| it.action() == Action::PowerOn && it.outcome == Some(OutcomeKind::Done));
        let is_due =
            last.step.outcome == Some(OutcomeKind::Done) && !redfish.stays_off && !is_on && self.may_be_off();
        let step = || {
            self.restore(Change::PowerOn(redfish.clone()), "Powering the host on, once its pods have gone.")
        };
        (is_due && self.view.now < overdue).then(|| (step().into(), Some(overdue)))
    }

    /// The host is known to be off and nothing more is being done to it, so others need not wait for its return.
    fn is_safely_off(&self, last: &CurrentRung) -> bool {
        !self.host.is_ready()
            && match last.change {
                Change::Fence(Hook::Redfish(redfish)) if !redfish.stays_off => false,
                Change::Fence(_) => last.step.outcome == Some(OutcomeKind::Done),
                _ => self.request_of(last).is_some_and(|request| request.succeeded),
            }
    }

    fn request_of(&self, last: &CurrentRung) -> Option<Request<'_>> {
        let Change::Remediate { template, .. } = last.change else { return None };
        Request::of(self.host.request_from(template)?)
    }

    /// A Node that reports no boot id is judged by its health alone.
    fn misses_reboot(&self) -> bool {
        !self.has_rebooted() && self.host.node_state().is_some_and(|node| node.boot != 0)
    }

    /// How the repair ends, if the host needs no more of it.
    fn ending(&self, last: &CurrentRung, is_last_rung: bool, overdue: Timestamp) -> Option<Ending> {
        let is_withdrawn = self.selecting.is_empty() && !self.is_forced();
        let has_finished = last.step.outcome == Some(OutcomeKind::Done);
        let is_done = match (self.view.request().filter(|_| self.is_forced()), last.change) {
            (None, _) => self.has_recovered(),
            (Some(_), Change::Reboot(_)) => self.has_rebooted() && self.has_recovered(),
            (Some(request), Change::Cordon | Change::Drain) => is_last_rung && request.until <= self.view.now,
            (Some(_), Change::Remediate { .. }) => overdue <= self.view.now && self.has_recovered(),
            (Some(_), Change::Fence(_) | Change::Run(_)) => {
                is_last_rung && has_finished && self.has_recovered()
            }
            (Some(_), _) => false,
        };
        if !is_done && !self.marks.interrupted && !is_withdrawn && !self.has_lost_cordon(last) {
            return None;
        }
        Some(match last.change {
            _ if !is_done || is_withdrawn || self.is_forced() => Ending::Abandoned,
            Change::Reboot(_) if self.misses_reboot() => Ending::Unproved,
            Change::Fence(_) | Change::Run(_) if !has_finished => Ending::Unproved,
            Change::Drain
            | Change::Reboot(_)
            | Change::Remediate { .. }
            | Change::Fence(_)
            | Change::Run(_) => Ending::Helped,
            _ => Ending::Abandoned,
        })
    }

    /// Undoes what the repair has left, and then ends it.
    pub fn wind_up(&self, ending: Ending) -> Plan {
        if let Some(until) =
            self.on_probation_until().filter(|_| !matches!(ending, Ending::Abandoned | Ending::GaveWay))
        {
            return wait(until);
        }
        let undo = self.undo().filter(|(next, _)| matches!(next, Next::Step(_) | Next::Escalate(_)));
        undo.or_else(|| self.uncordon_unseen_until().map(wait)).unwrap_or((Next::End(ending), None))
    }

    /// The Node was given back, or has registered anew. Pods may be on it, so no rung follows.
    pub fn has_lost_cordon(&self, last: &CurrentRung) -> bool {
        let steps = self.view.repair().into_iter().flat_map(|repair| repair.steps.iter().rev());
        let mut undone =
            steps.take_while(|it| it.command.restorative).filter_map(|it| host_effect(&it.command));
        let cordoned = host_effect(&last.step.command).and_then(|effect| effect.node.as_ref());
        let is_new =
            cordoned.zip(self.host.node).is_some_and(|(cordoned, node)| cordoned.uid != node.meta.uid);
        undone.any(|effect| effect.change == Change::Uncordon)
            || is_new && matches!(last.change, Change::Cordon | Change::Drain)
            || self.view.repair().is_some_and(|repair| misses_cordon(repair, self.host, self.view.now))
    }

    /// Until the watcher reports Salve's own uncordon, a new repair would take that report for a person's doing.
    fn uncordon_unseen_until(&self) -> Option<Timestamp> {
        let last = self.view.repair()?.steps.last()?;
        let is_unseen =
            host_effect(&last.command)?.change == Change::Uncordon && self.host.cordon() == Cordon::BySalve;
        Some(last.updated + NO_TRACE_AFTER).filter(|until| is_unseen && self.view.now < *until)
    }
}

fn did_not_finish(change: &Change, timeout: Span) -> String {
    format!("The {} did not finish in {timeout}. ", change.action())
}
