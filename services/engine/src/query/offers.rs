//! The requests that would help a target now.

use salve_proto::wire::{Ask, Playbook, Reach, Request, Subject, qualified};
use salve_proto::{Guard, Span, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::present::Reason;
use crate::model::REPAIRING;
use crate::run::Engine;

/// A request that applies now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Offer {
    /// Its route and its command: `approve`, `deny`, `release`, `reset`, `request`, `pause` or `resume`.
    pub verb: String,
    pub cluster: String,
    /// What to send as its target.
    pub target: String,
    /// That target's kind and name. For a long hold it is the target that has waited longest.
    pub about: String,
}

/// How a request means this subject and no other of its cluster.
pub fn full_name(subject: &Subject) -> String {
    let kind = subject.kind.split('.').next().unwrap_or_default();
    format!("{kind}/{}", qualified(&subject.namespace, &subject.name))
}

impl Engine {
    pub(super) fn offers(&self, subject: &Subject, reason: Option<&Reason>, now: Timestamp) -> Vec<Offer> {
        if subject.playbook != Playbook::Stuck {
            return self.own_offers(subject, reason, now);
        }
        let Some(held) = self.held_longest(subject).and_then(|held| self.state.ledger.incidents.get(held))
        else {
            return Vec::new();
        };
        let ruling = &held.current.ruling;
        let mut offers = self.own_offers(&ruling.subject, self.present_reason(ruling, now).as_ref(), now);
        offers.retain(|offer| !matches!(offer.verb.as_str(), "pause" | "request"));
        offers
    }

    pub(super) fn held_longest(&self, stuck: &Subject) -> Option<&Subject> {
        Some(&self.state.ledger.incidents.held.get(stuck)?.first()?.1)
    }

    fn own_offers(&self, subject: &Subject, reason: Option<&Reason>, now: Timestamp) -> Vec<Offer> {
        let (view, ledger) = (self.view(subject, now), &self.state.ledger);
        let ruling = ledger.incidents.get(subject).map(|incident| &incident.current.ruling);
        let guard = reason.and_then(|reason| reason.guard);
        let awaits = guard == Some(Guard::Approval);
        let is_denied = guard == Some(Guard::Paused) && self.is_denied(subject, now);
        // Any incident admits a reset, but only its playbook knows whether one would help, and says so.
        let is_stopped = guard == Some(Guard::Futile)
            || ruling.is_some_and(|ruling| ruling.message.contains("salve reset"));
        let is_there = || self.playbooks.get(subject.playbook).standing(subject, &view).is_some();
        let takes_steps = REPAIRING.contains(&subject.playbook)
            && (ruling.is_some_and(|ruling| ruling.action.is_some())
                || !self.playbooks.get(subject.playbook).requestable(subject).is_empty() && is_there());
        let is_idle = ruling.is_none() && view.repair().is_none() && view.request().is_none();

        let (target, until) = (|| subject.clone(), now + Span::minutes(1));
        let candidates = [
            ("approve", awaits || is_denied, Ask::Approve { target: target(), until }),
            ("deny", awaits, Ask::Deny { target: target(), until }),
            ("reset", is_stopped, Ask::Reset(target())),
            ("release", true, Ask::Release(target())),
            (
                "request",
                is_idle,
                Ask::Repair { target: target(), action: None, overrides: Vec::new(), until },
            ),
            ("pause", takes_steps, Ask::Pause { reach: Reach::Target(target()), until: Some(until) }),
            ("resume", true, Ask::Resume(Reach::Target(target()))),
        ];
        let offer = |(verb, helps, ask): (&str, bool, Ask)| {
            let request = Request { actor: "anyone".into(), reason: "any".into(), ask };
            let target = match (ruling, &request.ask) {
                // So a step that changes meanwhile is not answered unseen.
                (Some(ruling), Ask::Approve { .. } | Ask::Deny { .. }) => ruling.id.to_string(),
                (Some(ruling), _) => ruling.incident.to_string(),
                (None, _) => full_name(subject),
            };
            (helps && self.admit(&request, now).is_ok()).then(|| Offer {
                verb: verb.to_owned(),
                cluster: subject.cluster.to_string(),
                target,
                about: subject.to_string(),
            })
        };
        candidates.into_iter().filter_map(offer).collect()
    }

    pub(super) fn is_denied(&self, subject: &Subject, now: Timestamp) -> bool {
        let answer = self.state.ledger.people.answers.get(subject);
        answer.is_some_and(|answer| !answer.approved && now < answer.until)
    }
}
