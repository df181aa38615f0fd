//! Why a planner's writes to JetStream fail, for those who ask why nobody leads.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::BusError;

/// Two planners that claim the lease at once make one fail, and that is no trouble.
const LASTING: Duration = Duration::from_secs(2);
/// The limits of a server, an account and a stream.
const FULL: [&str; 3] = ["insufficient resources", "resource limits exceeded", "maximum bytes exceeded"];

pub(super) const NO_ROOM: &str = "NATS has no room in JetStream's store";

pub(super) fn is_lack_of_room(cause: &str) -> bool {
    FULL.iter().any(|words| cause.contains(words))
}

/// The latest failure, and when the first since a success came.
#[derive(Default)]
pub(super) struct Trouble(Mutex<Option<(String, Instant)>>);

impl Trouble {
    pub fn note<T>(&self, result: Result<T, BusError>) -> Result<T, BusError> {
        let mut failure = self.failure();
        let since = failure.as_ref().map_or(Instant::now(), |(_, since)| *since);
        *failure = result.as_ref().err().map(|error| (error.to_string(), since));
        result
    }

    pub fn clear(&self) {
        *self.failure() = None;
    }

    pub fn lasting(&self) -> Option<String> {
        let (cause, _) = self.failure().clone().filter(|(_, since)| since.elapsed() >= LASTING)?;
        Some(if is_lack_of_room(&cause) { format!("{NO_ROOM}: {cause}") } else { cause })
    }

    pub fn is_lack_of_room(&self) -> bool {
        self.failure().as_ref().is_some_and(|(cause, _)| is_lack_of_room(cause))
    }

    fn failure(&self) -> MutexGuard<'_, Option<(String, Instant)>> {
        self.0.lock().expect("noting a failure does not panic")
    }
}
