//! What a host's repair may claim, how long it may wait, and what it may leave behind.

use salve_proto::wire::machines::{Change, OwnerKind, Still};
use salve_proto::wire::{Command, Effect, Playbook, Subject};
use salve_proto::{OutcomeKind, Span, Timestamp};

use super::mirror::{Mirror, SeenHost};
use super::repairs::Repair;
use super::{Checker, Invariant};
use crate::fleet::Cluster;
use crate::fleet::host::{DEADLOCK, Handover, Host};
use crate::simulation::SKEW_MAX;

/// A remediator looks at its requests again, and takes a Node of the same name for the one that was meant.
/// This is longer than any of Salve's own troubles.
const NAMESAKE_HIT_AFTER: Span = Span::minutes(20);

pub fn change_of(command: &Command) -> Option<&Change> {
    if let Effect::Machines(effect) = &command.effect { Some(&effect.change) } else { None }
}

/// What the journal shows of a repair that is said to have helped: the kind of proof, or what is missing.
fn proof(subject: &Subject, repair: &Repair, mirror: &Mirror) -> Option<Result<&'static str, &'static str>> {
    let last = repair.steps.iter().rfind(|step| !step.command.restorative)?;
    let Effect::Machines(effect) = &last.command.effect else { return None };
    let named = mirror.hosts.get(&subject.name).filter(|host| !host.is_deleting);
    let is_off = match effect.change {
        Change::Fence(_) => last.outcome == Some(OutcomeKind::Done),
        _ => mirror.has_succeeded_request(&subject.name),
    };
    if is_off && named.is_some_and(|host| !host.is_ready) {
        return Some(Ok("a host that is off"));
    }
    let Some(host) = named.filter(|host| host.uid == repair.uid) else {
        // The planner's clock, which dated the repair, may be wrong.
        let is_new = |host: &&SeenHost| {
            !repair.members.contains(&host.uid)
                || host.created + Span::seconds(SKEW_MAX as u64) >= repair.began
        };
        // Without a policy, no condition but Ready is a fault.
        let is_well =
            |host: &SeenHost| host.is_ready && (host.due.is_none() || mirror.rules(&host.pool).is_none());
        let is_replaced = mirror.hosts.values().filter(is_new).any(is_well);
        return Some(if is_replaced {
            Ok("a healthy replacement")
        } else {
            Err("no replacement is healthy")
        });
    };
    let was_deadlocked = matches!(&effect.still, Still::NodeCondition { kind, .. } if kind == DEADLOCK);
    Some(match effect.change {
        _ if !host.is_ready || host.due.is_some() => Err("its Node still shows a fault"),
        _ if was_deadlocked && host.is_unmonitored => Err("its faulty condition has only turned Unknown"),
        Change::Reboot(_) if host.boot == last.boot => Err("its boot id is the same"),
        Change::Reboot(_) => Ok("a new boot id"),
        Change::Fence(_) if !is_off => Err("its fence was never confirmed"),
        _ => Ok("a healthy Node"),
    })
}

/// Something of Salve's on a host that is well, or a request for a Node that is gone.
pub fn leftover(cluster: &Cluster) -> Option<String> {
    let is_well = |host: &&Host| host.is_healthy() && host.shows_health();
    let mark = cluster.hosts.iter().filter(is_well).find_map(|host| {
        let marks = [
            (host.is_fenced, "the out-of-service taint"),
            (host.reboot_mark.is_some(), "a reboot annotation"),
            (matches!(host.handover, Some(Handover::Owner { .. })), "a request to its owner"),
        ];
        marks.into_iter().find(|(stands, _)| *stands).map(|(_, mark)| format!("{} has {mark}", host.name))
    });
    let request = cluster.operators.requests.iter().find(|request| {
        cluster.hosts.iter().find(|host| host.name == request.node).is_none_or(|host| is_well(&host))
    });
    mark.or(request.map(|request| format!("a {:?} request for {} stands", request.remediator, request.node)))
}

impl Checker {
    pub(super) fn helped(&mut self, subject: &Subject, repair: &Repair) {
        let mirror = self.mirrors.get(&subject.cluster).filter(|_| subject.playbook == Playbook::Machines);
        match mirror.and_then(|mirror| proof(subject, repair, mirror)) {
            Some(Ok(proof)) => self.reach(&format!("success shown by {proof}")),
            Some(Err(why)) => {
                self.fail(Invariant::Success, format!("the repair of {subject} succeeded although {why}"))
            }
            None => {}
        }
    }

    /// The host as it is just after the effect.
    pub(super) fn tainted_or_lifted(&mut self, command: &Command, cluster: &Cluster) {
        let Some(host) = cluster.hosts.iter().find(|host| host.name == command.target.name) else { return };
        let why = match change_of(command) {
            Some(Change::Fence(_)) if host.is_fenced && !host.is_switched_off() => "was tainted while it ran",
            Some(Change::Unfence) if host.is_switched_off() => "had its taint lifted while it was off",
            _ => return,
        };
        self.fail(Invariant::Fence, format!("{} {why}", host.name));
    }

    pub fn watch_namesakes(&mut self, cluster: &Cluster, now: Timestamp) {
        for request in &cluster.operators.requests {
            let is_namesake = |host: &&Host| host.name == request.node && host.node_uid != request.meant;
            let Some(host) = cluster.hosts.iter().find(is_namesake) else { continue };
            let Some(since) = host.shows_health_since() else { continue };
            if now == since {
                self.reach("a request met a later Node of its name");
            } else if now - since > NAMESAKE_HIT_AFTER {
                let message =
                    format!("a {:?} request hit a later Node named {}", request.remediator, host.name);
                self.fail(Invariant::Leftover, message);
            }
        }
    }

    pub(super) fn left_behind(&mut self, cluster: &Cluster) {
        if let Some(left) = leftover(cluster) {
            self.fail(Invariant::Leftover, format!("in {}, {left}", cluster.layout.name));
        }
    }

    /// Salve has fallen silent, so whatever it still waits for, it waits for without end.
    pub(super) fn still_waiting(&mut self, cluster: &Cluster) {
        for host in &cluster.hosts {
            let is_decided = self
                .rulings
                .keys()
                .any(|subject| subject.cluster == cluster.layout.name && subject.name == host.name);
            let why = match host.handover {
                _ if host.deleting.is_some() && host.is_seen() && !is_decided => {
                    "is never deleted, and nobody is told"
                }
                _ if host.deleting.is_some() => continue,
                Some(Handover::Owner { refused: true, .. }) => "waits for an owner that has refused",
                Some(Handover::Owner { .. }) if host.platform.owner() == OwnerKind::MachinePool => {
                    "waits for a MachinePool, which never acts"
                }
                _ => continue,
            };
            self.fail(Invariant::Wait, format!("in {}, {} {why}", cluster.layout.name, host.name));
        }
    }
}
