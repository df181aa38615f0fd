//! The objects of one cluster, in order.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use salve_proto::Name;
use salve_proto::wire::{Key, Kind, Meta, Object};
use serde::{Deserialize, Serialize};

use crate::model::IndexSet;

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

/// Found by the name that it already holds, which saves a key for each of a million objects.
struct ByName(Seen);

impl Borrow<str> for ByName {
    fn borrow(&self) -> &str {
        &self.0.meta.name
    }
}

impl Hash for ByName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.meta.name.as_str().hash(state);
    }
}

impl PartialEq for ByName {
    fn eq(&self, other: &Self) -> bool {
        self.0.meta.name == other.0.meta.name
    }
}

impl Eq for ByName {}

/// Each namespace's members are kept sorted by name.
type Namespaces = BTreeMap<Name, IndexSet<ByName>>;

/// Indexed by kind.
#[derive(Default)]
pub struct Store(Vec<Namespaces>);

pub static EMPTY: Store = Store(Vec::new());
static NO_NAMESPACES: Namespaces = BTreeMap::new();

impl Store {
    fn of(&self, kind: Kind) -> &Namespaces {
        self.0.get(kind as usize).unwrap_or(&NO_NAMESPACES)
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Seen> {
        Some(&self.of(kind).get(namespace)?.get(name)?.0)
    }

    pub fn at(&self, key: &Key) -> Option<&Seen> {
        self.get(key.kind, &key.namespace, &key.name)
    }

    pub fn has(&self, kind: Kind) -> bool {
        !self.of(kind).is_empty()
    }

    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Seen> {
        self.of(kind).values().flatten().map(|entry| &entry.0)
    }

    pub fn within<'a>(&'a self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'a Seen> + use<'a> {
        self.of(kind).get(namespace).into_iter().flatten().map(|entry| &entry.0)
    }

    pub fn namespaces(&self, kind: Kind) -> impl Iterator<Item = &Name> {
        self.of(kind).keys()
    }

    /// In any namespace.
    pub fn named<'a>(&'a self, kind: Kind, name: &'a str) -> impl Iterator<Item = &'a Seen> {
        self.of(kind).values().filter_map(move |members| Some(&members.get(name)?.0))
    }

    /// Whether a policy is annotated as paused, or, for one from a file, a policy here that it stands in for.
    pub fn pauses(&self, policy: &Meta) -> bool {
        let is_same = |own: &Meta| policy.namespace.is_empty() || policy.namespace == own.namespace;
        policy.paused
            || self.named(policy.kind, &policy.name).any(|own| own.meta.paused && is_same(&own.meta))
    }

    pub fn count(&self, kind: Kind) -> usize {
        self.of(kind).values().map(IndexSet::len).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Seen> {
        self.0.iter().flat_map(Namespaces::values).flatten().map(|entry| &entry.0)
    }

    pub(super) fn insert(&mut self, seen: Seen) {
        let kind = seen.meta.kind as usize;
        self.0.resize_with(self.0.len().max(kind + 1), Namespaces::new);
        let members = self.0[kind].entry(seen.meta.namespace.clone()).or_default();
        if members.len() == members.capacity() {
            // Doubling would leave a third of a large fleet's entries unused.
            members.reserve_exact(members.len() / 8 + 1);
        }
        // Lists and snapshots come in order, so a new object usually stays at the end.
        if let (end, None) = members.replace_full(ByName(seen))
            && let Some((new, earlier)) = members.as_slice().split_last()
            && earlier.last().is_some_and(|last| last.0.meta.name > new.0.meta.name)
        {
            let place = earlier.partition_point(|other| other.0.meta.name < new.0.meta.name);
            members.move_index(end, place);
        }
    }

    pub(super) fn remove(&mut self, key: &Key) {
        let Some(namespaces) = self.0.get_mut(key.kind as usize) else { return };
        let Some(members) = namespaces.get_mut(&key.namespace) else { return };
        members.shift_remove(key.name.as_str());
        if members.is_empty() {
            namespaces.remove(&key.namespace);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use salve_proto::wire::{Body, Meta};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_order_is_that_of_the_names_whatever_came_and_went(
            changes in prop::collection::vec(("[a-d]{1,2}", prop::bool::weighted(0.7)), 1..60),
        ) {
            let (mut store, mut expected) = (Store::default(), BTreeMap::new());
            for ((name, stays), seq) in changes.into_iter().zip(0..) {
                let meta = Meta::new(Kind::Brake, "ns", &name);
                if stays {
                    store.insert(Seen { object: Object { meta, body: Body::Brake }.into(), seq });
                    expected.insert(name, seq);
                } else {
                    store.remove(&meta.key());
                    expected.remove(&name);
                }
            }
            let held: Vec<_> = store.iter().map(|seen| (seen.meta.name.to_string(), seen.seq)).collect();
            prop_assert_eq!(held, Vec::from_iter(expected));
        }
    }
}
