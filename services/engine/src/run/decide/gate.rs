//! The decision that answers a question to the gate.

use salve_proto::wire::Ruling;
use salve_proto::wire::gate::{Disruption, Purpose};
use salve_proto::{Name, Timestamp, Verdict};

use crate::run::engine::Engine;
use crate::run::gate::{Judgement, Outcome};

/// `base` has the question as its message.
pub(super) fn answer(engine: &Engine, disruption: &Disruption, base: Ruling, now: Timestamp) -> Ruling {
    let Judgement { checks, outcome } = engine.judge(disruption, now);
    let action = if matches!(disruption.purpose, Purpose::Evict { .. }) { "evict" } else { "reserve" };
    let (asked, dry_run) = (base.message.clone(), engine.only_observes(disruption));
    let base = Ruling {
        action: Some(Name::new_static(action)),
        actor: Some(disruption.caller.clone()),
        checks,
        dry_run,
        ..base
    };
    match outcome {
        Outcome::Passes => Ruling { message: format!("{asked} It has its grant already."), ..base },
        Outcome::Reserves(reservation) => {
            let lasts = match reservation.pod {
                Some(_) => "it has a healthy successor".to_owned(),
                None => format!(
                    "{}, or `salve release {} --reason ...`",
                    reservation.until,
                    disruption.target.arguments()
                ),
            };
            Ruling {
                message: format!("{asked} Granted. It counts as down until {lasts}."),
                next_check: Some(reservation.until),
                reservation: Some(Box::new(reservation)),
                ..base
            }
        }
        Outcome::Refused(hold) | Outcome::Unknown(hold) => Ruling {
            verdict: Verdict::Hold,
            guard: Some(hold.guard),
            cause: Some(hold.cause),
            numbers: hold.numbers,
            message: format!(
                "{asked} {} {}",
                if dry_run { "It would be refused." } else { "Refused." },
                hold.message
            ),
            ..base
        },
    }
}
