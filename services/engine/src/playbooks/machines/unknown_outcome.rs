//! A command that may or may not have run.

use salve_proto::OutcomeKind;
use salve_proto::wire::machines::{Change, Cordon};
use salve_proto::wire::{Feed, Kind};

use super::planner::{HostPlanner, Plan, wait};
use super::repairs::NO_TRACE_AFTER;
use crate::model::Next;
use crate::state::ledger::Taken;

impl HostPlanner<'_> {
    /// What the world shows of a command whose outcome is unknown. A reboot that leaves no trace stays unknown.
    pub fn look_for(&self, step: &Taken, change: &Change) -> Plan {
        let (shows, would_show) = match change {
            Change::Drain => {
                return (
                    Next::Observed(OutcomeKind::Unfinished, "a drain is safe to take up again".into()),
                    None,
                );
            }
            Change::Fence(_) if !self.host.node_state().is_some_and(|node| node.fenced) => {
                return (
                    Next::Observed(OutcomeKind::Unfinished, "a fence is safe to take up again".into()),
                    None,
                );
            }
            Change::Fence(_) => (true, true),
            Change::Run(_) => (false, false),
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
}
