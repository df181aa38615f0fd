//! Clusters of bare nodes under a policy that reboots them, and a core that is stepped by hand.

use salve_journal::Journal;
use salve_proto::wire::Vocabulary;
use salve_proto::wire::machines::{
    Annotation, Condition, Cordon, Gate, Node, Policy, Remedy, Rule, Rung, Status,
};
use salve_proto::wire::{
    Amount, Body, Command, Config, Event, EventBatch, Feed, Input, Kind, Meta, Mode, Object, Order,
    Population,
};
use salve_proto::{Decision, Name, OutcomeKind, Span, Timestamp, Verdict};
use tempfile::TempDir;
use uuid::Uuid;

use crate::{Committed, Core, History, Log, MemoryLog};

pub const ID: Uuid = Uuid::from_u128(1);
pub const START: Timestamp = Timestamp::from_seconds(1_800_000_000);
pub const EU: Name = Name::new_static("eu");

fn object(kind: Kind, name: &str, body: Body) -> Object {
    let (namespace, labels, created, deleting, paused) = Default::default();
    let uid = format!("uid-{name}").as_str().into();
    Object { meta: Meta { kind, namespace, name: name.into(), uid, labels, created, deleting, paused }, body }
}

pub fn node(name: &str, ready: bool, since: Timestamp) -> Event {
    let status = if ready { Status::True } else { Status::False };
    let boot = if ready { since.millis() as u32 } else { 0 };
    let conditions = [Condition { kind: "Ready".into(), status, since, detail: None }].into();
    object(Kind::Node, name, Body::Node(Node { conditions, cordon: Cordon::None, boot, ..Node::default() }))
        .into()
}

/// Reboots a node that has not been Ready for `timeout` seconds.
pub fn policy(timeout: u64, max_unhealthy: u32) -> Object {
    // A timeout has to be exceeded.
    let timeout = Span::from_millis(timeout * 1000 - 1);
    let reboot = Annotation { on_machine: false, key: "reboot".into(), value: "now".into() };
    let policy = Policy {
        generation: 1,
        clusters: Vec::new(),
        population: Population::Nodes,
        selector: Default::default(),
        node_rules: vec![Rule { kind: "Ready".into(), status: Status::False, timeout, reasons: Vec::new() }],
        machine_rules: Vec::new(),
        startup_timeout: None,
        gate: Gate::MaxUnhealthy(Amount::Count(max_unhealthy)),
        paused: None,
        workers: vec![Rung { remedy: Remedy::Reboot(reboot), timeout: Some(Span::hours(1)) }],
        control_plane: Vec::new(),
        mode: None,
        in_flight: Some(Amount::Count(5)),
        cool_down: None,
        healthy_delay: Span::ZERO,
        ignores_new_machines: false,
        disabled: false,
        adopted: false,
        alerts: None,
    };
    object(Kind::RemediationPolicy, "nodes", Body::MachinePolicy(policy.into()))
}

pub fn opening(mode: Mode) -> Vec<Input> {
    vec![Input::Configure(Config::new(mode, vec![policy(300, 2)]).into())]
}

/// Numbers its batches as a watcher does.
#[derive(Clone)]
pub struct Watcher {
    incarnation: Uuid,
    seq: u64,
}

impl Watcher {
    pub fn new() -> Self {
        Self { incarnation: Uuid::new_v4(), seq: 0 }
    }

    pub fn batch(&mut self, events: Vec<Event>, sent_at: Timestamp) -> EventBatch {
        let seq = self.seq;
        self.seq += events.len() as u64;
        EventBatch { incarnation: self.incarnation, seq, sent_at, events }
    }

    /// Healthy nodes n0, n1 and so on.
    pub fn list(&mut self, nodes: usize, now: Timestamp) -> EventBatch {
        let mut events = vec![Event::Started, Event::ListBegin(Feed::of(Kind::Node))];
        events.extend((0..nodes).map(|index| node(&format!("n{index}"), true, Timestamp::default())));
        events.push(Event::ListEnd(Feed::of(Kind::Node)));
        self.batch(events, now)
    }
}

pub struct Rig<L> {
    pub core: Core,
    pub log: L,
    pub now: Timestamp,
    pub watcher: Watcher,
    pub decisions: Vec<Decision>,
    /// Each with its epoch, those that were sent again included.
    pub commands: Vec<(Command, u64)>,
    pub relists: usize,
}

impl Rig<MemoryLog> {
    pub fn in_memory() -> Self {
        Self::new(MemoryLog::new(ID), Mode::Enforce)
    }

    pub fn restart(&mut self) {
        self.core = Core::recover(&self.log).unwrap();
        self.core.lead(opening(Mode::Enforce), self.now);
        self.step();
    }
}

impl Rig<Journal> {
    pub fn on_disk(mode: Mode) -> (Self, History, TempDir) {
        let dir = TempDir::new().unwrap();
        let journal = Journal::open(dir.path(), ID).unwrap();
        let history = History::of(journal.reader());
        (Self::new(journal, mode), history, dir)
    }
}

impl<L: Log> Rig<L> {
    /// Leads, with a fresh view of ten healthy nodes.
    pub fn new(log: L, mode: Mode) -> Self {
        let (decisions, commands, relists) = Default::default();
        let mut rig = Self {
            core: Core::new(ID),
            log,
            now: START,
            watcher: Watcher::new(),
            decisions,
            commands,
            relists,
        };
        rig.core.lead(opening(mode), START);
        let list = rig.watcher.list(10, START);
        rig.deliver(list);
        rig.send(Vec::new());
        rig
    }

    pub fn step(&mut self) {
        let committed: Committed = self.core.step(self.now, &mut self.log).unwrap();
        self.decisions.extend(committed.decisions().cloned());
        self.relists += committed.relists.len();
        for (_, order) in committed.orders {
            if let Order::Command { command, epoch } = order {
                self.commands.push((*command, epoch));
            }
        }
    }

    pub fn deliver(&mut self, batch: EventBatch) {
        self.core.receive_events(&EU, batch, self.now);
        self.step();
    }

    pub fn send(&mut self, events: Vec<Event>) {
        let batch = self.watcher.batch(events, self.now);
        self.deliver(batch);
    }

    pub fn hello(&mut self, knows: Vocabulary) {
        self.core.receive_hello(&EU, salve_proto::wire::Hello { knows, has_connected: true });
    }

    pub fn set_ready(&mut self, name: &str, ready: bool) {
        self.send(vec![node(name, ready, self.now)]);
    }

    /// Lets time pass, with a heartbeat every ten seconds.
    pub fn pass(&mut self, seconds: u64) {
        for _ in 0..seconds / 10 {
            self.now = self.now + Span::seconds(10);
            self.send(Vec::new());
        }
    }

    pub fn answer(&mut self, outcome: OutcomeKind) {
        let (command, _) = self.commands.last().expect("a command was sent");
        self.core.receive_result(&EU, command.result(outcome, "as asked"));
        self.step();
    }

    /// The node fails, is rebooted after five minutes, and is well again a minute later.
    pub fn incident(&mut self, name: &str) {
        self.set_ready(name, false);
        self.pass(300);
        self.finish();
        self.pass(60);
        self.set_ready(name, true);
        self.finish();
        self.pass(600);
    }

    fn finish(&mut self) {
        if self.core.engine().unresolved_commands().next().is_some() {
            self.answer(OutcomeKind::Done);
        }
    }

    pub fn checkpoint(&mut self) {
        self.core.set_checkpoint_age(Span::ZERO);
        self.step();
        self.core.set_checkpoint_age(Span::FOREVER);
    }

    pub fn reboots(&self) -> Vec<&Decision> {
        let is_reboot =
            |it: &&Decision| it.verdict == Verdict::Act && it.action.as_deref() == Some("reboot-machine");
        self.decisions.iter().filter(is_reboot).collect()
    }

    pub fn is_fresh(&self) -> bool {
        self.core.engine().views().any(|view| view == (&EU, true))
    }
}
