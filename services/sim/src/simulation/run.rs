//! One run: a storm of faults, calm until Salve has done what it can, then people mend the rest.

use salve_engine::campaigns::CampaignStatus;
use salve_planner::{Recorded, ReplayOptions};
use salve_proto::{Guard, Span, Timestamp};

use super::hub::Hub;
use super::people;
use super::scenario::{Disturbance, Noise, STORM, Scenario, Scheduled, ServiceFault};
use super::site::Site;
use super::weather::{Jump, Skew, Weather};
use crate::checker::{Checker, Invariant, leftover};
use crate::fleet::{Cluster, Fault};

const START: Timestamp = Timestamp::from_seconds(1_800_000_000);
const STORM_TICK: Span = Span::seconds(2);
const CALM_TICK: Span = Span::seconds(5);
/// Longer than any outage that began in the storm.
const AFTERMATH: Span = Span::minutes(5);
/// Longer than any wait of Salve's that ends in a decision, other than those that a hold announces.
const SILENCE: Span = Span::minutes(32);
/// How long a deletion may go on before a person must have been told.
const DELETION_MAX: Span = Span::minutes(65);
const SETTLING_MAX: Span = Span::hours(6);

pub struct Run<'a> {
    scenario: &'a Scenario,
    pub sites: Vec<Site>,
    pub hub: Hub,
    pub weather: Weather,
    pub checker: Checker,
    now: Timestamp,
}

impl<'a> Run<'a> {
    pub fn play(scenario: &'a Scenario, sabotaged: Option<Guard>, traced: bool) -> Self {
        let mut run = Self::new(scenario, sabotaged, traced);
        // A sabotaged engine cannot replay, and is to be caught by what it does.
        let phases = [Self::storm, Self::calm, Self::mend, Self::plan_again, Self::replay];
        for phase in &phases[..if sabotaged.is_some() { 2 } else { phases.len() }] {
            if run.checker.violation.is_none() {
                phase(&mut run);
            }
        }
        run
    }

    /// Plays the script, and goes on until its campaign has ended.
    pub fn play_campaign(scenario: &'a Scenario, name: &str) -> Result<CampaignStatus, String> {
        let mut run = Self::new(scenario, None, false);
        run.storm();
        while run.checker.violation.is_none()
            && run.checker.open_incident().is_some()
            && run.now < START + SETTLING_MAX
        {
            run.tick(STORM_TICK);
        }
        match (&run.checker.violation, run.hub.leader()) {
            (Some(violation), _) => Err(violation.to_string()),
            (None, leader) => leader
                .and_then(|core| core.engine().campaign(name, run.now))
                .ok_or("it never started".to_owned()),
        }
    }

    fn new(scenario: &'a Scenario, sabotaged: Option<Guard>, traced: bool) -> Self {
        let mut weather = Weather::new(scenario.seed, scenario.noise);
        let site = |(layout, number): (&_, _)| {
            Site::new(Cluster::new(Clone::clone(layout), number, START), weather.skew())
        };
        Self {
            scenario,
            sites: scenario.clusters.iter().zip(1..).map(site).collect(),
            hub: Hub::new(scenario.seed, scenario.mode, scenario.cluster_rate, sabotaged),
            weather,
            checker: Checker::new(START, scenario.cluster_rate, traced),
            now: START,
        }
    }

    fn tick(&mut self, length: Span) {
        self.now = self.now + length;
        let Self { sites, hub, weather, checker, now, .. } = self;
        for site in sites.iter_mut() {
            site.cluster.advance(*now);
            hub.requests.extend(site.outsiders.work(&mut site.cluster, *now, checker));
            site.execute(*now, weather, checker);
            site.watch(*now, weather, checker);
            checker.watch_namesakes(&site.cluster, *now);
        }
        hub.tick(sites, *now, weather, checker);
        if checker.awaits_approval() && weather.chance(200) {
            hub.requests =
                hub.leader().into_iter().flat_map(|core| people::approvals(core.engine(), *now)).collect();
        }
    }

    /// False if `limit` came first.
    fn tick_until(&mut self, limit: Span, done: impl Fn(&Self) -> bool) -> bool {
        let end = self.now + limit;
        while self.now < end {
            if self.checker.violation.is_some() || done(self) {
                return true;
            }
            self.tick(CALM_TICK);
        }
        false
    }

    fn storm(&mut self) {
        let mut script = self.scenario.script.iter().peekable();
        while self.now <= START + STORM && self.checker.violation.is_none() {
            while let Some(scheduled) =
                script.next_if(|scheduled| START + Span::seconds(scheduled.second) <= self.now)
            {
                self.checker
                    .trace(self.now, || format!("FAULT c{} {:?}", scheduled.cluster, scheduled.disturbance));
                self.strike(scheduled);
            }
            self.tick(STORM_TICK);
        }
    }

    fn strike(&mut self, scheduled: &Scheduled) {
        let Self { sites, hub, weather, checker, now, .. } = self;
        let site = &mut sites[scheduled.cluster];
        match &scheduled.disturbance {
            Disturbance::Fleet(fault) => site.cluster.suffer(*fault, *now),
            Disturbance::Person(person_request) => {
                let request = hub
                    .leader()
                    .and_then(|core| people::act(person_request, &mut site.cluster, core.engine(), *now));
                hub.requests.extend(request);
            }
            Disturbance::Outsider { errand, seat } => {
                site.outsiders.start(*errand, *seat, &mut site.cluster, *now)
            }
            Disturbance::Salve(ServiceFault::PlannerDown(lasts)) => hub.stop(*now + *lasts),
            Disturbance::Salve(ServiceFault::PlannerClock(seconds, lasts)) => {
                hub.jump = Jump { seconds: *seconds, until: *now + *lasts }
            }
            Disturbance::Salve(ServiceFault::SecondLeader) => hub.start(*now, weather, checker),
            Disturbance::Salve(ServiceFault::RestartIn(mode)) => {
                hub.mode = *mode;
                hub.stop(*now);
            }
            Disturbance::Salve(trouble) => site.suffer(*trouble, *now),
        }
    }

    /// Machines that are broken stay broken, and so do bad images and rollouts.
    fn calm(&mut self) {
        self.checker.trace(self.now, || "CALM".into());
        self.weather.noise = Noise::default();
        self.hub.calm_down();
        if self.hub.mode != self.scenario.mode {
            self.hub.mode = self.scenario.mode;
            self.hub.stop(self.now);
        }
        for Site { cluster, skew, .. } in &mut self.sites {
            *skew = Skew::default();
            cluster.suffer(Fault::Brake(false), self.now);
            cluster.suffer(Fault::EditPolicy(cluster.layout.terms), self.now);
        }
        let since = self.now + AFTERMATH;
        let is_silent = |run: &Self| {
            let mut deletions =
                run.sites.iter().flat_map(|site| &site.cluster.hosts).filter_map(|host| host.deleting);
            run.now > since + SILENCE
                && run.checker.is_silent(SILENCE, run.now)
                && deletions.all(|began| run.now > began + DELETION_MAX)
        };
        if !self.tick_until(SETTLING_MAX, |run| run.now > since && run.is_whole() || is_silent(run)) {
            self.checker.fail(
                Invariant::Bounded,
                format!("Salve is still deciding {SETTLING_MAX} after the last fault"),
            );
        }
        for site in &self.sites {
            self.checker.at_rest(&site.cluster);
        }
    }

    fn is_whole(&self) -> bool {
        self.checker.open_incident().is_none()
            && self.sites.iter().all(|site| site.cluster.is_healthy() && leftover(&site.cluster).is_none())
    }

    fn mend(&mut self) {
        if self.sites.iter().any(|site| site.cluster.has_lost_data()) {
            return self.checker.reach("faults alone destroyed a database");
        }
        if !self.is_whole() {
            self.checker.trace(self.now, || "MEND".into());
            self.checker.reach("people had to mend the fleet");
            for site in &mut self.sites {
                site.cluster.mend(self.now);
            }
        }
        for _ in 0..6 {
            if self.tick_until(SILENCE, Self::is_whole) {
                break;
            }
            for Site { cluster, .. } in &mut self.sites {
                if let Some(foundation) = &mut cluster.foundation {
                    foundation.tidy_up(self.now);
                }
                cluster.switch_on(self.now);
                cluster.disturbed_at = self.now;
            }
            self.hub.requests =
                self.hub.leader().into_iter().flat_map(|core| people::releases(core.engine())).collect();
        }
        for site in &self.sites {
            self.checker.mended(&site.cluster);
        }
    }

    fn plan_again(&mut self) {
        let commands = self.checker.commands();
        self.hub.start(self.now, &mut self.weather, &mut self.checker);
        for site in &mut self.sites {
            site.suffer(ServiceFault::WatcherDown(Span::ZERO), self.now);
        }
        self.tick_until(Span::minutes(1), |_| false);
        if self.is_whole() && self.checker.commands() > commands {
            self.checker.fail(Invariant::Settled, "a new planner acted on a settled fleet".into());
        }
    }

    /// From the start, and from the middle one of its snapshots.
    fn replay(&mut self) {
        let snapshots = self.hub.log.snapshots();
        let later =
            snapshots.get(snapshots.len() / 2).map(|position| Timestamp::from_millis(position.at + 1));
        for from in [None].into_iter().chain(later.map(Some)) {
            self.checker.reach(if from.is_some() {
                "replay from a snapshot"
            } else {
                "replay from the start"
            });
            match salve_planner::replay(
                &self.hub.log,
                &ReplayOptions { from, ..ReplayOptions::default() },
                &mut |_, _| {},
            ) {
                Ok(replay) if replay.stretches.iter().all(|it| it.different + it.reworded == 0) => {}
                other => self.checker.fail(Invariant::Replay, format!("replay from {from:?} gave {other:?}")),
            }
        }
    }
}
