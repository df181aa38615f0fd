//! Answers someone else's disruption. The planner asks first, and records only a question whose answer is news.

use salve_proto::wire::gate::{
    Disruption, PROTECTING, Permission, Purpose, Reservation, ReservedPod, protects,
};
use salve_proto::wire::machines::{self, Annotation, Change, Still};
use salve_proto::wire::{Action, Check, Effect, Key, Kind, Mode, Object, Place, Playbook, Subject, pods};
use salve_proto::{Guard, Name, Span, Timestamp, Uid, Verdict};

use crate::contract::View;
use crate::guards::{Clearance, Proposal};
use crate::model::{Hold, Step, cluster_subject};
use crate::run::engine::Engine;
use crate::state::topology::{SeenPod, pods_at, workload_of};
use crate::state::world::World;

/// How long a grant is given again to whoever asks.
const GRANT_STANDS: Span = Span::seconds(25);
/// Longer than that by more than a view stays fresh, so an eviction that has happened is seen before its lapse.
const GRANT_LAPSES: Span = Span::seconds(60);

pub struct Considered {
    pub permission: Permission,
    /// The question must be recorded, and considered again, before anyone is told.
    pub is_news: bool,
}

pub(super) struct Judgement {
    pub checks: Vec<Check>,
    pub outcome: Outcome,
}

pub(super) enum Outcome {
    /// Nothing is reserved: it has its grant already, or takes nothing.
    Passes,
    Reserves(Reservation),
    Refused(Hold),
    /// Refused without a record, since its target is not known to exist.
    Unknown(Hold),
}

impl From<Outcome> for Judgement {
    fn from(outcome: Outcome) -> Self {
        Self { checks: Vec::new(), outcome }
    }
}

impl Engine {
    pub fn consider(&self, disruption: &Disruption, now: Timestamp) -> Considered {
        let refused = |hold: Hold| Permission::Refused { guard: hold.guard, message: hold.message };
        let (permission, is_news) = match self.judge(disruption, now).outcome {
            Outcome::Passes => (Permission::Granted, false),
            Outcome::Reserves(_) => (Permission::Granted, true),
            Outcome::Unknown(hold) => (refused(hold), false),
            Outcome::Refused(hold) => {
                let current =
                    self.state.ledger.incidents.get(&disruption.target).map(|it| &it.current.ruling);
                let stands = current.is_some_and(|it| {
                    (it.verdict, it.guard, it.cause.as_ref())
                        == (Verdict::Hold, Some(hold.guard), Some(&hold.cause))
                        && (&it.uid, it.dry_run) == (&disruption.uid, self.only_observes(disruption))
                });
                (refused(hold), !stands || !self.is_refused(&disruption.target))
            }
        };
        Considered { permission, is_news }
    }

    /// Whether the Node could go down now, for whoever has reserved it or for anyone.
    pub fn can_disrupt(&self, node: &Subject, now: Timestamp) -> Permission {
        match self.clear(node, &stop_node(node_places(&self.state.world, node)), now).hold {
            Some(hold) => Permission::Refused { guard: hold.guard, message: hold.message },
            None => Permission::Granted,
        }
    }

    /// How many of the Node's pods a database, a SafetyCheck, a budget or a freeze protects.
    pub fn protected_pods(&self, node: &Subject, now: Timestamp) -> usize {
        let (world, places) = (&self.state.world, node_places(&self.state.world, node));
        let is_protected = |(cluster, pod): &(&Name, SeenPod)| {
            let mut policies = world.policies_among(cluster, &PROTECTING).into_iter();
            policies.any(|policy| protects(policy, cluster, &pod.meta.namespace, Some(pod.meta), now))
        };
        pods_at(&places, &self.state.topology.hosts, world).filter(is_protected).count()
    }

    /// The Nodes of this name, as the gate calls them. One that its own cluster's watcher sees is given once.
    pub fn find_node(&self, name: &str, cluster: Option<&str>) -> Vec<(Subject, Uid)> {
        let clusters =
            self.state.world.clusters.iter().filter(|(it, _)| cluster.is_none_or(|wanted| *it == wanted));
        let nodes = clusters.flat_map(|(cluster, known)| {
            known.objects.named(Kind::Node, name).map(move |node| (cluster, &node.meta))
        });
        let nodes: Vec<_> = nodes.collect();
        let has_own_watcher =
            |uid: &Uid| nodes.iter().any(|(_, other)| other.namespace.is_empty() && other.uid == *uid);
        let distinct =
            nodes.iter().filter(|(_, node)| node.namespace.is_empty() || !has_own_watcher(&node.uid));
        distinct
            .map(|(cluster, node)| (Subject::of(Playbook::Gate, cluster, node), node.uid.clone()))
            .collect()
    }

    pub fn gate_observes(&self, cluster: &Name) -> bool {
        self.state.world.mode_for(cluster, Playbook::Gate, None) == Mode::Observe
    }

    /// A cluster's gate cannot find these in its cluster.
    pub fn protecting_files(&self) -> Vec<Object> {
        let files = PROTECTING.into_iter().flat_map(|kind| self.state.world.files.all(kind));
        files.map(|file| Object::clone(file)).collect()
    }

    /// The targets of those who were refused, and have not been dropped.
    pub fn refused_disruptions(&self) -> impl Iterator<Item = &Subject> {
        self.state.ledger.gate.refused.iter()
    }

    pub fn is_refused(&self, target: &Subject) -> bool {
        self.state.ledger.gate.refused.contains(target)
    }

    pub(super) fn only_observes(&self, disruption: &Disruption) -> bool {
        matches!(disruption.purpose, Purpose::Evict { is_observed } if is_observed || self.gate_observes(&disruption.target.cluster))
    }

    pub(super) fn judge(&self, disruption: &Disruption, now: Timestamp) -> Judgement {
        let (target, world) = (&disruption.target, &self.state.world);
        let is_eviction = matches!(disruption.purpose, Purpose::Evict { .. });
        let key = Key::new(if is_eviction { Kind::Pod } else { Kind::Node }, &target.namespace, &target.name);
        let found = world.objects(&target.cluster).at(&key).filter(|found| found.meta.uid == disruption.uid);
        let view = self.view(target, now);
        let Some(found) =
            found.filter(|_| world.view_of(&target.cluster).is_some_and(|seen| seen.ever_fresh))
        else {
            let unseen = || {
                Hold::new(
                    Guard::StaleView,
                    cluster_subject(&target.cluster),
                    format!("Salve has not seen {target} yet."),
                )
            };
            return Outcome::Unknown(view.stale_cluster(&target.cluster).unwrap_or_else(unseen)).into();
        };
        match (&disruption.purpose, SeenPod::new(found)) {
            (Purpose::Reserve { lasts, reason }, _) => {
                self.judge_reservation(disruption, *lasts, reason, &view)
            }
            (Purpose::Evict { .. }, Some(pod)) if pod.meta.deleting.is_none() => {
                self.judge_eviction(disruption, pod, &view)
            }
            (Purpose::Evict { .. }, _) => Outcome::Passes.into(),
        }
    }

    fn judge_reservation(
        &self,
        disruption: &Disruption,
        lasts: Span,
        reason: &str,
        view: &View,
    ) -> Judgement {
        let Disruption { target, caller, .. } = disruption;
        let own = view.reservation();
        if let Some(Reservation { holder, until, reason, .. }) = own.filter(|it| it.holder != *caller) {
            let message = format!("{target} is reserved by {holder} until {until}: {reason}");
            return Outcome::Refused(Hold::new(Guard::InFlight, target.clone(), message)).into();
        }
        let (step, until) = (stop_node(node_places(view.world, target)), view.now + lasts);
        let Clearance { checks, hold, .. } = self.clear(target, &step, view.now);
        let outcome = match hold {
            Some(hold) => Outcome::Refused(hold),
            None if own.is_some_and(|own| own.until >= until) => Outcome::Passes,
            None => Outcome::Reserves(Reservation {
                holder: caller.clone(),
                reason: reason.to_owned(),
                since: own.map_or(view.now, |own| own.since),
                until,
                places: step.places,
                pod: None,
            }),
        };
        Judgement { checks, outcome }
    }

    fn judge_eviction(&self, disruption: &Disruption, pod: SeenPod, view: &View) -> Judgement {
        let (target, now) = (&disruption.target, view.now);
        let place = Place::of(&target.cluster, pod.meta);
        let node = pod.spec.node.as_ref().map(|node| Place::new(&target.cluster, Kind::Node, "", node));
        if [&place].into_iter().chain(&node).any(|place| is_being_evicted_by_salve(place, view)) {
            return Outcome::Passes.into();
        }
        // A reserved Node is counted already, but the rest of a system may have failed since.
        let mut covering = node.iter().flat_map(|node| view.ledger.gate.at(node));
        if let Some((subject, reservation)) = covering.find(|(_, reservation)| now < reservation.until) {
            let Clearance { checks, hold, .. } =
                self.clear(subject, &host_step(Change::Drain, reservation.places.clone()), now);
            return Judgement { checks, outcome: hold.map_or(Outcome::Passes, Outcome::Refused) };
        }
        let evict = Step::new(Effect::Pods(pods::Effect::Evict { unless_recovered: false }), "");
        let Clearance { checks, hold, .. } =
            self.clear(target, &Step { places: vec![place.clone()], ..evict }, now);
        let own =
            view.reservation().filter(|own| own.pod.as_ref().is_some_and(|it| it.meta.uid == pod.meta.uid));
        let outcome = match hold {
            Some(hold) => Outcome::Refused(hold),
            None if own.is_some_and(|own| now < own.since + GRANT_STANDS) => Outcome::Passes,
            None if own.is_some() || view.ledger.gate.stands_back_until(target, now).is_some() => {
                let message = "Its eviction was granted and did not happen, so others go first for a minute.";
                Outcome::Refused(Hold::new(Guard::InFlight, target.clone(), message))
            }
            None => Outcome::Reserves(Reservation {
                holder: disruption.caller.clone(),
                reason: String::new(),
                since: now,
                until: now + GRANT_LAPSES,
                places: vec![place],
                pod: Some(reserved_pod(pod, view)),
            }),
        };
        Judgement { checks, outcome }
    }

    fn clear(&self, subject: &Subject, step: &Step, now: Timestamp) -> Clearance {
        let proposal = Proposal {
            view: &self.view(subject, now),
            playbooks: &self.playbooks,
            budgets: self.playbooks.budgets(),
            step,
            uid: &Uid::default(),
            finding: &Name::default(),
            policy: None,
            mode: Mode::Enforce,
        };
        Clearance::for_outsider(&proposal, self.sabotaged)
    }
}

fn is_being_evicted_by_salve(place: &Place, view: &View) -> bool {
    let repairs = &view.ledger.repairs;
    let mut steps = repairs.at(place).filter_map(|subject| repairs.get(subject)?.last());
    steps.any(|step| {
        step.outcome.is_none()
            && matches!(step.action(), Action::Drain | Action::RestartPod | Action::StepDown)
    })
}

fn reserved_pod(pod: SeenPod, view: &View) -> ReservedPod {
    let workload = workload_of(&view.subject.cluster, pod);
    let census = workload.as_ref().map(|it| view.topology.workloads.census(it, view.world, view.now));
    let healthy = census.map_or(1, |(total, unhealthy)| (total - unhealthy).max(1));
    ReservedPod { meta: pod.meta.clone(), node: pod.spec.node.clone(), workload, healthy }
}

/// The Node and its Machines, in every cluster that sees it.
pub(super) fn node_places(world: &World, subject: &Subject) -> Vec<Place> {
    let own = Place::new(&subject.cluster, Kind::Node, &subject.namespace, &subject.name);
    let Some(node) = world.at(&own) else { return vec![own] };
    let mut places = Vec::new();
    for (name, cluster) in &world.clusters {
        for twin in cluster.objects.named(Kind::Node, &subject.name) {
            let place = Place::of(name, &twin.meta);
            if place == own || !node.meta.uid.is_empty() && twin.meta.uid == node.meta.uid {
                places.push(place);
                places.extend(
                    cluster.machines_on(&twin.meta).iter().map(|machine| Place::of(name, &machine.meta)),
                );
            }
        }
    }
    places
}

/// It may stop every pod without an eviction, and keeps the disks.
pub(super) fn stop_node(places: Vec<Place>) -> Step {
    host_step(
        Change::Reboot(Annotation { on_machine: false, key: Name::default(), value: Name::default() }),
        places,
    )
}

/// The guards read what a step does from its effect. This one is never sent.
fn host_step(change: Change, places: Vec<Place>) -> Step {
    let effect = machines::Effect {
        machine: None,
        node: None,
        policy: None,
        still: Still::Anything,
        change,
        until: None,
    };
    Step { places, ..Step::new(Effect::Machines(effect), "") }
}
