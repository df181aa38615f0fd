//! Durations as Go and Kubernetes write them.

use std::borrow::Cow;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::Span;

const NANOS_PER_UNIT: [(&str, u128); 8] = [
    ("ns", 1),
    ("us", 1_000),
    ("µs", 1_000),
    ("μs", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

/// A length of time such as `90s`, `1.5h` or `2h45m`, kept to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct GoDuration(Span);

impl GoDuration {
    #[doc(hidden)]
    pub const fn span(self) -> Span {
        self.0
    }
}

impl From<GoDuration> for Span {
    fn from(duration: GoDuration) -> Self {
        duration.0
    }
}

impl FromStr for GoDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let trimmed = text.trim();
        let nanos = nanos(trimmed.strip_prefix('+').unwrap_or(trimmed)).ok_or_else(|| {
            format!(
                "{text:?} is not a duration such as 300s or 1h30m (units: ms, s, m, h; at most 290 years)"
            )
        })?;
        // Rounding up keeps a tiny timeout from reading as zero, which turns some checks off.
        Ok(Self(Span::from_millis(nanos.div_ceil(1_000_000))))
    }
}

fn nanos(mut rest: &str) -> Option<u64> {
    if rest == "0" {
        return Some(0);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let (_, scale) = NANOS_PER_UNIT.iter().find(|(name, _)| *name == unit)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') {
            return None;
        }
        let fraction = &fraction[..fraction.len().min(15)];
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        total = total.checked_add(digits.checked_mul(*scale)? / 10_u128.pow(fraction.len() as u32))?;
        if tail.is_empty() {
            return u64::try_from(total).ok().filter(|total| *total <= NANOS_MAX);
        }
        rest = tail;
    }
}

/// Go's limit, less what rounding up could add.
const NANOS_MAX: u64 = i64::MAX as u64 / 1_000_000 * 1_000_000;

impl TryFrom<String> for GoDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<GoDuration> for String {
    fn from(GoDuration(span): GoDuration) -> Self {
        if span.millis() % 1000 == 0 { span.to_string() } else { format!("{}ms", span.millis()) }
    }
}

impl JsonSchema for GoDuration {
    fn schema_name() -> Cow<'static, str> {
        "GoDuration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "string", "pattern": r"^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$"})
    }
}

#[cfg(test)]
mod tests {
    use super::GoDuration;

    fn millis(text: &str) -> Option<u64> {
        text.parse::<GoDuration>().ok().map(|duration| duration.span().millis())
    }

    #[test]
    fn every_form_that_go_reads_is_read() {
        let forms = [("0", 0), ("0s", 0), ("300s", 300_000), ("2h45m", 9_900_000), ("1.5h", 5_400_000)];
        for (text, expected) in
            forms.into_iter().chain([(".5s", 500), ("+1.s", 1000), ("1500µs", 2), ("1ns", 1)])
        {
            assert_eq!(millis(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "300", "5 m", "-1s", "1d", "s", ".s", "1.2.3s", "1m30", "5M", "9999999h"] {
            assert_eq!(millis(text), None, "{text}");
        }
    }
}
