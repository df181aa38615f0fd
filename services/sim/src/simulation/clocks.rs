//! One clock at a time jumps by an hour or a year, in the midst of another seed's faults.

use std::ops::Range;

use salve_proto::Span;

use super::scenario::{Dice, Disturbance, Scenario, Scheduled, ServiceFault};

pub const CLOCK_JUMPS: Range<u64> = 4_500_000..5_000_000;
const HOUR: i64 = 3600;

impl Scenario {
    pub(super) fn with_clock_jumps(seed: u64, mut dice: Dice) -> Self {
        let mut scenario = Self { seed, has_one_outcome: false, ..Self::of(seed - CLOCK_JUMPS.start) };
        for second in [dice.0.u64(20..200), dice.0.u64(420..600)] {
            let (seconds, lasts) =
                (dice.pick([HOUR, -HOUR, 8760 * HOUR, -8760 * HOUR]), Span::seconds(dice.0.u64(2..120)));
            let faults = match dice.below(3) {
                0 => vec![ServiceFault::WatcherClock(seconds, lasts)],
                1 => vec![ServiceFault::PlannerClock(seconds, lasts)],
                _ => vec![ServiceFault::PlannerClock(seconds, lasts), ServiceFault::PlannerDown(Span::ZERO)],
            };
            scenario.script.extend(faults.into_iter().map(|fault| Scheduled {
                second,
                cluster: 0,
                disturbance: Disturbance::Salve(fault),
            }));
        }
        scenario.script.sort_by_key(|scheduled| scheduled.second);
        scenario
    }
}
