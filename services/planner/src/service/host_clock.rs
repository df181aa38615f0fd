//! The host's two clocks, behind a [`Timekeeper`].

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use salve_proto::Timestamp;
use salve_proto::wire::EventBatch;

use crate::timekeeper::{HostTime, Timekeeper};

pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

pub(super) struct HostClock {
    wall: Clock,
    started: Instant,
    keeper: Mutex<Timekeeper>,
}

impl HostClock {
    pub fn new(wall: Clock) -> Self {
        let keeper = Timekeeper::new(HostTime { wall: wall(), elapsed: Default::default() });
        Self { wall, started: Instant::now(), keeper: Mutex::new(keeper) }
    }

    pub fn now(&self) -> Timestamp {
        self.keeper().now(self.read())
    }

    pub fn hear(&self, batch: &EventBatch) -> Option<Timestamp> {
        self.keeper().hear(batch, self.read())
    }

    fn read(&self) -> HostTime {
        HostTime { wall: (self.wall)(), elapsed: self.started.elapsed().into() }
    }

    fn keeper(&self) -> MutexGuard<'_, Timekeeper> {
        self.keeper.lock().expect("keeping time does not panic")
    }
}
