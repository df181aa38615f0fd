//! MongoDB: diagnoses replica sets, repairs their members, and answers the `database` guard.

mod blocked;
mod catalog;
mod diagnosis;
mod handover;
mod margin;
mod member;
mod memory;
mod planned;
mod set;
mod standing;
#[cfg(test)]
mod tests;
mod veto;

use std::collections::BTreeSet;

use salve_proto::wire::{Action, Command, Kind, Meta, Subject};
use salve_proto::{Name, Timestamp};

use self::catalog::{SET_KIND, SetId, databases, reading, set_of};
use self::set::Set;
use crate::contract::{Rules, View};
use crate::model::{Assessment, Hold, Margin, Next, POD, Stake, Standing, Step, remove_from};
use crate::state::State;
use crate::state::schedule::Schedule;
use crate::state::topology::PodOwners;
use crate::state::world::{Change, World};

pub use memory::Mongodb;

impl Mongodb {
    fn wake_set(&self, id: &SetId, wake: &mut Schedule) {
        let shared = self.memories.get(id).and_then(|memory| self.parts.get(memory.id.as_ref()?));
        for part in shared.into_iter().flatten().chain([id]) {
            let remembered = self.memories.get(part).into_iter().flat_map(|memory| memory.hosts.keys());
            let pods = self.pods.get(part).into_iter().flatten().chain(remembered);
            wake.subjects(pods.map(|pod| part.member_subject(pod)));
            for subject in [part.subject(), part.database_subject()] {
                wake.waiters(&subject);
                wake.subject(subject);
            }
        }
    }

    /// A database has come, changed or gone, so any pod of its namespace may have joined or left a set.
    fn index_namespace(&mut self, cluster: &Name, namespace: &Name, world: &World, wake: &mut Schedule) {
        let earlier = self.sets_in(cluster, namespace);
        for id in earlier.cloned().collect::<Vec<_>>() {
            self.wake_set(&id, wake);
            self.pods.remove(&id);
        }
        let is_member = |pod: &Meta| pod.namespace == *namespace && set_of(world, cluster, pod).is_some();
        for pod in world.objects(cluster).pods_where(namespace, is_member) {
            if let Some(id) = set_of(world, cluster, &pod.meta) {
                self.pods.entry(id).or_default().insert(pod.meta.name.clone());
            }
        }
        for id in self.sets_in(cluster, namespace) {
            self.wake_set(id, wake);
        }
    }
}

impl Rules for Mongodb {
    fn before(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        let old = change.old.filter(|old| old.meta.kind == Kind::Pod);
        if let Some(id) = old.and_then(|old| set_of(world, change.cluster, &old.meta)) {
            self.wake_set(&id, wake);
            remove_from(&mut self.pods, &id, &change.meta.name);
        }
    }

    fn after(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        let (cluster, meta) = (change.cluster, change.meta);
        match meta.kind {
            Kind::Pod => {
                if let Some(id) = change.new.and_then(|_| set_of(world, cluster, meta)) {
                    self.pods.entry(id.clone()).or_default().insert(meta.name.clone());
                    self.wake_set(&id, wake);
                }
            }
            Kind::PerconaServerMongoDB | Kind::DatabasePolicy => {
                self.index_namespace(cluster, &meta.namespace, world, wake)
            }
            Kind::StatefulSet | Kind::PerconaRestore | Kind::PerconaBackup => {
                for id in self.sets_in(cluster, &meta.namespace) {
                    self.wake_set(id, wake);
                }
            }
            Kind::MongodbStatus => {
                if let Some(reading) = change.new.or(change.old).and_then(|object| reading(object)) {
                    self.wake_set(&SetId::of(cluster, reading), wake);
                }
            }
            _ => {}
        }
    }

    fn remember(&mut self, change: &Change, now: Timestamp, _: &State, _: &mut Schedule) {
        let Some(reading) = change.new.or(change.old).and_then(|object| reading(object)) else { return };
        let id = SetId::of(change.cluster, reading);
        let mut memory = self.memories.remove(&id).unwrap_or_default();
        if let Some(shared) = &memory.id {
            remove_from(&mut self.parts, shared, &id);
        }
        if change.new.is_some() {
            memory.absorb(reading, now);
            if let Some(shared) = &memory.id {
                self.parts.entry(shared.clone()).or_default().insert(id.clone());
            }
            self.memories.insert(id, memory);
        }
    }

    fn files_changed(&mut self, kinds: &[Kind], world: &World) {
        if kinds.contains(&Kind::DatabasePolicy) {
            self.pods.clear();
            for (name, cluster) in &world.clusters {
                let namespaces = cluster.objects.namespaces(Kind::Pod);
                for namespace in namespaces.filter(|it| databases(world, name, it).next().is_some()) {
                    self.index_namespace(name, namespace, world, &mut Schedule::deaf());
                }
            }
        }
    }

    fn wake_all(&self, cluster: &Name, _: &State, wake: &mut Schedule) {
        let read = self
            .memories
            .range(SetId::first_in(cluster)..)
            .map(|(id, _)| id)
            .take_while(|id| id.cluster == *cluster);
        for id in self.sets_with_pods(cluster).chain(read) {
            self.wake_set(id, wake);
        }
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        match subject.kind.as_str() {
            POD => member::assess(self, view),
            SET_KIND => {
                Set::named(self, subject, view).map_or(Next::Gone.into(), |set| diagnosis::of_set(&set))
            }
            _ => diagnosis::of_database(self, view),
        }
    }

    fn standing(&self, _: &Subject, view: &View) -> Option<Standing> {
        standing::of(self, view)
    }

    fn databases(&self, cluster: &Name, _: &World) -> Vec<Subject> {
        self.sets_with_pods(cluster).map(SetId::subject).collect()
    }

    fn margin(&self, view: &View) -> Option<Margin> {
        Some(margin::of(&Set::named(self, view.subject, view)?))
    }

    fn prepare_for(&self, step: &Step, view: &View) -> Option<Hold> {
        handover::demand(self, step, view)
    }

    fn stake(&self, step: &Step, view: &View) -> Stake {
        planned::stake(self, step, view)
    }

    fn not_whole(&self, step: &Step, view: &View) -> Option<Hold> {
        planned::not_whole(self, step, view)
    }

    fn taken(&mut self, command: &Command, now: Timestamp, _: &State, _: &mut Schedule) {
        let set = SetId::commanded(command).filter(|_| command.effect.action() == Action::StepDown);
        if let Some(memory) = set.and_then(|id| self.memories.get_mut(&id)) {
            memory.asked_to_step_down.insert(command.target.name.clone(), now);
        }
    }

    fn requestable(&self, subject: &Subject) -> &'static [Action] {
        if subject.kind == POD { &[Action::RestartPod, Action::StepDown] } else { &[] }
    }

    fn database_of(&self, cluster: &Name, pod: &Meta, world: &World) -> Option<Subject> {
        let id = (pod.kind == Kind::Pod).then(|| set_of(world, cluster, pod))??;
        Some(id.database_subject())
    }

    fn find(&self, cluster: &Name, name: &str, _: &World, _: &dyn PodOwners) -> Vec<Subject> {
        let of_set = |id: &SetId| {
            let member = self.pods.get(id).and_then(|pods| pods.get(name)).map(|pod| id.member_subject(pod));
            [id.subject(), id.database_subject()].into_iter().chain(member)
        };
        let found: BTreeSet<_> =
            self.sets_with_pods(cluster).flat_map(of_set).filter(|subject| subject.name == name).collect();
        found.into_iter().collect()
    }
}
