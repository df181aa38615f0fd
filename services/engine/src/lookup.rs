//! Hashed collections whose hash order cannot be seen, so that it never reaches a decision.

use std::borrow::Borrow;
use std::hash::Hash;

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
