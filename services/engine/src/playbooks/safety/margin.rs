//! How many more members a SafetyCheck allows to be unavailable.

use std::collections::BTreeSet;

use salve_proto::wire::Place;
use salve_proto::wire::safety::Says;

use super::index::{InForce, System};
use super::veto::consent;
use crate::contract::View;
use crate::model::{DatabaseMember, Margin, POD, count};
use crate::state::topology::SeenPod;

pub(super) fn of(check: &InForce, system: &System, view: &View) -> Margin {
    let (cluster, objects) = (&check.id.cluster, view.world.objects(&check.id.cluster));
    let absence = system.members.absence(&|cluster, pod| check.selects(cluster, pod), view);
    // Members are not indexed, so the namespaces that the check covers are read until all are found.
    let pods = objects.pods_where(&check.object.meta.namespace, |pod| check.selects(cluster, pod));
    let pods = pods.filter_map(SeenPod::new).filter(|it| !it.spec.is_finished());
    let describe = |pod: SeenPod| {
        let place = Place::of(cluster, pod.meta);
        let trouble = match absence.down.contains(&place) {
            true => Some("down"),
            false => absence.promised.contains(&place).then_some(DatabaseMember::PROMISED),
        };
        DatabaseMember {
            name: pod.meta.name.to_string(),
            target: Some(format!("{POD}/{}", pod.meta.qualified_name())),
            node: pod.spec.node.as_ref().map(ToString::to_string),
            state: trouble.unwrap_or("serving").to_owned(),
            available: trouble.is_none(),
        }
    };
    let members: Vec<_> = pods.take(system.members.tally.total as usize).map(describe).collect();
    let (unit, unavailable) = if check.spec.counts_nodes {
        let nodes = members.iter().filter(|it| !it.available).map(|it| it.node.as_ref().unwrap_or(&it.name));
        ("node", count(BTreeSet::from_iter(nodes).len()) + absence.missing)
    } else {
        ("member", absence.unavailable())
    };
    let limit = check.spec.max_unavailable.of(absence.total);
    let says_no = check.answer(view.world).is_some_and(|(answer, _)| answer.says == Says::No);
    let (can_lose, answer) = match consent(check, system, view) {
        Ok(yes) => (Some(limit.saturating_sub(unavailable)), yes),
        Err(no) => (says_no.then_some(0), no),
    };
    let message = format!("{answer} Unavailable {unit}s: {unavailable}, and it allows {limit}.");
    Margin { can_lose, unit, message, members }
}
