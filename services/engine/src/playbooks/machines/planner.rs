//! What comes next for a host that exists: the first rung, the one after, or undoing what is no longer needed.

use salve_proto::wire::machines::{Change, Cordon, Remedy, Rung, Still};
use salve_proto::wire::{Body, Ending, Feed, Kind};
use salve_proto::{Guard, Name, OutcomeKind, Span, Timestamp};

use super::health::{Fault, FaultKind};
use super::host::Host;
use super::ladder::{self, CurrentRung, climb};
use super::memory::Machines;
use super::policy::{Pool, pools};
use super::repairs::{HostRepair, Marks, NO_TRACE_AFTER, host_effect, misses_cordon};
use crate::contract::View;
use crate::model::{Assessment, Escalation, Finding, Hold, Next, soonest};
use crate::state::ledger::{Repair, RepairRequest, Taken};

/// How a watcher shows the annotation with which a person ends a NodeHealthCheck's healthy delay.
const CONFIRMED_HEALTHY: &str = "ManuallyConfirmedHealthy";

pub struct HostPlanner<'a> {
    pub machines: &'a Machines,
    pub view: &'a View<'a>,
    pub host: Host<'a>,
    pub marks: Marks,
    /// Every pool that selects the host, with what it finds.
    pub selecting: Vec<(Pool<'a>, Option<Fault<'a>>)>,
}

/// What to do, and when to look again.
type Plan = (Next, Option<Timestamp>);

fn wait(until: Timestamp) -> Plan {
    (Next::Wait, Some(until))
}

impl<'a> HostPlanner<'a> {
    pub fn new(machines: &'a Machines, view: &'a View<'a>, host: Host<'a>) -> Self {
        let judge = |pool: Pool<'a>| Some((pool, pool.fault(pool.member(host)?, &machines.flips)));
        let mut selecting: Vec<_> = pools(view.world, host.cluster_name).filter_map(judge).collect();
        // A repair keeps its policy. Otherwise the first with a due finding leads.
        let policy = view.repair().and_then(|repair| repair.policy.as_deref());
        selecting.sort_by_key(|(pool, fault)| {
            let is_due = fault.is_some_and(|fault| fault.due <= view.now);
            (
                policy.is_none_or(|policy| policy != pool.object.meta.qualified_name()),
                !is_due,
                fault.is_none(),
            )
        });
        Self { machines, view, host, marks: machines.repairs.marks_on(view.subject, host), selecting }
    }

    pub fn assess(&self) -> Assessment {
        let (next, recheck) = self.plan();
        let dues = self.faults().map(|(_, fault)| Some(fault.due));
        let modes = self.concerned().filter_map(|pool| pool.spec.mode);
        Assessment {
            uid: self.host.primary.meta.uid.clone(),
            finding: self.finding(),
            next,
            recheck: soonest(self.view.now, dues.chain([recheck])),
            mode: modes.min(),
            object: Some(self.host.primary.meta.reference()),
            ..Assessment::default()
        }
    }

    fn faults(&self) -> impl Iterator<Item = (Pool<'a>, Fault<'a>)> {
        self.selecting.iter().filter_map(|(pool, fault)| Some((*pool, (*fault)?)))
    }

    pub fn due(&self) -> Option<(Pool<'a>, Fault<'a>)> {
        self.faults().find(|(_, fault)| fault.due <= self.view.now)
    }

    pub fn lead(&self) -> Option<Pool<'a>> {
        self.selecting.first().map(|(pool, _)| *pool)
    }

    /// The pools whose gates, pauses and modes apply: each that finds a due fault, or all if none does.
    pub fn concerned(&self) -> impl Iterator<Item = Pool<'a>> {
        let (now, any_due) = (self.view.now, self.due().is_some());
        let selecting = self.selecting.iter().enumerate();
        selecting
            .filter(move |(place, (_, fault))| {
                !any_due || *place == 0 || fault.is_some_and(|fault| fault.due <= now)
            })
            .map(|(_, (pool, _))| *pool)
    }

    fn finding(&self) -> Option<Finding> {
        // A Machine that is still starting is no finding yet.
        let pending = || self.faults().find(|(_, fault)| !matches!(fault.kind, FaultKind::NoNode(_)));
        let request = self.view.request();
        let (name, since, message) =
            match (self.due().or_else(|| pending().filter(|_| request.is_none())), request) {
                (Some((_, fault)), _) => (fault.finding(self.host), fault.since, fault.describe(self.host)),
                (None, Some(RepairRequest { by, .. })) => (
                    "requested",
                    None,
                    format!("{} asked for it: {}.", by.actor, by.reason.trim_end_matches('.')),
                ),
                (None, None) => return None,
            };
        let lead = self.lead();
        Some(Finding {
            name: Name::new_static(name),
            since: since.unwrap_or(self.view.now),
            policy: lead.map(|pool| pool.object.meta.qualified_name().into()),
            evidence: self.host.evidence().chain(lead.map(|pool| pool.object.seq)).collect(),
            message,
        })
    }

    /// A person's request goes ahead whether or not the host is unhealthy.
    pub fn is_forced(&self) -> bool {
        let first =
            self.view.repair().and_then(|repair| repair.steps.iter().find(|step| !step.command.restorative));
        let began_unprompted =
            first.and_then(|step| host_effect(&step.command)).map(|effect| effect.still == Still::Anything);
        self.view.request().is_some_and(|request| {
            request.action.is_some() || began_unprompted.unwrap_or(self.due().is_none())
        })
    }

    fn ladder(&self) -> Vec<Rung> {
        let own = self.lead().map(|pool| pool.ladder(self.host)).unwrap_or_default();
        let Some(action) = self.view.request().and_then(|request| request.action.as_ref()) else {
            return own;
        };
        let others = self
            .selecting
            .iter()
            .flat_map(|(pool, _)| pool.spec.workers.iter().chain(&pool.spec.control_plane).cloned());
        ladder::leading_to(action, &own, others)
    }

    fn job(&self) -> Option<&HostRepair> {
        self.machines.repairs.open.get(self.view.subject)
    }

    fn has_recovered(&self) -> bool {
        let is_handed_over = self.host.primary.meta.kind == Kind::OpenShiftMachine
            && self.host.machine().is_some_and(|machine| machine.handed_over);
        self.faults().next().is_none() && self.host.is_ready() && !is_handed_over
    }

    fn has_rebooted(&self) -> bool {
        self.job().zip(self.host.node_state()).is_some_and(|(job, node)| job.boot != node.boot)
    }

    fn plan(&self) -> Plan {
        let ladder = self.ladder();
        match climb(&ladder, self.view.repair()) {
            (Some(last), _) if last.step.outcome == Some(OutcomeKind::Unknown) => {
                self.look_for(last.step, last.change)
            }
            (Some(last), above) => self.go_on(&last, above, &ladder),
            (None, _) => self.begin(&ladder),
        }
    }

    fn begin(&self, ladder: &[Rung]) -> Plan {
        let is_asked = self.view.request().is_some();
        if !is_asked && self.due().is_none() {
            return match self.faults().next() {
                None => self
                    .undo()
                    .unwrap_or((if self.selecting.is_empty() { Next::Gone } else { Next::Healthy }, None)),
                Some(_) => (Next::Wait, None),
            };
        }
        let hold = |guard, message: &str| {
            let hold = Hold::new(guard, self.view.subject.clone(), message);
            Next::Hold(Hold { action: ladder.first().map(|rung| rung.remedy.action()), ..hold })
        };
        let next = if let Some(earlier) = self.machines.repairs.predecessor(self.host).filter(|_| !is_asked) {
            match self.view.ledger.repairs.get(earlier).and_then(Repair::last) {
                Some(last) if last.outcome.is_none() => hold(
                    Guard::InFlight,
                    &format!("It replaces {earlier}, whose last command has no result yet."),
                ),
                // That repair is about to be counted as failed.
                _ => Next::Wait,
            }
        } else if self.marks.interrupted {
            hold(
                Guard::Paused,
                "Someone uncordoned the Node, so its repair was called off. `salve reset` allows another.",
            )
        } else if self.marks.exhausted {
            let advice = "Every step of the policy was tried and none helped. Look at the host; `salve reset` tries again.";
            Next::Escalate(Escalation {
                message: advice.into(),
                numbers: Vec::new(),
                event: "NoTemplateLeft",
            })
        } else if self.host.machine().is_some_and(|machine| machine.handed_over) && !is_asked {
            hold(Guard::InFlight, "The Machine has already been handed to another controller for repair.")
        } else {
            self.first_possible(ladder, None, "").unwrap_or_else(|| self.nothing_to_do(ladder))
        };
        (next, None)
    }

    fn nothing_to_do(&self, ladder: &[Rung]) -> Next {
        if let Some(message) = self.concerned().find_map(|pool| pool.pause_on(self.host)) {
            return Next::Hold(Hold::new(Guard::Paused, self.view.subject.clone(), message));
        }
        let is_disowned = self.lead().is_some_and(|pool| pool.disowns(self.host));
        let (advice, event) = match self.host.machine() {
            _ if ladder.is_empty() => (
                "No policy has such a step for this machine, so a person must repair it.",
                "RemediationEscalated",
            ),
            Some(machine) if machine.owner.is_none() || is_disowned => (
                "No controller that would replace it owns the Machine, so it is left alone. Repair or delete it by hand.",
                "SkippedNoController",
            ),
            _ => (
                "The policy's steps need a Machine or a Node that this host lacks. Repair it by hand.",
                "RemediationEscalated",
            ),
        };
        Next::Escalate(Escalation { message: advice.into(), numbers: Vec::new(), event })
    }

    fn is_possible(&self, remedy: &Remedy) -> bool {
        let (machine, has_node) = (self.host.machine(), self.host.node.is_some());
        !self.lead().is_some_and(|pool| pool.disowns(self.host))
            && match remedy {
                Remedy::Cordon | Remedy::Drain => has_node,
                Remedy::Reboot(annotation) => {
                    if annotation.on_machine {
                        machine.is_some()
                    } else {
                        has_node
                    }
                }
                Remedy::Replace => machine.is_some_and(|machine| machine.owner.is_some()),
                Remedy::External(template) => {
                    if template.namespace.is_empty() {
                        machine.is_some()
                    } else {
                        has_node
                    }
                }
            }
    }

    fn first_possible(&self, rungs: &[Rung], last: Option<&CurrentRung>, preface: &str) -> Option<Next> {
        let rung = rungs.iter().find(|rung| self.is_possible(&rung.remedy))?;
        Some(self.step(&rung.remedy, last.map(|last| last.change), preface).into())
    }

    fn go_on(&self, last: &CurrentRung, above: &[Rung], ladder: &[Rung]) -> Plan {
        let now = self.view.now;
        let timeout = last.timeout_or_default();
        let (overdue, request) = (last.step.began + timeout, self.view.request());
        let is_unfinished = last.step.outcome == Some(OutcomeKind::Unfinished);
        let is_needed = self.is_forced() || !self.has_recovered();
        let is_urged =
            request.is_some_and(|request| !request.started) && is_needed && !self.has_lost_cordon(last);
        if let Some(ending) =
            self.ending(last, above.is_empty() && !is_unfinished, overdue).filter(|_| !is_urged)
        {
            let undo = self.undo().filter(|(next, _)| matches!(next, Next::Step(_)));
            return undo
                .or_else(|| self.uncordon_unseen_until().map(wait))
                .unwrap_or((Next::End(ending), None));
        }
        let may_act = self.is_forced() || self.due().is_some();
        if is_unfinished && now < overdue && self.host.node.is_some() {
            return (
                if may_act { self.step(&Remedy::Drain, None, "").into() } else { Next::Wait },
                Some(overdue),
            );
        }
        let name = &self.view.subject.name;
        let stuck = match last.change {
            Change::Drain if is_unfinished && self.host.is_ready() => Some(format!(
                "Pods are still on the Node after {timeout} of draining, so the repair goes no further and keeps its slot. \
                 Look for a PodDisruptionBudget that cannot be met. `salve request {name}` goes on regardless."
            )),
            Change::Delete | Change::AskOwner => Some(format!(
                "The Machine has not been deleted after {timeout}, and the repair keeps its slot. Check its owner's \
                 controller and remediation limits, or free the slot with `salve release {name}`."
            )),
            _ => None,
        };
        if let Some(advice) = stuck.filter(|_| !is_urged) {
            return if now < overdue { wait(overdue) } else { (Next::escalate(advice, Vec::new()), None) };
        }
        let preface =
            if is_unfinished { format!("The drain did not finish in {timeout}. ") } else { String::new() };
        let next = self.first_possible(above, Some(last), &preface);
        let ready_at = match last.change {
            _ if is_urged => now,
            Change::Remediate { template, .. } if self.request_failed(template) => now,
            Change::Cordon if next.is_some() => last.step.began + last.timeout.unwrap_or(Span::ZERO),
            Change::Drain if next.is_some() => now,
            Change::Cordon | Change::Drain if self.is_forced() => {
                request.map_or(overdue, |request| request.until)
            }
            _ => overdue,
        };
        let again =
            || self.first_possible(&ladder[ladder.len().saturating_sub(1)..], None, "").filter(|_| is_urged);
        match next.or_else(again) {
            _ if now < ready_at => wait(ready_at),
            Some(next) if may_act => (next, None),
            Some(_) if self.faults().next().is_some() => (Next::Wait, None),
            _ => (Next::End(Ending::Failed), None),
        }
    }

    /// How the repair ends, if the host needs no more of it.
    fn ending(&self, last: &CurrentRung, is_last_rung: bool, overdue: Timestamp) -> Option<Ending> {
        let is_withdrawn = self.selecting.is_empty() && !self.is_forced();
        let is_done = match (self.view.request().filter(|_| self.is_forced()), last.change) {
            (None, _) => self.has_recovered(),
            (Some(_), Change::Reboot(_)) => self.has_rebooted() && self.has_recovered(),
            (Some(request), Change::Cordon | Change::Drain) => is_last_rung && request.until <= self.view.now,
            (Some(_), Change::Remediate { .. }) => overdue <= self.view.now && self.has_recovered(),
            (Some(_), _) => false,
        };
        let helped = matches!(last.change, Change::Drain | Change::Reboot(_) | Change::Remediate { .. })
            && !self.is_forced();
        match (is_done, self.marks.interrupted || is_withdrawn || self.has_lost_cordon(last)) {
            (true, _) if helped && !is_withdrawn => Some(Ending::Helped),
            (false, false) => None,
            _ => Some(Ending::Abandoned),
        }
    }

    /// The Node was given back, or has registered anew. Pods may be on it, so no rung follows.
    fn has_lost_cordon(&self, last: &CurrentRung) -> bool {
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

    fn request_failed(&self, template: &salve_proto::wire::machines::Template) -> bool {
        self.host
            .request_from(template)
            .is_some_and(|request| request.body == Body::Remediation { failed: true })
    }

    /// What the world shows of a command whose outcome is unknown. A reboot that leaves no trace stays unknown.
    fn look_for(&self, step: &Taken, change: &Change) -> Plan {
        let (shows, would_show) = match change {
            Change::Drain => {
                return (
                    Next::Observed(OutcomeKind::Unfinished, "a drain is safe to take up again".into()),
                    None,
                );
            }
            Change::Cordon => (self.host.cordon() != Cordon::None, true),
            Change::Reboot(_) => {
                (self.has_rebooted() || self.host.machine().is_some_and(|machine| machine.handed_over), false)
            }
            Change::AskOwner => (self.host.machine().is_some_and(|machine| machine.handed_over), true),
            Change::Remediate { template, .. } => {
                let feed = Feed::within(Kind::Remediation, template.request_kind());
                (self.host.request_from(template).is_some(), self.host.cluster.view.is_listed(&feed))
            }
            _ => (false, true),
        };
        let settled = step.updated + NO_TRACE_AFTER;
        if shows {
            (Next::Observed(OutcomeKind::Done, "the cluster shows its effect".into()), None)
        } else if would_show && settled <= self.view.now && self.host.cluster.view.is_whole() {
            (Next::Observed(OutcomeKind::Refused, "the cluster shows no effect of it".into()), None)
        } else {
            wait(settled)
        }
    }

    /// The next restorative step, if Salve has left anything behind.
    fn undo(&self) -> Option<Plan> {
        let Marks { templates, reboot, owner_request, cordoned, .. } = self.marks.clone();
        if !templates.is_empty() || reboot.is_some() || owner_request {
            let keep_until =
                self.healthy_since().zip(self.lead()).map(|(since, pool)| since + pool.spec.healthy_delay);
            let is_confirmed =
                self.host.node_state().is_some_and(|node| node.condition(CONFIRMED_HEALTHY).is_some());
            let is_standing = templates.iter().any(|template| self.host.request_from(template).is_some());
            if let Some(until) =
                keep_until.filter(|until| is_standing && !is_confirmed && self.view.now < *until)
            {
                return Some(wait(until));
            }
            let change = Change::Withdraw { templates, owner_request, reboot };
            return Some((self.restore(change, "Withdrawing the request for its repair.").into(), None));
        }
        if self.host.cordon() != Cordon::BySalve {
            return None;
        }
        // The same Node may be under repair as another cluster's Machine.
        let is_elsewhere =
            || self.host.places(self.view.world).iter().any(|place| self.view.disturbed(place));
        if !cordoned && (!self.host.is_ready() || is_elsewhere()) {
            return Some((
                if self.selecting.is_empty() { Next::Gone } else { Next::Wait },
                Some(self.view.now + NO_TRACE_AFTER),
            ));
        }
        Some((self.restore(Change::Uncordon, "Taking back Salve's cordon.").into(), None))
    }

    fn healthy_since(&self) -> Option<Timestamp> {
        let (rules, node) = (&self.lead()?.spec.node_rules, self.host.node_state()?);
        rules.iter().filter_map(|rule| node.condition(&rule.kind)).map(|condition| condition.since).max()
    }
}
