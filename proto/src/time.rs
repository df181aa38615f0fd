//! Instants and lengths of time, in milliseconds. Arithmetic saturates, because times come from outside.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroI64;
use std::ops::{Add, Mul, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// An instant, written in JSON as RFC 3339.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
// Counted from just before the earliest, so that an optional one takes no more room.
pub struct Timestamp(NonZeroI64);

impl Default for Timestamp {
    fn default() -> Self {
        Self::from_millis(0)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not an RFC 3339 time such as 2026-03-01T10:05:00Z")]
pub struct InvalidTime(String);

impl Timestamp {
    /// Every value between these has an RFC 3339 form: the years 0001 to 9999.
    const RANGE_MILLIS: (i64, i64) = (-62_135_596_800_000, 253_402_128_000_000);

    pub const fn from_millis(millis: i64) -> Self {
        let (first, last) = Self::RANGE_MILLIS;
        let millis = if millis < first {
            first
        } else if millis > last {
            last
        } else {
            millis
        };
        Self(NonZeroI64::new(millis - first + 1).expect("it is at least one"))
    }

    pub const fn from_seconds(seconds: i64) -> Self {
        Self::from_millis(seconds.saturating_mul(1000))
    }

    /// Milliseconds since 1970.
    pub const fn millis(self) -> i64 {
        self.0.get() - 1 + Self::RANGE_MILLIS.0
    }

    #[doc(hidden)]
    pub fn now() -> Self {
        let since_1970 = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self::default() + Span::from(since_1970)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", jiff::Timestamp::from_millisecond(self.millis()).map_err(|_| fmt::Error)?)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Timestamp {
    type Err = InvalidTime;

    fn from_str(text: &str) -> Result<Self, InvalidTime> {
        let time: jiff::Timestamp = text.parse().map_err(|_| InvalidTime(text.to_owned()))?;
        Ok(Self::from_millis(time.as_millisecond()))
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_i64(self.millis()) }
    }
}

/// By this name, the codec can tell an instant from any other number.
#[derive(Deserialize)]
struct StoredInstant(i64);

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
        } else {
            StoredInstant::deserialize(from).map(|StoredInstant(millis)| Self::from_millis(millis))
        }
    }
}

impl JsonSchema for Timestamp {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Timestamp".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "format": "date-time"})
    }
}

/// A length of time. It is never negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span(u64);

impl Span {
    pub const ZERO: Self = Self(0);
    pub const FOREVER: Self = Self(u64::MAX);

    pub const fn from_millis(millis: u64) -> Self {
        Self(millis)
    }

    pub const fn seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(1000))
    }

    pub const fn minutes(minutes: u64) -> Self {
        Self(minutes.saturating_mul(60_000))
    }

    pub const fn hours(hours: u64) -> Self {
        Self(hours.saturating_mul(3_600_000))
    }

    pub const fn millis(self) -> u64 {
        self.0
    }

    /// Whole seconds, as a decision's numbers hold them.
    pub const fn as_seconds(self) -> i64 {
        (self.0 / 1000) as i64
    }
}

/// As Go and kubectl write it, without the parts that are zero: `1h30m`, `45s`, `250ms`.
impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0 / 1000;
        match (seconds, self.0) {
            (_, 0) => f.write_str("0s"),
            (0, millis) => write!(f, "{millis}ms"),
            _ => [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')]
                .into_iter()
                .filter(|(count, _)| *count > 0)
                .try_for_each(|(count, unit)| write!(f, "{count}{unit}")),
        }
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

impl From<Span> for Duration {
    fn from(span: Span) -> Self {
        Self::from_millis(span.0)
    }
}

impl Add<Span> for Timestamp {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self::from_millis(self.millis().saturating_add_unsigned(span.0))
    }
}

impl Sub<Span> for Timestamp {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self::from_millis(self.millis().saturating_sub_unsigned(span.0))
    }
}

/// Zero when `earlier` is in fact later.
impl Sub for Timestamp {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span(self.millis().saturating_sub(earlier.millis()).try_into().unwrap_or(0))
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<u64> for Span {
    type Output = Self;

    fn mul(self, factor: u64) -> Self {
        Self(self.0.saturating_mul(factor))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_is_printed_in_utc() {
        let time: Timestamp = "2026-03-01T11:05:00+01:00".parse().unwrap();
        assert_eq!(time.to_string(), "2026-03-01T10:05:00Z");
        assert!("yesterday".parse::<Timestamp>().is_err());
    }

    #[test]
    fn the_ends_of_time_survive_json() {
        for end in [Timestamp::default() + Span::FOREVER, Timestamp::default() - Span::FOREVER] {
            let json = serde_json::to_string(&end).unwrap();
            assert_eq!(serde_json::from_str::<Timestamp>(&json).unwrap(), end);
        }
    }

    #[test]
    fn a_span_leaves_out_its_zero_parts() {
        let spans = [Span::ZERO, Span::from_millis(250), Span::seconds(300), Span::seconds(3601)];
        assert_eq!(spans.map(|span| span.to_string()), ["0s", "250ms", "5m", "1h1s"]);
    }
}
