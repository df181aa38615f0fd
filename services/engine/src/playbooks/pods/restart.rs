//! Restarts a pod, and judges the restart by the pod that takes its place.

use salve_proto::wire::pods::{self, Run};
use salve_proto::wire::{Action, Effect, Ending, Feed, Futility, Kind, Place, Playbook, Slot, Subject};
use salve_proto::{Guard, Name, Span};

use super::memory::{Pods, Restart};
use super::workload::policy_of;
use crate::contract::{
    View, already_stopping, is_in_bad_rollout, is_on_trial, left_alone, observed_eviction,
};
use crate::model::{Assessment, Hold, Next, Step, soonest};
use crate::state::ledger::Repair;
use crate::state::topology::{SeenPod, workload_object, workload_of};
use crate::state::world::World;

const UNSELECTED: &str = "No WorkloadPolicy selects it.";
const UNSELECTED_TIMEOUT: Span = Span::minutes(5);
const PROBATION_MIN: Span = Span::minutes(1);

fn job_advice(pod: SeenPod) -> Option<&'static str> {
    let advice =
        "An eviction would spend one of its Job's retries, so Salve leaves it to the Job. Look at its logs.";
    pod.spec.owner.as_ref().filter(|owner| owner.kind == "Job").map(|_| advice)
}

impl Pods {
    pub(super) fn note_restart(&mut self, target: &Subject, world: &World) {
        let Some(pod) = SeenPod::get(world, &target.cluster, &target.namespace, &target.name) else { return };
        let Some(workload) = workload_of(&target.cluster, pod) else { return };
        let runs =
            pod.spec.containers.iter().filter_map(|container| container.last_run.filter(Run::is_short));
        let restart = Restart {
            replacement: None,
            first_in_line: Some(self.first_in_line(target)),
            probation: runs.map(|run| run.length() * 2).fold(PROBATION_MIN, Span::max),
            timeout: policy_of(&target.cluster, pod, world)
                .map_or(UNSELECTED_TIMEOUT, |(_, policy)| policy.timeout),
        };
        self.restarts.entry(workload).or_default().insert(target.name.clone(), restart);
    }

    /// A StatefulSet's new pod has the old one's name. Elsewhere, it is the next that the workload gains.
    pub(super) fn note_replacement(&mut self, cluster: &Name, pod: SeenPod) {
        let Some(restarts) = workload_of(cluster, pod).and_then(|workload| self.restarts.get_mut(&workload))
        else {
            return;
        };
        let waiting = restarts.iter_mut().filter(|(_, restart)| restart.replacement.is_none());
        if let Some((_, restart)) = waiting.min_by_key(|(evicted, _)| **evicted != pod.meta.name) {
            restart.replacement = Some(pod.meta.name.clone());
            let heir = Subject::of(Playbook::Pods, cluster, pod.meta);
            if let Some(first) = restart.first_in_line.clone().filter(|first| *first != heir) {
                self.heirs.insert(heir, first);
            }
        }
    }

    /// The pod whose restart led to this one. Relapses count against it, whatever its heirs are called.
    fn first_in_line(&self, pod: &Subject) -> Subject {
        self.heirs.get(pod).unwrap_or(pod).clone()
    }

    pub(super) fn assess_pod(&self, subject: &Subject, view: &View) -> Assessment {
        let (cluster, world) = (&subject.cluster, view.world);
        let pod = SeenPod::get(world, cluster, &subject.namespace, &subject.name);
        if let Some(repair) = view.repair() {
            return Assessment { uid: repair.uid.clone(), ..self.verify(repair, pod, view) };
        }
        let Some(pod) = pod else { return Next::Gone.into() };
        let about = Assessment {
            uid: pod.meta.uid.clone(),
            object: Some(pod.meta.reference()),
            ..Assessment::default()
        };
        if pod.spec.is_finished() {
            return Assessment { next: Next::Gone, why_over: Some("The pod has ended."), ..about };
        }
        if view.database_of(cluster, pod).is_some() {
            return Assessment {
                next: Next::Gone,
                why_over: Some("It is now repaired as a member of its database."),
                ..about
            };
        }
        let (fault, is_requested) = (view.fault_of(cluster, pod), view.request().is_some());
        if fault.is_none() && !is_requested {
            return Assessment { next: if pod.spec.ready { Next::Healthy } else { Next::Wait }, ..about };
        }
        let policy = policy_of(cluster, pod, world);
        let due = fault
            .as_ref()
            .map(|fault| fault.since + policy.map_or(UNSELECTED_TIMEOUT, |(_, own)| own.timeout));
        let recheck = soonest(view.now, [due, fault.as_ref().and_then(|fault| fault.lapses)]);
        let fault = fault.filter(|_| due.is_some_and(|due| due <= view.now));
        let next = match (&fault, self.spoken_for(pod, view)) {
            _ if is_requested => already_stopping(pod).unwrap_or_else(|| self.remedy(pod, None, view)),
            (None, _) => Next::Wait,
            (Some(_), Some(why)) => left_alone(view, why),
            (Some(fault), None) => self.remedy(pod, fault.advice.or(job_advice(pod)), view),
        };
        Assessment {
            finding: fault.map(|fault| {
                fault.finding(pod, policy.map(|(object, _)| object.meta.qualified_name().into()))
            }),
            next,
            recheck,
            mode: policy.and_then(|(_, policy)| policy.mode),
            ..about
        }
    }

    /// Another decision covers this pod's fault.
    pub(super) fn spoken_for(&self, pod: SeenPod, view: &View) -> Option<&'static str> {
        let cluster = &view.subject.cluster;
        if pod.is_on_failed_node(cluster, view.world) {
            return Some("Its node is not Ready, so the fault is the machine's.");
        }
        let workload = workload_of(cluster, pod)?;
        if is_in_bad_rollout(&workload, pod, view) {
            return Some("It is part of a bad rollout.");
        }
        let awaits_mounts = !pod.spec.awaited_mounts.is_empty();
        (awaits_mounts && is_on_trial(&workload, pod, view))
            .then_some("It is part of a rollout that has yet to start.")
    }

    fn remedy(&self, pod: SeenPod, advice: Option<&str>, view: &View) -> Next {
        let (subject, world) = (view.subject, view.world);
        let policy = policy_of(&subject.cluster, pod, world);
        let workload = match (workload_of(&subject.cluster, pod), advice) {
            (Some(workload), None) => workload,
            _ if policy.is_none() => {
                return Next::Hold(Hold::new(Guard::Paused, subject.clone(), UNSELECTED));
            }
            (_, advice) => {
                let bare =
                    "No controller would create it again, so Salve does not delete it. Recreate it yourself.";
                return Next::escalate(advice.unwrap_or(bare), Vec::new());
            }
        };
        let owners = policy
            .map(|(object, _)| object)
            .into_iter()
            .chain(workload_object(&workload, world).map(|(object, _)| object));
        let annotated = owners
            .filter(|owner| world.objects(&subject.cluster).pauses(&owner.meta))
            .map(|owner| format!("{} is annotated salve.dev/paused.", owner.meta.key()))
            .next();
        let effect = Effect::Pods(pods::Effect::Evict { unless_recovered: view.request().is_none() });
        let limit = world.in_flight_limit(
            &subject.cluster,
            None,
            view.topology.workloads.census(&workload, world, view.now).0,
        );
        Next::from(Step {
            paused: if policy.is_some() { annotated } else { Some(UNSELECTED.to_owned()) },
            feeds: vec![Feed::of(Kind::Pod)],
            pools: vec![workload.clone()],
            places: vec![Place::of(&subject.cluster, pod.meta)],
            slots: vec![Slot { scope: workload.clone(), limit, domain: None }],
            futility: vec![Futility::Failures(workload), Futility::Relapses(self.first_in_line(subject))],
            ..Step::new(effect, "Evicting it.")
        })
    }

    fn verify(&self, repair: &Repair, namesake: Option<SeenPod>, view: &View) -> Assessment {
        let (subject, now) = (view.subject, view.now);
        let workload = repair.claims.slots.first().map(|slot| &slot.scope);
        let restart = workload.and_then(|workload| self.restarts.get(workload)?.get(&subject.name));
        let Some(((workload, restart), last)) = workload.zip(restart).zip(repair.last()) else {
            return Next::End(Ending::Abandoned).into();
        };
        if last.is_open() {
            return observed_eviction(repair, namesake).into();
        }
        let new = restart
            .replacement
            .as_ref()
            .and_then(|name| SeenPod::get(view.world, &subject.cluster, &subject.namespace, name));
        let proven = new.filter(|new| new.is_steady(now)).map(|new| new.spec.ready_since + restart.probation);
        let fault = new.and_then(|new| view.fault_of(&subject.cluster, new));
        let relapsed = fault.map(|fault| fault.since + restart.timeout);
        let timed_out =
            proven.is_none().then(|| last.updated + restart.timeout + Action::RestartPod.timeout());
        let is_scaled_down = new.is_none()
            && workload_object(workload, view.world).is_some()
            && view.topology.workloads.census(workload, view.world, now).1 == 0;
        let has_come = |time: Option<_>| time.is_some_and(|time| time <= now);
        let next = if has_come(proven) {
            Next::End(Ending::Helped)
        } else if has_come(relapsed) || has_come(timed_out) {
            Next::End(Ending::Failed)
        } else if is_scaled_down && namesake.is_none() {
            Next::End(Ending::Abandoned)
        } else {
            Next::Wait
        };
        let steady = new
            .iter()
            .flat_map(|new| &new.spec.containers)
            .filter_map(|container| container.steady_from())
            .max();
        Assessment { recheck: soonest(now, [proven, relapsed, timed_out, steady]), ..next.into() }
    }
}
