//! Findings about the fleet itself: clusters that are not seen, policies that cannot be read, and one fault in
//! many clusters at once.

mod spread;
mod stuck;

use std::collections::BTreeMap;

use salve_proto::wire::{Ask, Body, FLEET, Key, Kind, Playbook, Request, Subject, numbers};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};
pub use spread::Spread;
pub use stuck::Stuck;

use crate::ledger::{GateState, stuck_subject};
use crate::lookup::Lookup;
use crate::playbook::{Assessment, Finding, Gate, Next, Rules};
use crate::schedule::Schedule;
use crate::tally::count;
use crate::view::View;
use crate::world::hosts::node;
use crate::world::{Change, Seen, Sight, World};

/// Long enough for a watcher or a planner to restart without a page.
const UNSEEN_PAGE_AFTER: Span = Span::seconds(60);
const CLUSTER: &str = "Cluster";
const FAULT: &str = "Fleet";
const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

#[derive(Default, Serialize, Deserialize)]
pub struct Fleet {
    /// When a person last said, of a fault, that its findings so far may be repaired.
    waived: BTreeMap<Subject, Timestamp>,
    /// Nodes, and those not Ready, by cluster and zone.
    #[serde(skip)]
    pub zones: Lookup<Name, BTreeMap<Name, (u32, u32)>>,
}

pub fn cluster_subject(cluster: &Name) -> Subject {
    Subject::new(Playbook::Fleet, cluster, CLUSTER, "", cluster)
}

pub fn invalid_subject(cluster: &Name, key: &Key) -> Subject {
    Subject::new(Playbook::Fleet, cluster, key.kind.as_str(), &key.namespace, &key.name)
}

/// The fleet's circuit for a finding. Databases have none, since one of them may span many clusters.
pub fn fault_subject(playbook: Playbook, finding: &Name) -> Option<Subject> {
    let has_circuit = matches!(playbook, Playbook::Machines | Playbook::Pods) && finding != "requested";
    has_circuit.then(|| Subject::new(Playbook::Fleet, &FLEET, FAULT, "", finding))
}

fn escalation(name: &'static str, since: Timestamp, message: String, next: Next) -> Assessment {
    let finding = Finding { name: Name::new_static(name), since, message, ..Finding::default() };
    Assessment { finding: Some(finding), ..next.into() }
}

impl Fleet {
    /// A fault across the fleet pages only once it holds a repair.
    pub fn holds_changed(&self, stuck: &Subject, wake: &mut Schedule) {
        if stuck.kind == FAULT {
            wake.subject(Subject { playbook: Playbook::Fleet, ..stuck.clone() });
        }
    }

    fn assess_cluster(cluster: &Name, sight: &Sight, now: Timestamp) -> Assessment {
        let lost = sight.lost().min_by_key(|(_, since)| *since);
        let (name, since, message, advice) = match (sight.stale_since, lost) {
            (Some(since), _) => (
                "cluster-stale",
                since,
                format!(
                    "Cluster {cluster} has had no current heartbeat since {since}, so it gets no command."
                ),
                "Check its watcher, its API server, its clock and its link to NATS. If it has left the fleet, run `salve forget`.",
            ),
            (None, Some((feed, since))) => (
                "partial-view",
                since,
                sight.describe(feed),
                "Repairs that depend on them are held. Run `salve doctor` against the cluster.",
            ),
            (None, None) => return Next::Healthy.into(),
        };
        if now < since + UNSEEN_PAGE_AFTER {
            return Assessment { recheck: Some(since + UNSEEN_PAGE_AFTER), ..Next::Wait.into() };
        }
        escalation(name, since, message, Next::escalate(advice, Vec::new()))
    }

    fn assess_invalid(subject: &Subject, invalid: &Seen, view: &View) -> Assessment {
        let Body::Invalid { cause } = &invalid.body else { return Next::Healthy.into() };
        let advice = match view.world.objects(&subject.cluster).at(&invalid.meta.key()) {
            Some(_) => "Its last good version stays in force. Correct it; `salve check` shows the line.",
            None => "It is not in force. Correct it; `salve check` shows the line.",
        };
        let message = format!("{subject} cannot be read: {}.", cause.trim_end_matches('.'));
        let mut assessment =
            escalation("invalid-policy", view.now, message, Next::escalate(advice, Vec::new()));
        assessment.finding.iter_mut().for_each(|finding| finding.evidence.push(invalid.seq));
        Assessment { uid: invalid.meta.uid.clone(), object: Some(invalid.meta.reference()), ..assessment }
    }

    fn assess_fault(&self, fault: &Subject, view: &View) -> Assessment {
        let is_tripped = view.ledger.gates.get(fault) == Some(&GateState::Closed);
        let Some(gate) = self.gate(fault, view).filter(|_| is_tripped) else { return Next::Healthy.into() };
        if !view.ledger.incidents.held.contains_key(&stuck_subject(fault)) {
            return Next::Wait.into();
        }
        let advice = format!(
            "Look for a common cause, such as a rollout or the network. To repair them after all, run `salve reset Fleet/{}`.",
            fault.name
        );
        let figures = numbers([("clusters", gate.unhealthy), ("total", gate.total), ("limit", gate.limit)]);
        escalation("fleet-fault", view.now, gate.message, Next::escalate(advice, figures))
    }
}

impl Rules for Fleet {
    fn after(&mut self, change: &Change, _: &World, _: &mut Schedule) {
        if change.meta.kind != Kind::Node {
            return;
        }
        let zones = self.zones.get_or_default(change.cluster);
        for (object, by) in [(change.old, -1), (change.new, 1)] {
            let Some(object) = object else { continue };
            let zone = object.meta.label(ZONE_LABEL).unwrap_or_default();
            let is_unready = !node(object).is_some_and(|node| node.is_ready());
            let (nodes, unready) = match zones.get_mut(zone) {
                Some(counts) => counts,
                None => zones.entry(zone.into()).or_default(),
            };
            (*nodes, *unready) =
                (nodes.saturating_add_signed(by), unready.saturating_add_signed(by * i32::from(is_unready)));
            if *nodes == 0 {
                zones.remove(zone);
            }
        }
    }

    fn wake_all(&self, cluster: &Name, world: &World, wake: &mut Schedule) {
        if let Some(sight) = world.sight(cluster) {
            wake.subject(cluster_subject(cluster));
            sight.invalid.keys().for_each(|key| wake.subject(invalid_subject(cluster, key)));
        }
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let Some(sight) = view.world.sight(&subject.cluster) else { return self.assess_fault(subject, view) };
        if *subject == cluster_subject(&subject.cluster) {
            return Self::assess_cluster(&subject.cluster, sight, view.now);
        }
        let invalid =
            sight.invalid.iter().find(|(key, _)| invalid_subject(&subject.cluster, key) == *subject);
        invalid
            .map_or_else(|| Next::Healthy.into(), |(_, invalid)| Self::assess_invalid(subject, invalid, view))
    }

    fn gate(&self, fault: &Subject, view: &View) -> Option<Gate> {
        const NAMED: usize = 5;
        let (window, trips_at) = (view.world.fleet_fault_window(), view.world.fleet_fault_clusters());
        let clusters = view.schedule.spread.widest(fault, window, self.waived.get(fault).copied());
        let (unhealthy, total) = (count(clusters.len()), count(view.world.clusters.len()));
        let mut names: Vec<&str> = clusters.iter().take(NAMED).map(|name| name.as_str()).collect();
        names.extend((clusters.len() > NAMED).then_some("and more"));
        let message = format!(
            "{} appeared within {window} in {unhealthy} of {total} clusters ({}), and {trips_at} stop its repairs everywhere.",
            fault.name,
            names.join(", ")
        );
        Some(Gate {
            open: unhealthy < trips_at,
            unhealthy,
            total,
            limit: trips_at - 1,
            message,
            ..Gate::default()
        })
    }

    fn asked(&mut self, subject: &Subject, request: &Request, now: Timestamp, wake: &mut Schedule) {
        if matches!(request.ask, Ask::Reset(_)) && subject.kind == FAULT {
            self.waived.insert(subject.clone(), now);
            wake.pool(subject.clone());
        }
    }
}
