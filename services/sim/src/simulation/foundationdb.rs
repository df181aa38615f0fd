//! The seeds whose fleet is one FoundationDB database.

use std::ops::Range;

use salve_proto::Span;

use super::scenario::{Dice, Disturbance, Scenario};
use crate::fleet::foundation::{Deception, Driver};
use crate::fleet::host::{EndedBy, Malfunction};
use crate::fleet::policies::{Ladder, PolicyLimits};
use crate::fleet::{Fault, Layout};

/// It is on local disks, loses hosts, and has a status that hides it.
pub const LOCAL_DISKS: Range<u64> = 1_000_000..2_000_000;
/// Its knobs change while processes and hosts fail. Two in three have the direct driver.
pub const BOUNCES: Range<u64> = 2_000_000..3_000_000;

impl Scenario {
    pub(super) fn on_local_disks(seed: u64, mut dice: Dice) -> Self {
        let terms = PolicyLimits { ladder: Ladder::Replace, max_unhealthy_percent: 100, in_flight: 2 };
        let layout = Layout { terms, ..dice.database_alone(Driver::Operator) };
        let faults = dice.hidden_losses(&layout).into_iter();
        Self::of_one_cluster(
            seed,
            layout,
            faults.map(|(second, it)| (second, Disturbance::Fleet(it))).collect(),
            dice,
        )
    }

    pub(super) fn with_bounces(seed: u64, mut dice: Dice) -> Self {
        let driver = dice.pick([Driver::Direct, Driver::Direct, Driver::Operator]);
        let layout = Layout { health_check: false, ..dice.database_alone(driver) };
        let mut disturbances = Vec::new();
        for _ in 0..dice.pick([1, 1, 2]) {
            disturbances.push(Disturbance::Fleet(Fault::ChangeKnob { deployed: !dice.one_in(4) }));
        }
        for _ in 0..dice.pick([0, 1, 1, 2]) {
            disturbances.push(Disturbance::Fleet(Fault::BreakProcess(dice.below(8))));
        }
        for _ in 0..dice.pick([0, 1, 2]) {
            let (seat, malfunction, ended_by) =
                (dice.below(layout.workers), dice.malfunction(), dice.ended_by());
            disturbances.push(Disturbance::Fleet(Fault::Worker { seat, malfunction, ended_by }));
        }
        for _ in 0..dice.pick([0, 1, 3]) {
            disturbances.push(Disturbance::Salve(dice.trouble()));
        }
        let timed = disturbances.into_iter().map(|it| (dice.0.u64(..600), it)).collect();
        Self::of_one_cluster(seed, layout, timed, dice)
    }
}

impl Dice {
    fn database_alone(&mut self, driver: Driver) -> Layout {
        Layout {
            reuses_names: false,
            control_plane: false,
            budget: None,
            web_pods: 0,
            mongodb: None,
            foundationdb: Some(driver),
            ..self.layout(0)
        }
    }

    /// Each with its second. Hosts fail close together, so that there is no time to copy their data.
    fn hidden_losses(&mut self, layout: &Layout) -> Vec<(u64, Fault)> {
        let mut faults = vec![(0, Fault::UseLocalDisks { status_lag: Span::seconds(self.pick([30, 90])) })];
        let first = self.below(layout.workers);
        for seat in (first..first + self.pick([1, 2, 2])).map(|seat| seat % layout.workers) {
            let malfunction =
                self.pick([Malfunction::PoweredOff, Malfunction::PoweredOff, Malfunction::Deadlock]);
            faults.push((
                self.0.u64(120..140),
                Fault::Worker { seat, malfunction, ended_by: EndedBy::Replacement },
            ));
        }
        let mut deceptions: Vec<_> =
            (0..self.below(3)).map(|_| (self.0.u64(140..600), Deception::RestartDistributor)).collect();
        let end = self.0.u64(200..600);
        match self.below(4) {
            0 => deceptions
                .extend([(60, Deception::IgnoreFailures(true)), (end, Deception::IgnoreFailures(false))]),
            1 => deceptions
                .extend([(60, Deception::Maintenance(Some(first))), (end, Deception::Maintenance(None))]),
            _ => {}
        }
        faults.extend(deceptions.into_iter().map(|(second, it)| (second, Fault::DeceiveFoundationdb(it))));
        faults
    }
}
