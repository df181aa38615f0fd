//! What the records add up to.

pub mod ledger;
pub mod schedule;
mod spread;
pub mod tally;
pub mod topology;
pub mod world;

use self::ledger::Ledger;
use self::topology::Topology;
use self::world::World;

#[derive(Default)]
pub struct State {
    pub world: World,
    pub topology: Topology,
    pub ledger: Ledger,
}
