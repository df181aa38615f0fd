//! The SafetyChecks in force, and the members of each.

use salve_proto::Name;
use salve_proto::wire::safety::{self, Answer, Check, Roster};
use salve_proto::wire::{Body, Kind, Meta, Playbook, Subject};
use serde::{Deserialize, Serialize};

use crate::contract::members::{Members, pods_moved_by};
use crate::model::Lookup;
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::SeenPod;
use crate::state::world::{Change, Move, Seen, World};

pub(super) const KINDS: [Kind; 2] = [Kind::SafetyCheck, Kind::ClusterSafetyCheck];

#[derive(Default, Serialize, Deserialize)]
pub struct Safety {
    #[serde(skip)]
    pub(super) systems: Lookup<Subject, System>,
}

#[derive(Default)]
pub(super) struct System {
    pub members: Members,
    pub roster: Roster,
}

pub(super) struct InForce<'a> {
    pub id: Subject,
    pub object: &'a Seen,
    pub spec: &'a Check,
}

pub(super) fn in_force<'a>(world: &'a World, cluster: &'a Name) -> impl Iterator<Item = InForce<'a>> {
    world.policies_among(cluster, &KINDS).into_iter().filter_map(|object| InForce::new(cluster, object))
}

pub(super) fn named<'a>(world: &'a World, id: &Subject) -> Option<InForce<'a>> {
    let kind = KINDS.into_iter().find(|kind| kind.as_str() == id.kind)?;
    InForce::new(&id.cluster, world.policy(&id.cluster, kind, &id.namespace, &id.name)?)
}

pub(super) fn selecting<'a>(
    world: &'a World,
    cluster: &'a Name,
    pod: &'a Meta,
) -> impl Iterator<Item = InForce<'a>> {
    let near = world.policies_over(cluster, &KINDS, &pod.namespace).into_iter();
    let selects = move |object: &&Seen| spec_of(object).is_some_and(|spec| spec.selects(&object.meta, pod));
    near.filter(selects).filter_map(|object| InForce::new(cluster, object))
}

fn spec_of(object: &Seen) -> Option<&Check> {
    let Body::Safety(body) = &object.body else { return None };
    if let safety::Object::Check(spec) = &**body { Some(spec) } else { None }
}

impl<'a> InForce<'a> {
    fn new(cluster: &Name, object: &'a Seen) -> Option<Self> {
        Some(Self {
            id: Subject::of(Playbook::Safety, cluster, &object.meta),
            object,
            spec: spec_of(object)?,
        })
    }

    pub fn selects(&self, cluster: &Name, pod: &Meta) -> bool {
        *cluster == self.id.cluster && self.spec.selects(&self.object.meta, pod)
    }

    /// With the position of its record.
    pub fn answer<'w>(&self, world: &'w World) -> Option<(&'w Answer, u64)> {
        let seen = world.objects(&self.id.cluster).at(&Answer::key(&self.object.meta))?;
        let Body::Safety(body) = &seen.body else { return None };
        if let safety::Object::Answer(answer) = &**body { Some((answer, seen.seq)) } else { None }
    }
}

impl Safety {
    pub(super) fn with_members(&self, check: &Subject) -> Option<&System> {
        self.systems.get(check).filter(|system| system.members.tally.total > 0)
    }

    pub(super) fn count(&mut self, direction: Move, change: &Change, state: &State, wake: &mut Schedule) {
        let (cluster, meta, world) = (change.cluster, change.meta, &state.world);
        if !KINDS.iter().any(|kind| world.files.has(*kind) || world.objects(cluster).has(*kind)) {
            return;
        }
        for pod in pods_moved_by(direction, change, state) {
            for check in selecting(world, cluster, pod.meta) {
                self.count_pod(direction, &check, pod, world, wake);
            }
        }
        let is_answer = meta.kind == Kind::SafetyAnswer;
        if is_answer || matches!(meta.kind, Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet) {
            let near = world.policies_over(cluster, &KINDS, &meta.namespace).into_iter();
            for check in near.filter(|check| !is_answer || Answer::key(&check.meta) == meta.key()) {
                let id = Subject::of(Playbook::Safety, cluster, &check.meta);
                wake.waiters(&id);
                wake.subjects(is_answer.then_some(id));
            }
        }
    }

    pub(super) fn count_again(&mut self, change: &Change, world: &World, wake: &mut Schedule) {
        let id = Subject::of(Playbook::Safety, change.cluster, change.meta);
        if world.stand_in(change.meta).is_some() {
            return;
        }
        self.systems.remove(&id);
        wake.waiters(&id);
        wake.subject(id.clone());
        if let Some(check) = named(world, &id) {
            self.count_all(&check, world, wake);
        }
    }

    pub(super) fn count_all(&mut self, check: &InForce, world: &World, wake: &mut Schedule) {
        let (cluster, namespace) = (&check.id.cluster, &check.object.meta.namespace);
        let pods = world.objects(cluster).pods_where(namespace, |pod| check.selects(cluster, pod));
        for pod in pods.filter_map(SeenPod::new).filter(|pod| !pod.spec.is_finished()) {
            self.count_pod(Move::In, check, pod, world, wake);
        }
    }

    fn count_pod(
        &mut self,
        direction: Move,
        check: &InForce,
        pod: SeenPod,
        world: &World,
        wake: &mut Schedule,
    ) {
        let system = self.systems.get_or_default(&check.id);
        system.members.count(direction, &check.id.cluster, pod, world);
        system.roster.toggle(pod.meta, pod.spec);
        wake.subject(check.id.clone());
        wake.waiters(&check.id);
    }
}
