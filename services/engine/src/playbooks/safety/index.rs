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
    world.policies_among(cluster, &KINDS).into_iter().filter_map(|object| {
        let Body::Safety(body) = &object.body else { return None };
        let safety::Object::Check(spec) = &**body else { return None };
        Some(InForce { id: Subject::of(Playbook::Safety, cluster, &object.meta), object, spec })
    })
}

impl InForce<'_> {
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
        let kind = change.meta.kind;
        for check in in_force(&state.world, change.cluster) {
            if matches!(kind, Kind::Pod | Kind::Node) {
                for pod in pods_moved_by(direction, change, state) {
                    self.count_pod(direction, &check, pod, &state.world, wake);
                }
            } else if matches!(
                kind,
                Kind::SafetyAnswer | Kind::Deployment | Kind::StatefulSet | Kind::DaemonSet
            ) {
                wake.waiters(&check.id);
            }
            if kind == Kind::SafetyAnswer {
                wake.subject(check.id);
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
        let Some(check) = in_force(world, change.cluster).find(|check| check.id == id) else { return };
        let pods = world.objects(change.cluster).all(Kind::Pod).filter_map(SeenPod::new);
        for pod in pods.filter(|pod| !pod.spec.is_finished()) {
            self.count_pod(Move::In, &check, pod, world, wake);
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
        if check.selects(&check.id.cluster, pod.meta) {
            let system = self.systems.get_or_default(&check.id);
            system.members.count(direction, &check.id.cluster, pod, world);
            system.roster.toggle(pod.meta, pod.spec);
            wake.subject(check.id.clone());
            wake.waiters(&check.id);
        }
    }
}
