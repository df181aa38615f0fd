//! A primary steps down before the machine under it is drained or stopped.

use salve_proto::wire::mongodb::State;
use salve_proto::wire::{Action, Mode, Playbook, Subject};
use salve_proto::{Guard, Name, Span};

use super::catalog::{policy_of, set_of};
use super::memory::Mongodb;
use super::set::Set;
use crate::contract::View;
use crate::model::{Finding, Hold, Step, stuck_subject};
use crate::state::topology::hosts_of;

const FINDING: &str = "primary-in-the-way";
/// The set can stand the step either way, so a step-down that does not come must not stop the repair.
const PATIENCE: Span = Span::minutes(2);

/// The member is the hold's cause, which is how it learns of the step.
pub(super) fn demand(mongodb: &Mongodb, step: &Step, view: &View) -> Option<Hold> {
    let earlier_steps = view.repair().into_iter().flat_map(|repair| &repair.steps);
    let is_under_way = earlier_steps.last().is_some_and(|taken| taken.action() == step.action());
    if view.dry_run || is_under_way || step.action() == Action::Cordon {
        return None;
    }
    let incident = view.ledger.incidents.get(view.subject);
    let mut first = None;
    for host in hosts_of(step, view.world) {
        for pod in view.topology.hosts.pods_on(&host, view.world) {
            let name = &pod.meta.name;
            let set = set_of(view.world, &host.cluster, pod.meta).and_then(|id| Set::new(mongodb, id, view));
            let Some(set) = set.filter(|set| may_step_down(set, name)) else { continue };
            let member = set.id.member_subject(name);
            let message = format!("{name} is the primary of {}, and steps down first.", set.id.title());
            let hold = Hold::new(Guard::Database, member.clone(), message);
            let current = incident.map(|incident| &incident.current);
            if let Some(waiting) = current.filter(|current| current.ruling.cause == Some(member)) {
                let until = waiting.time + PATIENCE;
                return (view.now < until).then(|| hold.until(until));
            }
            // A member of a higher priority takes its role back, and could put the step off for ever.
            let asked = set.memory.and_then(|memory| memory.asked_to_step_down.get(name));
            if asked.zip(incident).is_none_or(|(asked, incident)| *asked < incident.opened) {
                first.get_or_insert(hold.until(view.now + PATIENCE));
            }
        }
    }
    first
}

fn may_step_down(set: &Set, pod: &Name) -> bool {
    let mode = |mode| set.view.world.mode_for(&set.id.cluster, Playbook::Mongodb, mode);
    set.member_on(pod).is_some_and(|member| member.state == State::Primary)
        && set.is_present(pod)
        && set.pause().is_none()
        && policy_of(set.view.world, &set.id).is_some_and(|(_, policy)| mode(policy.mode) != Mode::Observe)
}

/// The finding of the member that is being decided, if a machine's step waits for it to step down.
pub(super) fn awaited(set: &Set, pod: &Name) -> Option<Finding> {
    let incidents = &set.view.ledger.incidents;
    let waits = |held: &&Subject| {
        let guard = incidents.get(held).and_then(|incident| incident.current.ruling.guard);
        guard == Some(Guard::Database) && *held != set.view.subject
    };
    let host =
        incidents.held.get(&stuck_subject(set.view.subject))?.iter().map(|(_, held)| held).find(waits)?;
    let message =
        format!("{pod} is the primary of {}, and {host} under it is to be repaired.", set.id.title());
    may_step_down(set, pod).then(|| set.finding(FINDING, message))
}

pub(super) fn is_open(view: &View) -> bool {
    view.ledger.incidents.get(view.subject).is_some_and(|incident| incident.current.ruling.finding == FINDING)
}
