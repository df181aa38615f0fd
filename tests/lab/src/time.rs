//! Timestamps, and waiting for conditions.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

/// Long enough for a badly overloaded machine: only a failing test waits it out.
static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("SALVE_LAB_PATIENCE").map_or(Ok(120), |seconds| seconds.parse());
    Duration::from_secs(seconds.expect("SALVE_LAB_PATIENCE is a number of seconds"))
});
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(300);

/// Polls until `probe` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    match poll(*PATIENCE, probe) {
        Some(value) => value,
        None => panic!("gave up after {:?} waiting for: {what}", *PATIENCE),
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

pub(crate) fn poll<T>(patience: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let found = probe();
        if found.is_some() || start.elapsed() > patience {
            return found;
        }
        std::thread::sleep(pause + rest_after(began));
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// On a busy machine a poll is slow, and asking again at once would starve what it waits for.
pub(crate) fn rest_after(began: Instant) -> Duration {
    (began.elapsed() * 3).min(Duration::from_secs(2))
}

/// RFC 3339 in whole seconds, as Kubernetes stores times. A negative age lies in the future.
pub fn ago(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() - SignedDuration::from_secs(seconds))
}

pub fn now() -> String {
    ago(0)
}
