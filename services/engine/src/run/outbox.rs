//! Status reports, Kubernetes Events and cancellations. None of them changes a decision.

use salve_proto::wire::text::{MESSAGE_BYTES_MAX, clipped};
use salve_proto::wire::{Mode, Notice, ObjectRef, Order, Report, Ruling, Subject};
use salve_proto::{Name, Span, Timestamp, Verdict};

use crate::guards::row_of;
use crate::model::{Assessment, MAINTENANCE, Next};
use crate::run::engine::Engine;
use crate::state::schedule::Schedule;

/// Replay never collects the outbox, so it must not grow with the journal.
const NOTICES_MAX: usize = 10_000;

/// A report that names more than this takes a while to make, so many changes share one.
const LONG_REPORT_NAMES: usize = 64;
const LONG_REPORT_EVERY: Span = Span::seconds(5);
/// The rest waits for the next step, since a checkpoint has every pool report at once.
const NAMES_A_STEP_MAX: usize = 20_000;

fn names_in(report: &Report) -> usize {
    match report {
        Report::Pool(pool) => pool.targets.len() + pool.unhealthy_nodes.len(),
        // Each member that is reserved or under repair is looked at.
        Report::Budget(budget) => budget.expected as usize,
        _ => 0,
    }
}

impl Engine {
    /// What to send, by cluster, once the records so far are committed. Commands are not among them.
    pub fn take_orders(&mut self, now: Timestamp) -> Vec<(Name, Order)> {
        let mut orders = std::mem::take(&mut self.outbox);
        self.long_reports.retain(|_, sent| (*sent..*sent + LONG_REPORT_EVERY).contains(&now));
        let mut names = 0;
        for about in std::mem::take(&mut self.schedule.reports) {
            if names > NAMES_A_STEP_MAX || self.long_reports.contains_key(&about) {
                self.schedule.reports.insert(about);
                continue;
            }
            if self.state.world.mode == Mode::Observe
                || !self.state.world.is_whole_for(&about.cluster, about.playbook)
            {
                continue;
            }
            let report = self.playbooks.get(about.playbook).report(&about, &self.view(&about, now));
            let length = report.as_ref().map_or(0, |(report, _)| names_in(report));
            if length > LONG_REPORT_NAMES {
                names += length;
                self.long_reports.insert(about.clone(), now);
            }
            let may_write =
                |asked| self.state.world.mode_for(&about.cluster, about.playbook, asked) != Mode::Observe;
            if let Some((report, _)) = report.filter(|(_, asked)| may_write(*asked)) {
                orders.push((about.cluster, Order::Report(report)));
            }
        }
        orders
    }

    /// An executor has connected, and may have missed some.
    pub fn resend_reports(&mut self, cluster: &Name) {
        // Waking the real schedule would make decisions depend on something that the journal does not hold.
        let mut woken = Schedule::default();
        for rules in self.playbooks.all() {
            rules.wake_all(cluster, &self.state, &mut woken);
        }
        self.schedule.reports.extend(woken.into_reports());
    }

    /// The executor has checked the fault too, but a slow API server can make that check an old one.
    pub(crate) fn cancel_if_lapsed(&mut self, subject: &Subject, now: Timestamp) {
        let open = self.state.ledger.repairs.get(subject).and_then(|repair| repair.last());
        let Some(command) = open.filter(|step| step.outcome.is_none()).map(|step| &step.command) else {
            return;
        };
        if self.outbox.len() < NOTICES_MAX
            && self.playbooks.get(subject.playbook).has_lapsed(command, &self.view(subject, now))
        {
            self.outbox.push((command.cluster.clone(), Order::Cancel(command.id)));
        }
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
            let notice = Notice {
                about: about.clone(),
                warning,
                reason: reason.into(),
                message: clipped(message, MESSAGE_BYTES_MAX),
            };
            self.outbox.push((cluster.clone(), Order::Notice(notice)));
        }
    }

    pub(crate) fn announce(&mut self, ruling: &Ruling, assessment: &Assessment) {
        let Some(object) = assessment.object.as_ref().filter(|_| !ruling.dry_run) else { return };
        let cluster = &ruling.subject.cluster;
        if let (None, Some(finding)) = (self.state.ledger.incidents.get(&ruling.subject), &assessment.finding)
        {
            let reason = if finding.name == MAINTENANCE { "MaintenanceStarted" } else { "DetectedUnhealthy" };
            self.notify(cluster, object, false, reason, &finding.message);
        }
        let (warning, reason) = match (ruling.verdict, ruling.guard, &assessment.next) {
            (Verdict::Escalate, _, Next::Escalate(escalation)) => (true, escalation.event),
            (Verdict::Escalate, ..) => (true, "RemediationEscalated"),
            (_, Some(guard), _) if row_of(guard).is_some_and(|row| row.is_announced) => {
                (false, "RemediationHeld")
            }
            (Verdict::Resolve, ..) if ruling.finding == MAINTENANCE => (false, "MaintenanceEnded"),
            (Verdict::Resolve, _, Next::Healthy) => (false, "Recovered"),
            _ => return,
        };
        self.notify(cluster, object, warning, reason, &ruling.message);
    }
}
