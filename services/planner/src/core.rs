//! The planner's loop, without I/O or a clock: inputs are queued, and a step commits them with their decisions.

use std::collections::BTreeSet;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use salve_engine::{Engine, RULES};
use salve_journal::{Entry, Position};
use salve_proto::wire::gate::{Disruption, Permission};
use salve_proto::wire::{Command, CommandResult, EventBatch, Hello, Input, Order, Output, Record};
use salve_proto::{Decision, Guard, Name, OutcomeKind, Span, Timestamp};
use uuid::Uuid;

use crate::batch::{Batch, Draft};
use crate::cancellations::Cancellations;
use crate::checkpoints::Checkpoints;
use crate::error::Error;
use crate::executors::Executors;
use crate::feed::{FeedBody, FeedEvent};
use crate::fold::{Fold, forgotten};
use crate::log::{Log, Recorded};
use crate::questions::{Question, Questions};
use crate::read_ahead::each_batch;
use crate::sources::{Cursor, Sources};
use crate::{poison, rules_checkpoint};

const RESEND_EVERY: Span = Span::seconds(5);
/// More than two planners' clocks can differ while a view is fresh to both.
const JOURNAL_AHEAD_MAX: Span = Span::seconds(30);

pub struct Core {
    fold: Fold,
    sources: Sources,
    /// Each event comes with the cursor just after it.
    queue: Vec<(Input, Option<Cursor>)>,
    relists: Vec<Name>,
    /// Clusters that may have missed their orders.
    returned: BTreeSet<Name>,
    executors: Executors,
    questions: Questions,
    next_resend: Option<Timestamp>,
    cancellations: Cancellations,
    /// The journal's time is wrong, and the next step corrects it from this.
    wrong_time: Option<Timestamp>,
    poisons: Vec<Input>,
    checkpoints: Checkpoints,
}

/// What a step committed, and so may now be sent.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Committed {
    pub orders: Vec<(Name, Order)>,
    pub relists: Vec<Name>,
    pub events: Vec<FeedEvent>,
    /// By the id of each question.
    pub permissions: Vec<(Uuid, Permission)>,
}

/// What the batches of one step have come to so far.
#[derive(Default)]
struct Work {
    events: Vec<FeedEvent>,
    /// The ids of new commands.
    issued: Vec<Uuid>,
}

impl Committed {
    pub fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.events.iter().filter_map(|event| match &event.body {
            FeedBody::Decision(decision) => Some(decision),
            _ => None,
        })
    }
}

impl Core {
    pub fn new(journal: Uuid) -> Self {
        Self::from(Fold::new(journal))
    }

    pub fn recover(recorded: &impl Recorded) -> Result<Self, Error> {
        let mut core = Self::from(Fold::nearest(recorded, None)?);
        each_batch(recorded, core.position(), None, |entry, batch| core.follow_batch(entry, batch))?;
        Ok(core)
    }

    fn from(fold: Fold) -> Self {
        let checkpoints = Checkpoints::after(&fold);
        let (queue, relists, returned, executors) = Default::default();
        Self {
            fold,
            sources: Sources::default(),
            queue,
            relists,
            returned,
            executors,
            questions: Questions::default(),
            next_resend: None,
            cancellations: Cancellations::default(),
            wrong_time: None,
            poisons: Vec::new(),
            checkpoints,
        }
    }

    /// Applies an entry that another planner committed.
    pub fn follow(&mut self, entry: &Entry) -> Result<(), Error> {
        self.follow_batch(entry, &Batch::decode(entry)?)
    }

    /// Like [`Core::follow`], and also keeps the entry in `log`, with a snapshot where the leader took one.
    pub(crate) fn copy(&mut self, entry: &Entry, log: &mut impl Log) -> Result<(), Error> {
        entry.check_follows(&self.position())?;
        let batch = Batch::decode(entry)?;
        if batch.header.follows_snapshot() && !self.checkpoints.is_at_one() {
            self.checkpoints.save(&self.fold, log)?;
        }
        log.append(entry, &batch.keys())?;
        self.follow_batch(entry, &batch)
    }

    fn follow_batch(&mut self, entry: &Entry, batch: &Batch) -> Result<(), Error> {
        self.fold.follow(entry, batch)?;
        self.checkpoints.count(entry, &batch.header, batch.bytes);
        Ok(())
    }

    pub fn set_checkpoint_bytes(&mut self, bytes: u64) {
        self.checkpoints.every_bytes = bytes;
    }

    pub(crate) fn set_checkpoint_age(&mut self, age: Span) {
        self.checkpoints.every = age;
    }

    #[cfg(test)]
    pub(crate) fn write_every_snapshot_aside(&mut self) {
        self.checkpoints.aside_from_objects = 0;
    }

    /// Waits for a snapshot that is being written. The chain will not vouch for it, unless another planner took it too.
    pub(crate) fn finish_snapshot(&mut self) -> Result<(), Error> {
        self.checkpoints.finish().map(drop)
    }

    /// For benchmarks.
    pub fn bytes_until_snapshot(&self) -> u64 {
        self.checkpoints.bytes_left()
    }

    /// From now on, a cluster whose executor stops saying hello is recorded as having none.
    pub fn expect_hellos(&mut self) {
        self.executors.are_remote = true;
    }

    pub fn engine(&self) -> &Engine {
        &self.fold.engine
    }

    /// Lets every step past this guard, so that the simulator can show that its checker notices.
    #[doc(hidden)]
    pub fn sabotage(&mut self, guard: Guard) {
        self.fold.engine.sabotage(guard);
    }

    pub fn epoch(&self) -> u64 {
        self.fold.engine.epoch()
    }

    pub fn position(&self) -> Position {
        self.fold.position
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.queue.is_empty() && self.questions.waiting.is_empty()
    }

    /// The position that the next queued input will have.
    pub(crate) fn next_seq(&self) -> u64 {
        self.position().seq + self.queue.len() as u64 + 1
    }

    pub fn lead(&mut self, opening: Vec<Input>, now: Timestamp) {
        // Executors remember the highest epoch, so it has to rise even when a journal is lost or restored.
        let epoch = (self.epoch() + 1).max(u64::try_from(now.millis() / 1000).unwrap_or(0));
        self.sources = Sources::new(&self.fold.progress, now);
        self.questions = Questions::new(&self.fold.engine, now);
        self.queue = vec![(Input::Epoch(epoch), None)];
        if self.position().seq > 0 {
            self.submit(Input::Branch(epoch));
        }
        for input in opening {
            self.submit(input);
        }
    }

    /// For a new term, after a [`crate::Timekeeper`] has gone from `was` to `now`. Time that is set back waits for a fresh view.
    pub fn note_clock_set(&mut self, was: Timestamp, now: Timestamp) {
        self.wrong_time = Some(was.max(self.fold.time())).filter(|was| *was < now);
    }

    /// These inputs are never applied again.
    pub(crate) fn avoid(&mut self, poisons: Vec<Input>) {
        self.poisons = poisons;
    }

    /// The time that a record would have.
    pub fn time(&self, now: Timestamp) -> Timestamp {
        now.max(self.fold.time())
    }

    pub fn receive_events(&mut self, cluster: &Name, batch: EventBatch, now: Timestamp) {
        let reading = self.sources.read(cluster, &batch, now);
        if let Some(fresh) = reading.fresh {
            self.submit(Input::View { cluster: cluster.clone(), fresh });
            self.returned.extend(fresh.then(|| cluster.clone()));
            self.executors.start_afresh(cluster);
            if fresh && self.fold.time() - now > JOURNAL_AHEAD_MAX {
                self.wrong_time = Some(self.fold.time());
            }
        }
        if let Some(cause) = reading.wrong_clock {
            self.submit(Input::Distrusted { cluster: cluster.clone(), cause });
        }
        if self.sources.is_fresh(cluster) {
            self.executors.watched(cluster, now);
        }
        self.relists.extend(reading.relist.then(|| cluster.clone()));
        if let Some(mut cursor) = reading.new_from {
            for event in batch.events.into_iter().skip((cursor.events - batch.seq) as usize) {
                cursor.events += 1;
                self.queue.push((Input::Event { cluster: cluster.clone(), event }, Some(cursor)));
            }
        }
    }

    /// Only what came of it is the executor's word; the rest comes from the command.
    pub fn receive_result(&mut self, cluster: &Name, result: CommandResult) {
        let is_queued =
            |(input, _): &(Input, _)| matches!(input, Input::Result(queued) if queued.id == result.id);
        // Once an outcome is unknown, a refusal of a later delivery does not prove that the first never ran.
        let command = match result.outcome {
            OutcomeKind::Done | OutcomeKind::Unfinished => self.engine().unresolved_command(&result.id),
            _ => self.engine().unresolved_commands().find(|command| command.id == result.id),
        };
        if let Some(command) =
            command.filter(|it| it.cluster == *cluster && !self.queue.iter().any(is_queued))
        {
            let result = CommandResult {
                needs_person: result.needs_person,
                ..command.result(result.outcome, result.message)
            };
            self.submit(Input::Result(Box::new(result)));
            self.executors.answered(cluster, &self.fold.engine);
        }
    }

    pub fn receive_hello(&mut self, cluster: &Name, hello: Hello) {
        self.returned.extend(hello.has_connected.then(|| cluster.clone()));
        self.executors.hello(cluster, hello.knows);
    }

    /// The next step answers it, under this id.
    pub fn ask(&mut self, id: Uuid, disruption: Disruption, is_dry_run: bool) {
        self.questions.waiting.push(Question { id, disruption, is_dry_run });
    }

    pub fn submit(&mut self, input: Input) {
        if let Some(cluster) = forgotten(&input) {
            self.sources.forget(cluster);
        }
        self.queue.push((input, None));
    }

    /// When to step again even if nothing arrives.
    pub fn next_wake(&self) -> Option<Timestamp> {
        let due = self.checkpoints.due_at();
        [
            self.fold.engine.next_deadline(),
            self.sources.next_expiry(),
            self.next_resend,
            self.questions.next_drop(),
            due,
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// After an error the state is ahead of the log: drop this core and recover another.
    pub fn step(&mut self, now: Timestamp, log: &mut impl Log) -> Result<Committed, Error> {
        let at = self.correct_time(now);
        while let Some(cluster) = self.sources.expire(now) {
            self.submit(Input::View { cluster, fresh: false });
        }
        for input in self.executors.news(&self.fold.engine, &self.sources) {
            self.submit(input);
        }
        for input in self.questions.dropped(&self.fold.engine, now) {
            self.submit(input);
        }
        if self.fold.rules != RULES && matches!(self.queue.first(), Some((Input::Epoch(_), _))) {
            let memory = rules_checkpoint::records(&self.fold.engine)?;
            self.queue.splice(1..1, memory.into_iter().map(|piece| (piece, None)));
        }
        if self.queue.is_empty() && self.fold.engine.next_deadline().is_some_and(|deadline| deadline <= at) {
            self.submit(Input::Tick);
        }
        let (mut work, mut permissions) = (Work::default(), Vec::new());
        if !self.queue.is_empty() {
            self.commit(Draft::new(), at, log, &mut work)?;
        }
        for question in mem::take(&mut self.questions.waiting) {
            permissions.push((question.id, self.answer(&question, at, log, &mut work)?));
        }
        self.checkpoint(at, log, &mut work)?;
        let orders = self.orders(&work.issued, now);
        Ok(Committed { orders, relists: mem::take(&mut self.relists), events: work.events, permissions })
    }

    fn correct_time(&mut self, now: Timestamp) -> Timestamp {
        let Some(was) = self.wrong_time.take() else { return self.time(now) };
        let opens = matches!(self.queue.first(), Some((Input::Epoch(_), _)));
        self.queue.insert(opens.into(), (Input::ClockSet { was }, None));
        // A reader finds its way by time, so it needs a snapshot on this side of the jump.
        self.checkpoints.make_due();
        now
    }

    /// Each question that is news gets a batch of its own, so that the next is judged with its reservation.
    fn answer(
        &mut self,
        Question { disruption, is_dry_run, .. }: &Question,
        at: Timestamp,
        log: &mut impl Log,
        work: &mut Work,
    ) -> Result<Permission, Error> {
        let Ok(mut considered) = catch_unwind(AssertUnwindSafe(|| self.engine().consider(disruption, at)))
        else {
            let message = "Salve's rules broke down on this question, as the planner's log shows.".into();
            return Ok(Permission::Refused { guard: Guard::StaleView, message });
        };
        if *is_dry_run {
            return Ok(considered.permission);
        }
        if considered.is_news {
            self.submit(Input::Disruption(disruption.clone().into()));
            self.commit(Draft::new(), at, log, work)?;
            considered = self.engine().consider(disruption, at);
        }
        if self.engine().is_refused(&disruption.target) {
            self.questions.refused(&disruption.target, at);
        }
        Ok(match considered.permission {
            Permission::Granted if considered.is_news => Permission::Refused {
                guard: Guard::InFlight,
                message: "Things changed as it was decided. Ask again.".into(),
            },
            permission => permission,
        })
    }

    fn checkpoint(&mut self, at: Timestamp, log: &mut impl Log, work: &mut Work) -> Result<(), Error> {
        if let Some(hash) = self.checkpoints.poll()? {
            let mut draft = Draft::new();
            draft.header.awaited_snapshot = Some(hash.0);
            self.submit(Input::Tick);
            self.commit(draft, at, log, work)?;
        }
        if self.checkpoints.is_due(at) {
            let mut draft = Draft::new();
            draft.header.snapshot = self.checkpoints.save(&self.fold, log)?.map(|hash| hash.0);
            draft.header.awaits_snapshot = draft.header.snapshot.is_none();
            self.submit(Input::Checkpoint);
            self.commit(draft, at, log, work)?;
        }
        Ok(())
    }

    /// Records the queue and all that the engine then decides, in as many batches as that takes.
    fn commit(
        &mut self,
        mut draft: Draft,
        at: Timestamp,
        log: &mut impl Log,
        work: &mut Work,
    ) -> Result<(), Error> {
        let mut inputs = mem::take(&mut self.queue).into_iter();
        loop {
            let seq = self.position().seq + u64::from(draft.records) + 1;
            let (record, cursor) = match inputs.next() {
                Some((input, cursor)) if self.poisons.contains(&input) => {
                    (Record::Input(poison::stand_in(&input).unwrap_or(input)), cursor)
                }
                Some((input, cursor)) => (Record::Input(input), cursor),
                None => match self.fold.engine.decide(seq, at) {
                    Some(output) => (Record::Output(output), None),
                    None => break,
                },
            };
            // Forgetting a cluster drops its cursor, so the cursors before that must be closed first.
            let forgets = matches!(&record, Record::Input(input) if forgotten(input).is_some());
            if draft.is_full() || (forgets && !draft.header.cursors.is_empty()) {
                self.append(mem::replace(&mut draft, Draft::new()), at, log)?;
            }
            draft.push(seq, &record)?;
            match (&record, cursor) {
                (Record::Input(Input::Event { cluster, .. }), Some(cursor)) => draft.advance(cluster, cursor),
                (Record::Output(Output::Ruling(ruling)), _) => {
                    work.issued.extend(ruling.command().map(|it| it.id))
                }
                _ => {}
            }
            work.events.extend(FeedEvent::of(seq, at, &record));
            match (catch_unwind(AssertUnwindSafe(|| self.fold.apply(seq, at, &record))), record) {
                (Ok(applied), _) => applied?,
                (Err(_), Record::Input(input)) if poison::stand_in(&input).is_some() => {
                    return Err(Error::Poisonous(input.into()));
                }
                (Err(panic), _) => resume_unwind(panic),
            }
        }
        draft.header.settled = true;
        self.append(draft, at, log)
    }

    fn append(&mut self, mut draft: Draft, at: Timestamp, log: &mut impl Log) -> Result<(), Error> {
        let (entry, bytes) = draft.entry(&self.position(), at)?;
        log.append(&entry, &draft.keys)?;
        self.fold.close(&entry, &draft.header);
        self.checkpoints.count(&entry, &draft.header, bytes);
        Ok(())
    }

    /// New commands, those that are due to be sent again, and whatever else the engine has for executors.
    fn orders(&mut self, issued: &[Uuid], now: Timestamp) -> Vec<(Name, Order)> {
        let returned = mem::take(&mut self.returned);
        for cluster in &returned {
            self.fold.engine.resend_reports(cluster);
        }
        let is_due = self.next_resend.is_some_and(|due| due <= now);
        let mut orders = if is_due { self.cancellations.repeat() } else { Vec::new() };
        let news = self.fold.engine.take_orders(self.time(now));
        self.cancellations.note(&news);
        orders.extend(news);
        let (engine, epoch) = (&self.fold.engine, self.epoch());
        let order = |command: &Command| {
            (command.cluster.clone(), Order::Command { command: command.clone().into(), epoch })
        };
        if is_due || !returned.is_empty() {
            let is_wanted =
                |it: &&Command| (is_due || returned.contains(&it.cluster)) && !issued.contains(&it.id);
            orders.extend(engine.unresolved_commands().filter(is_wanted).map(order));
        }
        orders.extend(issued.iter().filter_map(|id| engine.unresolved_command(id)).map(order));
        orders.retain(|(cluster, order)| {
            (matches!(order, Order::Cancel(_)) || self.sources.is_fresh(cluster))
                && engine.can_send(cluster, order)
        });
        let next = self.next_resend.filter(|_| !is_due).unwrap_or(now + RESEND_EVERY);
        self.next_resend =
            (engine.unresolved_commands().next().is_some() || !self.cancellations.is_empty()).then_some(next);
        orders
    }
}
