//! Holds the watcher's clock and its watches against what the API server says of itself.

use salve_adapters::api::Pulse;
use salve_proto::{Span, Timestamp};

/// The cluster's clocks date its faults, so a timeout is wrong by as much as they differ from the planner's.
const SKEW_MAX: Span = Span::seconds(30);

#[derive(Default)]
pub(crate) struct Witness {
    revision: Option<i64>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Doubt {
    /// A sentence.
    Clock(String),
    /// A watch from a revision that is yet to come stays open, and tells of nothing.
    Restored,
}

impl Witness {
    /// The server was asked at `asked`, and answered within `took`.
    pub fn hear(&mut self, pulse: Pulse, asked: Timestamp, took: Span) -> Option<Doubt> {
        let before = std::mem::replace(&mut self.revision, pulse.revision);
        if pulse.revision.zip(before).is_some_and(|(now, before)| now < before) {
            return Some(Doubt::Restored);
        }
        let (ahead, behind) = (asked - pulse.time?, pulse.time? - (asked + took));
        let side = if ahead > behind { "ahead of" } else { "behind" };
        let skew = ahead.max(behind);
        (skew > SKEW_MAX).then(|| {
            Doubt::Clock(format!(
                "The clock of its watcher is {skew} {side} that of its API server: set the one that is wrong."
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Timestamp = Timestamp::from_seconds(1_800_000_000);

    #[test]
    fn a_slow_answer_is_no_skew_and_a_wrong_clock_is_named() {
        let hear = |time, took| {
            Witness::default().hear(Pulse { time: Some(time), revision: None }, NOW, Span::seconds(took))
        };
        assert_eq!(hear(NOW + Span::seconds(45), 19), None);
        assert!(
            matches!(hear(NOW + Span::hours(1), 0), Some(Doubt::Clock(why)) if why.contains("1h behind"))
        );
        assert!(
            matches!(hear(NOW - Span::hours(1), 0), Some(Doubt::Clock(why)) if why.contains("1h ahead of"))
        );
    }

    #[test]
    fn a_revision_that_falls_is_a_restore() {
        let mut witness = Witness::default();
        let heard = [7, 7, 9, 8]
            .map(|revision| witness.hear(Pulse { time: None, revision: Some(revision) }, NOW, Span::ZERO));
        assert_eq!(heard, [None, None, None, Some(Doubt::Restored)]);
    }
}
