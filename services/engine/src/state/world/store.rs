//! The objects of one cluster, in order.

use std::borrow::Borrow;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Bound;
use std::sync::{Arc, OnceLock};

use elsa::sync::FrozenMap;
use salve_proto::Name;
use salve_proto::wire::{Key, Kind, Meta};

use super::packed::{Kept, Packed, is_packed};
use super::seen::Seen;
use crate::model::IndexSet;

/// Enough for the members of a database, which are read again and again.
const UNPACKED_KEPT_MAX: usize = 128;

/// Found by the name that it already holds, which saves a key for each of a million objects.
#[derive(Clone)]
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

/// By kind and namespace. A copy shares each namespace's members until one of them changes.
#[derive(Clone)]
struct Shelves<S>(Vec<BTreeMap<Name, Arc<S>>>);

impl<S: Clone + Default> Shelves<S> {
    fn of(&self, kind: Kind) -> impl Iterator<Item = (&Name, &S)> {
        self.0.get(kind as usize).into_iter().flatten().map(|(namespace, members)| (namespace, &**members))
    }

    fn get(&self, kind: Kind, namespace: &str) -> Option<&S> {
        Some(self.0.get(kind as usize)?.get(namespace)?)
    }

    fn all(&self) -> impl Iterator<Item = &S> {
        self.0.iter().flat_map(BTreeMap::values).map(|members| &**members)
    }

    fn into_all(self) -> impl Iterator<Item = S> {
        self.0.into_iter().flat_map(BTreeMap::into_values).map(Arc::unwrap_or_clone)
    }

    fn has(&self, kind: Kind) -> bool {
        self.0.get(kind as usize).is_some_and(|namespaces| !namespaces.is_empty())
    }

    fn get_or_default(&mut self, kind: Kind, namespace: &Name) -> &mut S {
        self.0.resize_with(self.0.len().max(kind as usize + 1), BTreeMap::new);
        Arc::make_mut(self.0[kind as usize].entry(namespace.clone()).or_default())
    }

    /// `remove` returns how many members are left.
    fn remove(&mut self, key: &Key, remove: impl FnOnce(&mut S) -> usize) {
        let Some(namespaces) = self.0.get_mut(key.kind as usize) else { return };
        if namespaces.get_mut(&key.namespace).is_some_and(|members| remove(Arc::make_mut(members)) == 0) {
            namespaces.remove(&key.namespace);
        }
    }
}

pub struct Store {
    /// Kept sorted by name.
    whole: Shelves<IndexSet<ByName>>,
    packed: Shelves<BTreeSet<Packed>>,
    /// What has been lent out, by an address that stays taken while the entry is here.
    unpacked: OnceLock<Box<FrozenMap<usize, Box<Kept>>>>,
}

pub static EMPTY: Store = Store::new();

impl Default for Store {
    fn default() -> Self {
        Self::new()
    }
}

impl Clone for Store {
    fn clone(&self) -> Self {
        Self { whole: self.whole.clone(), packed: self.packed.clone(), unpacked: OnceLock::new() }
    }
}

impl Store {
    const fn new() -> Self {
        Self { whole: Shelves(Vec::new()), packed: Shelves(Vec::new()), unpacked: OnceLock::new() }
    }

    fn lend(&self, packed: &Packed) -> &Seen {
        let unpacked = self.unpacked.get_or_init(Box::default);
        &unpacked.insert_with(packed.address(), || Box::new(packed.clone().into())).seen
    }

    /// Frees what has been unpacked, if that is much.
    pub fn tidy(&mut self) {
        if self.unpacked.get().is_some_and(|unpacked| unpacked.len() > UNPACKED_KEPT_MAX) {
            self.unpacked.take();
        }
    }

    pub fn get(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Seen> {
        if is_packed(kind) {
            Some(self.lend(self.packed.get(kind, namespace)?.get(name)?))
        } else {
            Some(&self.whole.get(kind, namespace)?.get(name)?.0)
        }
    }

    pub fn at(&self, key: &Key) -> Option<&Seen> {
        self.get(key.kind, &key.namespace, &key.name)
    }

    pub fn packed_at(&self, key: &Key) -> Option<&Packed> {
        self.packed.get(key.kind, &key.namespace)?.get(key.name.as_str())
    }

    pub fn copy_at(&self, key: &Key) -> Option<Seen> {
        if is_packed(key.kind) { self.packed_at(key).map(Packed::unpack) } else { self.at(key).cloned() }
    }

    pub fn contains(&self, key: &Key) -> bool {
        if is_packed(key.kind) { self.packed_at(key).is_some() } else { self.at(key).is_some() }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.whole.has(kind) || self.packed.has(kind)
    }

    /// It unpacks pods and their controllers. To go through many, use [`Store::keys`] or [`Store::pods_where`].
    pub fn all(&self, kind: Kind) -> impl Iterator<Item = &Seen> {
        let whole = self.whole.of(kind).flat_map(|(_, members)| members).map(|entry| &entry.0);
        whole.chain(self.packed.of(kind).flat_map(|(_, members)| members).map(|packed| self.lend(packed)))
    }

    pub fn within<'a>(&'a self, kind: Kind, namespace: &str) -> impl Iterator<Item = &'a Seen> + use<'a> {
        let whole = self.whole.get(kind, namespace).into_iter().flatten().map(|entry| &entry.0);
        whole.chain(self.packed.get(kind, namespace).into_iter().flatten().map(|packed| self.lend(packed)))
    }

    pub fn keys(&self, kind: Kind) -> impl Iterator<Item = Key> {
        let whole = self.whole.of(kind).flat_map(|(_, members)| members).map(|entry| entry.0.meta.key());
        whole.chain(self.packed.of(kind).flat_map(|(_, members)| members).map(Packed::key))
    }

    /// In every namespace if none is named. `selects` is shown only kind, namespace, name and labels.
    pub fn pods_where(
        &self,
        namespace: &str,
        selects: impl Fn(&Meta) -> bool,
    ) -> impl Iterator<Item = &Seen> {
        let everywhere = namespace.is_empty().then(|| self.packed.of(Kind::Pod)).into_iter().flatten();
        let own = self.packed.get(Kind::Pod, namespace).filter(|_| !namespace.is_empty());
        let pods = everywhere.map(|(_, members)| members).chain(own).flatten();
        pods.filter(move |pod| selects(&pod.outline())).map(|pod| self.lend(pod))
    }

    pub fn names_after<'a>(
        &'a self,
        kind: Kind,
        namespace: &str,
        after: &'a str,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let whole =
            self.whole.get(kind, namespace).into_iter().flatten().map(|entry| entry.0.meta.name.as_str());
        let later = move |members: &'a BTreeSet<Packed>| {
            members.range::<str, _>((Bound::Excluded(after), Bound::Unbounded))
        };
        let packed = self.packed.get(kind, namespace).into_iter().flat_map(later).map(|it| it.name.as_str());
        whole.skip_while(move |name| *name <= after).chain(packed)
    }

    pub fn namespaces(&self, kind: Kind) -> impl Iterator<Item = &Name> {
        self.whole.of(kind).map(|(name, _)| name).chain(self.packed.of(kind).map(|(name, _)| name))
    }

    /// In any namespace.
    pub fn named<'a>(&'a self, kind: Kind, name: &'a str) -> impl Iterator<Item = &'a Seen> {
        self.namespaces(kind).filter_map(move |namespace| self.get(kind, namespace, name))
    }

    /// Whether a policy is annotated as paused, or, for one from a file, a policy here that it stands in for.
    pub fn pauses(&self, policy: &Meta) -> bool {
        let is_paused = |own: &Seen| own.meta.paused;
        policy.paused
            || if policy.namespace.is_empty() {
                self.named(policy.kind, &policy.name).any(is_paused)
            } else {
                self.get(policy.kind, &policy.namespace, &policy.name).is_some_and(is_paused)
            }
    }

    pub fn count(&self, kind: Kind) -> usize {
        let whole = self.whole.of(kind).map(|(_, members)| members.len());
        whole.chain(self.packed.of(kind).map(|(_, members)| members.len())).sum()
    }

    pub fn size(&self) -> usize {
        self.whole.all().map(IndexSet::len).chain(self.packed.all().map(BTreeSet::len)).sum()
    }

    /// All that are not packed.
    pub fn whole(&self) -> impl Iterator<Item = &Seen> {
        self.whole.all().flatten().map(|entry| &entry.0)
    }

    pub fn packed(&self) -> impl Iterator<Item = &Packed> {
        self.packed.all().flatten()
    }

    pub fn into_parts(self) -> (impl Iterator<Item = Seen>, impl Iterator<Item = Packed>) {
        (self.whole.into_all().flatten().map(|entry| entry.0), self.packed.into_all().flatten())
    }

    /// `packed` is there for the kinds that are kept so.
    pub fn insert(&mut self, seen: &Seen, packed: Option<Packed>) {
        if let Some(packed) = packed {
            self.packed.get_or_default(seen.meta.kind, &seen.meta.namespace).replace(packed);
            return;
        }
        let members = self.whole.get_or_default(seen.meta.kind, &seen.meta.namespace);
        if members.len() == members.capacity() {
            // Doubling would leave a third of a large fleet's entries unused.
            members.reserve_exact(members.len() / 8 + 1);
        }
        // Lists and snapshots come in order, so a new object usually stays at the end.
        if let (end, None) = members.replace_full(ByName(seen.clone()))
            && let Some((new, earlier)) = members.as_slice().split_last()
            && earlier.last().is_some_and(|last| last.0.meta.name > new.0.meta.name)
        {
            let place = earlier.partition_point(|other| other.0.meta.name < new.0.meta.name);
            members.move_index(end, place);
        }
    }

    pub fn remove(&mut self, key: &Key) {
        self.whole.remove(key, |members| {
            members.shift_remove(key.name.as_str());
            members.len()
        });
        self.packed.remove(key, |members| {
            members.remove(key.name.as_str());
            members.len()
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use salve_proto::wire::{Body, Object};

    use super::super::packed::Packer;
    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_order_is_that_of_the_names_whatever_came_and_went(
            kind in prop::sample::select(&[Kind::Brake, Kind::Pod]),
            changes in prop::collection::vec(("[a-d]{1,2}", prop::bool::weighted(0.7)), 1..60),
        ) {
            let (mut store, mut expected) = (Store::default(), BTreeMap::new());
            for ((name, stays), seq) in changes.into_iter().zip(0..) {
                let meta = Meta::new(kind, "ns", &name);
                if stays {
                    let seen = Seen { object: Object { meta, body: Body::Brake }.into(), seq };
                    store.insert(&seen, is_packed(kind).then(|| Packer::default().pack(&seen)));
                    expected.insert(name, seq);
                } else {
                    store.remove(&meta.key());
                    expected.remove(&name);
                }
            }
            let held: Vec<_> = store.all(kind).map(|seen| (seen.meta.name.to_string(), seen.seq)).collect();
            prop_assert_eq!(held, Vec::from_iter(expected));
        }
    }
}
