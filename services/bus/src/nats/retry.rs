//! Backs off between attempts, and speaks up only about trouble that lasts.

use std::fmt::Display;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Jitter lengthens a pause to at most twice this, so that a fleet does not come back in step.
const PAUSE_MAX: Duration = Duration::from_millis(500);

pub(super) struct Retry {
    pauses: ExponentialBackoff,
    next_warning: Instant,
}

impl Retry {
    pub fn new() -> Self {
        let pauses =
            ExponentialBuilder::new().with_min_delay(Duration::from_millis(3)).with_max_delay(PAUSE_MAX);
        Self {
            pauses: pauses.with_jitter().without_max_times().build(),
            next_warning: Instant::now() + Duration::from_secs(2),
        }
    }

    pub fn wait(&mut self, trouble: impl Display) -> tokio::time::Sleep {
        if Instant::now() >= self.next_warning {
            tracing::warn!("{trouble}; trying again");
            self.next_warning = Instant::now() + Duration::from_secs(30);
        }
        tokio::time::sleep(self.pauses.next().unwrap_or(PAUSE_MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_to_a_second_at_most_and_differ_between_clients() {
        let [one, other] = [(); 2].map(|()| Retry::new().pauses.take(100).collect::<Vec<_>>());
        assert!(one[0] < Duration::from_millis(10));
        assert!(one[10..100].iter().all(|pause| (PAUSE_MAX..=2 * PAUSE_MAX).contains(pause)));
        assert_ne!(one, other);
    }
}
