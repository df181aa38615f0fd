//! One copy of each value that many of a cluster's objects have in common.

use std::hash::Hash;
use std::sync::Arc;

use salve_proto::wire::Labels;

use crate::model::FixedState;

pub trait Counted: Clone + Eq + Hash {
    fn holders(&self) -> usize;
}

impl Counted for Labels {
    fn holders(&self) -> usize {
        Labels::holders(self)
    }
}

impl<T: Eq + Hash> Counted for Arc<T> {
    fn holders(&self) -> usize {
        Arc::strong_count(self)
    }
}

pub struct Copies<T> {
    held: hashbrown::HashSet<T, FixedState>,
    /// At this size, those that no object has any more are dropped.
    sweep_at: usize,
}

impl<T> Default for Copies<T> {
    fn default() -> Self {
        Self { held: hashbrown::HashSet::default(), sweep_at: 0 }
    }
}

impl<T: Counted> Copies<T> {
    pub fn get<Q: Hash + hashbrown::Equivalent<T>>(&self, value: &Q) -> Option<T> {
        self.held.get(value).cloned()
    }

    pub fn share(&mut self, value: T) -> T {
        if self.held.len() >= self.sweep_at {
            self.held.retain(|held| held.holders() > 1);
            self.sweep_at = self.held.len() + self.held.len() / 2 + 16;
        }
        self.held.get_or_insert(value).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_in_use_is_shared_and_the_rest_does_not_pile_up() {
        let mut copies = Copies::default();
        let kept = copies.share(Arc::new(0));
        for passing in 1..1000 {
            copies.share(Arc::new(passing));
        }
        assert!(copies.held.len() < 20 && Arc::ptr_eq(&copies.share(Arc::new(0)), &kept));
    }
}
