//! Whether a system can stand a step: few enough members are away, and its own answer is a current yes.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::safety::Says;
use salve_proto::wire::{Action, Place, numbers};
use salve_proto::{Guard, Name, Span};

use super::index::{InForce, Safety, System, selecting};
use crate::contract::members::{Absence, reserved, taken_by};
use crate::contract::{Veto, View};
use crate::model::{Hold, Step, count};
use crate::state::topology::{SeenPod, claim_volume, pods_at};

impl Veto for Safety {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let pods = pods_at(&step.places, &view.topology.hosts, view.world);
        let checks = pods.flat_map(|(cluster, pod)| selecting(view.world, cluster, pod.meta));
        let checks = BTreeMap::from_iter(checks.map(|check| (check.id.clone(), check)));
        checks.values().find_map(|check| judge(check, self.systems.get(&check.id)?, step, view))
    }
}

/// What would be unavailable after a step, in the check's own unit.
struct Loss {
    unavailable: u32,
    total: u32,
    /// Its node is already being emptied, so the system has lost it and says no for that very reason.
    has_begun: bool,
}

fn judge(check: &InForce, system: &System, step: &Step, view: &View) -> Option<Hold> {
    let selects = |cluster: &Name, pod: &_| check.selects(cluster, pod);
    let taken = taken_by(step, &selects, view);
    if taken.is_empty() && !destroys_a_copy(check, step, view) {
        return None;
    }
    let absence = system.members.absence(&selects, view);
    let loss = if check.spec.counts_nodes {
        in_nodes(check, &absence, &taken, view)
    } else {
        Loss {
            unavailable: absence.unavailable() + absence.added_by(&taken),
            total: absence.total,
            has_begun: false,
        }
    };
    let limit = check.spec.max_unavailable.of(loss.total);
    let figures = numbers([("unavailable", loss.unavailable), ("total", loss.total), ("limit", limit)]);
    let message = if loss.unavailable > limit {
        let unit = if check.spec.counts_nodes { "nodes" } else { "members" };
        let (id, absent) = (&check.id, absence.describe(view));
        let absent = if absent.is_empty() { absent } else { format!(": {absent}") };
        let destroys = if taken.is_empty() { " It would destroy a member's disk." } else { "" };
        format!(
            "{id} allows {limit} of its {unit} to be unavailable, and this would make it {}{absent}.{destroys}",
            loss.unavailable
        )
    } else if taken.is_empty() || loss.has_begun {
        return None;
    } else {
        consent(check, system, view).err()?
    };
    Some(Hold::new(Guard::Database, check.id.clone(), message).with(figures))
}

/// A volume that is not seen is taken to be local.
fn destroys_a_copy(check: &InForce, step: &Step, view: &View) -> bool {
    step.destroys()
        && pods_at(&step.places, &view.topology.hosts, view.world).any(|(cluster, pod)| {
            let is_local = |claim: &Name| {
                claim_volume(view.world, cluster, &pod.meta.namespace, claim).is_none_or(|it| it.local)
            };
            check.selects(cluster, pod.meta) && pod.spec.claims.iter().any(is_local)
        })
}

fn in_nodes(check: &InForce, absence: &Absence, taken: &BTreeSet<Place>, view: &View) -> Loss {
    let node_of = |place: &Place| SeenPod::at(view.world, place)?.spec.node.as_ref();
    let evicted = reserved(&|cluster, pod| check.selects(cluster, pod), view);
    let emptied: BTreeSet<_> = evicted
        .iter()
        .filter(|(subject, _)| *subject != view.subject)
        .filter_map(|(_, pod)| pod.node.as_ref())
        .collect();
    let wanted: BTreeSet<_> = taken.iter().filter_map(node_of).collect();
    // An evicted member that is pinned to its cordoned node waits without one.
    let unplaced =
        count(absence.down.iter().filter(|place| node_of(place).is_none()).count()) + absence.missing;
    let is_own_to_empty = view.reservation().is_some_and(|it| it.pod.is_none())
        || view.repair().is_some_and(|repair| repair.steps.iter().any(|step| step.action() == Action::Drain));
    let is_emptying = is_own_to_empty
        && (unplaced > 0 || absence.down.iter().filter_map(node_of).any(|it| wanted.contains(it)));
    let has_begun = !wanted.is_empty() && (wanted.is_subset(&emptied) || is_emptying);
    let mut nodes: BTreeSet<_> = absence.down.iter().chain(&absence.promised).filter_map(node_of).collect();
    nodes.extend(emptied.into_iter().chain(wanted));
    let unexplained = if is_emptying { 0 } else { unplaced.saturating_sub(count(evicted.len())) };
    Loss { unavailable: count(nodes.len()) + unexplained, total: absence.total, has_begun }
}

/// A sentence on the answer, which is `Ok` only for a yes that was given to the members as they are now.
pub(super) fn consent(check: &InForce, system: &System, view: &View) -> Result<String, String> {
    let (id, every) = (&check.id, check.spec.every);
    let from_file = if view.world.is_from_file(check.object) {
        " The cluster's watcher needs the same policy file."
    } else {
        ""
    };
    let Some((answer, _)) =
        check.answer(view.world).filter(|(answer, _)| answer.version == check.spec.version)
    else {
        return Err(format!("{id} has not been answered yet.{from_file}"));
    };
    let age = Span::seconds((view.now - answer.since).as_seconds().unsigned_abs());
    let (given, reason) = (
        format!("since {}, {age} ago, and is asked every {every}", answer.since),
        answer.reason.trim_end_matches('.'),
    );
    match answer.says {
        Says::Nothing => Err(format!("{id} has no answer: {reason}. It has had none {given}.")),
        Says::No => Err(format!("{id} says no: {reason}. It has said so {given}.")),
        Says::Yes if answer.members != system.roster => {
            Err(format!("{id} last said yes before its members changed, and is asked every {every}."))
        }
        Says::Yes => Ok(format!("{id} has said yes {given}.")),
    }
}
