//! The guards, one row each, in the order in which they are asked.

use salve_proto::Guard;
use salve_proto::wire::Class;

use super::proposal::{Passed, Proposal};
use super::{
    approval, budget, cool_down, database, futile, in_flight, paused, rate, short_circuit, stale_view,
};
use crate::model::{FIND_THE_SILENCE, Step};

pub struct Row {
    pub guard: Guard,
    pub(super) binds: fn(&Step) -> bool,
    pub(super) ask: fn(&Proposal) -> Passed,
    /// A hold gets a Kubernetes Event on its target. The others hold whole pools, which have their own.
    pub is_announced: bool,
    /// The end of any repair may lift its hold.
    pub waits_on_repairs: bool,
    /// It only makes a queue, so moving between two such guards is no news.
    pub paces: bool,
    /// What a person should do about its hold. `{decision}` and `{incident}` stand for those ids.
    pub advice: &'static str,
}

const fn row(guard: Guard, ask: fn(&Proposal) -> Passed, advice: &'static str) -> Row {
    Row {
        guard,
        binds: Step::is_disruptive,
        ask,
        is_announced: false,
        waits_on_repairs: false,
        paces: false,
        advice,
    }
}

const ENDS_BY_ITSELF: &str = "Nothing. The hold ends by itself.";

pub(super) const GUARDS: &[Row] = &[
    Row {
        binds: |step| step.class() != Class::Protective,
        is_announced: true,
        ..row(
            Guard::Paused,
            paused::ask,
            "Lift the pause, annotation or freeze that the decision names; `salve status` lists pauses.",
        )
    },
    Row { binds: |_| true, ..row(Guard::StaleView, stale_view::ask, FIND_THE_SILENCE) },
    row(
        Guard::ShortCircuit,
        short_circuit::ask,
        "Look for the shared cause. Repairs go on once enough targets are healthy.",
    ),
    row(Guard::CoolDown, cool_down::ask, ENDS_BY_ITSELF),
    Row {
        is_announced: true,
        ..row(
            Guard::Futile,
            futile::ask,
            "Find out why repairs did not help. To try again now: `salve reset {incident} --reason ...`",
        )
    },
    Row {
        is_announced: true,
        waits_on_repairs: true,
        ..row(
            Guard::Database,
            database::ask,
            "Restore the database's other members. The step is taken once it can stand it.",
        )
    },
    Row {
        is_announced: true,
        waits_on_repairs: true,
        ..row(
            Guard::Budget,
            budget::ask,
            "Restore what is unavailable under that budget, or raise its limit.",
        )
    },
    Row {
        waits_on_repairs: true,
        paces: true,
        ..row(
            Guard::InFlight,
            in_flight::ask,
            "Wait for the repairs under way. `salve status` lists them, and releasing one that is stuck frees its slot.",
        )
    },
    Row { binds: |_| true, paces: true, ..row(Guard::Rate, rate::ask, ENDS_BY_ITSELF) },
    Row {
        binds: |step| step.is_disruptive() || step.needs_approval,
        is_announced: true,
        ..row(
            Guard::Approval,
            approval::ask,
            "`salve approve {decision} --reason ...`, or `salve deny {decision} --reason ...`",
        )
    },
];

pub fn row_of(guard: Guard) -> Option<&'static Row> {
    GUARDS.iter().find(|row| row.guard == guard)
}

/// The guards, in the order in which a step meets them.
pub fn order() -> impl Iterator<Item = Guard> {
    GUARDS.iter().map(|row| row.guard)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_guard_has_one_row() {
        let mut listed = Vec::from_iter(order());
        listed.sort();
        assert_eq!(listed, Guard::ALL);
    }
}
