//! How repairs ended: by action, and over time.

use std::collections::BTreeMap;

use salve_proto::wire::{Action, Ending};
use salve_proto::{Span, Timestamp};

use super::figures::{ActionEndings, Endings, Interval, Repairs};

const INTERVALS_MAX: u64 = 48;
const STEP_MINUTES: [u64; 9] = [1, 5, 15, 60, 180, 360, 720, 1440, 7 * 1440];

pub struct RepairCounts {
    all: Endings,
    by_action: BTreeMap<Action, Endings>,
    timeline: Vec<Interval>,
}

impl Endings {
    pub(super) fn count(&mut self, ending: Ending) {
        match ending {
            Ending::Helped | Ending::Maintained => self.succeeded += 1,
            Ending::Failed => self.failed += 1,
            Ending::Unproved => self.unproved += 1,
            Ending::Abandoned | Ending::GaveWay => self.abandoned += 1,
        }
    }
}

impl RepairCounts {
    pub fn new(from: Timestamp, to: Timestamp) -> Self {
        let least = (to - from).millis().div_ceil(INTERVALS_MAX);
        let mut steps = STEP_MINUTES.into_iter().map(|minutes| Span::minutes(minutes).millis());
        let step = steps.find(|step| *step >= least).unwrap_or(least);
        let first = from - Span::from_millis(from.millis().rem_euclid(step as i64) as u64);
        let interval =
            |index| Interval { from: first + Span::from_millis(step) * index, endings: Endings::default() };
        let timeline = (0..=(to - first).millis() / step).map(interval).collect();
        Self { all: Endings::default(), by_action: BTreeMap::new(), timeline }
    }

    pub fn count(&mut self, now: Timestamp, action: Action, ending: Ending) {
        // A clock that was set back can put a record outside of the period's bounds.
        let index = self.timeline.partition_point(|interval| interval.from <= now).saturating_sub(1);
        self.timeline[index].endings.count(ending);
        self.by_action.entry(action).or_default().count(ending);
        self.all.count(ending);
    }

    pub fn finish(self, under_way: u64) -> (Repairs, Vec<Interval>) {
        let listed = |(action, endings): (Action, _)| ActionEndings { action: action.as_str(), endings };
        let by_action = self.by_action.into_iter().map(listed).collect();
        (Repairs { endings: self.all, under_way, by_action }, self.timeline)
    }
}
