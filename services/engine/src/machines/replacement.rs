//! A repair whose Machine is going or gone. It lasts until the successor is healthy, has failed, or is not wanted.

use salve_proto::wire::Ending;
use salve_proto::{OutcomeKind, Span};

use super::Machines;
use super::host::Host;
use super::jobs::{Job, find};
use super::ladder::climb;
use super::policy::pools;
use crate::ledger::Repair;
use crate::playbook::{Assessment, Next};
use crate::schedule::soonest;
use crate::view::View;

impl Machines {
    pub(super) fn assess_replacement(&self, job: &Job, repair: &Repair, view: &View) -> Assessment {
        let with =
            |next, recheck| Assessment { uid: repair.uid.clone(), next, recheck, ..Assessment::default() };
        let Some((name, cluster)) = view.world.clusters.get_key_value(&view.subject.cluster) else {
            return Next::Gone.into();
        };
        if repair.last().is_some_and(|last| last.outcome == Some(OutcomeKind::Unknown)) {
            return with(Next::Observed(OutcomeKind::Done, "the Machine is being deleted".into()), None);
        }
        let successor = job
            .successor
            .as_ref()
            .and_then(|life| find(&cluster.objects, life))
            .map(|machine| Host::of(name, cluster, machine));
        let mut due = None;
        if let Some(host) = successor.filter(|host| cluster.sight.is_listed(&host.node_feed())) {
            let members = || pools(view.world, name).filter_map(|pool| Some((pool, pool.member(host)?)));
            if host.is_ready() && members().all(|(pool, member)| pool.is_healthy(member)) {
                return with(Next::End(Ending::Helped), None);
            }
            due = members()
                .filter_map(|(pool, member)| pool.symptom(member, &self.flips))
                .map(|symptom| symptom.due)
                .min();
            if due.is_some_and(|due| due <= view.now) {
                return with(Next::End(Ending::Failed), None);
            }
        } else if successor.is_none() && job.is_scaled_away(&cluster.objects) {
            return with(Next::End(Ending::Abandoned), None);
        }
        let pool = pools(view.world, name)
            .find(|pool| repair.policy.as_deref() == Some(&pool.object.meta.qualified_name()));
        let ladder = pool
            .map(|pool| [pool.spec.workers.as_slice(), &pool.spec.control_plane].concat())
            .unwrap_or_default();
        let (foothold, _) = climb(&ladder, Some(repair));
        let replaced = foothold.filter(|last| last.step.command.action == "replace-machine");
        let timeout = replaced.and_then(|last| last.timeout).unwrap_or(Span::minutes(30));
        let overdue = repair.last().map_or(repair.started, |last| last.began) + timeout;
        if view.now < overdue {
            return with(Next::Wait, soonest(view.now, [due, Some(overdue)]));
        }
        let state = successor.map_or("no replacement has appeared".into(), |host| {
            format!("its replacement, {}, is not healthy", host.primary.meta.name)
        });
        let advice = format!(
            "The Machine was deleted, and after {timeout} {state}. The repair keeps its slot. Check the machine \
             controller and the provider's capacity, or free the slot with `salve release {}`.",
            view.subject.name
        );
        with(Next::escalate(advice, Vec::new()), due)
    }
}
