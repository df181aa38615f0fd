//! Takes back what Salve has left on a host. The cluster's own marks count, so a lost journal forgets nothing.

use salve_proto::wire::machines::{Annotation, Change, Cordon};
use salve_proto::wire::{Action, Kind};
use salve_proto::{Name, OutcomeKind, Timestamp};

use super::planner::{HostPlanner, Plan, wait};
use super::repairs::{Marks, NO_TRACE_AFTER, host_effect};
use crate::model::{Next, Step};
use crate::state::ledger::Taken;

/// How a watcher shows the annotation with which a person ends a healthy delay.
const CONFIRMED_HEALTHY: &str = "ManuallyConfirmedHealthy";

impl HostPlanner<'_> {
    /// The next restorative step, if Salve has left anything behind.
    pub fn undo(&self) -> Option<Plan> {
        let is_left = self.host.is_marked() || self.withdrawal().is_some();
        if let Some(until) = self.on_probation_until().filter(|_| is_left) {
            return Some(wait(until));
        }
        if let Some(step) = self.withdrawal() {
            let is_standing = self.marks.templates.iter().any(|it| self.host.request_from(it).is_some());
            return Some(
                self.healthy_delay_until().filter(|_| is_standing).map_or((step.into(), None), wait),
            );
        }
        self.unfence().or_else(|| self.uncordon())
    }

    /// A RemediationPolicy's repair is over only once health has lasted. A NodeHealthCheck only keeps its request.
    pub fn on_probation_until(&self) -> Option<Timestamp> {
        self.lead()
            .filter(|pool| pool.kind() == Kind::RemediationPolicy)
            .and_then(|_| self.healthy_delay_until())
    }

    fn healthy_delay_until(&self) -> Option<Timestamp> {
        let (policy, node) = (self.lead()?.spec, self.host.node_state()?);
        let judged = policy.node_rules.iter().filter_map(|rule| node.condition(&rule.kind));
        let ready = node.condition("Ready").filter(|_| policy.alerts.is_some());
        let until = judged.chain(ready).map(|it| it.since).chain(self.marks.quiet_since).max()?
            + policy.healthy_delay;
        let is_delayed = policy.healthy_delay.millis() > 0 && node.condition(CONFIRMED_HEALTHY).is_none();
        (is_delayed && self.view.now < until).then_some(until)
    }

    pub fn withdrawal(&self) -> Option<Step> {
        let Marks { mut templates, mut reboot, owner_request, .. } = self.marks.clone();
        if !self.has_taken(Action::Withdraw) {
            // A Node that has registered anew has lost its marks in memory, and the repair still knows them.
            let sent = self.steps().filter_map(|step| match &host_effect(&step.command)?.change {
                Change::Remediate { template, .. } => {
                    self.host.request_from(template).map(|_| template.clone())
                }
                _ => None,
            });
            for found in sent.chain(self.host.marked_requests()) {
                let request = self.host.request_from(&found).map(|it| &it.meta);
                if !templates.iter().any(|known| self.host.request_from(known).map(|it| &it.meta) == request)
                {
                    templates.push(found);
                }
            }
            let key = self.host.node_state().and_then(|node| node.reboot_request.clone());
            reboot = reboot.or(key.map(|key| Annotation { on_machine: false, key, value: Name::default() }));
        }
        let is_needed = !templates.is_empty() || reboot.is_some() || owner_request;
        is_needed.then(|| {
            self.restore(
                Change::Withdraw { templates, owner_request, reboot },
                "Withdrawing the request for its repair.",
            )
        })
    }

    /// Only a host that runs again has its taint lifted.
    fn unfence(&self) -> Option<Plan> {
        let is_tainted = self.host.node_state()?.fenced && !self.has_taken(Action::Unfence);
        if !(is_tainted || self.marks.fenced.is_some()) || !self.host.is_ready() || self.may_be_off() {
            return None;
        }
        let timeout = Action::Fence.timeout();
        let overdue = self
            .steps()
            .last()
            .filter(|last| last.action() == Action::Unfence)
            .map(|last| last.began + timeout);
        if overdue.is_some_and(|overdue| overdue <= self.view.now) {
            let advice = format!(
                "It runs again, but after {timeout} pods or volume attachments from before the fence are still on its Node, so \
                 the out-of-service taint stays. Look at their finalizers, then run `salve release {} --reason ...`.",
                self.view.subject.arguments()
            );
            return Some((Next::escalate(advice, Vec::new()), None));
        }
        Some((self.restore(Change::Unfence, "Lifting the out-of-service taint.").into(), overdue))
    }

    fn uncordon(&self) -> Option<Plan> {
        if self.host.cordon() != Cordon::BySalve {
            return None;
        }
        // The same Node may be under repair as another cluster's Machine.
        let is_elsewhere =
            || self.host.places(self.view.world).iter().any(|place| self.view.disturbed(place));
        if !self.marks.cordoned && (!self.host.is_ready() || is_elsewhere()) {
            let next = if self.selecting.is_empty() { Next::Gone } else { Next::Wait };
            return Some((next, Some(self.view.now + NO_TRACE_AFTER)));
        }
        Some((self.restore(Change::Uncordon, "Taking back Salve's cordon.").into(), None))
    }

    fn steps(&self) -> impl Iterator<Item = &Taken> {
        self.view.repair().into_iter().flat_map(|repair| &repair.steps)
    }

    /// Since the last disruptive step. The watcher may not show that yet.
    fn has_taken(&self, action: Action) -> bool {
        let steps = self.view.repair().into_iter().flat_map(|repair| repair.steps.iter().rev());
        let mut undoing = steps.take_while(|step| step.command.restorative);
        undoing.any(|step| step.action() == action && step.outcome == Some(OutcomeKind::Done))
    }
}
