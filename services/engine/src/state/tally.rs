//! Counts for a selection, kept up as members come and go, so that no event scans a pool.

use std::collections::BTreeSet;

use salve_proto::wire::Place;

use crate::state::world::Move;

#[derive(Debug, Default)]
pub struct Tally {
    pub total: u32,
    pub down: BTreeSet<Place>,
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
                if let Some(place) = down {
                    self.down.remove(&place);
                }
            }
        }
    }
}
