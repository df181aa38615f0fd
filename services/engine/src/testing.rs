//! A bench for the engine's tests: inputs in, a transcript of decisions out.
//!
//! When a test ends, the bench replays its records and restores its snapshot, so every test checks both.

use salve_proto::wire::{
    Ask, Command, Config, Event, Feed, Input, Key, Kind, Mode, Object, Order, Output, Record, Request,
    Ruling, Subject, Vocabulary,
};
use salve_proto::{Name, OutcomeKind, Span, Timestamp};
use uuid::Uuid;

use crate::Engine;

pub const START: Timestamp = Timestamp::from_seconds(1_772_359_200);

pub struct Bench {
    pub engine: Engine,
    pub now: Timestamp,
    /// Where events go.
    pub cluster: Name,
    records: Vec<(Timestamp, Record)>,
    read: usize,
}

impl Bench {
    /// One fresh, empty cluster named `lab`.
    pub fn new(mode: Mode) -> Self {
        let mut bench = Self {
            engine: Engine::new(Uuid::nil()),
            now: START,
            cluster: Name::default(),
            records: Vec::new(),
            read: 0,
        };
        bench.input(Input::Epoch(1));
        bench.configure(mode, Vec::new());
        bench.join("lab");
        bench
    }

    pub fn configure(&mut self, mode: Mode, policies: Vec<Object>) {
        self.input(Input::Configure(Box::new(Config::new(mode, policies))));
    }

    /// Adds a fresh, empty cluster, and sends later events there.
    pub fn join(&mut self, cluster: &str) {
        self.cluster = cluster.into();
        self.events(Event::opening());
        self.executor_knows(Vocabulary::own().clone());
        self.list(Feed::of(Kind::Node), []);
        self.view(true);
    }

    pub fn executor_knows(&mut self, knows: Vocabulary) {
        self.input(Input::Executor { cluster: self.cluster.clone(), knows: knows.into() });
    }

    pub fn view(&mut self, fresh: bool) {
        self.input(Input::View { cluster: self.cluster.clone(), fresh });
    }

    pub fn events(&mut self, events: impl IntoIterator<Item = Event>) {
        let cluster = self.cluster.clone();
        self.inputs(events.into_iter().map(|event| Input::Event { cluster: cluster.clone(), event }));
    }

    /// In one batch.
    pub fn put(&mut self, objects: impl IntoIterator<Item = Object>) {
        self.events(objects.into_iter().map(Event::from));
    }

    pub fn delete(&mut self, keys: impl IntoIterator<Item = Key>) {
        self.events(keys.into_iter().map(Event::Delete));
    }

    pub fn list(&mut self, feed: Feed, objects: impl IntoIterator<Item = Object>) {
        let objects = objects.into_iter().map(Event::from);
        self.events(
            [Event::ListBegin(feed.clone())].into_iter().chain(objects).chain([Event::ListEnd(feed)]),
        );
    }

    pub fn ask(&mut self, ask: Ask) -> Result<(), String> {
        let request = Request { actor: "ana".into(), reason: "a test".into(), ask };
        self.engine.admit(&request, self.now)?;
        self.input(Input::Request(Box::new(request)));
        Ok(())
    }

    /// The one subject that goes by this name.
    pub fn subject(&self, name: &str) -> Subject {
        let found = self.engine.find(name, Some(&self.cluster));
        assert_eq!(found.len(), 1, "{name} names {found:?}");
        found[0].clone()
    }

    pub fn pending(&self) -> Vec<Command> {
        self.engine.unresolved_commands().cloned().collect()
    }

    /// Answers every command that has no result yet, and returns them.
    pub fn answer(&mut self, outcome: OutcomeKind) -> Vec<Command> {
        let commands = self.pending();
        self.inputs(
            commands.iter().map(|command| Input::Result(Box::new(command.result(outcome, "as told")))),
        );
        commands
    }

    /// Moves time on, with a tick at each deadline on the way.
    pub fn pass(&mut self, span: Span) {
        let end = self.now + span;
        while let Some(due) = self.engine.next_deadline().filter(|due| *due <= end) {
            assert!(due > self.now, "a deadline that has passed would make the planner spin");
            self.now = due;
            self.input(Input::Tick);
        }
        self.now = end;
    }

    /// A new planner takes over from a snapshot, and hears every cluster's heartbeat.
    pub fn restart(&mut self) {
        self.engine = Engine::restore(&self.engine.snapshot().unwrap()).unwrap();
        self.input(Input::Epoch(self.engine.epoch() + 1));
        let views: Vec<Input> =
            self.engine.views().map(|(name, _)| Input::View { cluster: name.clone(), fresh: true }).collect();
        self.inputs(views);
    }

    pub fn orders(&mut self) -> Vec<Order> {
        self.engine.take_orders(self.now).into_iter().map(|(_, order)| order).collect()
    }

    /// The decisions since the last call.
    pub fn rulings(&mut self) -> Vec<Ruling> {
        let unread = &self.records[std::mem::replace(&mut self.read, self.records.len())..];
        let rulings = unread.iter().filter_map(|(_, record)| match record {
            Record::Output(Output::Ruling(ruling)) => Some((**ruling).clone()),
            _ => None,
        });
        rulings.collect()
    }

    /// The same, as `drain m1; hold m2 (budget); escalate m3 (node-condition); resolve m4`.
    pub fn said(&mut self) -> String {
        let line = |ruling: &Ruling| match (ruling.verdict.as_str(), &ruling.subject.name) {
            ("act", name) => format!(
                "{}{} {name}",
                if ruling.dry_run { "would " } else { "" },
                ruling.action.as_ref().unwrap()
            ),
            ("hold", name) => format!("hold {name} ({})", ruling.guard.unwrap()),
            ("escalate", name) => format!("escalate {name} ({})", ruling.finding),
            (verdict, name) => format!("{verdict} {name}"),
        };
        self.rulings().iter().map(line).collect::<Vec<_>>().join("; ")
    }

    pub fn input(&mut self, input: Input) {
        self.inputs([input]);
    }

    pub fn inputs(&mut self, inputs: impl IntoIterator<Item = Input>) {
        for input in inputs {
            self.commit(Record::Input(input));
        }
        let limit = self.records.len() + 100_000;
        while let Some(output) = self.engine.decide(self.records.len() as u64, self.now) {
            assert!(self.records.len() < limit, "the engine never rests: {output:?}");
            self.commit(Record::Output(output));
        }
    }

    fn commit(&mut self, record: Record) {
        self.engine.apply(self.records.len() as u64, self.now, &record);
        self.records.push((self.now, record));
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let mut recovered = Engine::new(Uuid::nil());
        for ((time, record), seq) in self.records.iter().zip(0..) {
            recovered.apply(seq, *time, record);
        }
        let snapshot = self.engine.snapshot().unwrap();
        assert!(recovered.snapshot().unwrap() == snapshot, "applying the records gave another state");
        // Whatever a look at everything finds now, some change should already have woken.
        let mut restored = Engine::restore(&snapshot).unwrap();
        let (seq, time) = (self.records.len() as u64, self.records.last().unwrap().0);
        restored.apply(seq, time, &Record::Input(Input::Checkpoint));
        assert_eq!(restored.decide(seq + 1, time), None, "a decision was missed");
    }
}
