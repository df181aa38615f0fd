//! Durations, percentages and times: what is read must print back as the same value.

use salve_proto::Timestamp;
use salve_proto::kinds::{GoDuration, IntOrPercent};

pub fn check(text: &str) {
    if let Ok(duration) = text.parse::<GoDuration>() {
        assert_eq!(String::from(duration).parse(), Ok(duration));
    }
    if let Ok(IntOrPercent::Percent(share)) = text.parse() {
        assert!(share <= 100);
    }
    if let Ok(time) = text.parse::<Timestamp>() {
        assert_eq!(time.to_string().parse().ok(), Some(time));
    }
}
