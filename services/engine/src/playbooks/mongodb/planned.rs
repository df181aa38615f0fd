//! What a campaign asks about the sets on a host.

use salve_proto::Guard;
use salve_proto::wire::mongodb::State;

use super::catalog::set_of;
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::View;
use crate::model::{Hold, Stake, Step};
use crate::state::topology::{SeenPod, pods_at};

fn members<'a>(
    mongodb: &'a Mongodb,
    step: &'a Step,
    view: &'a View,
) -> impl Iterator<Item = (Set<'a>, SeenPod<'a>)> {
    pods_at(&step.places, &view.topology.hosts, view.world).filter_map(move |(cluster, pod)| {
        Some((Set::new(mongodb, set_of(view.world, cluster, pod.meta)?, view)?, pod))
    })
}

pub(super) fn stake(mongodb: &Mongodb, step: &Step, view: &View) -> Stake {
    let stake = |(set, pod): (Set, SeenPod)| match set.member_on(&pod.meta.name) {
        Some(member) if member.state == State::Primary => Stake::Primary,
        _ => Stake::Member,
    };
    members(mongodb, step, view).map(stake).max().unwrap_or_default()
}

/// A set of five can stand a second loss, which is for failures to spend.
pub(super) fn not_whole(mongodb: &Mongodb, step: &Step, view: &View) -> Option<Hold> {
    members(mongodb, step, view).find_map(|(set, _)| {
        let lacking = set.status().ok()?.members.iter().find(|member| !member.is_healthy())?;
        let state = if lacking.state.is_serving() { "behind".to_owned() } else { lacking.state.to_string() };
        let message = format!("{} is not whole: {} is {state}.", set.id.title(), lacking.name());
        Some(Hold::new(Guard::Database, set.id.subject(), message))
    })
}
