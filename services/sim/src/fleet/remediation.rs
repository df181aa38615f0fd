//! External remediators, and the requests that stand for them.

use salve_proto::wire::machines::Template;
use salve_proto::wire::{Body, Kind, Meta, Object};
use salve_proto::{Name, Span, Timestamp, Uid};

use super::host::Host;
use super::store::Store;

pub const REQUEST_KINDS: [&str; 3] =
    ["SelfNodeRemediation", "FenceAgentsRemediation", "MachineDeletionRemediation"];
const GROUPS: [&str; 3] =
    ["self-node-remediation", "fence-agents-remediation", "machine-deletion-remediation"];
const NAMESPACE: &str = "remediators";
/// How long a remediator takes to report on its request.
const REPORT: Span = Span::seconds(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remediator {
    /// It reboots the host, and reports nothing.
    Reboots,
    /// It deletes the Node and reboots the host, whose kubelet registers a new Node.
    Reregisters,
    /// It powers the host off for good, and reports success.
    Fences,
    /// It does nothing, and reports failure.
    Fails,
    /// It has the host destroyed, and the pool makes another.
    Replaces,
}

impl Remediator {
    /// Some share a kind, and differ only in their template.
    pub fn template(self) -> Template {
        let (kind, name) = match self {
            Self::Reboots => (0, "reboot"),
            Self::Reregisters => (0, "delete-node"),
            Self::Fences => (1, "off"),
            Self::Fails => (1, "wrong-password"),
            Self::Replaces => (2, "replace"),
        };
        Template {
            api_version: format!("{}.medik8s.io/v1alpha1", GROUPS[kind]).into(),
            kind: format!("{}Template", REQUEST_KINDS[kind]).into(),
            namespace: NAMESPACE.into(),
            name: name.into(),
        }
    }

    pub fn of(template: &Template) -> Option<Self> {
        let all = [Self::Reboots, Self::Reregisters, Self::Fences, Self::Fails, Self::Replaces];
        all.into_iter().find(|remediator| remediator.template() == *template)
    }
}

/// It names a Node, and stands until it is withdrawn.
pub struct Request {
    pub remediator: Remediator,
    pub node: Name,
    /// The Node that it was made for. Its remediator knows only the name.
    pub meant: Uid,
    /// A later rung has told its remediator to stand down.
    pub timed_out: bool,
    meta: Meta,
    begun: Option<Timestamp>,
    is_reported: bool,
}

impl Request {
    pub fn new(remediator: Remediator, host: &Host, now: Timestamp, store: &mut Store) -> Self {
        let (template, node) = (remediator.template(), host.name.clone());
        let name = format!("{NAMESPACE}/{node}-{}/{node}", template.name);
        let meta = Meta {
            uid: store.new_uid(),
            created: now,
            ..Meta::new(Kind::Remediation, template.request_kind(), &name)
        };
        let meant = host.node_uid.clone();
        let request =
            Self { remediator, node, meant, timed_out: false, meta, begun: None, is_reported: false };
        request.show(store);
        request
    }

    pub fn remove(&self, store: &mut Store) {
        store.remove(self.meta.key());
    }

    /// Returns whether it took the host down later than it was asked to.
    pub fn reconcile(&mut self, hosts: &mut [Host], now: Timestamp, store: &mut Store) -> bool {
        if let Some(begun) = self.begun {
            if !self.is_reported && now - begun >= REPORT {
                self.is_reported = true;
                self.show(store);
            }
            return false;
        }
        let host = hosts.iter_mut().find(|host| host.name == self.node && host.has_node());
        let Some(host) = host.filter(|host| !self.timed_out && host.deleting.is_none()) else { return false };
        self.begun = Some(now);
        match self.remediator {
            Remediator::Reboots => host.reboot(now),
            Remediator::Reregisters => {
                host.unregister();
                host.reboot(now);
            }
            Remediator::Fences => host.switch_off(now),
            Remediator::Fails => return false,
            Remediator::Replaces => host.delete(now, store),
        }
        now > self.meta.created
    }

    fn show(&self, store: &mut Store) {
        let Template { api_version, name, .. } = self.remediator.template();
        let has_failed = self.is_reported && self.remediator == Remediator::Fails;
        let body = Body::Remediation {
            failed: has_failed,
            succeeded: self.is_reported && self.remediator == Remediator::Fences,
            template: Some(name),
            by_salve: true,
            api_version,
            trouble: has_failed.then(|| "the login was refused".into()),
        };
        store.put(Object { meta: self.meta.clone(), body });
    }
}
