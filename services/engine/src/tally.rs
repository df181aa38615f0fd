//! Counts for a selection, kept up as members come and go, so that no event scans a pool.

use std::collections::BTreeSet;

use salve_proto::wire::Place;

use crate::world::{Change, Seen};

#[derive(Debug, Default)]
pub struct Tally {
    pub total: u32,
    pub down: BTreeSet<Place>,
}

/// A member is taken out before a change and put back after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Out,
    In,
}

impl Move {
    /// The version of the changed object that moves this way.
    pub fn version<'a>(self, change: &Change<'a>) -> Option<&'a Seen> {
        if self == Self::Out { change.old } else { change.new }
    }
}

impl Tally {
    /// `down` is the member's place if it is unhealthy.
    pub fn count(&mut self, direction: Move, down: Option<Place>) {
        match direction {
            Move::In => {
                self.total += 1;
                self.down.extend(down);
            }
            Move::Out => {
                self.total = self.total.saturating_sub(1);
                down.inspect(|place| _ = self.down.remove(place));
            }
        }
    }
}

pub fn count(items: usize) -> u32 {
    items.try_into().unwrap_or(u32::MAX)
}
