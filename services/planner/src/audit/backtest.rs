//! Runs a second engine on the recorded inputs under other policies, and compares the steps that each takes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use salve_engine::RULES;
use salve_engine::status::TargetState;
use salve_proto::wire::{Command, CommandResult, Config, Input, Output, Policy, Record, Ruling, Subject};
use salve_proto::{Name, OutcomeKind, Span, Target, Timestamp, Uid, Verdict};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::replay::{ReplayOptions, decide_again};
use crate::batch::Batch;
use crate::error::Error;
use crate::fold::Fold;
use crate::history::History;
use crate::keys;

/// A real planner is a moment late for each deadline, and the second engine is not.
const SAME_TIME: Span = Span::seconds(1);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backtest {
    pub records: u64,
    /// Steps that both take at the same time.
    pub unchanged: u64,
    /// Oldest first.
    pub changes: Vec<Change>,
    /// The changes that today's rules make under the recorded policies too. They are not in `changes`.
    #[serde(default, rename = "byOtherRules")]
    pub by_other_rules: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Change {
    pub change: ChangeKind,
    pub cluster: String,
    pub target: Target,
    pub action: String,
    pub dry_run: bool,
    pub recorded_at: Option<Timestamp>,
    pub backtest_at: Option<Timestamp>,
    pub reason: String,
    /// It follows an earlier change on its target, to which the recorded world never reacted.
    pub speculative: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Dropped,
    Delayed,
    Advanced,
}

impl Change {
    fn is_like(&self, other: &Self) -> bool {
        *self == Self { reason: self.reason.clone(), speculative: self.speculative, ..other.clone() }
    }
}

impl fmt::Display for ChangeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl History {
    /// `policies` stand in for the recorded ones of the same kind and name, from the start of the range on.
    pub fn backtest(
        &self,
        options: &ReplayOptions,
        policies: Vec<Policy>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<Backtest, Error> {
        let (mut backtest, has_other_rules) = self.try_policies(options, policies, progress)?;
        if has_other_rules && !backtest.changes.is_empty() {
            let (baseline, _) = self.try_policies(options, Vec::new(), progress)?;
            let is_anyway = |change: &mut Change| baseline.changes.iter().any(|other| other.is_like(change));
            backtest.by_other_rules = backtest.changes.extract_if(.., is_anyway).count() as u64;
        }
        Ok(backtest)
    }

    /// Also whether some of the range was made under other rules.
    fn try_policies(
        &self,
        options: &ReplayOptions,
        policies: Vec<Policy>,
        progress: &mut dyn FnMut(u64, u64),
    ) -> Result<(Backtest, bool), Error> {
        let mut has_other_rules = false;
        let (mut real, twin) = (options.start(&self.reader)?, options.start(&self.reader)?);
        let mut simulated = Simulated::new(twin, policies);
        let (mut recorded, mut records) = (Steps::default(), 0);
        options.each_batch(&self.reader, real.position, progress, |entry, batch| {
            let real_deadline = real.engine.next_deadline();
            decide_again(&mut real, entry, batch, |_, _, _, _| ())?;
            if !options.has_begun(batch.at) {
                return decide_again(&mut simulated.fold, entry, batch, |_, _, _, _| ());
            }
            records += batch.records.len() as u64;
            has_other_rules |= batch.header.rules != RULES;
            simulated.begin(options.from, batch);
            simulated.wait_for(batch, real_deadline, &recorded);
            simulated.take(batch);
            for record in &batch.records {
                recorded.note(record, batch.at, |ruling| simulated.reason_for(&ruling.subject));
            }
            Ok(())
        })?;
        options
            .check_cluster(&real, recorded.by_key.keys().any(|key| options.covers(&key.subject.cluster)))?;
        self.drop_repeated_dry_runs(&mut simulated, &recorded)?;
        simulated.confirm_delays(&mut recorded);
        let (unchanged, changes) = compare(recorded, simulated.steps, options);
        Ok((Backtest { records, unchanged, changes, by_other_rules: 0 }, has_other_rules))
    }

    /// A change of policy makes the engine rehearse again what it rehearsed before the range. That is no new step.
    fn drop_repeated_dry_runs(&self, simulated: &mut Simulated, recorded: &Steps) -> Result<(), Error> {
        let (mut records, began) = (self.records(), simulated.began.unwrap_or(0));
        for (key, steps) in simulated.steps.by_key.iter_mut().filter(|(key, _)| key.dry_run) {
            let Some(incident) = steps.first().map(|step| step.incident) else { continue };
            if recorded
                .by_key
                .get(key)
                .is_some_and(|steps| steps.iter().any(|step| step.incident == incident))
            {
                continue;
            }
            for seq in
                self.reader.find(keys::id(incident), 0, usize::MAX)?.into_iter().filter(|&seq| seq < began)
            {
                if matches!(records.get(seq)?.1, Record::Output(Output::Ruling(it)) if StepKey::of(it).as_ref() == Some(key))
                {
                    steps.remove(0);
                    break;
                }
            }
        }
        Ok(())
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct StepKey {
    subject: Subject,
    uid: Uid,
    action: Name,
    dry_run: bool,
}

struct Step {
    at: Timestamp,
    incident: Uuid,
    /// Its place among the steps of its own side.
    order: usize,
    /// What the second engine had to say about the target then.
    reason: String,
    /// The second engine was still waiting out a timeout, which passes then.
    due: Option<Timestamp>,
    /// It was refused or is unfinished, so the next command only carries it on.
    goes_on: bool,
    /// It only undoes an earlier step, and is no repair.
    restorative: bool,
}

#[derive(Default)]
struct Steps {
    by_key: BTreeMap<StepKey, Vec<Step>>,
    taken: usize,
}

impl StepKey {
    fn of(ruling: &Ruling) -> Option<Self> {
        let action = ruling.action.clone().filter(|_| ruling.verdict == Verdict::Act)?;
        Some(Self {
            subject: ruling.subject.clone(),
            uid: ruling.uid.clone(),
            action,
            dry_run: ruling.dry_run,
        })
    }

    fn sent(subject: &Subject, uid: &Uid, action: &Name) -> Self {
        Self { subject: subject.clone(), uid: uid.clone(), action: action.clone(), dry_run: false }
    }
}

impl Steps {
    fn note(
        &mut self,
        record: &Record,
        at: Timestamp,
        reason_for: impl FnOnce(&Ruling) -> (String, Option<Timestamp>),
    ) {
        if let Record::Output(Output::Ruling(ruling)) = record
            && let Some(key) = StepKey::of(ruling)
        {
            let restorative = ruling.issued.as_ref().is_some_and(|issued| issued.command.restorative);
            let steps = self.by_key.entry(key).or_default();
            match steps.last_mut().filter(|last| last.incident == ruling.incident) {
                Some(last) if last.goes_on || ruling.dry_run => last.goes_on = false,
                _ => {
                    let ((reason, due), order, incident) = (reason_for(ruling), self.taken, ruling.incident);
                    steps.push(Step { at, incident, order, reason, due, goes_on: false, restorative });
                    self.taken += 1;
                }
            }
        } else if let Some(result) = record.result()
            && let Some(steps) =
                self.by_key.get_mut(&StepKey::sent(&result.target, &result.uid, &result.action))
            && let Some(last) = steps.last_mut()
        {
            last.goes_on = matches!(result.outcome, OutcomeKind::Refused | OutcomeKind::Unfinished);
        }
    }

    fn count(&self, key: &StepKey) -> usize {
        self.by_key.get(key).map_or(0, Vec::len)
    }
}

/// The engine under the other policies.
struct Simulated {
    fold: Fold,
    policies: Vec<Policy>,
    /// The first record of the range.
    began: Option<u64>,
    seq: u64,
    now: Timestamp,
    steps: Steps,
    /// The message of each target's current decision.
    reasons: BTreeMap<Subject, String>,
    /// The recorded answers to commands that this engine had not sent.
    unclaimed: BTreeMap<StepKey, OutcomeKind>,
}

impl Simulated {
    fn new(fold: Fold, policies: Vec<Policy>) -> Self {
        let (seq, now, steps, reasons, unclaimed) = Default::default();
        Self { fold, policies, began: None, seq, now, steps, reasons, unclaimed }
    }

    fn begin(&mut self, from: Option<Timestamp>, batch: &Batch) {
        if self.began.is_none() {
            (self.began, self.seq) = (Some(batch.first_seq), batch.first_seq);
            self.now = from.unwrap_or(batch.at).max(self.fold.time());
            if let Some(config) = self.fold.config.as_ref().map(|config| self.stand_in(config)) {
                self.fold.engine.apply(self.seq - 1, self.now, &Record::Input(config));
                if !matches!(batch.records[0], Record::Input(Input::Epoch(_))) {
                    self.settle();
                }
            }
        }
    }

    fn stand_in(&self, config: &Config) -> Input {
        let replaces = |new: &Policy, old: &Policy| {
            (new.meta.kind, &new.meta.name) == (old.meta.kind, &old.meta.name)
                && (new.meta.namespace.is_empty() || new.meta.namespace == old.meta.namespace)
        };
        let kept = config.policies.iter().filter(|old| !self.policies.iter().any(|new| replaces(new, old)));
        let policies = kept.chain(&self.policies).cloned().collect();
        Input::Configure(Box::new(Config { mode: config.mode, policies, fault: config.fault.clone() }))
    }

    /// Lives through the time before `batch`. A deadline that the real engine shared is met in the batch itself.
    fn wait_for(&mut self, batch: &Batch, real_deadline: Option<Timestamp>, recorded: &Steps) {
        // Nobody knows when the last planner stopped.
        if matches!(batch.records[0], Record::Input(Input::Epoch(_))) {
            return;
        }
        let until = real_deadline.map_or(batch.at, |deadline| deadline.min(batch.at));
        loop {
            self.answer_unsent(recorded);
            let Some(due) = self.fold.engine.next_deadline().filter(|due| self.now < *due && *due < until)
            else {
                return;
            };
            self.now = due;
            self.apply(&Record::Input(Input::Tick));
            self.settle();
        }
    }

    /// No executor will answer a command that was not really sent at that time, so it is taken as done.
    fn answer_unsent(&mut self, recorded: &Steps) {
        let key = |command: &Command| StepKey::sent(&command.target, &command.uid, &command.action);
        let is_unsent = |it: &&Command| {
            self.steps.count(&key(it)) > recorded.count(&key(it)) || self.unclaimed.contains_key(&key(it))
        };
        let unsent: Vec<Command> =
            self.fold.engine.unresolved_commands().filter(is_unsent).cloned().collect();
        for command in &unsent {
            let outcome = self.unclaimed.remove(&key(command)).unwrap_or(OutcomeKind::Done);
            self.apply(&Record::Input(Input::Result(Box::new(
                command.result(outcome, "Assumed by the backtest."),
            ))));
        }
        if !unsent.is_empty() {
            self.settle();
        }
    }

    fn take(&mut self, batch: &Batch) {
        self.now = batch.at;
        for record in &batch.records {
            match record {
                Record::Input(Input::Configure(config)) => self.apply(&Record::Input(self.stand_in(config))),
                Record::Input(Input::Result(result)) => self.take_result(result),
                Record::Input(_) => self.apply(record),
                Record::Output(_) => {}
            }
        }
        if batch.header.settled {
            self.settle();
        }
    }

    /// Ids differ once the engines have, so a result goes to the like command on the same target.
    fn take_result(&mut self, result: &CommandResult) {
        let is_like = |it: &&Command| {
            (&it.target, &it.uid, &it.action) == (&result.target, &result.uid, &result.action)
        };
        let engine = &self.fold.engine;
        match engine
            .unresolved_command(&result.id)
            .filter(is_like)
            .or_else(|| engine.unresolved_commands().find(is_like))
        {
            Some(command) => {
                let result = command.result(result.outcome, result.message.clone());
                self.apply(&Record::Input(Input::Result(Box::new(result))));
            }
            None => {
                let key = StepKey::sent(&result.target, &result.uid, &result.action);
                self.unclaimed.insert(key, result.outcome);
            }
        }
    }

    fn apply(&mut self, record: &Record) {
        self.fold.engine.apply(self.seq, self.now, record);
        self.seq += 1;
        self.steps.note(record, self.now, |ruling| (ruling.message.clone(), None));
        if let Record::Output(Output::Ruling(ruling)) = record {
            match ruling.verdict {
                Verdict::Resolve => self.reasons.remove(&ruling.subject),
                _ => self.reasons.insert(ruling.subject.clone(), ruling.message.clone()),
            };
        }
    }

    fn settle(&mut self) {
        while let Some(output) = self.fold.engine.decide(self.seq, self.now) {
            self.apply(&Record::Output(output));
        }
    }

    /// Why it takes no step on this target now, and when a timeout that it is waiting out passes.
    fn reason_for(&self, subject: &Subject) -> (String, Option<Timestamp>) {
        let (_, outlook) = self.fold.engine.outlook(subject, self.now);
        let message = self.reasons.get(subject).filter(|_| outlook.due.is_none());
        (message.cloned().unwrap_or(outlook.message), outlook.due.filter(|due| *due > self.now))
    }

    /// A fault that a real step ended, or that outlasts the range, is taken to last until the longer timeout.
    /// One that passed with no step taken would never have been repaired.
    fn confirm_delays(&self, recorded: &mut Steps) {
        for (key, steps) in &mut recorded.by_key {
            for step in steps.iter_mut().filter(|step| step.due.is_some() && (key.dry_run || step.goes_on)) {
                let (_, outlook) = self.fold.engine.outlook(&key.subject, self.now);
                step.due.take_if(|due| outlook.state != TargetState::Pending || outlook.due != Some(*due));
            }
        }
    }
}

fn compare(mut recorded: Steps, mut simulated: Steps, options: &ReplayOptions) -> (u64, Vec<Change>) {
    let keys: BTreeSet<StepKey> = recorded.by_key.keys().chain(simulated.by_key.keys()).cloned().collect();
    let (mut unchanged, mut changes) = (0, Vec::new());
    for key in keys.iter().filter(|key| options.covers(&key.subject.cluster)) {
        let (old, new) = (
            recorded.by_key.remove(key).unwrap_or_default(),
            simulated.by_key.remove(key).unwrap_or_default(),
        );
        if old.iter().chain(&new).any(|step| step.restorative) {
            continue;
        }
        for (old, new) in pairs(&old, &new) {
            let (change, cause) = match (old, new) {
                (Some(old), Some(new)) if new.at > old.at + SAME_TIME => (ChangeKind::Delayed, old),
                (Some(old), Some(new)) if old.at > new.at + SAME_TIME => (ChangeKind::Advanced, new),
                (Some(old), None) if old.due.is_some() => (ChangeKind::Delayed, old),
                (Some(old), None) => (ChangeKind::Dropped, old),
                (None, Some(new)) => (ChangeKind::Added, new),
                _ => {
                    unchanged += 1;
                    continue;
                }
            };
            let change = Change {
                change,
                cluster: key.subject.cluster.to_string(),
                target: key.subject.target(&key.uid),
                action: key.action.to_string(),
                dry_run: key.dry_run,
                recorded_at: old.map(|step| step.at),
                backtest_at: new.map(|step| step.at).or(cause.due),
                reason: cause.reason.clone(),
                speculative: false,
            };
            let was_recorded = matches!(change.change, ChangeKind::Delayed | ChangeKind::Dropped);
            changes.push(((cause.at, cause.order), &key.subject, was_recorded, change));
        }
    }
    changes.sort_by_key(|(when, ..)| *when);
    // Within one instant, a step follows only those of its own side: a ladder's rungs may share a time.
    let (mut diverged, mut sides) = (BTreeMap::new(), BTreeSet::new());
    let mark = |((at, _), subject, was_recorded, change)| {
        let (is_later, is_first_of_side) =
            (*diverged.entry(subject).or_insert(at) < at, sides.insert((subject, was_recorded)));
        Change { speculative: is_later || !is_first_of_side, ..change }
    };
    (unchanged, changes.into_iter().map(mark).collect())
}

/// Pairs the steps in order. One goes unpaired if the next of its own side is no later than its partner would be.
fn pairs<'a>(mut old: &'a [Step], mut new: &'a [Step]) -> Vec<(Option<&'a Step>, Option<&'a Step>)> {
    let is_outrun = |own: &[Step], other: &[Step]| match (own, other) {
        ([first, next, ..], [partner, ..]) => {
            first.at + SAME_TIME < partner.at && next.at <= partner.at + SAME_TIME
        }
        _ => false,
    };
    let mut pairs = Vec::new();
    while !(old.is_empty() && new.is_empty()) {
        pairs.push(match (is_outrun(old, new), is_outrun(new, old)) {
            (true, _) => (old.split_off_first(), None),
            (_, true) => (None, new.split_off_first()),
            _ => (old.split_off_first(), new.split_off_first()),
        });
    }
    pairs
}
