//! Token buckets. Each is two times: when it was last taken from, and when it will be full again.

use std::collections::BTreeMap;

use salve_proto::wire::{Rate, Subject};
use salve_proto::{Span, Timestamp};
use serde::{Deserialize, Serialize};

/// Begins the kind of each bucket that dry runs take from.
pub const DRY_RUN: &str = "DryRun";

#[derive(Default, Serialize, Deserialize)]
pub struct Tokens(BTreeMap<Subject, (Timestamp, Timestamp)>);

impl Tokens {
    pub fn left(&self, bucket: &Subject, rate: Rate, now: Timestamp) -> u32 {
        if rate.every == Span::ZERO {
            return rate.burst.max(1);
        }
        let missing = (self.full_at(bucket, rate, now) - now).millis().div_ceil(rate.every.millis());
        rate.burst.saturating_sub(missing.try_into().unwrap_or(u32::MAX))
    }

    /// When an empty bucket has a token again, if it ever does.
    pub fn next(&self, bucket: &Subject, rate: Rate, now: Timestamp) -> Option<Timestamp> {
        Some(self.full_at(bucket, rate, now) - rate.every * u64::from(rate.burst.checked_sub(1)?))
    }

    pub(crate) fn take(&mut self, bucket: &Subject, rate: Rate, now: Timestamp) {
        self.0.insert(bucket.clone(), (now, self.full_at(bucket, rate, now) + rate.every));
    }

    /// Returns a token that was taken at `taken`, less what the bucket may have regained of it since.
    pub(crate) fn give_back(&mut self, bucket: &Subject, rate: Rate, taken: Timestamp, now: Timestamp) {
        let full = self.full_at(bucket, rate, now) - (taken + rate.every - now);
        if let Some((_, full_at)) = self.0.get_mut(bucket) {
            *full_at = full;
        }
    }

    pub(crate) fn refill_dry_runs(&mut self) {
        self.0.retain(|bucket, _| !bucket.kind.starts_with(DRY_RUN));
    }

    /// A bucket is never less than empty, so a faster rate applies at once.
    fn full_at(&self, bucket: &Subject, rate: Rate, now: Timestamp) -> Timestamp {
        let refill = rate.every * u64::from(rate.burst);
        self.0.get(bucket).map_or(now, |&(taken, full)| now.max(full.min(taken + refill)))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use salve_proto::wire::Playbook;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_token_that_is_given_back_leaves_no_more_than_if_it_had_never_been_taken(
            burst in 1..6u32, every in 1..5000u64, gaps in prop::collection::vec(0..4000u64, 1..8),
        ) {
            let (rate, bucket) = (Rate { burst, every: Span::from_millis(every) }, Subject::new(Playbook::Fleet, "", "", "", ""));
            let (mut tokens, mut without, taken) = (Tokens::default(), Tokens::default(), Timestamp::from_seconds(1000));
            tokens.take(&bucket, rate, taken);
            let mut now = taken;
            for gap in gaps {
                now = now + Span::from_millis(gap);
                if tokens.left(&bucket, rate, now) > 0 {
                    tokens.take(&bucket, rate, now);
                    without.take(&bucket, rate, now);
                }
            }
            tokens.give_back(&bucket, rate, taken, now);
            prop_assert!(tokens.full_at(&bucket, rate, now) >= without.full_at(&bucket, rate, now));
        }

        #[test]
        fn no_window_holds_more_than_the_burst_and_its_refill(
            burst in 1..6u32, every in 1..5000u64, gaps in prop::collection::vec(0..4000u64, 1..80),
        ) {
            let (rate, bucket) = (Rate { burst, every: Span::from_millis(every) }, Subject::new(Playbook::Fleet, "", "", "", ""));
            let (mut tokens, mut now, mut taken) = (Tokens::default(), Timestamp::default(), Vec::new());
            for gap in gaps {
                now = now + Span::from_millis(gap);
                if tokens.left(&bucket, rate, now) > 0 {
                    tokens.take(&bucket, rate, now);
                    taken.push(now);
                } else {
                    let next = tokens.next(&bucket, rate, now).unwrap();
                    prop_assert_eq!(tokens.left(&bucket, rate, next - Span::from_millis(1)), 0);
                    prop_assert_eq!(tokens.left(&bucket, rate, next), 1);
                }
            }
            for (first, start) in taken.iter().enumerate() {
                for (later, end) in taken[first..].iter().enumerate() {
                    prop_assert!((later as u64) < u64::from(burst) + (*end - *start).millis() / every);
                }
            }
        }
    }
}
