//! The guards that answer to people: `paused` and `approval`.

use salve_proto::wire::{Kind, Mode, Playbook, Subject};
use salve_proto::{Guard, Timestamp};

use super::{Hearing, Passage, freeze, held_by};
use crate::people::{Answer, Signature};
use crate::playbook::{Class, Hold};

impl Hearing<'_> {
    pub(super) fn paused(&self) -> Passage {
        let denied = self.answer().filter(|answer| !answer.approved);
        let by_person = || {
            let pause = self.view.ledger.people.pause_on(
                self.view.subject,
                self.cluster(),
                self.policy,
                self.view.now,
            )?;
            Some(self.signed_pause("Paused", &pause.by, pause.until))
        };
        let by_cluster = || self.pause_in_cluster().map(|message| self.pause(message));
        let by_freeze = || {
            let (message, until) = freeze::in_force(self.view, self.cluster())?;
            Some(Hold { until, ..self.pause(message) })
        };
        let denied = denied.map(|answer| self.signed_pause("Denied", &answer.by, Some(answer.until)));
        held_by(denied.or_else(by_person).or_else(by_cluster).or_else(by_freeze))
    }

    fn pause_in_cluster(&self) -> Option<String> {
        let world = self.view.world;
        if let Some(brake) = world.objects(self.cluster()).all(Kind::Brake).find(|brake| brake.meta.paused) {
            return Some(format!("The cluster is paused by the ConfigMap {}.", brake.meta.qualified_name()));
        }
        let annotated =
            self.step.places.iter().find(|place| world.at(place).is_some_and(|found| found.meta.paused));
        annotated
            .map(|place| format!("{} is annotated salve.dev/paused.", place.key))
            .or_else(|| self.step.paused.clone())
    }

    fn pause(&self, message: String) -> Hold {
        Hold::new(Guard::Paused, self.view.subject.clone(), message)
    }

    fn signed_pause(&self, verb: &str, by: &Signature, until: Option<Timestamp>) -> Hold {
        let end = until.map(|until| format!(" until {until}")).unwrap_or_default();
        let hold = self.pause(format!("{verb} by {}{end}: {}", by.actor, by.reason));
        Hold { until, actor: Some(by.actor.clone()), ..hold }
    }

    pub(super) fn approval(&self) -> Passage {
        let by_mode = self.mode == Mode::Approve && self.step.class == Class::Disruptive;
        let last = self.view.repair().and_then(|repair| repair.last());
        let continues = last.is_some_and(|last| {
            last.outcome == Some(salve_proto::OutcomeKind::Unfinished)
                && last.command.action == self.step.action
        });
        let is_needed = (by_mode || self.step.needs_approval) && !continues && self.signature().is_none();
        let Subject { cluster, name, .. } = self.view.subject;
        let message = format!(
            "{} needs a person's approval: `salve approve {name} --cluster {cluster} --reason ...`.",
            self.step.action
        );
        let cause = Subject::new(Playbook::Fleet, cluster, "Approvals", "", cluster);
        held_by(is_needed.then(|| Hold::new(Guard::Approval, cause, message)))
    }

    /// A request is its own approval, unless it names no step and this one always needs approval.
    pub(super) fn signature(&self) -> Option<&Signature> {
        let approved = self.answer().filter(|answer| answer.approved).map(|answer| &answer.by);
        let requested = self
            .view
            .request()
            .filter(|wish| !self.step.needs_approval || wish.action.as_ref() == Some(&self.step.action));
        approved.or(requested.map(|wish| &wish.by))
    }

    fn answer(&self) -> Option<&Answer> {
        let answer = self.view.ledger.people.answers.get(self.view.subject)?;
        (answer.action == self.step.action && answer.uid == *self.uid && self.view.now < answer.until)
            .then_some(answer)
    }
}
