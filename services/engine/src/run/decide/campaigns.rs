//! A campaign's turn: its next host, or a decision on how it stands.

use salve_proto::wire::{Note, Output, Ruling, Subject, numbers};
use salve_proto::{Guard, Span, Timestamp, Verdict};

use super::turn::Decider;
use crate::model::{Hold, count, soonest};
use crate::run::campaigns::{Choice, Chooser};
use crate::run::engine::Engine;
use crate::state::ledger::{Campaign, Progress};

/// For what lifts without waking its cause.
const REVIEW: Span = Span::seconds(30);

/// How a campaign stands, and what it does about its next host.
struct Course {
    ruling: Ruling,
    note: Option<Note>,
    holds: Vec<Hold>,
}

impl Engine {
    pub(super) fn steer(
        &mut self,
        subject: Subject,
        since: Timestamp,
        seq: u64,
        now: Timestamp,
    ) -> Option<Output> {
        let campaign = self.state.ledger.campaigns.get(&subject.name)?;
        let base = Decider::new(self, &subject, seq, now).ruling(Verdict::Act, String::new());
        let Course { ruling, note, holds } = self.course(campaign, base, now);
        let current = self.state.ledger.incidents.get(&subject).map(|incident| &incident.current.ruling);
        let stands = current.is_some_and(|current| {
            (current.verdict, current.guard, &current.cause) == (ruling.verdict, ruling.guard, &ruling.cause)
                && (ruling.verdict == Verdict::Escalate || current.numbers == ruling.numbers)
        });
        if !stands {
            return Some(Output::Ruling(Box::new(ruling)));
        }
        if note.is_none() {
            let lifts = |hold: &Hold| match hold.guard {
                Guard::Paused => hold.until,
                _ => soonest(now, [hold.until, Some(now + REVIEW)]),
            };
            self.schedule.rest(subject.clone(), since, soonest(now, holds.iter().map(lifts)), None);
            self.schedule.watch(&subject, holds.into_iter().map(|hold| hold.cause));
        }
        note.map(Output::Note)
    }

    fn course(&self, campaign: &Campaign, base: Ruling, now: Timestamp) -> Course {
        let name = base.subject.name.clone();
        let [pending, working, done, failed, skipped] =
            [Progress::Pending, Progress::Working, Progress::Done, Progress::Failed, Progress::Skipped]
                .map(|it| campaign.count(it));
        let total = count(campaign.members.len());
        let others = [(failed, "failed"), (skipped, "gone")]
            .map(|(nodes, what)| if nodes > 0 { format!(", {nodes} {what}") } else { String::new() });
        let tally = format!("{done} of {total} Nodes are done{}.", others.concat());
        let base = Ruling {
            action: None,
            actor: Some(campaign.by.actor.clone()),
            dry_run: false,
            numbers: numbers([("total", total), ("done", done), ("failed", failed), ("skipped", skipped)]),
            ..base
        };
        let says = |verdict, sentence: &str| Ruling {
            verdict,
            resolution: (verdict == Verdict::Resolve).then_some(salve_proto::Resolution::Closed),
            message: format!("{tally} {sentence}"),
            ..base.clone()
        };
        let only = |ruling| Course { ruling, note: None, holds: Vec::new() };
        if let Some(by) = &campaign.cancelled {
            let ruling = match working {
                0 => says(Verdict::Resolve, &format!("Cancelled by {}: {}", by.actor, by.reason)),
                _ => says(Verdict::Act, "It is cancelled, and ends once its Nodes are back in service."),
            };
            return only(ruling);
        }
        if let Some((subject, member)) =
            campaign.with(Progress::Failed).max_by_key(|(_, it)| it.ended).filter(|_| campaign.is_stopped())
        {
            return only(says(
                Verdict::Escalate,
                &format!(
                    "Campaign {name} has stopped at its limit of failures. {subject} in {}: {} Run `salve maintain resume {name} \
                     --reason ...` to go on with the rest, or `salve maintain cancel {name} --reason ...`.",
                    subject.cluster, member.account
                ),
            ));
        }
        if pending + working == 0 {
            return only(says(Verdict::Resolve, "The campaign has finished."));
        }
        let held = |hold: &Hold, sentence: &str| Ruling {
            guard: Some(hold.guard),
            cause: Some(hold.cause.clone()),
            ..says(Verdict::Hold, sentence)
        };
        if let Some(by) = &campaign.paused {
            let hold = Hold::new(
                Guard::Paused,
                base.subject.clone(),
                format!("Paused by {}: {}", by.actor, by.reason),
            );
            return only(Ruling { actor: Some(by.actor.clone()), ..held(&hold, &hold.message) });
        }
        let ruling = says(
            Verdict::Act,
            &format!("Its action is {}, for: {}", campaign.spec.action, campaign.by.reason),
        );
        let note = match (Chooser { engine: self, ledger: &self.state.ledger, campaign, now }).next() {
            Choice::Begin((subject, _), _) => Note::Turn { campaign: name, subject: subject.clone() },
            Choice::PassOver { subject, has_failed, why } => {
                Note::PassedOver { campaign: name, subject: subject.clone(), has_failed, why }
            }
            Choice::Wait(holds) => {
                let first = holds.first().filter(|_| working == 0);
                let ruling = first.map_or(ruling, |(next, hold)| {
                    held(hold, &format!("{next} in {} is next. {}", next.cluster, hold.message))
                });
                return Course {
                    ruling,
                    note: None,
                    holds: holds.into_iter().map(|(_, hold)| hold).collect(),
                };
            }
        };
        Course { ruling, note: Some(note), holds: Vec::new() }
    }
}
