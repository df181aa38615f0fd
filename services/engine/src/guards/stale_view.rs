//! `stale-view`: what the step depends on cannot be seen, or the agent is too old for it.

use salve_proto::wire::{Key, Kind, Playbook};
use salve_proto::{Guard, Name};

use super::pod_disruption_budgets;
use super::proposal::{Passed, Proposal, held_by};
use crate::model::{BRAKES, Hold, cluster_subject};
use crate::state::topology::pods_at;
use crate::state::world::Seen;

pub fn ask(proposal: &Proposal) -> Passed {
    let view = proposal.view;
    if !proposal.step.is_disruptive() {
        return held_by(view.stale_cluster(proposal.cluster()).or_else(|| old_executor(proposal)));
    }
    held_by(unseen(proposal, view.subject.playbook).or_else(|| old_executor(proposal)))
}

/// `playbook` says which kinds the step depends on.
pub fn unseen(proposal: &Proposal, playbook: Playbook) -> Option<Hold> {
    let (view, own) = (proposal.view, &proposal.view.subject.cluster);
    let places = proposal.step.places.iter().map(|place| &place.cluster);
    let mut clusters = [proposal.cluster(), own].into_iter().chain(&proposal.step.clusters).chain(places);
    clusters.find_map(|cluster| {
        view.stale_cluster(cluster)
            .or_else(|| blind_spot(proposal, cluster, playbook))
            .or_else(|| old_watcher(proposal, cluster))
    })
}

fn blind_spot(proposal: &Proposal, cluster: &Name, playbook: Playbook) -> Option<Hold> {
    let (world, seen) = (proposal.view.world, proposal.view.world.view_of(cluster)?);
    let mut needed = proposal.step.feeds.iter().filter(|_| *cluster == proposal.view.subject.cluster);
    let feed = seen.blind_spot(playbook).or_else(|| needed.find(|feed| !seen.is_listed(feed)));
    let has_pod_in = |namespace: &Name| {
        let mut pods = pods_at(&proposal.step.places, &proposal.view.topology.hosts, world);
        pods.any(|(of, pod)| of == cluster && pod.meta.namespace == *namespace)
    };
    let unread_brake = || {
        let is_unread = |(key, found): &(&Key, &Seen)| {
            BRAKES.contains(&key.kind)
                && (key.kind != Kind::SafetyCheck || has_pod_in(&key.namespace))
                && world.objects(cluster).at(key).or(world.stand_in(&found.meta)).is_none()
        };
        let (key, _) = seen.invalid.iter().find(is_unread)?;
        Some(format!("{key} is invalid and has no earlier version, so what it would forbid is not known."))
    };
    let message = feed.map(|feed| seen.describe(feed)).or_else(unread_brake)?;
    Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
}

/// A watcher says nothing of a kind that it does not know, and that silence is no consent.
fn old_watcher(proposal: &Proposal, cluster: &Name) -> Option<Hold> {
    let world = proposal.view.world;
    let knows = world.view_of(cluster)?.watcher_knows();
    let is_in_use =
        |kind: &Kind| kind.can_forbid() && (world.files.has(*kind) || world.objects(cluster).has(*kind));
    // Nearly every cluster has a PodDisruptionBudget, and the API server holds a drain to it whatever the watcher knows.
    let concerns_step = |kind: &Kind| {
        *kind != Kind::PodDisruptionBudget || pod_disruption_budgets::has_a_say(proposal.step, proposal.view)
    };
    let kind = knows.unknown_kinds().filter(is_in_use).find(concerns_step)?;
    let message = format!(
        "The watcher in {cluster} is of release {} and does not know {kind} objects, which may forbid the step. Upgrade its agent.",
        knows.release
    );
    Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
}

/// An executor passes over a command that it cannot read, and never answers it.
pub fn old_executor(proposal: &Proposal) -> Option<Hold> {
    let (cluster, step) = (proposal.cluster(), proposal.step);
    let knows = proposal.view.world.view_of(cluster).filter(|_| !proposal.view.dry_run)?.executor_knows();
    let action = (!knows.knows_action(step.action())).then(|| step.action().to_string());
    let unknown = action.or_else(|| knows.unknown_in(&step.effect))?;
    let message = format!(
        "No executor in {cluster} has said that it knows {unknown}; Salve takes it to be of release {}. Upgrade its agent.",
        knows.release
    );
    Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
}
