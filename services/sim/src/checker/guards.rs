//! Why a step should not have been admitted. Where the journal leaves a count in doubt, the doubt favours the step.

use std::collections::BTreeSet;

use salve_proto::wire::machines::{Cordon, Still};
use salve_proto::wire::{Ask, Command, Effect, Mode, Playbook, Reach};
use salve_proto::{Guard, Name, OutcomeKind, Span, Timestamp};

use super::mirror::{Mirror, PoolRules, SeenHost};
use super::repairs::{Repair, Repairs};
use super::{Checker, Invariant};
use crate::fleet::policies::DRAIN_TIMEOUT;
use crate::simulation::SKEW_MAX;

/// Thirty seconds, on two clocks that may each be wrong.
const VIEW_AGE_MAX: Span = Span::seconds(30 + 2 * SKEW_MAX as u64);
const COOL_DOWN: Span = Span::seconds(60);
/// What a drain gets when its policy has gone, or names no timeout.
const DRAIN_MAX: Span = Span::minutes(5);
/// The same for a reboot. The rung after it may drain again.
const REBOOT_MAX: Span = Span::minutes(10);
const ATTEMPTS: u32 = 3;
/// As many repairs as any scenario's policy lets run together.
const IN_FLIGHT_MAX: u32 = 3;
const FAILURES_REMEMBERED: Span = Span::hours(1);

type Objection = Option<String>;

pub struct Admission<'a> {
    checker: &'a Checker,
    command: &'a Command,
    pub mirror: &'a Mirror,
    host: Option<&'a SeenHost>,
    /// The repair that the step continues.
    repair: Option<&'a Repair>,
    /// The guards that a person's request for it sets aside.
    pub requested_overrides: Option<&'a [Guard]>,
    at: Timestamp,
    now: Timestamp,
}

pub fn is_for_stillborn(command: &Command) -> bool {
    matches!(&command.effect, Effect::Machines(effect) if effect.still == Still::NoNode)
}

/// Whether even the kindest count has more unhealthy machines than the pool allows.
fn is_short_circuited(cluster: &str, pool: &str, mirror: &Mirror, repairs: &Repairs) -> bool {
    let unhealthy = mirror.members(pool).filter(|host| !host.is_deleting && host.due.is_some()).count();
    let removed = repairs
        .in_pool(cluster, pool)
        .filter(|(_, repair)| mirror.members(pool).all(|host| host.uid != repair.uid));
    let total = mirror.members(pool).count() + removed.count();
    mirror.rules(pool).is_some_and(|rules| unhealthy * 100 > total * rules.max_unhealthy_percent as usize)
}

/// Nodes that are down, cordoned or under repair.
pub fn unavailable(cluster: &str, mirror: &Mirror, repairs: &Repairs) -> u32 {
    let is_under_repair = |host: &SeenHost| {
        repairs
            .0
            .iter()
            .any(|(subject, it)| subject.cluster == cluster && it.uid == host.uid && it.is_disruptive())
    };
    mirror
        .hosts
        .values()
        .filter(|host| host.cordon.is_some() && (!host.is_available() || is_under_repair(host)))
        .count() as u32
}

impl Checker {
    pub(super) fn note_short_circuits(&mut self) {
        for (cluster, mirror) in &mut self.mirrors {
            mirror.outages = if mirror.is_whole() { mirror.zones_down() } else { BTreeSet::new() };
            for name in mirror.pools.keys().cloned().collect::<Vec<_>>() {
                let is_closed =
                    mirror.is_whole() && is_short_circuited(cluster, &name, mirror, &self.repairs);
                mirror.pools.entry(name).or_default().is_short_circuited = is_closed;
            }
        }
    }
}

impl<'a> Admission<'a> {
    /// `at` is the journal's time, and `now` the true one.
    pub fn new(checker: &'a Checker, command: &'a Command, at: Timestamp, now: Timestamp) -> Option<Self> {
        let (subject, mirror) = (&command.target, checker.mirrors.get(&command.cluster)?);
        let repair = checker.repairs.disruptive(subject);
        let began = repair.map_or(at, |repair| repair.began);
        let requested_overrides = checker.requests.iter().rev().find_map(|request| match &request.ask {
            Ask::Repair { target, overrides, until, .. } if target == subject && began < *until => {
                Some(overrides.as_slice())
            }
            _ => None,
        });
        let requested_overrides = checker.turns.contains(subject).then_some(&[][..]).or(requested_overrides);
        let host = mirror.hosts.get(&subject.name).filter(|_| subject.playbook == Playbook::Machines);
        Some(Self { checker, command, mirror, host, repair, requested_overrides, at, now })
    }

    pub fn pool(&self) -> Option<(Name, PoolRules)> {
        let pool = &self.host?.pool;
        Some((pool.clone(), self.mirror.rules(pool)?))
    }

    pub fn objection(&self) -> Option<(Invariant, String)> {
        let always = [(Invariant::OneRepair, self.overlaps()), (Invariant::RightTarget, self.wrong_target())];
        let disruptive = || {
            let guards = [
                (Guard::ShortCircuit, self.short_circuit()),
                (Guard::CoolDown, self.cool_down()),
                (Guard::Futile, self.futile()),
                (Guard::Budget, self.budget()),
                (Guard::InFlight, self.in_flight()),
                (Guard::Rate, self.rate()),
                (Guard::Approval, self.approval()),
            ];
            guards.into_iter().filter(|_| !self.command.restorative)
        };
        let guards = [(Guard::Paused, self.paused()), (Guard::StaleView, self.stale_view())]
            .into_iter()
            .chain(disruptive());
        let guards = guards.filter(|(guard, _)| {
            !self.requested_overrides.is_some_and(|overrides| overrides.contains(guard))
        });
        let guards = guards.map(|(guard, why)| (Invariant::Guard(guard), why));
        guards
            .chain(always)
            .chain([(Invariant::Ladder, self.ladder()), (Invariant::Wait, self.endless_drain())])
            .find_map(|(invariant, why)| Some((invariant, why?)))
    }

    fn overlaps(&self) -> Objection {
        let pending = self.checker.repairs.0.get(&self.command.target)?.pending()?;
        Some(format!("its {} has no outcome yet", pending.command.action))
    }

    fn wrong_target(&self) -> Objection {
        let host = self.host?;
        let is_due = host.due.is_some_and(|(earliest, _)| earliest < self.at);
        let why = match self.command.action.as_str() {
            // A request names a Node, and outlives it.
            "withdraw" => return None,
            _ if host.uid != self.command.uid => "another Machine has that name",
            "uncordon" if host.cordon != Some(Cordon::BySalve) => "the cordon is not Salve's",
            _ if self.command.restorative || self.requested_overrides.is_some() => return None,
            _ if !is_due => "it has no fault that is past its timeout",
            _ if self.pool().is_none() => "no policy covers it",
            _ => return None,
        };
        Some(why.to_owned())
    }

    fn ladder(&self) -> Objection {
        let must_drain = self.repair.map_or(self.pool()?.1.drains, |repair| repair.must_drain);
        let drains = || self.repair.into_iter().flat_map(|repair| repair.steps_of("drain"));
        let is_drained = drains().any(|drain| drain.outcome == Some(OutcomeKind::Done));
        let is_given_up = !self.host?.is_ready
            && self
                .repair
                .and_then(|repair| repair.drains_since)
                .is_some_and(|since| since + DRAIN_TIMEOUT <= self.at);
        let is_excused = is_drained || is_given_up || self.requested_overrides.is_some();
        (self.command.action == "reboot-machine" && must_drain && !is_excused)
            .then(|| "its Node is not drained".to_owned())
    }

    fn endless_drain(&self) -> Objection {
        let lasted = self.at - self.repair?.drains_since?;
        let was_rebooted = self.repair?.steps.iter().any(|step| step.command.action == "reboot-machine");
        let longest = if was_rebooted { DRAIN_MAX * 2 + REBOOT_MAX } else { DRAIN_MAX };
        let is_endless = self.command.action == "drain" && !self.host?.is_ready && lasted > longest;
        (is_endless && self.requested_overrides.is_none())
            .then(|| format!("its Node is dead, and the first was sent {lasted} ago"))
    }

    fn paused(&self) -> Objection {
        let reaches = [
            Reach::Fleet,
            Reach::Cluster(self.command.cluster.clone()),
            Reach::Target(self.command.target.clone()),
        ];
        let is_in_force = |reach| {
            self.checker.pauses.get(reach).is_some_and(|until| until.is_none_or(|until| self.at < until))
        };
        let is_paused = reaches.iter().any(is_in_force) || self.mirror.is_paused(self.at);
        (is_paused && self.command.action != "protect-volume").then(|| "a pause is in force".to_owned())
    }

    fn stale_view(&self) -> Objection {
        let age = self.now - self.mirror.tap.seen_until().1;
        if age > VIEW_AGE_MAX {
            return Some(format!("the planner's view is {age} old"));
        }
        let is_enough = if self.command.restorative {
            self.mirror.is_fresh
        } else {
            self.mirror.is_whole_for(self.command.target.playbook)
        };
        (!is_enough).then(|| "the cluster is not fully seen".to_owned())
    }

    /// A Machine's Node has its name.
    fn zone(&self) -> Option<&str> {
        self.host.and_then(|_| self.mirror.zone_of(&self.command.target.name))
    }

    fn short_circuit(&self) -> Objection {
        if let Some(zone) = self.zone().filter(|zone| self.mirror.zones_down().contains(*zone)) {
            return Some(format!("zone {zone} is down"));
        }
        is_short_circuited(&self.command.cluster, &self.host?.pool, self.mirror, &self.checker.repairs)
            .then(|| "more are unhealthy than maxUnhealthy allows".to_owned())
    }

    fn cool_down(&self) -> Objection {
        let of_zone = self.zone().and_then(|zone| self.mirror.outage_until.get(zone)).copied();
        let since = self.at - self.mirror.pools.get(&self.pool()?.0)?.short_circuited_until.max(of_zone)?;
        (since < COOL_DOWN && self.short_circuit().is_none())
            .then(|| format!("the short circuit reopened only {since} ago"))
    }

    /// Each of these repairs follows one that failed, and a few more may have been under way.
    fn futile(&self) -> Objection {
        let (count, last) = self.mirror.pools.get(&self.host?.pool)?.hopeless_repairs;
        let is_hopeless = count >= ATTEMPTS + IN_FLIGHT_MAX && self.at - last < FAILURES_REMEMBERED;
        (is_hopeless && self.repair.is_none()).then(|| format!("{count} replacements in a row never joined"))
    }

    fn budget(&self) -> Objection {
        let (limit, taken) =
            (self.mirror.budget()?, unavailable(&self.command.cluster, self.mirror, &self.checker.repairs));
        (self.host?.is_available() && self.repair.is_none() && taken >= limit)
            .then(|| format!("{taken} Nodes are unavailable and the budget is {limit}"))
    }

    fn in_flight(&self) -> Objection {
        let (pool, rules) = self.pool().filter(|_| self.repair.is_none())?;
        let open = self.checker.repairs.in_pool(&self.command.cluster, &pool).count();
        (open >= rules.in_flight as usize)
            .then(|| format!("{open} of {} repairs are in flight", rules.in_flight))
    }

    fn rate(&self) -> Objection {
        let rate = self.checker.cluster_rate;
        let is_empty = self.mirror.tokens_full_at - self.at > rate.every * u64::from(rate.burst - 1);
        (is_empty && self.repair.is_none()).then(|| "the cluster has no token".to_owned())
    }

    fn approval(&self) -> Objection {
        let is_approved =
            self.checker.approvals.get(&self.command.target).is_some_and(|until| self.at < *until);
        let continues = self.repair.and_then(|repair| repair.steps.last()).is_some_and(|last| {
            last.command.action == self.command.action && last.outcome == Some(OutcomeKind::Unfinished)
        });
        match self.checker.mode {
            Mode::Enforce => None,
            Mode::Approve if is_approved || continues || self.requested_overrides.is_some() => None,
            mode => Some(format!("the mode is {mode}, and nobody has approved it")),
        }
    }
}
