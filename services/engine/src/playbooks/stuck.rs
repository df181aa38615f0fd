//! A hold that stops all progress reaches a person, once for each cause.

use salve_proto::wire::{Playbook, Subject, numbers};
use salve_proto::{Guard, Name, Span, Verdict};
use serde::{Deserialize, Serialize};

use crate::contract::{Rules, Veto, View};
use crate::model::{ALERT_SOURCE, Assessment, Finding, Hold, Next, REPAIRING, Step, count, is_zone};

const STUCK_AFTER: Span = Span::minutes(15);

#[derive(Default, Serialize, Deserialize)]
pub struct Stuck {}

/// The cause is a target whose commands do not run, and its next try is queued or under way.
fn is_being_tried_again(stuck: &Subject, view: &View) -> bool {
    let mut incidents = REPAIRING
        .iter()
        .filter_map(|&playbook| view.ledger.incidents.get(&Subject { playbook, ..stuck.clone() }));
    incidents.any(|incident| {
        let ruling = &incident.current.ruling;
        let is_queued = matches!(ruling.guard, Some(Guard::InFlight | Guard::Rate));
        incident.setback.is_some() && (ruling.verdict == Verdict::Act || is_queued)
    })
}

impl Rules for Stuck {
    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let incidents = &view.ledger.incidents;
        let Some(held) = incidents.held.get(subject) else {
            return if is_being_tried_again(subject, view) { Next::Wait } else { Next::Healthy }.into();
        };
        let oldest = held.first().and_then(|(_, first)| Some(&incidents.get(first)?.current));
        let Some((oldest, cause)) = oldest.and_then(|oldest| Some((oldest, oldest.ruling.cause.as_ref()?)))
        else {
            return Next::Healthy.into();
        };
        let has_own_page = match oldest.ruling.guard {
            Some(Guard::Futile) => {
                view.ledger.attempts.get(cause, view.now).is_some_and(|streak| streak.escalated.is_some())
            }
            _ if is_zone(cause) || cause.kind == ALERT_SOURCE => true,
            _ => incidents.get(cause).is_some_and(|own| own.current.ruling.verdict == Verdict::Escalate),
        };
        if has_own_page {
            return Next::Healthy.into();
        }
        // Each try of a refused command ends in a new hold, so those count from the first refusal.
        let setback = incidents.get(cause).and_then(|own| own.setback.as_ref());
        let since = setback.and_then(|setback| setback.since).unwrap_or(oldest.time);
        let since = view.ledger.progress.get(subject).map_or(since, |last| since.max(*last));
        if view.now < since + STUCK_AFTER && !setback.is_some_and(|setback| setback.needs_person) {
            return Assessment { recheck: Some(since + STUCK_AFTER), ..Next::Healthy.into() };
        }
        let (first, guard) = (&oldest.ruling.subject, oldest.ruling.guard.map_or("", Guard::as_str));

        let what = match first.playbook {
            Playbook::Gate => "eviction or reservation",
            Playbook::Campaigns => "planned work",
            _ => "repair",
        };
        let finding = Finding {
            name: Name::new_static("stuck-hold"),
            since,
            policy: oldest.ruling.policy.clone(),
            evidence: vec![oldest.seq],
            message: format!("The {guard} guard has let no {what} through since {since}:"),
        };
        let target = first.arguments();
        // Nothing overrides a stale cluster, and an approval is better given than overridden.
        let can_override = !matches!(oldest.ruling.guard, Some(Guard::StaleView | Guard::Approval));
        let way_round = if setback.is_some() || !can_override || !REPAIRING.contains(&first.playbook) {
            String::new()
        } else {
            format!(", or set the guard aside with `salve request {target} --override {guard} --reason ...`")
        };
        let advice = format!("See `salve explain {target}`, then remove the cause{way_round}.");
        Assessment {
            finding: Some(finding),
            quotes_hold_of: Some(first.clone()),
            ..Next::escalate(advice, numbers([("held", count(held.len()))])).into()
        }
    }
}

impl Veto for Stuck {
    fn veto(&self, _: &Step, _: &View) -> Option<Hold> {
        None
    }
}
