//! Findings about the fleet itself: clusters that are not seen or have no executor, policies that cannot be read,
//! zones that are down, and one fault in many clusters at once.

mod adoption;
mod agent_files;
mod zones;

use std::collections::BTreeMap;

use salve_proto::wire::{Ask, Body, Request, Subject, numbers};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::contract::{Rules, Veto, View};
use crate::model::{
    Assessment, BRAKES, Circuit, Finding, Hold, Next, Step, cluster_subject, count, invalid_subject,
    is_fleet_fault, is_zone, policy_files_subject, stuck_subject,
};
use crate::state::State;
use crate::state::ledger::CircuitState;
use crate::state::schedule::Schedule;
use crate::state::world::{Change, Cluster, Seen};
use adoption::Adoption;

/// Long enough for a watcher or a planner to restart without a page.
const UNSEEN_PAGE_AFTER: Span = Span::seconds(60);

#[derive(Default, Serialize, Deserialize)]
pub struct Fleet {
    /// When a person last said, of a fault, that its findings so far may be repaired.
    waived: BTreeMap<Subject, Timestamp>,
    adoption: Adoption,
}

fn escalation(name: &'static str, since: Timestamp, message: String, next: Next) -> Assessment {
    let finding = Finding { name: Name::new_static(name), since, message, ..Finding::default() };
    Assessment { finding: Some(finding), ..next.into() }
}

impl Fleet {
    fn assess_cluster(cluster: &Name, known: &Cluster, view: &View) -> Assessment {
        let (seen, now) = (&known.view, view.now);
        if let Some(since) = view.world.lacks_executor_since(cluster).filter(|_| seen.is_fresh()) {
            let message = format!(
                "Cluster {cluster} is watched, but no executor is heard there, so nothing is repaired."
            );
            let advice = "Check its executor and that pod's link to NATS; an agent in observe mode has none. If the cluster \
                          is only to be observed, say so in a FleetPolicy.";
            return escalation("no-executor", since, message, Next::escalate(advice, Vec::new()));
        }
        let lost = known.lost().min_by_key(|(_, since)| *since);
        let (name, since, message, advice) = match (seen.stale_since, lost) {
            (Some(since), _) => (
                "cluster-stale",
                since,
                format!(
                    "Cluster {cluster} has had no current heartbeat since {since}, so it gets no command.{}",
                    seen.why_stale()
                ),
                format!(
                    "Check its watcher, its API server, its clock and its link to NATS. If it has left the fleet, run \
                     `salve forget --reason ... {}`.",
                    salve_proto::wire::shell::operand(cluster)
                ),
            ),
            (None, Some((feed, since))) => (
                "partial-view",
                since,
                seen.describe(feed),
                "Repairs that depend on them are held. Run `salve doctor` against the cluster.".to_owned(),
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
            Some(_) => {
                "Its last good version stays in force. Correct it; `salve check -f FILE` shows the line."
            }
            None if BRAKES.contains(&invalid.meta.kind) => {
                "Whatever it might forbid is held. Correct it; `salve check -f FILE` shows the line."
            }
            None => "It is not in force. Correct it; `salve check -f FILE` shows the line.",
        };
        let message = format!("{subject} cannot be read: {}.", cause.trim_end_matches('.'));
        let mut assessment =
            escalation("invalid-policy", view.now, message, Next::escalate(advice, Vec::new()));
        assessment.cite([invalid.seq]);
        Assessment { uid: invalid.meta.uid.clone(), object: Some(invalid.meta.reference()), ..assessment }
    }

    fn assess_files(view: &View) -> Assessment {
        let Some(fault) = &view.ledger.files.fault else {
            return Assessment {
                why_over: Some("The policy files are in force again."),
                ..Next::Gone.into()
            };
        };
        let message = format!("The policy files cannot be used: {}.", fault.trim_end_matches('.'));
        let advice =
            "The last good set stays in force. Correct them; `salve check -f FILE` lists every mistake.";
        Assessment {
            // Another mistake is news.
            uid: Uuid::new_v5(&Uuid::nil(), fault.as_bytes()).into(),
            why_over: Some("The policy files have changed, and are still wrong."),
            ..escalation("invalid-policy", view.now, message, Next::escalate(advice, Vec::new()))
        }
    }

    fn assess_fault(&self, fault: &Subject, view: &View) -> Assessment {
        let is_tripped = view.ledger.circuits.get(fault) == Some(&CircuitState::Closed);
        let Some(circuit) = self.circuit(fault, view).filter(|_| is_tripped) else {
            return Next::Healthy.into();
        };
        if !view.ledger.incidents.held.contains_key(&stuck_subject(fault)) {
            return Next::Wait.into();
        }
        let advice = format!(
            "Look for a common cause, such as a rollout or the network. To repair them after all, run `salve reset {} --reason ...`.",
            fault.arguments()
        );
        let figures =
            numbers([("clusters", circuit.unhealthy), ("total", circuit.total), ("limit", circuit.limit)]);
        escalation("fleet-fault", view.now, circuit.message, Next::escalate(advice, figures))
    }
}

impl Rules for Fleet {
    fn remember(&mut self, change: &Change, now: Timestamp, _: &State, wake: &mut Schedule) {
        self.adoption.remember(change, now, wake);
        agent_files::wake(change, wake);
    }

    fn after(&mut self, change: &Change, state: &State, wake: &mut Schedule) {
        zones::after(change, state, wake);
    }

    fn wake_all(&self, cluster: &Name, state: &State, wake: &mut Schedule) {
        zones::wake_all(cluster, state, wake);
        wake.subjects(state.ledger.files.fault.as_ref().map(|_| policy_files_subject()));
        if let Some(seen) = state.world.view_of(cluster) {
            wake.subject(cluster_subject(cluster));
            wake.subjects(seen.invalid.keys().map(|key| invalid_subject(cluster, key)));
            wake.subjects(agent_files::subjects(&state.world, cluster));
            self.adoption.wake_all(cluster, wake);
        }
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        if is_zone(subject) {
            return zones::assess(subject, view);
        }
        if *subject == policy_files_subject() {
            return Self::assess_files(view);
        }
        let Some(seen) = view.world.view_of(&subject.cluster) else {
            return self.assess_fault(subject, view);
        };
        if *subject == cluster_subject(&subject.cluster) {
            return Self::assess_cluster(&subject.cluster, &view.world.clusters[&subject.cluster], view);
        }
        let invalid = seen.invalid.iter().find(|(key, _)| invalid_subject(&subject.cluster, key) == *subject);
        if let Some((_, invalid)) = invalid {
            return Self::assess_invalid(subject, invalid, view);
        }
        agent_files::assess(subject, view).or_else(|| self.adoption.assess(subject, view)).unwrap_or_default()
    }

    fn circuit(&self, fault: &Subject, view: &View) -> Option<Circuit> {
        const NAMED: usize = 5;
        if is_zone(fault) {
            return zones::circuit(fault, view);
        }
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
        Some(Circuit {
            open: unhealthy < trips_at,
            unhealthy,
            total,
            limit: trips_at - 1,
            message,
            ..Circuit::default()
        })
    }

    fn asked(&mut self, subject: &Subject, request: &Request, now: Timestamp, wake: &mut Schedule) {
        if matches!(request.ask, Ask::Reset(_)) {
            self.adoption.reset(subject);
        }
        if matches!(request.ask, Ask::Reset(_)) && is_fleet_fault(subject) {
            self.waived.insert(subject.clone(), now);
            wake.pool(subject.clone());
        }
    }
}

impl Veto for Fleet {
    fn veto(&self, _: &Step, _: &View) -> Option<Hold> {
        None
    }
}
