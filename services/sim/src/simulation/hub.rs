//! The planners, which are the real loop over the real engine, and the journal that they share.

use salve_planner::{Core, Entry, Error, HostTime, Key, Log, MemoryLog, Position, Recorded, Timekeeper};
use salve_proto::wire::{Config, FleetPolicy, Hello, Input, Limits, Mode, Order, Rate, Request, Vocabulary};
use salve_proto::{Guard, Span, Timestamp};
use uuid::Uuid;

use super::site::{Down, Site, Up};
use super::weather::{ACK_WAIT, Jump, Skew, Weather};
use crate::checker::{Checker, Invariant};
use crate::fleet::policies;

/// Small, so that most runs take several snapshots.
const CHECKPOINT_BYTES: u64 = 24 << 10;
const RESTART: Span = Span::seconds(4);

pub struct Hub {
    pub log: MemoryLog,
    /// Each believes that it leads. The newest is last.
    planners: Vec<Planner>,
    started: u32,
    down_until: Timestamp,
    pub mode: Mode,
    cluster_rate: Rate,
    sabotaged: Option<Guard>,
    pub requests: Vec<Request>,
    pub jump: Jump,
    /// The time that a planner had, as it followed its host's clock.
    clock_was: Option<Timestamp>,
}

struct Planner {
    number: u32,
    core: Core,
    skew: Skew,
    timekeeper: Timekeeper,
}

/// A journal whose writer may die just before a write or just after it.
struct CrashingLog<'a> {
    log: &'a mut MemoryLog,
    weather: &'a mut Weather,
}

impl CrashingLog<'_> {
    fn write(&mut self, write: impl FnOnce(&mut MemoryLog) -> Result<(), Error>) -> Result<(), Error> {
        let crash = |when: &str| Err(Error::Crashed(when.to_owned()));
        if self.weather.crashes_planner() {
            return crash("planner crashed before a write");
        }
        write(self.log)?;
        if self.weather.crashes_planner() { crash("planner crashed after a write") } else { Ok(()) }
    }
}

impl Log for CrashingLog<'_> {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        self.write(|log| log.append(entry, keys))
    }

    fn save_snapshot(&mut self, at: &Position, state: &[u8]) -> Result<(), Error> {
        self.write(|log| log.save_snapshot(at, state))
    }
}

impl Hub {
    pub fn new(seed: u64, mode: Mode, cluster_rate: Rate, sabotaged: Option<Guard>) -> Self {
        let (log, down_until) = (MemoryLog::new(Uuid::from_u64_pair(1, seed)), Timestamp::default());
        Self {
            log,
            planners: Vec::new(),
            started: 0,
            down_until,
            mode,
            cluster_rate,
            sabotaged,
            requests: Vec::new(),
            jump: Jump::default(),
            clock_was: None,
        }
    }

    /// The planner that wrote the journal's last entry, if it lives.
    pub fn leader(&self) -> Option<&Core> {
        self.planners.iter().map(|planner| &planner.core).find(|core| core.position() == self.log.head())
    }

    pub fn stop(&mut self, until: Timestamp) {
        self.planners.clear();
        self.down_until = until;
    }

    /// A deposed planner learns from its lease what it has not yet learnt from a write.
    pub fn calm_down(&mut self) {
        let head = self.log.head();
        if self.leader().is_some() {
            self.planners.retain(|planner| planner.core.position() == head);
        }
        for planner in &mut self.planners {
            planner.skew = Skew::default();
        }
    }

    pub fn start(&mut self, now: Timestamp, weather: &mut Weather, checker: &mut Checker) {
        let mut core = match Core::recover(&self.log) {
            Ok(core) => core,
            Err(error) => {
                return checker.fail(Invariant::Replay, format!("a planner cannot recover: {error}"));
            }
        };
        if self
            .leader()
            .is_some_and(|leader| leader.engine().snapshot().ok() != core.engine().snapshot().ok())
        {
            checker.fail(Invariant::Replay, "a recovered planner's state is not the leader's".into());
        }
        checker.held_slots(core.engine().overview(now).repairs);
        core.set_checkpoint_bytes(CHECKPOINT_BYTES);
        if let Some(guard) = self.sabotaged {
            core.sabotage(guard);
        }
        let limits = Limits { cluster_rate: Some(self.cluster_rate), ..Limits::default() };
        let config =
            Config::new(self.mode, vec![policies::fleet(FleetPolicy { limits, ..FleetPolicy::default() })]);
        let skew = weather.skew();
        let host = self.host_time(skew, now);
        core.lead(vec![Input::Configure(Box::new(config))], host.wall);
        if let Some(was) = self.clock_was.take() {
            core.note_clock_set(was, host.wall);
        }
        self.started += 1;
        self.planners.push(Planner { number: self.started, core, skew, timekeeper: Timekeeper::new(host) });
    }

    fn host_time(&self, skew: Skew, now: Timestamp) -> HostTime {
        HostTime { wall: self.jump.apply(skew.at(now), now), elapsed: skew.at(now) - Timestamp::default() }
    }

    pub fn tick(&mut self, sites: &mut [Site], now: Timestamp, weather: &mut Weather, checker: &mut Checker) {
        if self.planners.is_empty() && self.down_until <= now {
            self.start(now, weather, checker);
        }
        let mut planners = std::mem::take(&mut self.planners);
        let are_rivals = planners.len() > 1;
        // Rivals take turns at random, so either may get a message, and a deposed one may last a while.
        planners.retain_mut(|planner| {
            are_rivals && weather.chance(500) || self.turn(planner, sites, now, weather, checker)
        });
        self.planners = planners;
    }

    /// False if the planner did not survive it.
    fn turn(
        &mut self,
        planner: &mut Planner,
        sites: &mut [Site],
        now: Timestamp,
        weather: &mut Weather,
        checker: &mut Checker,
    ) -> bool {
        let host = self.host_time(planner.skew, now);
        let (core, clock) = (&mut planner.core, planner.timekeeper.now(host));
        let (mut taken, mut asked) = (Vec::new(), Vec::new());
        for (index, site) in sites.iter_mut().enumerate().filter(|(_, site)| !site.is_cut_off(now)) {
            let name = &site.cluster.layout.name;
            let hello = |has_connected| Hello { knows: Vocabulary::own().clone(), has_connected };
            for message in site.up.take_due(now) {
                match message.clone() {
                    Up::Events(batch) => {
                        self.clock_was = self.clock_was.or(planner.timekeeper.hear(&batch, host));
                        core.receive_events(name, batch, clock)
                    }
                    Up::Result(result) => core.receive_result(name, result),
                    Up::ExecutorReady => core.receive_hello(name, hello(true)),
                }
                taken.push((index, message));
            }
            // An executor repeats its hello, which matters only if a planner fell before it recorded the first.
            let is_known = core.engine().executor_of(name).is_some();
            if !is_known && site.runs_executor() {
                core.receive_hello(name, hello(false));
            }
            for question in std::mem::take(&mut site.outsiders.questions) {
                core.ask(
                    Uuid::from_u128(asked.len() as u128),
                    question.clone(),
                    weather.noise.reserves_nothing,
                );
                asked.push((index, question));
            }
        }
        if self.clock_was.is_some() {
            checker.reach("planner followed its host's clock");
            taken.into_iter().for_each(|(index, message)| sites[index].up.hold(message, now));
            return false;
        }
        let mut requests = std::mem::take(&mut self.requests);
        requests.retain(|request| core.engine().admit(request, clock).is_ok());
        for request in &requests {
            core.submit(Input::Request(Box::new(request.clone())));
        }

        let written = self.log.entries().len();
        let step = core.step(clock, &mut CrashingLog { log: &mut self.log, weather });
        for entry in &self.log.entries()[written..] {
            checker.committed(entry, planner.number, now);
        }
        for (index, message) in taken {
            if step.is_err() || weather.loses() {
                sites[index].up.hold(message, now + if step.is_ok() { ACK_WAIT } else { Span::ZERO });
            }
        }
        let committed = match step {
            Ok(committed) => committed,
            Err(error) => {
                match error {
                    Error::Fenced => checker.reach("deposed planner fenced"),
                    Error::Crashed(when) => checker.reach(&when),
                    error => checker.fail(Invariant::Journal, format!("a planner halted: {error}")),
                }
                self.down_until = now + RESTART;
                return false;
            }
        };
        for request in &requests {
            checker.acknowledged(request);
        }
        for ((index, question), (_, permission)) in asked.into_iter().zip(committed.permissions) {
            if !weather.loses() {
                let seen_until = checker.seen_until(&question.target.cluster);
                sites[index].outsiders.replies.push((question, permission, seen_until));
            }
        }
        if core.position() == self.log.head() {
            checker.caught_up(clock);
        }
        let orders = committed
            .orders
            .into_iter()
            .filter(|(_, order)| matches!(order, Order::Command { .. } | Order::Cancel(_)));
        let orders = orders.map(|(name, order)| (name, Down::Order(order)));
        for (name, message) in orders.chain(committed.relists.into_iter().map(|name| (name, Down::Relist))) {
            if let Down::Order(order) = &message {
                checker.ordered(order);
            }
            if let Some(site) =
                sites.iter_mut().find(|site| site.cluster.layout.name == name).filter(|_| !weather.loses())
            {
                site.down.send(message, now, weather);
            }
        }
        true
    }
}
