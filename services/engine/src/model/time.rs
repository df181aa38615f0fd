//! Deadlines.

use salve_proto::Timestamp;

/// The first of these times that is still to come.
pub fn soonest(now: Timestamp, times: impl IntoIterator<Item = Option<Timestamp>>) -> Option<Timestamp> {
    times.into_iter().flatten().filter(|time| *time > now).min()
}
