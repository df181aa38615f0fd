//! Parsers for the values of flags.

use std::fmt::Display;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use jiff::SpanRelativeTo;
use reqwest::Url;
use salve_proto::wire::Action;
use salve_proto::{Span, Timestamp};

/// `90s`, `1h30m` or `30d`.
pub fn duration(text: &str) -> Result<Duration, String> {
    let span = text.parse::<jiff::Span>().ok();
    let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    let positive =
        signed.and_then(|signed| Duration::try_from(signed).ok()).filter(|length| !length.is_zero());
    positive.ok_or_else(|| "expected a length of time such as 90s, 1h30m or 30d".into())
}

/// RFC 3339, or how long ago.
pub fn time(text: &str) -> Result<Timestamp, String> {
    text.parse().or_else(|_| duration(text).map(|ago| Timestamp::now() - Span::from(ago))).map_err(|_| {
        "expected an RFC 3339 time such as 2026-03-01T10:05:00Z, or how long ago, such as 2h".into()
    })
}

/// Bytes, or a number of `MB`, `GiB`, `Gi` and the like. What 64 bits cannot hold becomes the most that they can.
pub fn size(text: &str) -> Result<u64, String> {
    let bytes = text.replace(char::is_whitespace, " ").parse::<bytesize::ByteSize>().ok().map(|size| size.0);
    bytes.filter(|bytes| *bytes > 0).ok_or_else(|| "expected a size such as 500MiB or 10GiB".into())
}

/// `IP:PORT`, `localhost:PORT`, or `:PORT` for every interface, as Go programs take it.
pub fn address(text: &str) -> Result<SocketAddr, String> {
    let spelt_out = match text.split_once(':') {
        Some(("localhost", port)) => format!("127.0.0.1:{port}"),
        Some(("", port)) => format!("0.0.0.0:{port}"),
        _ => text.to_owned(),
    };
    spelt_out.parse().map_err(|_| "expected an address and a port, such as 127.0.0.1:7258".into())
}

/// The address of an HTTP server. Its path ends in a slash, so that routes can be joined to it.
pub fn base_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("expected a URL that starts with http:// or https://")?;
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(url)
}

/// One of a public enum's names, which help and completions then list.
pub fn one_of<T>(all: &[T]) -> impl TypedValueParser<Value = T> + use<T>
where
    T: Display + FromStr<Err = String> + Clone + Send + Sync + 'static,
{
    // clap keeps names for the life of the process.
    let names = all.iter().map(|value| &*value.to_string().leak());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<T>())
}

/// An action in either spelling, by the name that decisions give it.
pub fn action() -> impl TypedValueParser<Value = String> {
    let spellings = Action::ALL.iter().map(|action| {
        let steps = Action::STEP_NAMES.into_iter().filter(|(_, meant)| meant == action);
        PossibleValue::new(action.as_str()).aliases(steps.map(|(name, _)| name))
    });
    PossibleValuesParser::new(spellings)
        .map(|typed| Action::spelt(&typed).map_or(typed, |action| action.to_string()))
}

/// A cluster's or a fleet's name, which becomes part of NATS subjects.
pub fn name(text: &str) -> Result<String, String> {
    if salve_bus::cluster_name(text) == text {
        Ok(text.to_owned())
    } else {
        Err("a name has 1 to 63 letters, digits, hyphens and underscores".into())
    }
}

pub fn reason(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Err("the journal needs a reason".into()) } else { Ok(text.to_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_need_a_unit_and_a_length() {
        assert_eq!(duration("1h30m"), Ok(Duration::from_secs(5400)));
        assert_eq!(duration("30d"), Ok(Duration::from_secs(30 * 86_400)));
        for bad in ["", "15", "0s", "-5m", "1 month", "soon"] {
            assert!(duration(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn sizes_are_decimal_or_binary() {
        let sizes = ["4096", "2kB", "3Mi", "10GiB", "1 TB"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [4096, 2000, 3 << 20, 10 << 30, 1_000_000_000_000]);
        for (prefix, power) in ["k", "m", "g", "t"].into_iter().zip(1..) {
            for (ending, base) in [("", 1000u64), ("b", 1000), ("i", 1024), ("ib", 1024)] {
                let text = format!("9999999\u{a0}{prefix}{ending}\n");
                assert_eq!(size(&text), Ok(9_999_999 * base.pow(power)), "{text}");
                assert_eq!(size(&text.to_uppercase()), size(&text));
            }
        }
        let edges = ["9007199254740993b", "007 ", "1.5GiB", "99999999999TiB"].map(|text| size(text).unwrap());
        assert_eq!(edges, [(1 << 53) + 1, 7, 3 << 29, u64::MAX]);
        for bad in ["", "GiB", "0", "5i", "10 gigs", "-1"] {
            assert!(size(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_time_is_absolute_or_ago() {
        assert_eq!(time("1970-01-01T00:00:01Z"), Ok(Timestamp::from_seconds(1)));
        assert!(Timestamp::now() - time("2h").unwrap() > Span::minutes(119));
        assert!(time("2026-03-01").is_err());
    }

    #[test]
    fn a_base_url_keeps_its_path() {
        let joined = base_url("https://hub.example/salve").unwrap().join("api/v1/status").unwrap();
        assert_eq!(joined.as_str(), "https://hub.example/salve/api/v1/status");
        assert!(base_url("localhost:7258").is_err());
    }
}
