//! Whether a command may start. It does no I/O and reads no clock, so the simulator runs it too.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use salve_proto::wire::{Class, Command, CommandResult};
use salve_proto::{OutcomeKind, Span, Timestamp};
use uuid::Uuid;

use crate::options::Options;

/// A planner sends a command again only until it has the result, so the latest few are enough.
const REMEMBERED_MAX: usize = 4096;
/// A deposed leader's commands have expired long before this. Without a lapse, one epoch that was set too high
/// would bar every planner for as long as the executor runs.
const FENCE_LAPSE: Span = Span::minutes(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admit {
    Allowed,
    /// It may look, but change nothing. An earlier process may have carried it out, so it is reported as
    /// refused only if no effect is to be seen.
    Barred(String),
    /// An earlier delivery is still at work, and will answer.
    Running,
    Answered(CommandResult),
}

#[derive(Clone, Debug)]
enum Known {
    Cancelled,
    Finished(Box<CommandResult>),
}

#[derive(Clone, Debug)]
pub struct Admission {
    verbs: Option<BTreeSet<String>>,
    per_minute: usize,
    /// The disruptive commands of the last minute, oldest first.
    recent: VecDeque<(Timestamp, Uuid)>,
    /// The highest epoch, and when it was last seen.
    fence: (u64, Timestamp),
    running: BTreeSet<Uuid>,
    known: BTreeMap<Uuid, Known>,
    oldest_first: VecDeque<Uuid>,
}

/// Protecting a volume destroys nothing, and a pause must not leave data unprotected.
pub fn passes_pause(command: &Command) -> bool {
    command.class() == Class::Protective
}

impl Admission {
    pub fn new(options: &Options) -> Self {
        Self {
            verbs: options.verbs.clone(),
            per_minute: options.per_minute as usize,
            recent: VecDeque::new(),
            fence: Default::default(),
            running: BTreeSet::new(),
            known: BTreeMap::new(),
            oldest_first: VecDeque::new(),
        }
    }

    /// `Allowed` and `Barred` must each be followed by [`Admission::finish`] or [`Admission::abandon`].
    pub fn admit(&mut self, command: &Command, epoch: u64, now: Timestamp) -> Admit {
        if epoch >= self.fence.0 || now > self.fence.1 + FENCE_LAPSE {
            self.fence = (epoch, now);
        }
        if let Some(Known::Finished(result)) = self.known.get(&command.id) {
            return Admit::Answered((**result).clone());
        }
        if !self.running.insert(command.id) {
            return Admit::Running;
        }
        self.objection(command, epoch, now).map_or(Admit::Allowed, Admit::Barred)
    }

    fn objection(&mut self, command: &Command, epoch: u64, now: Timestamp) -> Option<String> {
        if epoch < self.fence.0 {
            return Some(format!("it comes from epoch {epoch}, and epoch {} has taken over", self.fence.0));
        }
        if self.known.contains_key(&command.id) {
            return Some("it was cancelled".to_owned());
        }
        if now > command.expires {
            return Some(format!("it expired at {}, and this executor's clock says {now}", command.expires));
        }
        let action = command.effect.action();
        if self.verbs.as_ref().is_some_and(|verbs| !verbs.contains(action.as_str())) {
            return Some(format!("this executor's --allow leaves out {action}"));
        }
        if command.class() != Class::Disruptive || self.per_minute == 0 {
            return None;
        }
        // The clock may have been set back.
        self.recent.iter_mut().for_each(|(started, _)| *started = now.min(*started));
        self.recent.retain(|(started, _)| now < *started + Span::minutes(1));
        if self.recent.len() >= self.per_minute {
            return Some(format!(
                "this executor has reached its ceiling of {} actions a minute",
                self.per_minute
            ));
        }
        self.recent.push_back((now, command.id));
        None
    }

    /// Bars a command that has not started. Stopping one that has is the caller's job.
    pub fn cancel(&mut self, id: Uuid) {
        if !self.known.contains_key(&id) {
            self.remember(id, Known::Cancelled);
        }
    }

    pub fn finish(&mut self, result: &CommandResult) {
        match result.outcome {
            OutcomeKind::Refused => self.abandon(result.id),
            _ => _ = self.running.remove(&result.id),
        }
        self.remember(result.id, Known::Finished(Box::new(result.clone())));
    }

    /// Forgets a delivery that changed nothing, so that the next is judged afresh.
    pub fn abandon(&mut self, id: Uuid) {
        self.running.remove(&id);
        self.recent.retain(|(_, started)| *started != id);
    }

    fn remember(&mut self, id: Uuid, known: Known) {
        if self.known.insert(id, known).is_none() {
            self.oldest_first.push_back(id);
        }
        if self.oldest_first.len() > REMEMBERED_MAX
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.known.remove(&oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use salve_proto::wire::machines::{Change, Effect, Still};
    use salve_proto::wire::{self, Playbook, Subject};

    use super::*;

    fn at(seconds: i64) -> Timestamp {
        Timestamp::from_seconds(seconds)
    }

    fn command(id: u128, expires: i64) -> Command {
        let effect = Effect {
            machine: None,
            node: None,
            policy: None,
            still: Still::Anything,
            change: Change::Delete,
            until: None,
        };
        Command {
            id: Uuid::from_u128(id),
            cluster: "c".into(),
            target: Subject::new(Playbook::Machines, "c", "Machine", "m", "a"),
            uid: Default::default(),
            action: "replace-machine".into(),
            restorative: false,
            effect: wire::Effect::Machines(effect),
            expires: at(expires),
        }
    }

    fn is_barred(admit: Admit, cause: &str) -> bool {
        matches!(admit, Admit::Barred(reason) if reason.contains(cause))
    }

    #[test]
    fn a_command_runs_once_however_often_it_arrives() {
        let (mut admission, command) = (Admission::new(&Options::default()), command(1, 15));
        assert_eq!(admission.admit(&command, 1, at(0)), Admit::Allowed);
        assert_eq!(admission.admit(&command, 1, at(5)), Admit::Running);
        let done = command.result(OutcomeKind::Done, "deleted");
        admission.finish(&done);
        admission.cancel(command.id);
        assert_eq!(admission.admit(&command, 2, at(60)), Admit::Answered(done));
    }

    #[test]
    fn expired_cancelled_and_forbidden_commands_are_barred() {
        let mut admission = Admission::new(&Options::default());
        assert!(is_barred(admission.admit(&command(1, 15), 1, at(16)), "expired"));
        admission.cancel(Uuid::from_u128(2));
        assert!(is_barred(admission.admit(&command(2, 15), 1, at(0)), "cancelled"));
        let mut narrow =
            Admission::new(&Options { verbs: Some(["cordon".to_owned()].into()), ..Options::default() });
        assert!(is_barred(narrow.admit(&command(3, 15), 1, at(0)), "leaves out replace-machine"));
    }

    #[test]
    fn an_older_epoch_is_barred_until_the_newer_has_long_been_silent() {
        let mut admission = Admission::new(&Options::default());
        assert_eq!(admission.admit(&command(1, 15), 7, at(0)), Admit::Allowed);
        assert!(is_barred(admission.admit(&command(2, 615), 6, at(600)), "epoch 7 has taken over"));
        assert_eq!(admission.admit(&command(3, 615), 1, at(601)), Admit::Allowed);
    }

    #[test]
    fn the_ceiling_spares_restorative_commands_and_does_not_count_refusals() {
        let mut admission = Admission::new(&Options { per_minute: 1, ..Options::default() });
        assert_eq!(admission.admit(&command(1, 15), 1, at(0)), Admit::Allowed);
        assert!(is_barred(admission.admit(&command(2, 15), 1, at(1)), "ceiling of 1"));
        let mut uncordon = command(3, 15);
        if let wire::Effect::Machines(effect) = &mut uncordon.effect {
            effect.change = Change::Uncordon;
        }
        assert_eq!(admission.admit(&uncordon, 1, at(1)), Admit::Allowed);
        admission.finish(&command(1, 15).result(OutcomeKind::Refused, "recovered"));
        assert_eq!(admission.admit(&command(4, 15), 1, at(2)), Admit::Allowed);
    }

    #[test]
    fn a_deletion_that_is_labelled_harmless_passes_no_brake() {
        let disguised =
            |id| Command { action: "protect-volume".into(), restorative: true, ..command(id, 15) };
        assert!(!passes_pause(&disguised(1)));
        let mut narrow = Admission::new(&Options {
            verbs: Some(["protect-volume".to_owned()].into()),
            ..Options::default()
        });
        assert!(is_barred(narrow.admit(&disguised(1), 1, at(0)), "leaves out replace-machine"));
        let mut slow = Admission::new(&Options { per_minute: 1, ..Options::default() });
        assert_eq!(slow.admit(&disguised(1), 1, at(0)), Admit::Allowed);
        assert!(is_barred(slow.admit(&disguised(2), 1, at(0)), "ceiling of 1"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_command_is_allowed_exactly_when_its_minute_has_room(per_minute in 1..6_u32, gaps in prop::collection::vec(0..40_i64, 0..60)) {
            let mut admission = Admission::new(&Options { per_minute, ..Options::default() });
            let (mut now, mut allowed) = (0, Vec::new());
            for (id, gap) in gaps.into_iter().enumerate() {
                now += gap;
                let has_room = allowed.iter().filter(|started| now - **started < 60).count() < per_minute as usize;
                prop_assert_eq!(admission.admit(&command(id as u128, now), 1, at(now)) == Admit::Allowed, has_room);
                allowed.extend(has_room.then_some(now));
            }
        }
    }
}
