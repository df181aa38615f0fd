//! Whether a pool finds a member healthy, and if not, why and from when it may be repaired.

use std::collections::BTreeMap;

use salve_proto::wire::alerts::{self, Alert};
use salve_proto::wire::machines::{Condition, Remedy, Rule, Status, Still};
use salve_proto::wire::{Kind, Place};
use salve_proto::{Name, Span, Timestamp};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::policy::Pool;
use crate::state::world::Change;
use crate::state::world::hosts::node;

/// A timeout must be passed, not just reached.
const STRICTLY: Span = Span::from_millis(1);

#[derive(Clone, Copy)]
pub struct Fault<'a> {
    pub kind: FaultKind<'a>,
    /// `None` when no object says.
    pub since: Option<Timestamp>,
    pub due: Timestamp,
}

#[derive(Clone, Copy)]
pub enum FaultKind<'a> {
    NodeCondition(&'a Condition, &'a Rule),
    MachineCondition(&'a Condition, &'a Rule),
    NodeMissing,
    NoNode(Span),
    Failed,
    Annotated,
    Alert(&'a Alert, &'a alerts::Rule),
}

/// When each Node condition that has moved between its two bad statuses first went bad.
#[derive(Default, Serialize, Deserialize)]
pub struct Flips(BTreeMap<Place, BTreeMap<Name, Timestamp>>);

impl Flips {
    pub fn remember(&mut self, change: &Change) {
        let is_bad = |condition: &Condition| {
            condition.status != if condition.kind == "Ready" { Status::True } else { Status::False }
        };
        let same_life = change.old.zip(change.new).filter(|(old, new)| old.meta.uid == new.meta.uid);
        let states = same_life.and_then(|(old, new)| node(old).zip(node(new)));
        let place = || Place::of(change.cluster, change.meta);
        let earlier = (!self.0.is_empty()).then(|| self.0.remove(&place())).flatten().unwrap_or_default();
        let Some((old, new)) = states else { return };
        let streaks = new.conditions.iter().filter(|now| is_bad(now)).filter_map(|now| {
            let before = old.condition(&now.kind).filter(|before| is_bad(before))?;
            let first = earlier.get(&now.kind).copied();
            // A list may have missed a recovery, and so may a status that is the same with a new time.
            let is_flip = before.status != now.status && !change.listed;
            let since = if (before.status, before.since) == (now.status, now.since) {
                first
            } else {
                is_flip.then(|| first.unwrap_or(before.since))
            };
            Some((now.kind.clone(), since?))
        });
        let streaks: BTreeMap<_, _> = streaks.collect();
        if !streaks.is_empty() {
            self.0.insert(place(), streaks);
        }
    }

    pub fn began(&self, host: Host, condition: &Condition) -> Option<Timestamp> {
        self.0.get(&Place::of(host.cluster_name, &host.node?.meta))?.get(&condition.kind).copied()
    }
}

impl Pool<'_> {
    /// It does not depend on the time: a fault that is not due yet is already not health.
    pub fn is_healthy(&self, member: Host) -> bool {
        let is_handed_over = self.kind() == Kind::OpenShiftHealthCheck
            && member.machine().is_some_and(|machine| machine.handed_over);
        let has_request = self.spec.workers.iter().chain(&self.spec.control_plane).any(|rung| matches!(&rung.remedy, Remedy::External(template) if member.request_from(template).is_some()));
        member.node.is_some()
            && !member.is_deleting()
            && !is_handed_over
            && !has_request
            && self.fault(member, &Flips::default()).is_none()
    }

    /// Among those that it judges.
    pub fn has_unknown_condition(&self, member: Host) -> bool {
        let mut conditions = member.node_state().into_iter().flat_map(|node| &node.conditions);
        conditions.any(|it| {
            it.status == Status::Unknown && self.spec.node_rules.iter().any(|rule| rule.kind == it.kind)
        })
    }
}

impl<'a> Pool<'a> {
    /// The one that is due first.
    pub fn fault(&self, member: Host<'a>, flips: &Flips) -> Option<Fault<'a>> {
        self.fault_beside(member, flips, &Vec::from_iter(self.claims(member)))
    }

    /// The types of the member's conditions whose very reason a rule names.
    pub fn claims(&self, member: Host<'a>) -> impl Iterator<Item = &'a Name> + use<'a> {
        let matches =
            matching(&self.spec.node_rules, member.node_state().map_or(&[], |node| &node.conditions));
        matches.filter(|(_, rule)| !rule.reasons.is_empty()).map(|(_, rule)| &rule.kind)
    }

    /// The same as `fault`, where only a rule with reasons may judge the `claimed` types of condition.
    pub fn fault_beside(&self, member: Host<'a>, flips: &Flips, claimed: &[&Name]) -> Option<Fault<'a>> {
        let at_once = |kind| Some(Fault { kind, since: None, due: Timestamp::default() });
        let on_node = || {
            let alerts = self
                .firing(member)
                .map(|(alert, rule)| timed(FaultKind::Alert(alert, rule), alert.since, rule.timeout));
            self.condition(member, flips, claimed).into_iter().chain(alerts).min_by_key(|fault| fault.due)
        };
        let Some(machine) = member.machine() else { return on_node() };
        if machine.remediate_now {
            return at_once(FaultKind::Annotated);
        }
        let can_start = self.cluster_ready_since(member)?;
        if machine.failed {
            return at_once(FaultKind::Failed);
        }
        if machine.node.is_some() && member.node.is_none() {
            return at_once(FaultKind::NodeMissing);
        }
        let starting =
            machine.starting_since.filter(|_| machine.node.is_none()).zip(self.spec.startup_timeout);
        let starting =
            starting.map(|(since, timeout)| timed(FaultKind::NoNode(timeout), since.max(can_start), timeout));
        let on_machine = matching(&self.spec.machine_rules, &machine.conditions).map(|(condition, rule)| {
            timed(FaultKind::MachineCondition(condition, rule), condition.since, rule.timeout)
        });
        on_machine.chain(starting).chain(on_node()).min_by_key(|fault| fault.due)
    }

    /// Cluster API judges no Machine before its Cluster can run it.
    fn cluster_ready_since(&self, member: Host) -> Option<Timestamp> {
        let Some(cluster) = member.cluster.capi_cluster_of(&member.primary.meta) else {
            return Some(Timestamp::default());
        };
        let infrastructure = cluster.infrastructure_ready?;
        let control_plane =
            cluster.control_plane_initialized.or(member.is_control_plane().then_some(infrastructure))?;
        Some(infrastructure.max(control_plane))
    }

    fn condition(&self, member: Host<'a>, flips: &Flips, claimed: &[&Name]) -> Option<Fault<'a>> {
        let rules = &self.spec.node_rules;
        let matches = matching(rules, &member.node_state()?.conditions);
        let faults = matches
            .filter(|(_, rule)| !rule.reasons.is_empty() || !claimed.contains(&&rule.kind))
            .flat_map(|(condition, rule)| {
                let kind = FaultKind::NodeCondition(condition, rule);
                let other = rules.iter().find(|other| other.kind == rule.kind && other.status != rule.status);
                let in_all = other.and_then(|other| {
                    Some(timed(kind, flips.began(member, condition)?, rule.timeout.max(other.timeout)))
                });
                [Some(timed(kind, condition.since, rule.timeout)), in_all]
            });
        faults.flatten().min_by_key(|fault| fault.due)
    }
}

fn timed(kind: FaultKind, since: Timestamp, timeout: Span) -> Fault {
    Fault { kind, since: Some(since), due: since + timeout + STRICTLY }
}

fn matching<'a>(
    rules: &'a [Rule],
    conditions: &'a [Condition],
) -> impl Iterator<Item = (&'a Condition, &'a Rule)> {
    rules.iter().filter_map(|rule| {
        let found = conditions.iter().find(|found| found.status == rule.status && found.kind == rule.kind)?;
        // An older watcher gives no reason. Its executor gets no step that rests on one, so the host is held.
        let has_reason = rule.reasons.is_empty()
            || found.detail.as_ref().is_none_or(|it| rule.reasons.contains(&it.reason));
        has_reason.then_some((found, rule))
    })
}

/// What a condition or an alert says of itself, in brackets.
fn quoted(parts: &[&str]) -> String {
    let parts =
        Vec::from_iter(parts.iter().map(|part| part.trim_end_matches('.')).filter(|part| !part.is_empty()));
    if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(": ")) }
}

impl Fault<'_> {
    /// It is known by its reason or its alert, and not only by a type of condition.
    pub fn is_specific(&self) -> bool {
        matches!(self.kind, FaultKind::Alert(..))
            || matches!(self.kind, FaultKind::NodeCondition(_, rule) if !rule.reasons.is_empty())
    }

    /// A sentence, if someone has told Alertmanager that they know.
    pub fn silence(&self) -> Option<String> {
        let FaultKind::Alert(alert, _) = self.kind else { return None };
        (alert.state == alerts::State::Silenced)
            .then(|| format!("Alertmanager has {} silenced or inhibited.", alert.name))
    }

    pub fn finding(&self, host: Host) -> &'static str {
        match self.kind {
            FaultKind::NodeCondition(..) => "node-condition",
            FaultKind::MachineCondition(..) => "machine-condition",
            FaultKind::NodeMissing if host.cluster.view.is_listed(&host.node_feed()) => "node-missing",
            FaultKind::NodeMissing => "node-unseen",
            FaultKind::NoNode(_) => "startup-timeout",
            FaultKind::Failed => "machine-failed",
            FaultKind::Annotated => "machine-annotated",
            FaultKind::Alert(..) => super::alerts::FINDING,
        }
    }

    pub fn describe(&self, host: Host) -> String {
        let node = host.node_key().map(|key| key.name).unwrap_or_default();
        let since = self.since.unwrap_or_default();
        let condition = |whose: &str, found: &Condition, rule: &Rule| {
            let status = if since == found.since {
                found.status.to_string()
            } else {
                format!("{}, or its other bad status,", found.status)
            };
            let detail =
                found.detail.as_ref().map(|it| quoted(&[&it.reason, &it.message])).unwrap_or_default();
            format!(
                "{whose} has had {}={status} since {since}{detail}, and the timeout is {}.",
                found.kind, rule.timeout
            )
        };
        match self.kind {
            FaultKind::NodeCondition(found, rule) => condition(&format!("Node {node}"), found, rule),
            FaultKind::MachineCondition(found, rule) => condition("The Machine", found, rule),
            FaultKind::NodeMissing => format!("The Machine's Node, {node}, is not found."),
            FaultKind::NoNode(timeout) => {
                format!("The Machine has had no Node since {since}, and the timeout is {timeout}.")
            }
            FaultKind::Alert(Alert { name, summary, .. }, rule) => format!(
                "The alert {name} has fired for Node {node} since {since}{}, and the timeout is {}.",
                quoted(&[summary]),
                rule.timeout
            ),
            FaultKind::Failed => "The Machine has failed.".to_owned(),
            FaultKind::Annotated => "The Machine is annotated cluster.x-k8s.io/remediate-machine.".to_owned(),
        }
    }

    /// What the executor checks again.
    pub fn still(&self, pool: &Pool) -> Still {
        let statuses = |rules: &[Rule], of: &Rule| {
            rules.iter().filter(|rule| rule.kind == of.kind).map(|rule| rule.status).collect()
        };
        match self.kind {
            FaultKind::NodeCondition(_, rule) => Still::NodeCondition {
                kind: rule.kind.clone(),
                statuses: statuses(&pool.spec.node_rules, rule),
                reasons: rule.reasons.clone(),
            },
            FaultKind::MachineCondition(_, rule) => Still::MachineCondition {
                kind: rule.kind.clone(),
                statuses: statuses(&pool.spec.machine_rules, rule),
            },
            FaultKind::NodeMissing => Still::NodeMissing,
            FaultKind::NoNode(_) => Still::NoNode,
            FaultKind::Failed => Still::MachineFailed,
            FaultKind::Annotated => Still::RemediateNow,
            FaultKind::Alert(_, rule) => pool.spec.alerts.as_deref().map_or(Still::Anything, |query| {
                Still::Alert(Box::new(alerts::Query { rules: vec![rule.clone()], ..query.clone() }))
            }),
        }
    }
}
