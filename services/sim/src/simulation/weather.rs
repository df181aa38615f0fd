//! The random disturbances of one run, and the queues that suffer them.

use fastrand::Rng;
use salve_proto::{Span, Timestamp};

use super::scenario::{Noise, SKEW_MAX};

const LATE_MAX: u64 = 45;
/// A message whose acknowledgement was lost comes again after this long.
pub const ACK_WAIT: Span = Span::seconds(8);

pub struct Weather {
    rng: Rng,
    pub noise: Noise,
    pub chances_to_crash: u32,
}

/// How far a clock is ahead, in seconds.
#[derive(Clone, Copy, Default)]
pub struct Skew(i64);

/// A clock that is wrong for a while.
#[derive(Clone, Copy, Default)]
pub struct Jump {
    pub seconds: i64,
    pub until: Timestamp,
}

impl Jump {
    pub fn apply(self, clock: Timestamp, now: Timestamp) -> Timestamp {
        if now < self.until { Skew(self.seconds).at(clock) } else { clock }
    }
}

impl Weather {
    pub fn new(seed: u64, noise: Noise) -> Self {
        Self { rng: Rng::with_seed(!seed), noise, chances_to_crash: 0 }
    }

    pub fn chance(&mut self, per_thousand: u32) -> bool {
        per_thousand > 0 && self.rng.u32(..1000) < per_thousand
    }

    pub fn loses(&mut self) -> bool {
        self.chance(self.noise.lost)
    }

    pub fn crashes_planner(&mut self) -> bool {
        self.chances_to_crash += 1;
        self.noise.crash_at == Some(self.chances_to_crash) || self.chance(self.noise.crashes)
    }

    /// Effects are far rarer than journal writes.
    pub fn crashes_executor(&mut self) -> bool {
        self.chance(self.noise.crashes * 6)
    }

    pub fn skew(&mut self) -> Skew {
        Skew(if self.noise.skewed { self.rng.i64(-SKEW_MAX..=SKEW_MAX) } else { 0 })
    }

    fn lateness(&mut self) -> Span {
        Span::seconds(self.rng.u64(1..=LATE_MAX))
    }
}

impl Skew {
    pub fn at(self, now: Timestamp) -> Timestamp {
        Timestamp::from_millis(now.millis() + self.0 * 1000)
    }
}

pub struct Queue<T>(Vec<(Timestamp, T)>);

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Queue<T> {
    /// A late message is overtaken by those that follow it.
    pub fn send(&mut self, message: T, now: Timestamp, weather: &mut Weather) {
        if weather.chance(weather.noise.duplicated) {
            self.hold(message.clone(), now + weather.lateness());
        }
        let delay = if weather.chance(weather.noise.late) { weather.lateness() } else { Span::ZERO };
        self.hold(message, now + delay);
    }

    pub fn hold(&mut self, message: T, until: Timestamp) {
        self.0.push((until, message));
    }

    pub fn take_due(&mut self, now: Timestamp) -> Vec<T> {
        self.0.extract_if(.., |(due, _)| *due <= now).map(|(_, message)| message).collect()
    }
}
