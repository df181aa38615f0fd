//! `paused`: a person, a freeze or the target's owner says to leave it alone.

use salve_proto::wire::Kind;
use salve_proto::wire::gate::Reservation;
use salve_proto::{Guard, Timestamp};

use super::freeze;
use super::proposal::{Passed, Proposal, held_by};
use crate::model::Hold;
use crate::state::ledger::Signature;

pub fn ask(proposal: &Proposal) -> Passed {
    let denied = proposal.answer().filter(|answer| !answer.approved);
    let by_person = || {
        let pause = proposal.view.ledger.people.pause_on(
            proposal.view.subject,
            proposal.cluster(),
            proposal.policy,
            proposal.view.now,
        )?;
        Some(signed_pause(proposal, "Paused", &pause.by, pause.until))
    };
    let by_cluster = || pause_in_cluster(proposal).map(|message| held(proposal, message));
    let by_freeze = || {
        let (message, until) = freeze::in_force(proposal.view, proposal.cluster())?;
        Some(Hold { until, ..held(proposal, message) })
    };
    let denied = denied.map(|answer| signed_pause(proposal, "Denied", &answer.by, Some(answer.until)));
    held_by(denied.or_else(by_person).or_else(by_cluster).or_else(by_freeze).or_else(|| reserved(proposal)))
}

/// Whoever has reserved a Node may be rebooting it, and that is no fault to repair.
fn reserved(proposal: &Proposal) -> Option<Hold> {
    let mut reservations = proposal.step.places.iter().flat_map(|place| proposal.view.ledger.gate.at(place));
    let (subject, reservation) = reservations.find(|(_, reservation)| reservation.pod.is_none())?;
    let Reservation { holder, until, reason, .. } = reservation;
    let message = format!("{subject} is reserved by {holder} until {until}: {reason}");
    Some(Hold {
        actor: Some(holder.clone()),
        ..Hold::new(Guard::Paused, subject.clone(), message).until(*until)
    })
}

fn pause_in_cluster(proposal: &Proposal) -> Option<String> {
    let world = proposal.view.world;
    if let Some(brake) = world.objects(proposal.cluster()).all(Kind::Brake).find(|brake| brake.meta.paused) {
        return Some(format!("The cluster is paused by the ConfigMap {}.", brake.meta.qualified_name()));
    }
    let annotated =
        proposal.step.places.iter().find(|place| world.at(place).is_some_and(|found| found.meta.paused));
    annotated
        .map(|place| format!("{} is annotated salve.dev/paused.", place.key))
        .or_else(|| proposal.step.paused.clone())
}

fn held(proposal: &Proposal, message: String) -> Hold {
    Hold::new(Guard::Paused, proposal.view.subject.clone(), message)
}

fn signed_pause(proposal: &Proposal, verb: &str, by: &Signature, until: Option<Timestamp>) -> Hold {
    let end = until.map(|until| format!(" until {until}")).unwrap_or_default();
    let hold = held(proposal, format!("{verb} by {}{end}: {}", by.actor, by.reason));
    Hold { until, actor: Some(by.actor.clone()), ..hold }
}
