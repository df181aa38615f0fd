//! Collections, and helpers for them. Hash order cannot be seen, so that it never reaches a decision.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

use salve_proto::Name;
use salve_proto::wire::{Playbook, Subject};

pub use foldhash::fast::FixedState;

/// Iterates in the order in which its owner keeps it.
pub type IndexMap<K, V> = indexmap::IndexMap<K, V, FixedState>;
pub type IndexSet<T> = indexmap::IndexSet<T, FixedState>;

/// A map that cannot be iterated.
pub struct Lookup<K, V>(hashbrown::HashMap<K, V, FixedState>);

impl<K, V> Default for Lookup<K, V> {
    fn default() -> Self {
        Self(hashbrown::HashMap::default())
    }
}

impl<K: Hash + Eq, V> Lookup<K, V> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        self.0.get(key)
    }

    pub fn get_or_default(&mut self, key: &K) -> &mut V
    where
        K: Clone,
        V: Default,
    {
        self.0.raw_entry_mut().from_key(key).or_insert_with(|| (key.clone(), V::default())).1
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.0.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        if self.0.is_empty() { None } else { self.0.remove(key) }
    }
}

/// A map of a few entries, which takes no room for more.
pub struct Sorted<K, V>(Vec<(K, V)>);

impl<K, V> Default for Sorted<K, V> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Ord + Clone, V: Default> Sorted<K, V> {
    fn place(&self, key: &K) -> Result<usize, usize> {
        self.0.binary_search_by(|(held, _)| held.cmp(key))
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        Some(&self.0[self.place(key).ok()?].1)
    }

    pub fn get_or_default(&mut self, key: &K) -> &mut V {
        let place = self.place(key).unwrap_or_else(|place| {
            if self.0.len() == self.0.capacity() {
                self.0.reserve_exact(self.0.len().div_ceil(4).max(1));
            }
            self.0.insert(place, (key.clone(), V::default()));
            place
        });
        &mut self.0[place].1
    }

    pub fn remove(&mut self, key: &K) {
        if let Ok(place) = self.place(key) {
            self.0.remove(place);
        }
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.0.iter().map(|(key, value)| (key, value))
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }
}

/// Removes a member of a set in a map, and the set with its last member.
pub fn remove_from<K: Ord, V: Ord>(sets: &mut BTreeMap<K, BTreeSet<V>>, key: &K, member: &V) {
    if sets.get_mut(key).is_some_and(|set| set.remove(member) && set.is_empty()) {
        sets.remove(key);
    }
}

/// The entries of one playbook in one cluster.
pub fn in_cluster<'a, V>(
    map: &'a BTreeMap<Subject, V>,
    playbook: Playbook,
    cluster: &'a Name,
) -> impl Iterator<Item = (&'a Subject, &'a V)> {
    let from = (!map.is_empty()).then(|| {
        let (kind, namespace, name) = Default::default();
        map.range(Subject { playbook, cluster: cluster.clone(), kind, namespace, name }..)
    });
    from.unwrap_or_default()
        .take_while(move |(subject, _)| subject.playbook == playbook && subject.cluster == *cluster)
}

/// Whether a policy's list of clusters, namespaces or playbooks covers this one. An empty list covers all.
pub fn lists<T: PartialEq>(list: &[T], item: &T) -> bool {
    list.is_empty() || list.contains(item)
}

pub fn count(items: usize) -> u32 {
    items.try_into().unwrap_or(u32::MAX)
}

pub fn add_new<T: Clone + PartialEq>(held: &mut Vec<T>, added: &[T]) {
    for item in added {
        if !held.contains(item) {
            held.push(item.clone());
        }
    }
}
