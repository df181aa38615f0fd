//! A host with no repair under way: its first rung, or why there is none.

use salve_proto::wire::Kind;
use salve_proto::wire::machines::Rung;
use salve_proto::{Guard, Span};

use super::alerts::Doubt;
use super::planner::{HostPlanner, NO_CONTROLLER, Plan, wait};
use super::requests::Request;
use crate::model::{Escalation, Hold, Next};
use crate::state::ledger::Repair;

/// Long enough for whatever reports a condition to start again.
const DOUBT_TIME: Span = Span::minutes(5);

fn escalate(event: &'static str, message: impl Into<String>) -> Next {
    Next::Escalate(Escalation { message: message.into(), numbers: Vec::new(), event })
}

impl HostPlanner<'_> {
    pub fn begin(&self, ladder: &[Rung]) -> Plan {
        let is_asked = self.view.request().is_some();
        if !is_asked && self.due().is_none() {
            return self.without_due_fault();
        }
        let hold = |guard, message: &str| {
            let hold = Hold::new(guard, self.view.subject.clone(), message);
            Next::Hold(Hold { action: ladder.first().map(|rung| rung.remedy.action()), ..hold })
        };
        let is_fenced = self.host.node_state().is_some_and(|node| node.fenced);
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
                &format!(
                    "Someone uncordoned the Node, so its repair was called off. `salve reset {} --reason ...` allows another.",
                    self.view.subject.arguments()
                ),
            )
        } else if let Some(refusal) = &self.marks.owner_refusal {
            let advice = format!(
                "Its owner will not replace it: {}. Salve has withdrawn its request. Repair it by hand; `salve reset {} --reason ...` asks again.",
                refusal.trim_end_matches('.'),
                self.view.subject.arguments()
            );
            escalate("RemediationEscalated", advice)
        } else if self.is_exhausted() {
            escalate("NoTemplateLeft", self.what_was_tried(ladder))
        } else if self.marks.returns_by.is_some() || is_fenced && !is_asked && self.marks.fenced.is_none() {
            return self.await_return();
        } else if self.host.machine().is_some_and(|machine| machine.handed_over) && !is_asked {
            hold(Guard::InFlight, "The Machine has already been handed to another controller for repair.")
        } else if self.is_being_updated() && !is_asked {
            hold(
                Guard::InFlight,
                "OpenShift is giving the Node a new machine config, which includes a reboot.",
            )
        } else {
            self.first_possible(ladder, None, "").unwrap_or_else(|| self.nothing_to_do(ladder))
        };
        (next, None)
    }

    fn without_due_fault(&self) -> Plan {
        if self.faults().next().is_some() {
            return (Next::Wait, None);
        }
        if let Some(condition) = self.doubt() {
            let advice = format!(
                "The Node has had {}=Unknown since {}, so nothing shows that its fault has gone, and Salve undoes nothing. \
                 Look at what reports that condition.",
                condition.kind, condition.since
            );
            let due = condition.since + DOUBT_TIME;
            return if self.view.now < due { wait(due) } else { (Next::escalate(advice, Vec::new()), None) };
        }
        match self.alert_doubt() {
            Some(Doubt::Unreadable(hold)) => return (hold.into(), None),
            Some(Doubt::Pending) => return (Next::Wait, None),
            Some(Doubt::NotReady(since)) if self.view.now < since + DOUBT_TIME => {
                return wait(since + DOUBT_TIME);
            }
            Some(Doubt::NotReady(since)) => {
                let advice = format!(
                    "The Node has not been Ready since {since}, so the end of its alert shows nothing, and no policy repairs \
                     that. Look at the host."
                );
                return (Next::escalate(advice, Vec::new()), None);
            }
            None => {}
        }
        let is_fenced = self.marks.fenced.is_some() || self.host.node_state().is_some_and(|node| node.fenced);
        if is_fenced && !self.has_recovered() {
            return self.await_return();
        }
        self.undo().unwrap_or((if self.selecting.is_empty() { Next::Gone } else { Next::Healthy }, None))
    }

    /// A fault that another policy knows by its reason or its alert gets that policy's ladder too.
    fn is_exhausted(&self) -> bool {
        let tried = self.marks.exhausted_policy.as_ref();
        let is_other = self.due().zip(tried).is_some_and(|((pool, fault), tried)| {
            fault.is_specific() && *tried != pool.object.meta.qualified_name()
        });
        self.marks.exhausted && !is_other
    }

    fn await_return(&self) -> Plan {
        let advice = "It was fenced, so its pods can run elsewhere, and it has not come back. Power it on, or delete its Node.";
        // Its incident ended with a policy that has since come back.
        let is_unexplained =
            self.due().is_some() && self.view.ledger.incidents.get(self.view.subject).is_none();
        match self.marks.returns_by {
            Some(due) if self.view.now < due && is_unexplained => {
                let message = format!("It was fenced, and has until {due} to come back.");
                (Hold::new(Guard::InFlight, self.view.subject.clone(), message).into(), Some(due))
            }
            Some(due) if self.view.now < due => wait(due),
            _ => (Next::escalate(advice, Vec::new()), None),
        }
    }

    /// A MachineHealthCheck replaces such a machine all the same, as the stock controller does.
    fn is_being_updated(&self) -> bool {
        let waits = self
            .lead()
            .is_some_and(|pool| matches!(pool.kind(), Kind::NodeHealthCheck | Kind::RemediationPolicy));
        waits && self.host.node_state().is_some_and(|node| node.updating)
    }

    fn what_was_tried(&self, ladder: &[Rung]) -> String {
        let skipped = self.skipped(ladder);
        let steps = if skipped.is_empty() {
            "Every step of the policy"
        } else {
            "Every step that can work on this host"
        };
        let reboot =
            if self.marks.never_rebooted { " No reboot was seen: its boot id is the same." } else { "" };
        let requests = self.marks.templates.iter().filter_map(|it| Request::of(self.host.request_from(it)?));
        let complaints: String =
            requests.filter_map(Request::complaint).flat_map(|it| [" ".into(), it]).collect();
        format!(
            "{steps} was tried and none helped.{reboot}{complaints}{skipped} Look at the host; `salve reset {} --reason ...` tries again.",
            self.view.subject.arguments()
        )
    }

    /// A sentence for each rung that cannot work here.
    fn skipped(&self, ladder: &[Rung]) -> String {
        let sentence = |rung: &Rung| {
            Some(format!(" {} was skipped, because {}.", rung.remedy.action(), self.obstacle(&rung.remedy)?))
        };
        ladder.iter().filter_map(sentence).collect()
    }

    fn nothing_to_do(&self, ladder: &[Rung]) -> Next {
        if let Some(message) = self.concerned().find_map(|pool| pool.pause_on(self.host)) {
            return Next::Hold(Hold::new(Guard::Paused, self.view.subject.clone(), message));
        }
        if ladder.is_empty() {
            escalate(
                "RemediationEscalated",
                "No policy has such a step for this machine, so a person must repair it.",
            )
        } else if ladder.iter().any(|rung| self.obstacle(&rung.remedy) == Some(NO_CONTROLLER)) {
            let advice = "No controller that would replace it owns the Machine, so it is left alone. Repair or delete it by hand.";
            escalate("SkippedNoController", advice)
        } else {
            escalate(
                "RemediationEscalated",
                format!(
                    "None of the policy's steps can work on this host.{} Repair it by hand.",
                    self.skipped(ladder)
                ),
            )
        }
    }
}
