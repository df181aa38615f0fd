//! What a seed stands for: a fleet, the rates of its disturbances, and a script of faults.

use std::ops::Range;

use fastrand::Rng;
use salve_proto::wire::campaign::Change;
use salve_proto::wire::{Kind, Mode, Rate};
use salve_proto::{Guard, Span};

use super::outsiders::{Errand, OUTSIDERS};
use super::{campaigns, clocks, foundationdb, platforms};
use crate::fleet::foundation::Driver;
use crate::fleet::host::{EndedBy, Malfunction};
use crate::fleet::platform::Platform;
use crate::fleet::pod::Bug;
use crate::fleet::policies::{Ladder, PolicyLimits};
use crate::fleet::{Fault, Layout};

/// These seeds have Cluster API, Nodes without Machines, remediators and fences, and the faults of each.
pub const OTHER_CONTROLLERS: Range<u64> = 500_000..1_000_000;
/// How long faults keep coming.
pub const STORM: Span = Span::minutes(14);
/// No clock is further than this from the true time, in seconds.
pub const SKEW_MAX: i64 = 12;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub clusters: Vec<Layout>,
    pub mode: Mode,
    pub cluster_rate: Rate,
    pub noise: Noise,
    pub script: Vec<Scheduled>,
    /// The policy leaves Salve no choice, so the fleet must end as it does without any disturbance.
    pub has_one_outcome: bool,
}

/// Each rate is per thousand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Noise {
    pub late: u32,
    pub duplicated: u32,
    /// Of orders, and of acknowledgements.
    pub lost: u32,
    /// Of journal writes and effects, that the writer does not survive.
    pub crashes: u32,
    pub skewed: bool,
    /// The planner crashes at this one of its chances: two for each write, before it and after.
    pub crash_at: Option<u32>,
    /// The gate answers as it does a dry run. Only a test of the checker sets it.
    pub reserves_nothing: bool,
}

#[derive(Clone, Debug)]
pub struct Scheduled {
    pub second: u64,
    pub cluster: usize,
    pub disturbance: Disturbance,
}

#[derive(Clone, Debug)]
pub enum Disturbance {
    Fleet(Fault),
    Salve(ServiceFault),
    Person(PersonRequest),
    Outsider { errand: Errand, seat: usize },
}

#[derive(Clone, Copy, Debug)]
pub enum ServiceFault {
    PlannerDown(Span),
    /// Another planner takes the lead, and the old one does not know.
    SecondLeader,
    RestartIn(Mode),
    WatcherDown(Span),
    ExecutorDown(Span),
    Partition(Span),
    /// The watcher soon lists again, from a cache that stopped now.
    StaleList(Span),
    FeedLost(Kind, Span),
    /// It is ahead by so many seconds, for so long.
    PlannerClock(i64, Span),
    WatcherClock(i64, Span),
}

#[derive(Clone, Debug)]
pub enum PersonRequest {
    PauseFleet(Span),
    PauseCluster(Span),
    PauseWorker(usize, Span),
    Request {
        seat: usize,
        action: Option<&'static str>,
        overrides: Vec<Guard>,
    },
    /// Asks for a MongoDB member to be restarted, which is the only way that a primary comes to step down.
    RestartMember(usize),
    Deny,
    Release,
    Reset,
    Campaign(Change),
}

pub(super) struct Dice(pub Rng);

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let mut dice = Dice(Rng::with_seed(seed));
        if foundationdb::LOCAL_DISKS.contains(&seed) {
            return Self::on_local_disks(seed, dice);
        }
        if foundationdb::BOUNCES.contains(&seed) {
            return Self::with_bounces(seed, dice);
        }
        if campaigns::CAMPAIGNS.contains(&seed) {
            return Self::with_campaign(seed, dice);
        }
        if clocks::CLOCK_JUMPS.contains(&seed) {
            return Self::with_clock_jumps(seed, dice);
        }
        if OUTSIDERS.contains(&seed) {
            return Self::with_outsiders(seed, dice);
        }
        let has_other_controllers = OTHER_CONTROLLERS.contains(&seed);
        let has_one_outcome = dice.one_in(8) && !has_other_controllers;
        let mut clusters: Vec<_> =
            (0..dice.pick([1, 1, 1, 1, 1, 2, 2, 3])).map(|number| dice.layout(number)).collect();
        if has_one_outcome {
            // Whether one fault shows in three clusters at once, and so stops its repairs, depends on timing.
            clusters.truncate(2);
        }
        let mut script = Vec::new();
        let mut add = |dice: &mut Dice, cluster, disturbance| {
            script.push(Scheduled { second: dice.0.u64(..STORM.millis() / 1000), cluster, disturbance });
        };
        for (index, layout) in clusters.iter_mut().enumerate() {
            let own = if has_other_controllers { platforms::vary(layout, &mut dice.0) } else { Vec::new() };
            let mut disturbances =
                if has_one_outcome { dice.plain_faults(layout) } else { dice.faults(layout) };
            disturbances.extend(own.into_iter().map(Disturbance::Fleet));
            disturbances.extend((0..dice.pick([0, 1, 2, 5])).map(|_| Disturbance::Salve(dice.trouble())));
            for disturbance in disturbances {
                add(&mut dice, index, disturbance);
            }
        }
        // Faults that come together find more than faults that come evenly.
        let crowding = dice.pick([1, 1, 2, 4]);
        for scheduled in &mut script {
            scheduled.second /= crowding;
        }
        script.sort_by_key(|scheduled| scheduled.second);
        let mode = if dice.one_in(6) { Mode::Approve } else { Mode::Enforce };
        let cluster_rate =
            Rate { burst: dice.pick([1, 2, 3]), every: Span::seconds(dice.pick([10, 10, 90])) };
        Self { seed, clusters, mode, cluster_rate, noise: dice.noise(), script, has_one_outcome }
    }

    pub(super) fn of_one_cluster(
        seed: u64,
        layout: Layout,
        mut timed: Vec<(u64, Disturbance)>,
        mut dice: Dice,
    ) -> Self {
        timed.sort_by_key(|(second, _)| *second);
        let script =
            timed.into_iter().map(|(second, disturbance)| Scheduled { second, cluster: 0, disturbance });
        Self {
            seed,
            clusters: vec![layout],
            mode: Mode::Enforce,
            cluster_rate: Rate { burst: 3, every: Span::seconds(10) },
            noise: dice.noise(),
            script: script.collect(),
            has_one_outcome: false,
        }
    }

    /// The same faults in the fleet, and none in Salve.
    pub fn undisturbed(&self) -> Self {
        let mut calm = Self { noise: Noise::default(), ..self.clone() };
        calm.script.retain(|scheduled| !matches!(scheduled.disturbance, Disturbance::Salve(_)));
        calm
    }
}

impl Dice {
    pub fn one_in(&mut self, many: u32) -> bool {
        self.0.u32(..many) == 0
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.u32(..bound as u32) as usize
    }

    pub fn pick<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.below(N)]
    }

    fn seconds(&mut self, most: u64) -> Span {
        Span::seconds(self.0.u64(1..=most))
    }

    pub fn noise(&mut self) -> Noise {
        Noise {
            late: self.pick([0, 0, 10, 60]),
            duplicated: self.pick([0, 30, 150]),
            lost: self.pick([0, 50, 300]),
            crashes: self.pick([0, 0, 10, 50]),
            skewed: self.one_in(3),
            crash_at: None,
            reserves_nothing: false,
        }
    }

    fn terms(&mut self) -> PolicyLimits {
        PolicyLimits {
            ladder: self.pick([
                Ladder::Replace,
                Ladder::Replace,
                Ladder::Reboot,
                Ladder::RebootThenReplace,
                Ladder::Full,
                Ladder::Full,
            ]),
            max_unhealthy_percent: self.pick([20, 40, 60, 100, 100]),
            in_flight: self.pick([1, 1, 2, 3]),
        }
    }

    pub fn layout(&mut self, number: usize) -> Layout {
        let terms = self.terms();
        Layout {
            name: format!("c{number}").into(),
            platform: Platform::OpenShift,
            workers: 5 + self.below(5),
            terms,
            health_check: terms.ladder == Ladder::Replace && self.one_in(2),
            reuses_names: self.one_in(3),
            control_plane: self.one_in(4),
            budget: self.pick([None, None, Some(1), Some(2), Some(3)]),
            web_pods: self.pick([0, 2, 4]),
            pod_budget: None,
            mongodb: self.pick([
                None,
                None,
                None,
                Some((3, false)),
                Some((3, false)),
                Some((3, true)),
                Some((5, false)),
            ]),
            foundationdb: (number == 0 && self.one_in(10)).then_some(Driver::Operator),
            troubles: Vec::new(),
        }
    }

    pub fn malfunction(&mut self) -> Malfunction {
        use Malfunction::*;
        self.pick([
            PoweredOff,
            PoweredOff,
            KubeletDown,
            KubeletDown,
            Deadlock,
            Deadlock,
            Flapping,
            NodeDeleted,
        ])
    }

    pub fn ended_by(&mut self) -> EndedBy {
        let time = EndedBy::Time(self.seconds(240));
        self.pick([time, EndedBy::Reboot, EndedBy::Replacement])
    }

    /// Lasting faults on different machines, under a policy that replaces them all.
    fn plain_faults(&mut self, layout: &mut Layout) -> Vec<Disturbance> {
        layout.terms = PolicyLimits { ladder: Ladder::Replace, max_unhealthy_percent: 100, ..layout.terms };
        (layout.budget, layout.mongodb, layout.foundationdb) = (None, None, None);
        let fault = |seat| {
            Disturbance::Fleet(Fault::Worker {
                seat,
                malfunction: self.malfunction(),
                ended_by: EndedBy::Replacement,
            })
        };
        (0..layout.workers).step_by(2).map(fault).collect()
    }

    fn faults(&mut self, layout: &Layout) -> Vec<Disturbance> {
        let mut disturbances: Vec<_> =
            (0..1 + self.below(9)).map(|_| Disturbance::Fleet(self.fault(layout))).collect();
        disturbances.extend((0..self.pick([0, 0, 1, 3])).map(|_| Disturbance::Fleet(self.edit(layout))));
        disturbances
            .extend((0..self.pick([0, 0, 1, 3])).map(|_| Disturbance::Person(self.person_request(layout))));
        disturbances
    }

    fn fault(&mut self, layout: &Layout) -> Fault {
        let seat = self.below(layout.workers);
        let bug = self.pick([None, Some(Bug::Crashes), Some(Bug::MissingImage)]);
        match self.below(24) {
            0 | 1 => Fault::ZoneOutage { seat, lasts: self.seconds(300) },
            2 => Fault::Recreate { seat },
            3 => Fault::BadImage(!self.one_in(4)),
            4 => Fault::NoCapacity(self.one_in(2)),
            5 => Fault::Cordon { seat },
            6 => Fault::UncordonAll,
            7 if layout.web_pods > 0 => Fault::WedgeWebPod(seat % layout.web_pods),
            8 if layout.web_pods > 0 => Fault::RollOutWeb(bug),
            9 | 10 if layout.mongodb.is_some() => Fault::WedgeMember(seat % 3),
            11 if layout.mongodb.is_some() => Fault::RollOutMongodb(bug),
            12..=14 if layout.control_plane => Fault::ControlPlane {
                seat: seat % 3,
                malfunction: self.malfunction(),
                ended_by: self.ended_by(),
            },
            15..=19 if layout.foundationdb.is_some() => Fault::BreakProcess(self.below(8)),
            20 if layout.foundationdb.is_some() => Fault::RollOutFoundationdb { broken: bug.is_some() },
            _ => Fault::Worker { seat, malfunction: self.malfunction(), ended_by: self.ended_by() },
        }
    }

    fn edit(&mut self, layout: &Layout) -> Fault {
        let terms = self.terms();
        match self.below(9) {
            0 => Fault::DeletePolicy,
            1 => Fault::SpoilPolicy,
            2 => Fault::EditBudget(self.pick([0, 1, 2, 3])),
            3 => Fault::Freeze(self.seconds(300)),
            4 => Fault::Brake(!self.one_in(3)),
            _ if layout.health_check => {
                Fault::EditPolicy(PolicyLimits { ladder: layout.terms.ladder, ..terms })
            }
            _ => Fault::EditPolicy(terms),
        }
    }

    fn person_request(&mut self, layout: &Layout) -> PersonRequest {
        let (seat, lasts) = (self.below(layout.workers), self.seconds(400));
        match self.below(10) {
            0 => PersonRequest::PauseFleet(lasts),
            1 => PersonRequest::PauseCluster(lasts),
            2 => PersonRequest::PauseWorker(seat, lasts),
            3 => PersonRequest::Deny,
            4 => PersonRequest::Release,
            5 => PersonRequest::Reset,
            6 | 7 if layout.mongodb.is_some() => PersonRequest::RestartMember(seat % 3),
            _ => PersonRequest::Request {
                seat,
                action: self.pick([None, Some("drain"), Some("reboot-machine"), Some("replace-machine")]),
                overrides: Vec::from_iter(self.pick([
                    None,
                    None,
                    Some(Guard::Budget),
                    Some(Guard::ShortCircuit),
                ])),
            },
        }
    }

    pub fn trouble(&mut self) -> ServiceFault {
        let lasts = self.seconds(120);
        match self.below(10) {
            0 => ServiceFault::PlannerDown(lasts),
            1 | 2 => ServiceFault::SecondLeader,
            3 => ServiceFault::RestartIn(self.pick([Mode::Observe, Mode::Approve, Mode::Enforce])),
            4 => ServiceFault::WatcherDown(lasts),
            5 => ServiceFault::ExecutorDown(lasts),
            6 | 7 => ServiceFault::Partition(lasts * 2),
            8 => ServiceFault::StaleList(self.seconds(40)),
            _ => ServiceFault::FeedLost(self.pick([Kind::Node, Kind::OpenShiftMachine, Kind::Pod]), lasts),
        }
    }
}
