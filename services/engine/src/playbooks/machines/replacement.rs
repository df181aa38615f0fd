//! A repair whose Machine or Node is going or gone. It lasts until the successor is healthy, has failed, or is not wanted.

use salve_proto::OutcomeKind;
use salve_proto::wire::{Action, Ending, Kind};

use super::departed;
use super::host::Host;
use super::ladder::climb;
use super::memory::Machines;
use super::policy::pools;
use super::repairs::{HostRepair, find};
use crate::contract::View;
use crate::model::{Assessment, Next, soonest};
use crate::state::ledger::Repair;

impl Machines {
    pub(super) fn assess_replacement(&self, job: &HostRepair, repair: &Repair, view: &View) -> Assessment {
        let with =
            |next, recheck| Assessment { uid: repair.uid.clone(), next, recheck, ..Assessment::default() };
        let end = |ending| with(departed::withdrawal(view).map_or(Next::End(ending), Next::from), None);
        let kind = job.primary.kind;
        let Some((name, cluster)) = view.world.clusters.get_key_value(&view.subject.cluster) else {
            return Next::Gone.into();
        };
        if repair.last().is_some_and(|last| last.outcome == Some(OutcomeKind::Unknown)) {
            return with(Next::Observed(OutcomeKind::Done, format!("the {kind} is being deleted")), None);
        }
        let successor = job
            .successor
            .as_ref()
            .and_then(|life| find(&cluster.objects, life))
            .map(|machine| Host::of(name, cluster, machine));
        let mut due = None;
        if let Some(host) = successor.filter(|host| cluster.view.is_listed(&host.node_feed())) {
            let members = || pools(view.world, name).filter_map(|pool| Some((pool, pool.member(host)?)));
            if host.is_ready() && members().all(|(pool, member)| pool.is_healthy(member)) {
                return end(Ending::Helped);
            }
            due = members()
                .filter_map(|(pool, member)| pool.fault(member, &self.flips))
                .map(|fault| fault.due)
                .min();
            if due.is_some_and(|due| due <= view.now) {
                return end(Ending::Failed);
            }
        } else if successor.is_none() && job.is_scaled_away(&cluster.objects) {
            return end(Ending::Abandoned);
        }
        let pool = pools(view.world, name)
            .find(|pool| repair.policy.as_deref() == Some(&pool.object.meta.qualified_name()));
        let ladder = pool
            .map(|pool| [pool.spec.workers.as_slice(), &pool.spec.control_plane].concat())
            .unwrap_or_default();
        let (current, _) = climb(&ladder, Some(repair));
        let began = current.as_ref().map_or(repair.started, |last| last.step.began);
        let replaced = current.filter(|last| last.step.action() == Action::ReplaceMachine);
        // A remediator may have deleted the Node for good, or someone else has.
        let is_wanted = kind != Kind::Node || replaced.is_some();
        let timeout = replaced.and_then(|last| last.timeout).unwrap_or(Action::ReplaceMachine.timeout());
        let overdue = began + timeout;
        if view.now < overdue {
            return with(Next::Wait, soonest(view.now, [due, Some(overdue)]));
        }
        if !is_wanted {
            return end(Ending::Abandoned);
        }
        let state = successor.map_or("no replacement has appeared".into(), |host| {
            format!("its replacement, {}, is not healthy", host.primary.meta.name)
        });
        let advice = format!(
            "The {kind} was deleted, and after {timeout} {state}. The repair keeps its slot. Check the machine \
             controller and the provider's capacity, or free the slot with `salve release {} --reason ...`.",
            view.subject.arguments()
        );
        with(Next::escalate(advice, Vec::new()), due)
    }
}
