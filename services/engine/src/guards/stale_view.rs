//! `stale-view`: what the step depends on cannot be seen.

use salve_proto::wire::{Key, Kind};
use salve_proto::{Guard, Name};

use super::proposal::{Passed, Proposal, held_by};
use crate::model::{Hold, cluster_subject};
use crate::state::world::Seen;

/// A brake that has never been readable is not known to be off.
const BRAKES: [Kind; 4] =
    [Kind::DisruptionBudget, Kind::MachineDisruptionBudget, Kind::FreezeWindow, Kind::FleetPolicy];

pub fn ask(proposal: &Proposal) -> Passed {
    let (view, own) = (proposal.view, &proposal.view.subject.cluster);
    if !proposal.step.is_disruptive() {
        return held_by(view.stale_cluster(proposal.cluster()));
    }
    let places = proposal.step.places.iter().map(|place| &place.cluster);
    let mut clusters = [proposal.cluster(), own].into_iter().chain(&proposal.step.clusters).chain(places);
    held_by(
        clusters.find_map(|cluster| view.stale_cluster(cluster).or_else(|| blind_spot(proposal, cluster))),
    )
}

fn blind_spot(proposal: &Proposal, cluster: &Name) -> Option<Hold> {
    let (world, seen) = (proposal.view.world, proposal.view.world.view_of(cluster)?);
    let mut needed = proposal.step.feeds.iter().filter(|_| *cluster == proposal.view.subject.cluster);
    let feed = seen.blind_spot().or_else(|| needed.find(|feed| !seen.is_listed(feed)));
    let unread_brake = || {
        let is_unread = |(key, found): &(&Key, &Seen)| {
            BRAKES.contains(&key.kind)
                && world.objects(cluster).at(key).or(world.stand_in(&found.meta)).is_none()
        };
        let (key, _) = seen.invalid.iter().find(is_unread)?;
        Some(format!("{key} is invalid and has no earlier version, so what it would forbid is not known."))
    };
    let message = feed.map(|feed| seen.describe(feed)).or_else(unread_brake)?;
    Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
}
