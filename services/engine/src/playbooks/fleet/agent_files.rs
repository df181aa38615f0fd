//! A policy from an agent's file that is not in force as it is written.

use salve_proto::Name;
use salve_proto::wire::{Body, FROM_AGENT_FILE, Kind, Limits, Meta, Subject};

use crate::contract::View;
use crate::model::{Assessment, Finding, Next, invalid_subject};
use crate::state::schedule::Schedule;
use crate::state::world::{Change, Seen, World};

pub fn is_from_agent_file(meta: &Meta) -> bool {
    meta.uid.is_empty() && meta.label(FROM_AGENT_FILE).is_some()
}

/// Only the hub's files can override an agent's, and only a FleetPolicy can reach beyond its cluster.
fn doubtful<'w>(world: &'w World, cluster: &Name) -> impl Iterator<Item = &'w Seen> + use<'w> {
    let own = world.objects(cluster);
    let namesakes = world.files.whole().flat_map(|file| own.named(file.meta.kind, &file.meta.name));
    namesakes.chain(own.all(Kind::FleetPolicy)).filter(|policy| is_from_agent_file(&policy.meta))
}

pub fn wake(change: &Change, wake: &mut Schedule) {
    if change.old.into_iter().chain(change.new).any(|version| is_from_agent_file(&version.meta)) {
        wake.subject(invalid_subject(change.cluster, &change.meta.key()));
    }
}

pub fn subjects(world: &World, cluster: &Name) -> Vec<Subject> {
    doubtful(world, cluster).map(|policy| invalid_subject(cluster, &policy.meta.key())).collect()
}

pub fn assess(subject: &Subject, view: &View) -> Option<Assessment> {
    let is_meant = |policy: &&Seen| invalid_subject(&subject.cluster, &policy.meta.key()) == *subject;
    let policy = doubtful(view.world, &subject.cluster).find(is_meant)?;
    let (cause, advice) = match (view.world.stand_in(&policy.meta), &policy.body) {
        (Some(file), body) if file.body != *body => (
            "differs from the hub's of the same name, which is in force",
            "Make the two the same, or rename one.",
        ),
        (None, Body::Fleet(fleet)) if reaches_the_fleet(&fleet.limits) => (
            "sets limits for the whole fleet, which only the hub's files can",
            "Give those limits to the planner.",
        ),
        _ => return None,
    };
    let finding = Finding {
        name: Name::new_static("policy-overridden"),
        since: view.now,
        evidence: vec![policy.seq],
        message: format!("{} in the agent's --policy file {cause}.", policy.meta.key()),
        policy: None,
    };
    Some(Assessment { finding: Some(finding), ..Next::escalate(advice, Vec::new()).into() })
}

fn reaches_the_fleet(limits: &Limits) -> bool {
    limits.fleet_rate.is_some()
        || limits.fleet_fault_clusters.is_some()
        || limits.fleet_fault_window.is_some()
}
