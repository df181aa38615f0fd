//! How long one command works on a step that takes a while.

use std::time::Duration;

use salve_proto::Timestamp;
use tokio::time::Instant;

use super::host::Host;
use crate::context::Stop;

/// The planner then decides again, with every guard.
const ROUNDS_FOR: Duration = Duration::from_secs(60);
const BETWEEN_ROUNDS: Duration = Duration::from_secs(2);

pub(super) struct Rounds {
    end: Instant,
    pause: Duration,
}

/// What is left of the step's timeout.
pub(super) fn time_left(host: &Host<'_>) -> Option<Duration> {
    let millis = host.effect.until?.millis().saturating_sub(Timestamp::now().millis());
    Some(Duration::from_millis(millis.try_into().unwrap_or(0)))
}

impl Rounds {
    pub fn begin(host: &Host<'_>) -> Self {
        Self::every(BETWEEN_ROUNDS, host)
    }

    pub fn every(pause: Duration, host: &Host<'_>) -> Self {
        Self { end: Instant::now() + time_left(host).map_or(ROUNDS_FOR, |left| left.min(ROUNDS_FOR)), pause }
    }

    pub fn left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    /// Waits, and reads the host again. When the time is up, the command is `Unfinished` for the reason given.
    pub async fn next<'h>(&self, host: &Host<'h>, unfinished: String) -> Result<Host<'h>, Stop> {
        tokio::time::sleep(self.pause.min(self.left())).await;
        if self.left().is_zero() {
            return Err(Stop::Unfinished(unfinished));
        }
        if let Some(pause) = host.cx.cluster.brake().await {
            return Err(Stop::Refused(pause));
        }
        host.cx.check()?;
        Ok(Host::read(host.cx, host.effect).await?)
    }
}
