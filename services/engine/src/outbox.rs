//! Status reports, Kubernetes Events and cancellations. None of them changes a decision.

use salve_proto::wire::{Mode, Notice, ObjectRef, Order, Ruling};
use salve_proto::{Guard, Name, Timestamp, Verdict};

use crate::Engine;
use crate::playbook::{Assessment, Next};
use crate::view::View;

/// Replay never collects the outbox, so it must not grow with the journal.
const NOTICES_MAX: usize = 10_000;

impl Engine {
    /// What to send, by cluster, once the records so far are committed. Commands are not among them.
    pub fn take_orders(&mut self, now: Timestamp) -> Vec<(Name, Order)> {
        let mut orders = std::mem::take(&mut self.outbox);
        for about in std::mem::take(&mut self.schedule.reports) {
            if self.world.mode == Mode::Observe || !self.world.is_whole(&about.cluster) {
                continue;
            }
            let report = self.playbooks.get(about.playbook).report(&about, &View::new(self, &about, now));
            let may_write =
                |asked| self.world.mode_for(&about.cluster, about.playbook, asked) != Mode::Observe;
            if let Some((report, _)) = report.filter(|(_, asked)| may_write(*asked)) {
                orders.push((about.cluster, Order::Report(report)));
            }
        }
        orders
    }

    /// An executor has connected, and may have missed some.
    pub fn resend_reports(&mut self, cluster: &Name) {
        // Waking the real schedule would make decisions depend on something that the journal does not hold.
        let mut woken = crate::schedule::Schedule::default();
        for playbook in crate::playbooks::ALL {
            self.playbooks.get(playbook).wake_all(cluster, &self.world, &mut woken);
        }
        self.schedule.reports.extend(woken.into_reports());
    }

    pub(crate) fn notify(
        &mut self,
        cluster: &Name,
        about: &ObjectRef,
        warning: bool,
        reason: &str,
        message: &str,
    ) {
        if self.outbox.len() < NOTICES_MAX && !about.uid.is_empty() {
            let notice =
                Notice { about: about.clone(), warning, reason: reason.into(), message: message.into() };
            self.outbox.push((cluster.clone(), Order::Notice(notice)));
        }
    }

    pub(crate) fn announce(&mut self, ruling: &Ruling, assessment: &Assessment) {
        let Some(object) = assessment.object.as_ref().filter(|_| !ruling.dry_run) else { return };
        let cluster = &ruling.subject.cluster;
        if let (None, Some(finding)) = (self.ledger.incidents.get(&ruling.subject), &assessment.finding) {
            self.notify(cluster, object, false, "DetectedUnhealthy", &finding.message);
        }
        let (warning, reason) = match (ruling.verdict, ruling.guard, &assessment.next) {
            (Verdict::Escalate, _, Next::Escalate(escalation)) => (true, escalation.event),
            (Verdict::Escalate, ..) => (true, "RemediationEscalated"),
            // The other guards hold whole pools at once, and the pool has its own Event.
            (
                _,
                Some(Guard::Paused | Guard::Futile | Guard::Database | Guard::Budget | Guard::Approval),
                _,
            ) => (false, "RemediationHeld"),
            (Verdict::Resolve, _, Next::Healthy) => (false, "Recovered"),
            _ => return,
        };
        self.notify(cluster, object, warning, reason, &ruling.message);
    }
}
