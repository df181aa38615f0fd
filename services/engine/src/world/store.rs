//! The objects of one cluster, in order.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Deref;
use std::sync::Arc;

use salve_proto::Name;
use salve_proto::wire::{Key, Kind, Object};
use serde::{Deserialize, Serialize};

/// An object, with the journal position at which it last changed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub object: Arc<Object>,
    pub seq: u64,
}

impl Deref for Seen {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.object
    }
}

/// Ordered by the name that it already holds, which saves a key for each of a million objects.
struct ByName(Seen);

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        &self.0.meta.name
    }
}

impl Ord for ByName {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.meta.name.as_str().cmp(&other.0.meta.name)
    }
}

impl PartialOrd for ByName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.meta.name == other.0.meta.name
    }
}

impl Eq for ByName {}

#[derive(Default)]
pub struct Store(BTreeMap<Kind, BTreeMap<Name, BTreeSet<ByName>>>);

pub static EMPTY: Store = Store(BTreeMap::new());

impl Store {
    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Seen> {
        Some(&self.0.get(&kind)?.get(namespace)?.get(name)?.0)
    }

    pub fn at(&self, key: &Key) -> Option<&Seen> {
        self.get(key.kind, &key.namespace, &key.name)
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Seen> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::values).flatten().map(|entry| &entry.0)
    }

    pub fn within<'a>(&'a self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'a Seen> + use<'a> {
        let members = self.0.get(&kind).and_then(|namespaces| namespaces.get(namespace));
        members.into_iter().flatten().map(|entry| &entry.0)
    }

    pub fn namespaces(&self, kind: Kind) -> impl Iterator<Item = &Name> {
        self.0.get(&kind).into_iter().flat_map(BTreeMap::keys)
    }

    /// In any namespace.
    pub fn named<'a>(&'a self, kind: Kind, name: &'a str) -> impl Iterator<Item = &'a Seen> {
        let namespaces = self.0.get(&kind).into_iter().flat_map(BTreeMap::values);
        namespaces.filter_map(move |members| Some(&members.get(name)?.0))
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.0.get(&kind).map_or(0, |namespaces| namespaces.values().map(BTreeSet::len).sum())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Seen> {
        self.0.keys().flat_map(|kind| self.all(*kind))
    }

    pub(super) fn insert(&mut self, seen: Seen) {
        let namespaces = self.0.entry(seen.meta.kind).or_default();
        namespaces.entry(seen.meta.namespace.clone()).or_default().replace(ByName(seen));
    }

    pub(super) fn remove(&mut self, key: &Key) {
        let Some(namespaces) = self.0.get_mut(&key.kind) else { return };
        let Some(members) = namespaces.get_mut(&key.namespace) else { return };
        members.remove(key.name.as_str());
        if members.is_empty() {
            namespaces.remove(&key.namespace);
        }
    }
}
