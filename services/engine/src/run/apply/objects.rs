//! Stores an object, and shows the change to every index and memory.

use salve_proto::wire::{Key, Kind, codec};
use salve_proto::{Name, Timestamp};

use crate::run::engine::Engine;
use crate::run::registry::ALL_PLAYBOOKS;
use crate::state::world::{Change, Move, Seen};

impl Engine {
    /// Stores or removes one object. `now` is `None` when it is only being indexed again.
    pub(crate) fn put(
        &mut self,
        cluster: &Name,
        key: &Key,
        new: Option<Seen>,
        now: Option<Timestamp>,
        listed: bool,
    ) {
        let old = self.state.world.objects(cluster).at(key);
        if old.map(|old| &old.object) == new.as_ref().map(|new| &new.object) {
            return;
        }
        let old = old.cloned();
        let new = new.map(|new| self.state.world.compact(cluster, new, old.as_ref()));
        let Some(newest) = new.as_ref().or(old.as_ref()) else { return };
        let change = Change { cluster, old: old.as_ref(), new: new.as_ref(), meta: &newest.meta, listed };
        let Self { state, playbooks, schedule, .. } = self;
        state.topology.index(Move::Out, &change);
        for &playbook in ALL_PLAYBOOKS {
            playbooks.get_mut(playbook).before(&change, state, schedule);
        }
        state.world.commit(&change);
        state.topology.index(Move::In, &change);
        for &playbook in ALL_PLAYBOOKS {
            playbooks.get_mut(playbook).after(&change, state, schedule);
        }
        let Some(now) = now else { return };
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

    /// Builds the indexes again, because the policies or the memory under them have changed.
    pub(crate) fn reindex(&mut self) {
        let mut memory = codec::SNAPSHOT.begin();
        let without_indexes = codec::append(&(&self.state.topology, &self.playbooks), &mut memory)
            .and_then(|()| codec::SNAPSHOT.open(&memory)?.take());
        (self.state.topology, self.playbooks) =
            without_indexes.expect("memory is read back as it was written");
        for (cluster, objects) in self.state.world.take_objects() {
            for object in objects.iter() {
                self.index_again(&cluster, object.clone());
            }
        }
    }

    pub(crate) fn index_again(&mut self, cluster: &Name, object: Seen) {
        self.put(cluster, &object.meta.key(), Some(object), None, true);
    }
}
