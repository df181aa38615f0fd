//! The spread of any number of durations.

use std::collections::BTreeMap;

use salve_proto::Span;

use super::figures::{Bucket, Durations};

/// In seconds. The metric has the same.
pub const BOUNDS: [u64; 11] = [30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 86_400];

#[derive(Default)]
pub struct Spread {
    /// The count and the shortest of those whose seconds share three digits: at most 900 for each power of ten.
    counts: BTreeMap<u64, (u64, u64)>,
    buckets: [u64; BOUNDS.len() + 1],
    max: Option<u64>,
}

impl Spread {
    pub fn add(&mut self, span: Span) {
        let seconds = span.millis() / 1000;
        let unit = 10u64.pow(seconds.max(1).ilog10().saturating_sub(2));
        let (count, shortest) = self.counts.entry(seconds / unit * unit).or_insert((0, seconds));
        (*count, *shortest) = (*count + 1, seconds.min(*shortest));
        self.buckets[BOUNDS.partition_point(|bound| *bound < seconds)] += 1;
        self.max = self.max.max(Some(seconds));
    }

    pub fn finish(self) -> Durations {
        let count: u64 = self.buckets.iter().sum();
        let percentile = |percent: u64| {
            let mut left = (count * percent).div_ceil(100);
            self.counts.values().find_map(|(count, seconds)| {
                left = left.saturating_sub(*count);
                (left == 0).then_some(*seconds)
            })
        };
        let bucket = |(index, count)| Bucket { up_to_seconds: BOUNDS.get(index).copied(), count };
        Durations {
            count,
            median_seconds: percentile(50),
            p90_seconds: percentile(90),
            max_seconds: self.max,
            buckets: self.buckets.into_iter().enumerate().map(bucket).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hundred_thousand_durations_keep_their_percentiles_in_little_room() {
        let mut spread = Spread::default();
        for seconds in 1..=100_000 {
            spread.add(Span::seconds(seconds));
        }
        assert!(spread.counts.len() < 3000);
        let found = spread.finish();
        assert_eq!(
            [found.median_seconds, found.p90_seconds, found.max_seconds],
            [50_000, 90_000, 100_000].map(Some)
        );
        assert_eq!([0, 1, 11].map(|index| found.buckets[index].count), [30, 30, 13_600]);
        assert_eq!(Spread::default().finish().median_seconds, None);
    }

    #[test]
    fn the_median_of_one_duration_is_that_duration() {
        let mut spread = Spread::default();
        spread.add(Span::seconds(3735));
        assert_eq!(spread.finish().median_seconds, Some(3735));
    }
}
