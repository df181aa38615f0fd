//! Stores an object, and shows the change to every index and memory.

use salve_proto::wire::{Key, Kind, codec};
use salve_proto::{Name, Timestamp};

use crate::run::engine::Engine;
use crate::run::registry::ALL_PLAYBOOKS;
use crate::state::schedule::Schedule;
use crate::state::world::{Change, Kept, Move, Packed};

impl Engine {
    /// Stores or removes one object.
    pub(crate) fn put(&mut self, cluster: &Name, key: &Key, new: Option<Kept>, now: Timestamp, listed: bool) {
        let Some(known) = self.state.world.clusters.get_mut(cluster) else { return };
        let old = known.objects.copy_at(key);
        if old.as_ref().map(|old| &old.object) == new.as_ref().map(|new| &new.seen.object) {
            return;
        }
        let (new, packed) =
            new.map(|new| known.compact(new, old.as_ref())).map(|it| (it.seen, it.packed)).unzip();
        let Some(newest) = new.as_ref().or(old.as_ref()) else { return };
        let change = Change { cluster, old: old.as_ref(), new: new.as_ref(), meta: &newest.meta, listed };
        self.index(&change, packed.flatten());
        let Self { state, playbooks, schedule, .. } = self;
        state.topology.remember(&change, now, &state.world);
        for &playbook in ALL_PLAYBOOKS {
            playbooks.get_mut(playbook).remember(&change, now, state, schedule);
        }
        if key.kind == Kind::FleetPolicy {
            self.state.ledger.discard_dry_runs();
            self.wake_incidents();
        }
        // No pool is counted for a policy that a file stands in for, but its pause holds.
        let is_shadowed =
            self.state.world.files.has(key.kind) && self.state.world.stand_in(&newest.meta).is_some();
        if is_shadowed
            || matches!(key.kind, Kind::FleetPolicy | Kind::FreezeWindow | Kind::Brake | Kind::CapiCluster)
        {
            self.wake_cluster(cluster);
        }
    }

    /// Follows the last `put` of what was `listed`.
    pub(crate) fn end_list(&mut self, now: Timestamp) {
        for &playbook in ALL_PLAYBOOKS {
            self.playbooks.get_mut(playbook).list_ended(now, &self.state, &mut self.schedule);
        }
    }

    /// Builds the indexes again, because the memory under them has changed. It wakes nothing.
    pub(crate) fn reindex(&mut self) {
        let mut memory = codec::SNAPSHOT.begin();
        let without_indexes = codec::append(&(&self.state.topology, &self.playbooks), &mut memory)
            .and_then(|()| codec::SNAPSHOT.open(&memory)?.take());
        (self.state.topology, self.playbooks) =
            without_indexes.expect("memory is read back as it was written");
        let schedule = std::mem::replace(&mut self.schedule, Schedule::deaf());
        for (cluster, objects) in self.state.world.take_objects() {
            let (whole, packed) = objects.into_parts();
            for object in whole.map(Kept::from).chain(packed.map(Kept::from)) {
                self.index_again(&cluster, object);
            }
        }
        self.schedule = schedule;
    }

    /// Stores an object that is not stored, of which memory knows already.
    pub(crate) fn index_again(&mut self, cluster: &Name, object: Kept) {
        let Some(known) = self.state.world.clusters.get_mut(cluster) else { return };
        let Kept { seen, packed } = known.compact(object, None);
        self.index(&Change { cluster, old: None, new: Some(&seen), meta: &seen.meta, listed: true }, packed);
    }

    fn index(&mut self, change: &Change, packed: Option<Packed>) {
        let Self { state, playbooks, schedule, .. } = self;
        state.topology.index(Move::Out, change);
        // A pod or a controller that is new takes nothing out of any index.
        for &playbook in ALL_PLAYBOOKS.iter().filter(|_| change.old.is_some() || packed.is_none()) {
            playbooks.get_mut(playbook).before(change, state, schedule);
        }
        state.world.commit(change, packed);
        state.topology.index(Move::In, change);
        for &playbook in ALL_PLAYBOOKS {
            playbooks.get_mut(playbook).after(change, state, schedule);
        }
    }
}
