//! The fleet as the planner sees it, for people.

mod outlook;

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Kind, Mode, Playbook, Reach, Ruling, Subject, qualified};
use salve_proto::{Decision, Guard, Name, Target, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::outlook::Checkup;
pub use self::outlook::{Outlook, TargetState};
use crate::budgets::in_force;
use crate::ledger::{GateState, Incident};
use crate::schedule::in_cluster;
use crate::tally::count;
use crate::view::View;
use crate::world::Cluster;
use crate::{Engine, playbooks};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    pub time: Timestamp,
    /// The planner's `--mode`, which no policy can exceed.
    pub mode: Mode,
    pub incidents: u32,
    pub repairs: u32,
    pub clusters: Vec<ClusterStatus>,
    pub pools: Vec<PoolStatus>,
    pub budgets: Vec<BudgetStatus>,
    pub pauses: Vec<PauseStatus>,
    /// The latest machines that something else removed while Salve held their repair.
    pub removed_by_others: Vec<Removal>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    pub name: String,
    pub fresh: bool,
    pub stale_since: Option<Timestamp>,
    /// What cannot be read, and why.
    pub problems: Vec<String>,
    /// By playbook.
    pub modes: BTreeMap<String, Mode>,
    pub nodes: u32,
    pub nodes_not_ready: u32,
    pub machines: u32,
    pub pods: u32,
    pub databases: u32,
    pub incidents: u32,
    pub zones: Vec<ZoneStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ZoneStatus {
    /// Empty for nodes without a zone.
    pub name: String,
    pub nodes: u32,
    pub nodes_not_ready: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PoolStatus {
    pub cluster: String,
    pub kind: String,
    pub name: String,
    pub total: u32,
    pub unhealthy: u32,
    pub limit: u32,
    pub open: bool,
    pub cooling_until: Option<Timestamp>,
    pub in_flight: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BudgetStatus {
    /// `_fleet` for a budget that spans clusters.
    pub cluster: String,
    pub kind: String,
    pub name: String,
    pub total: u32,
    pub unavailable: u32,
    pub limit: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseStatus {
    pub scope: String,
    #[serde(skip)]
    pub reach: Option<Reach>,
    /// Absent for a pause that was set with kubectl.
    pub actor: Option<String>,
    pub reason: String,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Removal {
    pub cluster: String,
    pub target: Target,
    pub time: Timestamp,
    pub guard: Option<Guard>,
    /// Why Salve held.
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IncidentStatus {
    pub opened: Timestamp,
    /// A repair is open and holds its slot.
    pub repairing: bool,
    /// The target looks healthy, and the incident closes if that lasts.
    pub recovering: bool,
    pub decision: Decision,
}

const REPAIRING_PLAYBOOKS: [(Playbook, &str); 4] = [
    (Playbook::Machines, "machines"),
    (Playbook::Pods, "pods"),
    (Playbook::Mongodb, "mongodb"),
    (Playbook::Fdb, "foundationdb"),
];

impl Engine {
    /// Its cost grows with clusters and policies, not with targets.
    pub fn overview(&self, now: Timestamp) -> Overview {
        let clusters = &self.world.clusters;
        let removals = self.ledger.incidents.removed_while_held.iter().map(|(held, time)| {
            let Decision { cluster, target, guard, message, .. } = held.published();
            Removal { cluster, target, time: *time, guard, message }
        });
        Overview {
            time: now,
            mode: self.world.mode,
            incidents: count(self.ledger.incidents.all().len()),
            repairs: count(
                self.ledger.repairs.all().values().filter(|repair| repair.is_disruptive()).count(),
            ),
            clusters: clusters.iter().map(|(name, cluster)| self.cluster_status(name, cluster)).collect(),
            pools: clusters.keys().flat_map(|name| self.pools(name)).collect(),
            budgets: self.budgets(now),
            pauses: self.pauses(now),
            removed_by_others: removals.collect(),
        }
    }

    /// The open incidents, by playbook and cluster.
    pub fn incidents(&self) -> impl Iterator<Item = IncidentStatus> {
        self.ledger.incidents.all().iter().map(|(subject, incident)| self.incident_status(subject, incident))
    }

    /// Each open incident's current decision and when it opened, without copying them.
    pub fn rulings(&self) -> impl Iterator<Item = (&Ruling, Timestamp)> {
        self.ledger.incidents.all().values().map(|incident| (&incident.current.ruling, incident.opened))
    }

    pub fn incident(&self, subject: &Subject) -> Option<IncidentStatus> {
        Some(self.incident_status(subject, self.ledger.incidents.get(subject)?))
    }

    /// Whether a person has approved, denied or asked for the step that this decision is about.
    pub fn is_answered(&self, ruling: &Ruling, now: Timestamp) -> bool {
        let answer = self.ledger.people.answers.get(&ruling.subject);
        answer.is_some_and(|answer| ruling.action.as_ref() == Some(&answer.action) && now < answer.until)
            || View::new(self, &ruling.subject, now).request().is_some()
    }

    pub fn holds_by_guard(&self) -> BTreeMap<Guard, u32> {
        let mut holds: BTreeMap<Guard, u32> = Guard::ALL.iter().map(|guard| (*guard, 0)).collect();
        let guards =
            self.ledger.incidents.all().values().filter_map(|incident| incident.current.ruling.guard);
        guards.for_each(|guard| *holds.entry(guard).or_default() += 1);
        holds
    }

    /// The subjects that a person may mean by `name`, `namespace/name`, `Kind/name` or `Kind/namespace/name`, or
    /// by the UID, decision id or incident id of an open incident.
    pub fn find(&self, query: &str, cluster: Option<&str>) -> Vec<Subject> {
        let (prefix, name) = query.rsplit_once('/').unwrap_or(("", query));
        let has_prefix = |subject: &Subject, kind: &str| {
            prefix.is_empty()
                || prefix == subject.namespace
                || [kind.to_owned(), format!("{kind}/{}", subject.namespace)]
                    .iter()
                    .any(|full| full.eq_ignore_ascii_case(prefix))
        };
        // A Node's name leads to its Machine.
        let fits = |subject: &Subject| {
            has_prefix(subject, subject.kind.split('.').next().unwrap_or_default())
                || subject.kind == "Machine" && prefix.eq_ignore_ascii_case("Node")
        };
        let by_id = query.parse::<uuid::Uuid>().ok();
        let with_incident = self.ledger.incidents.all().iter().filter(|(subject, incident)| {
            let ruling = &incident.current.ruling;
            subject.name == name && fits(subject)
                || by_id
                    .is_some_and(|id| [ruling.id, ruling.incident].contains(&id) || ruling.uid == id.into())
        });
        let counted = self
            .ledger
            .attempts
            .iter(Timestamp::default())
            .map(|(scope, _)| scope)
            .filter(|scope| scope.name == name && fits(scope));
        let paused = self.ledger.people.pauses.keys().filter_map(|reach| match reach {
            Reach::Target(target) if target.name == name && fits(target) => Some(target),
            _ => None,
        });
        let known = self.world.clusters.keys().flat_map(|cluster| {
            playbooks::ALL
                .into_iter()
                .flat_map(move |playbook| self.playbooks.get(playbook).find(cluster, name, &self.world))
        });
        let all = with_incident
            .map(|(subject, _)| subject)
            .chain(counted)
            .chain(paused)
            .cloned()
            .chain(known.filter(fits));
        let mut found: BTreeSet<Subject> =
            all.filter(|subject| cluster.is_none_or(|cluster| subject.cluster == cluster)).collect();
        // A long hold is an incident of its cause, which goes by the same name.
        if found.iter().any(|subject| subject.playbook != Playbook::Stuck) {
            found.retain(|subject| subject.playbook != Playbook::Stuck);
        }
        found.into_iter().collect()
    }

    fn incident_status(&self, subject: &Subject, incident: &Incident) -> IncidentStatus {
        IncidentStatus {
            opened: incident.opened,
            repairing: self.ledger.repairs.get(subject).is_some(),
            recovering: incident.healthy_since.is_some(),
            decision: incident.current.published(),
        }
    }

    fn cluster_status(&self, name: &Name, cluster: &Cluster) -> ClusterStatus {
        let objects = |kinds: &[Kind]| count(kinds.iter().map(|kind| cluster.objects.count(*kind)).sum());
        let zones = self.playbooks.fleet.zones.get(name).into_iter().flatten();
        let zones: Vec<ZoneStatus> = zones
            .map(|(zone, &(nodes, nodes_not_ready))| ZoneStatus {
                name: zone.to_string(),
                nodes,
                nodes_not_ready,
            })
            .collect();
        let incidents =
            playbooks::ALL.map(|playbook| in_cluster(self.ledger.incidents.all(), playbook, name).count());
        ClusterStatus {
            name: name.to_string(),
            fresh: cluster.sight.is_fresh(),
            stale_since: cluster.sight.stale_since,
            problems: cluster.sight.lost().map(|(feed, _)| cluster.sight.describe(feed)).collect(),
            modes: REPAIRING_PLAYBOOKS
                .map(|(playbook, label)| (label.to_owned(), self.world.mode_for(name, playbook, None)))
                .into(),
            nodes: objects(&[Kind::Node]),
            nodes_not_ready: zones.iter().map(|zone| zone.nodes_not_ready).sum(),
            machines: objects(&[Kind::OpenShiftMachine, Kind::CapiMachine]),
            pods: objects(&[Kind::Pod]),
            databases: objects(&[Kind::MongodbStatus, Kind::FoundationDBCluster]),
            incidents: count(incidents.iter().sum()),
            zones,
        }
    }

    fn pools(&self, cluster: &Name) -> impl Iterator<Item = PoolStatus> + use<'_> {
        self.playbooks.machines.gates(cluster, &self.world).into_iter().map(|(pool, gate)| PoolStatus {
            cluster: pool.cluster.to_string(),
            kind: pool.kind.to_string(),
            name: qualified(&pool.namespace, &pool.name),
            total: gate.total,
            unhealthy: gate.unhealthy,
            limit: gate.limit,
            open: gate.open,
            cooling_until: if let Some(GateState::Cooling { until, .. }) = self.ledger.gates.get(&pool) {
                Some(*until)
            } else {
                None
            },
            in_flight: count(self.ledger.repairs.within(&pool).count()),
        })
    }

    fn budgets(&self, now: Timestamp) -> Vec<BudgetStatus> {
        let all = self.world.clusters.keys().flat_map(|cluster| in_force(&self.world, cluster));
        let distinct: BTreeMap<Subject, _> = all.map(|budget| (budget.id.clone(), budget)).collect();
        let status = |(id, budget): (&Subject, _)| {
            let standing = self.playbooks.budgets.standing(budget, &View::new(self, id, now));
            BudgetStatus {
                cluster: id.cluster.to_string(),
                kind: id.kind.to_string(),
                name: qualified(&id.namespace, &id.name),
                total: standing.total,
                unavailable: standing.unavailable,
                limit: standing.limit,
            }
        };
        distinct.iter().map(status).collect()
    }

    fn pauses(&self, now: Timestamp) -> Vec<PauseStatus> {
        let by_people = self.ledger.people.pauses.iter().filter(|(_, pause)| pause.is_in_force(now)).map(
            |(reach, pause)| PauseStatus {
                scope: match reach {
                    Reach::Fleet => "the fleet".to_owned(),
                    Reach::Cluster(name) => format!("cluster {name}"),
                    Reach::Policy { cluster: None, name } => format!("policy {name}"),
                    Reach::Policy { cluster: Some(cluster), name } => format!("policy {name} in {cluster}"),
                    Reach::Target(target) => format!("{target} in {}", target.cluster),
                },
                reach: Some(reach.clone()),
                actor: Some(pause.by.actor.to_string()),
                reason: pause.by.reason.clone(),
                since: Some(pause.since),
                until: pause.until,
            },
        );
        let by_kubectl = self.world.clusters.iter().filter_map(|(name, cluster)| {
            let brake = cluster.objects.all(Kind::Brake).find(|brake| brake.meta.paused)?;
            Some(PauseStatus {
                scope: format!("cluster {name}"),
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
