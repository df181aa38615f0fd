//! Who asked for what, and which guards that set aside.

use std::collections::BTreeMap;

use salve_proto::wire::{Ask, Input, Output, Record, Ruling, Subject};
use salve_proto::{Name, Timestamp, Verdict};

use super::figures::{Latest, Override, Requests};

#[derive(Default)]
pub struct People {
    /// The actor, reason and expiry of each request that names a guard.
    overriding: BTreeMap<Subject, (Name, String, Timestamp)>,
    overrides: Latest<Override>,
    requests: BTreeMap<(Name, &'static str), u64>,
}

impl People {
    /// Also before the period, since a request may wait.
    pub fn remember(&mut self, now: Timestamp, record: &Record) {
        if let Record::Input(Input::Request(request)) = record
            && let Ask::Repair { target, overrides, until, .. } = &request.ask
            && !overrides.is_empty()
        {
            self.overriding.retain(|_, (.., until)| now <= *until);
            self.overriding.insert(target.clone(), (request.actor.clone(), request.reason.clone(), *until));
        }
    }

    pub fn count(&mut self, now: Timestamp, record: &Record) {
        match record {
            Record::Input(Input::Request(request)) => {
                *self.requests.entry((request.actor.clone(), command_of(&request.ask))).or_default() += 1;
            }
            Record::Output(Output::Ruling(ruling)) if ruling.verdict == Verdict::Act && !ruling.dry_run => {
                self.count_override(now, ruling);
            }
            _ => {}
        }
    }

    fn count_override(&mut self, time: Timestamp, step: &Ruling) {
        let guards = Vec::from_iter(step.checks.iter().filter(|it| it.overridden).map(|it| it.guard));
        if guards.is_empty() {
            return;
        }
        // The decision may name whoever approved the step instead.
        let asked = self.overriding.get(&step.subject);
        let actor = asked.map(|(actor, ..)| actor).or(step.actor.as_ref());
        self.overrides.push(Override {
            time,
            actor: actor.map(Name::to_string).unwrap_or_default(),
            reason: asked.map(|(_, reason, _)| reason.clone()).unwrap_or_default(),
            cluster: step.subject.cluster.to_string(),
            target: step.subject.target(&step.uid),
            action: step.action.as_deref().unwrap_or_default().to_owned(),
            guards,
            decision: step.id,
        });
    }

    pub fn finish(self) -> (Latest<Override>, Vec<Requests>) {
        let listed =
            |((actor, request), count): ((Name, _), _)| Requests { actor: actor.into(), request, count };
        (self.overrides, self.requests.into_iter().map(listed).collect())
    }
}

fn command_of(ask: &Ask) -> &'static str {
    match ask {
        Ask::Pause { .. } => "pause",
        Ask::Resume(_) => "resume",
        Ask::Approve { .. } => "approve",
        Ask::Deny { .. } => "deny",
        Ask::Repair { .. } => "request",
        Ask::Release(_) => "release",
        Ask::Reset(_) => "reset",
        Ask::Forget(_) => "forget",
        Ask::Campaign { .. } => "maintain",
    }
}
