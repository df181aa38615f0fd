//! One cluster with its watcher, its executor and its link to the hub.

use salve_proto::Timestamp;
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{CommandResult, EventBatch, Order};

use super::outsiders::Outsiders;
use super::scenario::ServiceFault;
use super::weather::{Jump, Queue, Skew, Weather};
use crate::agent::{Executor, Watcher};
use crate::checker::Checker;
use crate::fleet::Cluster;
use crate::fleet::operators::Trouble;
use crate::fleet::store::Objects;

/// How long an API server's cache takes to catch up, once it has been listed from.
const CATCH_UP: salve_proto::Span = salve_proto::Span::seconds(6);
const RESULT_LAG: salve_proto::Span = salve_proto::Span::seconds(6);

/// Kept until it is acknowledged.
#[derive(Clone)]
pub enum Up {
    Events(EventBatch),
    Result(CommandResult),
    ExecutorReady,
}

/// Sent once, and lost if nobody is there.
#[derive(Clone)]
pub enum Down {
    Order(Order),
    Relist,
}

pub struct Site {
    pub cluster: Cluster,
    pub up: Queue<Up>,
    pub down: Queue<Down>,
    pub skew: Skew,
    pub outsiders: Outsiders,
    watcher_jump: Jump,
    watcher: Watcher,
    executor: Executor,
    watcher_down_until: Timestamp,
    executor_down_until: Option<Timestamp>,
    cut_off_until: Timestamp,
    /// What a cache held when it stopped, and when the watcher will list from it.
    cache: Option<(Objects, Timestamp)>,
}

impl Site {
    pub fn new(cluster: Cluster, skew: Skew) -> Self {
        Self {
            cluster,
            skew,
            outsiders: Outsiders::default(),
            watcher_jump: Jump::default(),
            up: Queue::default(),
            down: Queue::default(),
            watcher: Watcher::default(),
            executor: Executor::default(),
            watcher_down_until: Timestamp::default(),
            // It starts at once, and says what it knows.
            executor_down_until: Some(Timestamp::default()),
            cut_off_until: Timestamp::default(),
            cache: None,
        }
    }

    pub fn is_cut_off(&self, now: Timestamp) -> bool {
        now < self.cut_off_until
    }

    pub fn suffer(&mut self, trouble: ServiceFault, now: Timestamp) {
        match trouble {
            ServiceFault::WatcherDown(lasts) => {
                self.watcher_down_until = now + lasts;
                self.watcher.relist();
            }
            ServiceFault::ExecutorDown(lasts) => self.stop_executor(now + lasts),
            ServiceFault::Partition(lasts) => self.cut_off_until = now + lasts,
            ServiceFault::StaleList(lag) => {
                self.cache = Some((self.cluster.store.objects().clone(), now + lag))
            }
            ServiceFault::FeedLost(kind, lasts) => self.watcher.lose(kind, now + lasts),
            ServiceFault::WatcherClock(seconds, lasts) => {
                self.watcher_jump = Jump { seconds, until: now + lasts }
            }
            ServiceFault::PlannerClock(..)
            | ServiceFault::PlannerDown(_)
            | ServiceFault::SecondLeader
            | ServiceFault::RestartIn(_) => {}
        }
    }

    pub fn runs_executor(&self) -> bool {
        self.executor_down_until.is_none()
    }

    fn stop_executor(&mut self, until: Timestamp) {
        self.executor.restart();
        self.executor_down_until = Some(until);
    }

    pub fn execute(&mut self, now: Timestamp, weather: &mut Weather, checker: &mut Checker) {
        if self.executor_down_until.take_if(|until| *until <= now).is_some() {
            self.up.hold(Up::ExecutorReady, now);
        }
        for message in self.down.take_due(now) {
            match message {
                _ if self.is_cut_off(now) => {}
                Down::Relist => self.watcher.relist(),
                Down::Order(order) if self.executor_down_until.is_none() => {
                    self.executor.receive(order, now, self.skew.at(now))
                }
                Down::Order(_) => {}
            }
        }
        let (impacts, results) = self.executor.work(&mut self.cluster, now);
        for impact in &impacts {
            checker.effect(impact, &self.cluster, now);
        }
        if !impacts.is_empty() && weather.crashes_executor() {
            checker.reach("executor crashed between an effect and its result");
            return self.stop_executor(now);
        }
        let sent = if self.cluster.operators.has(Trouble::SlowResults) { now + RESULT_LAG } else { now };
        for result in results {
            self.up.send(Up::Result(result), sent, weather);
        }
    }

    pub fn watch(&mut self, now: Timestamp, weather: &mut Weather, checker: &mut Checker) {
        if now < self.watcher_down_until {
            return;
        }
        if let Some((cache, _)) = self.cache.take_if(|(_, due)| *due <= now) {
            checker.reach("stale list");
            self.watcher.relist_from(cache, now + CATCH_UP);
            // Nobody can tell that such a list is old, so what it hides is as if it had just happened.
            self.cluster.disturbed_at = now + CATCH_UP;
            self.cluster.seemed_uncordoned |=
                self.cluster.hosts.iter().any(|host| host.cordon != Cordon::None);
        }
        for batch in
            self.watcher.poll(&mut self.cluster.store, now, self.watcher_jump.apply(self.skew.at(now), now))
        {
            checker.sent(&self.cluster.layout.name, &batch, now);
            self.up.send(Up::Events(batch), now, weather);
        }
    }
}
