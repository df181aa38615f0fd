//! The controllers that act on what Salve asks for: a rebooter, remediators, and a Machine's owner.

use salve_proto::wire::machines::OwnerKind;
use salve_proto::{Span, Timestamp};

use super::host::{Handover, Host};
use super::remediation::Request;
use super::store::Store;

/// OpenShift deletes a bare-metal Machine whose Node is not Ready this long after its power cycle.
const RETURN_MAX: Span = Span::seconds(80);

/// A way in which a cluster is not as Salve would like it. It lasts until people mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// No rebooter and no remediator runs. What they were asked for stands.
    OperatorsAbsent,
    /// A Machine's owner says that it will not replace it.
    OwnerRefuses,
    /// No eviction from a Node that is not Ready gets through.
    DrainsRefused,
    /// A finalizer holds each host that is being deleted.
    DeletionsStuck,
    /// No host's power can be switched.
    ControllersUnreachable,
    /// The executor's results arrive after the watcher's events.
    SlowResults,
    /// The next host that Salve uncordons deadlocks as soon as it has pods again.
    FailsUnderLoad,
}

#[derive(Default)]
pub struct Operators {
    pub requests: Vec<Request>,
    pub troubles: Vec<Trouble>,
}

impl Operators {
    pub fn has(&self, trouble: Trouble) -> bool {
        self.troubles.contains(&trouble)
    }

    pub fn end(&mut self, trouble: Trouble) {
        self.troubles.retain(|other| *other != trouble);
    }

    /// Returns whether one of them took a host down later than it was asked to.
    pub fn reconcile(&mut self, hosts: &mut [Host], now: Timestamp, store: &mut Store) -> bool {
        let mut was_late = false;
        for host in hosts.iter_mut().filter(|host| host.deleting.is_none()) {
            was_late |= self.own(host, now, store);
        }
        if self.has(Trouble::OperatorsAbsent) {
            return was_late;
        }
        for host in hosts.iter_mut().filter(|host| host.deleting.is_none()) {
            if let Some(asked) = host.reboot_annotation.take() {
                host.reboot(now);
                was_late |= now > asked;
            }
            was_late |= power_cycle(host, now, store);
        }
        for request in &mut self.requests {
            was_late |= request.reconcile(hosts, now, store);
        }
        was_late
    }

    fn own(&self, host: &mut Host, now: Timestamp, store: &mut Store) -> bool {
        let Some(Handover::Owner { since, refused }) = host.handover else { return false };
        if host.platform.owner() == OwnerKind::MachinePool {
            return false;
        }
        if self.has(Trouble::OwnerRefuses) {
            if !refused {
                host.hand_over(Some(Handover::Owner { since, refused: true }), store);
            }
            return false;
        }
        host.delete(now, store);
        now > since
    }
}

/// The bare-metal controller, which removes its own annotation.
fn power_cycle(host: &mut Host, now: Timestamp, store: &mut Store) -> bool {
    match host.handover {
        Some(Handover::BareMetal { since, cycled: None }) => {
            host.reboot(now);
            host.handover = Some(Handover::BareMetal { since, cycled: Some(now) });
            now > since
        }
        Some(Handover::BareMetal { .. }) if host.has_kubelet() => {
            host.hand_over(None, store);
            false
        }
        Some(Handover::BareMetal { cycled: Some(cycled), .. }) if now - cycled >= RETURN_MAX => {
            host.delete(now, store);
            true
        }
        _ => false,
    }
}
