//! Other people's drains and reboots, which ask the gate first, and the seeds that have them.

use std::ops::Range;

use salve_proto::wire::gate::{Disruption, Permission, Purpose};
use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{Ask, Kind, Playbook, Request, Subject};
use salve_proto::{Name, Span, Timestamp, Uid};

use super::scenario::{Dice, Disturbance, PersonRequest, Scenario};
use crate::checker::Checker;
use crate::fleet::{Cluster, Fault, Layout, WORKERS};

/// Several tools disrupt one cluster at once, while Salve repairs it.
pub const OUTSIDERS: Range<u64> = 3_000_000..4_000_000;
const ASK_EVERY: Span = Span::seconds(5);
const GIVE_UP_AFTER: Span = Span::minutes(6);
const RESERVE_FOR: Span = Span::minutes(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// Cordons, evicts and uncordons, as an upgrade does.
    Drain,
    /// Evicts without a cordon, as a descheduler does.
    Evict,
    /// Reserves the Node, reboots it without a drain, and releases it.
    Reboot,
    /// Is granted evictions that something else then stops.
    Dither,
}

struct Outsider {
    errand: Errand,
    name: Name,
    host: Uid,
    /// The pods that were on the host when it began.
    pods: Vec<Uid>,
    has_cordoned: bool,
    has_rebooted: bool,
    next_question: Timestamp,
    gives_up: Timestamp,
}

/// With the true time up to which the planner had seen the cluster when it answered.
pub type Reply = (Disruption, Permission, Timestamp);

/// Questions and replies are not queued: each is lost unless it is taken in the same tick or the next.
#[derive(Default)]
pub struct Outsiders {
    busy: Vec<Outsider>,
    started: u32,
    pub questions: Vec<Disruption>,
    pub replies: Vec<Reply>,
}

impl Outsiders {
    pub fn start(&mut self, errand: Errand, seat: usize, cluster: &mut Cluster, now: Timestamp) {
        let Some(host) = cluster.seated(WORKERS, seat).filter(|host| host.has_node()) else { return };
        let has_cordoned = errand == Errand::Drain && host.cordon == Cordon::None;
        if has_cordoned {
            host.cordon = Cordon::ByOther;
        }
        let host = host.uid.clone();
        let pods = cluster.pods().filter(|pod| pod.host.as_ref().is_some_and(|(_, uid)| *uid == host));
        self.started += 1;
        self.busy.push(Outsider {
            errand,
            name: format!("tool-{}", self.started).into(),
            pods: pods.map(|pod| pod.meta.uid.clone()).collect(),
            host,
            has_cordoned,
            has_rebooted: false,
            next_question: now,
            gives_up: now + GIVE_UP_AFTER,
        });
    }

    /// Uses the grants that have come, and asks again for the rest. Returns the releases.
    pub fn work(&mut self, cluster: &mut Cluster, now: Timestamp, checker: &mut Checker) -> Vec<Request> {
        self.questions.clear();
        for (disruption, permission, seen_until) in std::mem::take(&mut self.replies) {
            let asker = self.busy.iter_mut().find(|outsider| outsider.name == disruption.caller);
            let Some(asker) = asker.filter(|_| permission == Permission::Granted) else { continue };
            let mut cost = cluster.vitals();
            if asker.use_grant(&disruption, cluster, now) {
                cluster.advance(now);
                let left = cluster.vitals();
                cost.retain(|vital| !left.contains(vital));
                checker.granted(&disruption, &cost, seen_until, cluster, now);
            }
        }
        let done = self.busy.extract_if(.., |outsider| outsider.is_done(cluster, now));
        let releases = Vec::from_iter(done).into_iter().filter_map(|it| it.leave(cluster)).collect();
        for outsider in self.busy.iter_mut().filter(|outsider| outsider.next_question <= now) {
            outsider.next_question = now + ASK_EVERY;
            self.questions.extend(outsider.ask(cluster, now));
        }
        releases
    }
}

impl Outsider {
    fn is_done(&self, cluster: &Cluster, now: Timestamp) -> bool {
        let Some(host) = cluster.hosts.iter().find(|host| host.uid == self.host) else { return true };
        let has_finished = match self.errand {
            Errand::Reboot => self.has_rebooted && !host.is_rebooting(),
            _ => cluster.pods().all(|pod| !self.pods.contains(&pod.meta.uid)),
        };
        has_finished || now >= self.gives_up && !self.has_rebooted
    }

    fn leave(self, cluster: &mut Cluster) -> Option<Request> {
        let host = cluster.hosts.iter_mut().find(|host| host.uid == self.host)?;
        if self.has_cordoned && host.cordon == Cordon::ByOther {
            host.cordon = Cordon::None;
            cluster.seemed_uncordoned = true;
        }
        let node = Subject::new(Playbook::Gate, &cluster.layout.name, Kind::Node.as_str(), "", &host.name);
        self.has_rebooted.then(|| Request {
            actor: self.name,
            reason: "done".into(),
            ask: Ask::Release(node),
        })
    }

    fn ask(&self, cluster: &mut Cluster, now: Timestamp) -> Vec<Disruption> {
        let name = cluster.layout.name.clone();
        if self.errand == Errand::Reboot {
            let host = cluster.hosts.iter().find(|host| host.uid == self.host && !self.has_rebooted);
            return Vec::from_iter(host.map(|host| Disruption {
                target: Subject::new(Playbook::Gate, &name, Kind::Node.as_str(), "", &host.name),
                uid: host.node_uid.clone(),
                caller: self.name.clone(),
                purpose: Purpose::Reserve { lasts: RESERVE_FOR, reason: "a new kernel".into() },
            }));
        }
        let mut questions = Vec::new();
        for pod in cluster.pods_mut().filter(|pod| self.pods.contains(&pod.meta.uid) && !pod.is_stopping()) {
            if pod.is_ready() {
                questions.push(Disruption {
                    target: Subject::of(Playbook::Gate, &name, &pod.meta),
                    uid: pod.meta.uid.clone(),
                    caller: self.name.clone(),
                    purpose: Purpose::Evict { is_observed: false },
                });
            } else if self.errand != Errand::Dither {
                // The cluster's gate admits a pod that is down without asking.
                pod.evict(now);
            }
        }
        questions
    }

    /// Returns whether anything went down.
    fn use_grant(&mut self, disruption: &Disruption, cluster: &mut Cluster, now: Timestamp) -> bool {
        match self.errand {
            Errand::Dither => false,
            Errand::Reboot => {
                let host = cluster.hosts.iter_mut().find(|host| host.uid == self.host && !self.has_rebooted);
                let reboots = host.map(|host| host.reboot(now)).is_some();
                self.has_rebooted |= reboots;
                reboots
            }
            Errand::Drain | Errand::Evict => {
                let pod = cluster.pods_mut().find(|pod| pod.meta.uid == disruption.uid && !pod.is_stopping());
                pod.map(|pod| pod.evict(now)).is_some()
            }
        }
    }
}

impl Scenario {
    pub(super) fn with_outsiders(seed: u64, mut dice: Dice) -> Self {
        let layout = Layout {
            workers: 5 + dice.below(2),
            web_pods: dice.pick([3, 6]),
            pod_budget: Some(dice.pick([1, 2, 2])),
            mongodb: Some(dice.pick([(3, false), (3, false), (5, false)])),
            foundationdb: None,
            ..dice.layout(0)
        };
        let mut timed = Vec::new();
        // Tools start in waves, and Salve's own steps fall among them.
        for wave in [dice.0.u64(30..200), dice.0.u64(200..420)] {
            for _ in 0..2 + dice.below(3) {
                let errand =
                    dice.pick([Errand::Drain, Errand::Drain, Errand::Evict, Errand::Reboot, Errand::Dither]);
                let outsider = Disturbance::Outsider { errand, seat: dice.below(layout.workers) };
                timed.push((wave + dice.pick([0, 0, 2, 20]), outsider));
            }
            let seat = dice.below(layout.workers);
            let own = match dice.below(4) {
                0 => Disturbance::Person(PersonRequest::RestartMember(seat % 3)),
                1 => {
                    Disturbance::Person(PersonRequest::Request { seat, action: None, overrides: Vec::new() })
                }
                _ => Disturbance::Fleet(Fault::Worker {
                    seat,
                    malfunction: dice.malfunction(),
                    ended_by: dice.ended_by(),
                }),
            };
            timed.push(((wave + 10).saturating_sub(dice.pick([10, 10, 70, 90])), own));
            if dice.one_in(2) {
                timed.push((wave + dice.0.u64(..30), Disturbance::Salve(dice.trouble())));
            }
        }
        Self::of_one_cluster(seed, layout, timed, dice)
    }
}
