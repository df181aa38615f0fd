//! What a simulated cluster's API server holds, already projected.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_proto::Uid;
use salve_proto::wire::{Event, Key, Object};
use uuid::Uuid;

pub type Objects = BTreeMap<Key, Arc<Object>>;

#[derive(Default)]
pub struct Store {
    objects: Objects,
    changes: Vec<Event>,
    last_uid: u128,
}

impl Store {
    /// `number` keeps the UIDs of different clusters apart.
    pub fn new(number: u8) -> Self {
        Self { last_uid: u128::from(number) << 96, ..Self::default() }
    }

    pub fn objects(&self) -> &Objects {
        &self.objects
    }

    pub fn new_uid(&mut self) -> Uid {
        self.last_uid += 1;
        Uuid::from_u128(self.last_uid).into()
    }

    /// Returns whether that is a change.
    pub fn put(&mut self, object: Object) -> bool {
        let key = object.meta.key();
        let is_change = self.objects.get(&key).is_none_or(|old| **old != object);
        if is_change {
            let object = Arc::new(object);
            self.objects.insert(key, object.clone());
            self.changes.push(Event::Upsert(object));
        }
        is_change
    }

    pub fn remove(&mut self, key: Key) {
        if self.objects.remove(&key).is_some() {
            self.changes.push(Event::Delete(key));
        }
    }

    pub fn take_changes(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.changes)
    }
}
