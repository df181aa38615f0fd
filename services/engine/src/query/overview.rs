//! The fleet and its incidents, counted.

use std::collections::BTreeMap;

use salve_proto::wire::gate::Reservation;
use salve_proto::wire::{Kind, Playbook, Reach, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Name, Timestamp, Verdict};

use super::listing::cluster_of;
use super::status::{
    BudgetStatus, ClusterStatus, IncidentStatus, Overview, PauseStatus, PoolStatus, Removal,
    ReservationStatus, Urgency, ZoneStatus,
};
use crate::guards::budgets::in_force;
use crate::model::{count, in_cluster};
use crate::run::{ALL_PLAYBOOKS, Engine, label_in_status};
use crate::state::ledger::{CircuitState, Incident};
use crate::state::world::Cluster;

/// Asking the guards again costs as much as deciding, so the rest of a long queue is taken at its word.
const APPROVALS_ASKED_AGAIN: usize = 64;

/// Campaigns, and the gate's grants and refusals, have lists of their own.
fn is_listed(incident: &Incident) -> bool {
    let ruling = &incident.current.ruling;
    !matches!(ruling.subject.playbook, Playbook::Gate | Playbook::Campaigns)
        || ruling.verdict == Verdict::Escalate
}

impl Engine {
    /// Its cost grows with clusters and policies, not with targets.
    pub fn overview(&self, now: Timestamp) -> Overview {
        let clusters = &self.state.world.clusters;
        let removals = self.state.ledger.incidents.removed_while_held.iter().map(|(held, time)| {
            let Decision { cluster, target, guard, message, .. } = held.published();
            Removal { cluster, target, time: *time, guard, message }
        });
        Overview {
            time: now,
            mode: self.state.world.mode,
            incidents: count(self.rulings().count()),
            repairs: count(
                self.state.ledger.repairs.all().values().filter(|repair| repair.is_disruptive()).count(),
            ),
            clusters: clusters
                .iter()
                .map(|(name, cluster)| self.cluster_status(name, cluster, now))
                .collect(),
            pools: clusters.keys().flat_map(|name| self.pools(name)).collect(),
            budgets: self.budgets(now),
            pauses: self.pauses(now),
            removed_by_others: removals.collect(),
            reservations: self.reservations(),
            refusals: self.refusals(),
        }
    }

    pub fn reservations(&self) -> Vec<ReservationStatus> {
        let ledger = &self.state.ledger;
        let status = |(subject, reservation): (&Subject, &Reservation)| ReservationStatus {
            cluster: subject.cluster.to_string(),
            target: subject.target(
                &ledger.incidents.get(subject).map(|it| it.current.ruling.uid.clone()).unwrap_or_default(),
            ),
            holder: reservation.holder.to_string(),
            reason: reservation.reason.clone(),
            since: reservation.since,
            until: reservation.pod.is_none().then_some(reservation.until),
        };
        ledger.gate.reservations().iter().map(status).collect()
    }

    pub fn refusals(&self) -> Vec<Decision> {
        let incidents =
            self.refused_disruptions().filter_map(|subject| self.state.ledger.incidents.get(subject));
        incidents.map(|incident| incident.current.published()).collect()
    }

    /// The open incidents, by playbook and cluster.
    pub fn incidents(&self) -> impl Iterator<Item = IncidentStatus> {
        self.state
            .ledger
            .incidents
            .all()
            .iter()
            .map(|(subject, incident)| self.incident_status(subject, incident))
    }

    /// Each open incident's current decision and when it opened, without copying them.
    pub fn rulings(&self) -> impl Iterator<Item = (&Ruling, Timestamp)> {
        let incidents = self.state.ledger.incidents.all().values().filter(|incident| is_listed(incident));
        incidents.map(|incident| (&incident.current.ruling, incident.opened))
    }

    /// As [`Engine::rulings`]. A step awaits approval only while nothing else holds it, and its fault lasts.
    pub fn urgencies(&self, now: Timestamp) -> impl Iterator<Item = (&Ruling, Timestamp, Urgency)> {
        let mut asked = 0;
        self.rulings().map(move |(ruling, opened)| {
            let mut still_awaits = || {
                asked += 1;
                asked > APPROVALS_ASKED_AGAIN
                    || self.present_reason(ruling, now).is_some_and(|it| it.guard == Some(Guard::Approval))
            };
            let urgency = match (ruling.verdict, ruling.guard) {
                (Verdict::Hold, Some(Guard::Approval)) if still_awaits() => Urgency::AwaitingApproval,
                (Verdict::Hold, _) => Urgency::Held,
                (Verdict::Act, _) => Urgency::Acting,
                _ => Urgency::Escalated,
            };
            (ruling, opened, urgency)
        })
    }

    pub fn incident(&self, subject: &Subject) -> Option<IncidentStatus> {
        Some(self.incident_status(subject, self.state.ledger.incidents.get(subject)?))
    }

    /// Whether a person's approval of this held step would help now, or once a hold that passes by itself has.
    pub fn wants_approval(&self, ruling: &Ruling, now: Timestamp) -> bool {
        let incident = self.state.ledger.incidents.get(&ruling.subject);
        let passes =
            |guard| matches!(guard, Guard::Approval | Guard::StaleView | Guard::InFlight | Guard::Rate);
        ruling.verdict == Verdict::Hold
            && incident.is_some_and(|incident| incident.healthy_since.is_none())
            && (ruling.guard == Some(Guard::Approval) || !self.is_answered(ruling, now))
            && self.present_reason(ruling, now).and_then(|reason| reason.guard).is_none_or(passes)
    }

    /// Whether a person has approved, denied or asked for the step that this decision is about.
    pub fn is_answered(&self, ruling: &Ruling, now: Timestamp) -> bool {
        let answer = self.state.ledger.people.answers.get(&ruling.subject);
        answer.is_some_and(|answer| ruling.action.as_ref() == Some(&answer.action) && now < answer.until)
            || self.view(&ruling.subject, now).request().is_some()
    }

    pub fn holds_by_guard(&self) -> BTreeMap<Guard, u32> {
        let mut holds: BTreeMap<Guard, u32> = Guard::ALL.iter().map(|guard| (*guard, 0)).collect();
        for guard in self.rulings().filter_map(|(ruling, _)| ruling.guard) {
            *holds.entry(guard).or_default() += 1;
        }
        holds
    }

    fn incident_status(&self, subject: &Subject, incident: &Incident) -> IncidentStatus {
        IncidentStatus {
            opened: incident.opened,
            repairing: self.state.ledger.repairs.get(subject).is_some(),
            recovering: incident.healthy_since.is_some(),
            decision: incident.current.published(),
            now: None,
        }
    }

    fn cluster_status(&self, name: &Name, cluster: &Cluster, now: Timestamp) -> ClusterStatus {
        let objects = |kinds: &[Kind]| count(kinds.iter().map(|kind| cluster.objects.count(*kind)).sum());
        let zones: Vec<ZoneStatus> = self
            .state
            .topology
            .zones
            .of(name)
            .into_iter()
            .map(|(name, zone)| ZoneStatus {
                name: name.to_string(),
                nodes: zone.nodes,
                nodes_not_ready: zone.not_ready,
            })
            .collect();
        let incidents = ALL_PLAYBOOKS.iter().map(|&playbook| {
            in_cluster(self.state.ledger.incidents.all(), playbook, name)
                .filter(|(_, it)| is_listed(it))
                .count()
        });
        ClusterStatus {
            name: name.to_string(),
            fresh: cluster.view.is_fresh(),
            stale_since: cluster.view.stale_since,
            problems: cluster.lost().map(|(feed, _)| cluster.view.describe(feed)).collect(),
            modes: ALL_PLAYBOOKS
                .iter()
                .filter_map(|&playbook| {
                    Some((
                        label_in_status(playbook)?.to_owned(),
                        self.state.world.mode_for(name, playbook, None),
                    ))
                })
                .collect(),
            nodes: objects(&[Kind::Node]),
            nodes_not_ready: zones.iter().map(|zone| zone.nodes_not_ready).sum(),
            machines: objects(&[Kind::OpenShiftMachine, Kind::CapiMachine]),
            pods: objects(&[Kind::Pod]),
            databases: objects(&[Kind::MongodbStatus, Kind::FoundationDBCluster]),
            incidents: count(incidents.sum()),
            zones,
            watcher: Some(cluster.view.watcher_knows().release.to_string()),
            executor: cluster.view.executor.as_ref().map(|knows| knows.release.to_string()),
            no_executor_since: self.state.world.lacks_executor_since(name),
            needs_person: 0,
            paused: cluster.objects.all(Kind::Brake).any(|brake| brake.meta.paused)
                || [Reach::Fleet, Reach::Cluster(name.clone())].iter().any(|reach| {
                    self.state.ledger.people.pauses.get(reach).is_some_and(|pause| pause.is_in_force(now))
                }),
        }
    }

    fn pools<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = PoolStatus> + use<'a> {
        self.playbooks.all().flat_map(|rules| rules.circuits(cluster, &self.state.world)).map(
            |(pool, circuit)| PoolStatus {
                cluster: pool.cluster.to_string(),
                kind: pool.kind.to_string(),
                name: qualified(&pool.namespace, &pool.name),
                total: circuit.total,
                unhealthy: circuit.unhealthy,
                limit: circuit.limit,
                open: circuit.open,
                cooling_until: if let Some(CircuitState::Cooling { until, .. }) =
                    self.state.ledger.circuits.get(&pool)
                {
                    Some(*until)
                } else {
                    None
                },
                in_flight: count(self.state.ledger.repairs.within(&pool).count()),
            },
        )
    }

    fn budgets(&self, now: Timestamp) -> Vec<BudgetStatus> {
        let all = self.state.world.clusters.keys().flat_map(|cluster| in_force(&self.state.world, cluster));
        let distinct: BTreeMap<Subject, _> = all.map(|budget| (budget.id.clone(), budget)).collect();
        let status = |(id, budget): (&Subject, _)| {
            let usage = self.playbooks.budgets().usage(budget, &self.view(id, now));
            BudgetStatus {
                cluster: id.cluster.to_string(),
                kind: id.kind.to_string(),
                name: qualified(&id.namespace, &id.name),
                total: usage.total,
                unavailable: usage.unavailable,
                limit: usage.limit,
            }
        };
        distinct.iter().map(status).collect()
    }

    fn pauses(&self, now: Timestamp) -> Vec<PauseStatus> {
        let by_people =
            self.state.ledger.people.pauses.iter().filter(|(_, pause)| pause.is_in_force(now)).map(
                |(reach, pause)| PauseStatus {
                    scope: match reach {
                        Reach::Fleet => "the fleet".to_owned(),
                        Reach::Cluster(name) => format!("cluster {name}"),
                        Reach::Policy { cluster: None, name } => format!("policy {name}"),
                        Reach::Policy { cluster: Some(cluster), name } => {
                            format!("policy {name} in {cluster}")
                        }
                        Reach::Target(target) => format!("{target} in {}", target.cluster),
                    },
                    cluster: cluster_of(reach).map(ToString::to_string),
                    reach: Some(reach.clone()),
                    actor: Some(pause.by.actor.to_string()),
                    reason: pause.by.reason.clone(),
                    since: Some(pause.since),
                    until: pause.until,
                },
            );
        let by_kubectl = self.state.world.clusters.iter().filter_map(|(name, cluster)| {
            let brake = cluster.objects.all(Kind::Brake).find(|brake| brake.meta.paused)?;
            Some(PauseStatus {
                scope: format!("cluster {name}"),
                cluster: Some(name.to_string()),
                reach: None,
                actor: None,
                reason: brake.meta.key().to_string(),
                since: None,
                until: None,
            })
        });
        by_people.chain(by_kubectl).collect()
    }
}
