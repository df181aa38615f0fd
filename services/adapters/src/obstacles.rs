//! Why a step of a RemediationPolicy cannot work on the hosts that it selects.

use std::collections::BTreeMap;

use salve_proto::wire::hooks::Hook;
use salve_proto::wire::machines::{Policy, Remedy, Rung, is_control_plane};
use salve_proto::wire::{Body, Kind, Object, Population};

/// Karpenter's, now and before its v1beta1. It terminates the instance of a deleted Node, and starts another.
const PROVISIONER_LABELS: [&str; 2] = ["karpenter.sh/nodepool", "karpenter.sh/provisioner-name"];

/// It has a Node, a Machine or both.
#[derive(Clone, Copy)]
pub(crate) struct Host<'o> {
    /// Its Node's, or else its Machine's.
    pub name: &'o str,
    pub node: Option<&'o Object>,
    pub machine: Option<&'o Object>,
}

/// One of a policy's two ladders, with the hosts that climb it.
pub(crate) struct Ladder<'o> {
    pub field: &'static str,
    pub rungs: &'o [Rung],
    pub hosts: Vec<Host<'o>>,
}

pub(crate) struct Obstacle {
    /// Otherwise something that Salve cannot see may make the step work.
    pub is_certain: bool,
    pub message: String,
}

pub(crate) fn hosts(objects: &[Object]) -> Vec<Host<'_>> {
    let nodes = objects.iter().filter(|object| object.meta.kind == Kind::Node);
    let mut unclaimed: BTreeMap<&str, &Object> = nodes.map(|node| (node.meta.name.as_str(), node)).collect();
    let mut hosts = Vec::new();
    for object in objects {
        if let Body::Machine(machine) = &object.body {
            let node = machine.node.as_deref().and_then(|name| unclaimed.remove(name));
            hosts.push(Host {
                name: machine.node.as_ref().unwrap_or(&object.meta.name),
                node,
                machine: Some(object),
            });
        }
    }
    hosts.extend(unclaimed.into_iter().map(|(name, node)| Host { name, node: Some(node), machine: None }));
    hosts
}

impl Host<'_> {
    pub fn has_provisioner(&self) -> bool {
        self.node.is_some_and(|node| PROVISIONER_LABELS.iter().any(|key| node.meta.label(key).is_some()))
    }

    /// Its Node may be in a workload cluster, and so not among the objects.
    pub fn has_joined(&self) -> bool {
        let has_node =
            |object: &Object| matches!(&object.body, Body::Machine(machine) if machine.node.is_some());
        self.node.is_some() || self.machine.is_some_and(has_node)
    }

    fn is_selected_by(&self, policy: &Policy) -> bool {
        let target = if policy.population == Population::Machines { self.machine } else { self.node };
        target.is_some_and(|target| policy.selector.matches(&target.meta))
    }

    fn is_control_plane(&self) -> bool {
        let node = self.node.map(|node| &node.meta);
        self.machine.or(self.node).is_some_and(|primary| is_control_plane(&primary.meta, node))
    }
}

/// None for the other families, whose own controllers say what they need.
pub(crate) fn ladders<'o>(policy: &'o Object, hosts: &[Host<'o>]) -> Vec<Ladder<'o>> {
    let (Kind::RemediationPolicy, Body::MachinePolicy(rules)) = (policy.meta.kind, &policy.body) else {
        return Vec::new();
    };
    let selected = hosts.iter().copied().filter(|host| host.is_selected_by(rules));
    let (control_plane, workers) = selected.partition(Host::is_control_plane);
    vec![
        Ladder { field: "spec.steps", rungs: &rules.workers, hosts: workers },
        Ladder { field: "spec.controlPlaneSteps", rungs: &rules.control_plane, hosts: control_plane },
    ]
}

impl Ladder<'_> {
    /// Such as "2 of 5 hosts, such as w-1", if any host fits.
    pub fn some_hosts(&self, fits: impl Fn(&Host) -> bool) -> Option<String> {
        let found: Vec<&Host> = self.hosts.iter().filter(|host| fits(host)).collect();
        Some(format!("{} of {} hosts, such as {}", found.len(), self.hosts.len(), found.first()?.name))
    }

    pub fn obstacles(&self) -> Vec<Obstacle> {
        let mut found = Vec::new();
        let mut add = |is_certain, message: Option<String>| {
            found.extend(message.map(|message| Obstacle { is_certain, message }));
        };
        let mut is_left_off = false;
        for Rung { remedy, .. } in self.rungs {
            let without_machine = self.some_hosts(|host| host.machine.is_none());
            match remedy {
                Remedy::Replace => add(true, without_machine.map(|hosts| {
                    format!("replace finds no Machine to delete for {hosts}; under Karpenter add `deleteNode: true`, and otherwise use fence or run")
                })),
                Remedy::DeleteNode => {
                    let with_machine = self.some_hosts(|host| host.machine.is_some());
                    add(true, with_machine.map(|hosts| {
                        format!("replace with deleteNode is not for the Machines of {hosts}; leave deleteNode out")
                    }));
                    let unmanaged = self.some_hosts(|host| host.machine.is_none() && !host.has_provisioner());
                    add(false, unmanaged.map(|hosts| {
                        format!("replace with deleteNode needs a provisioner, and Karpenter does not manage {hosts}; their Nodes may never come back")
                    }));
                }
                Remedy::Reboot(annotation) if annotation.on_machine => {
                    add(true, without_machine.map(|hosts| format!("reboot finds no Machine to annotate for {hosts}")));
                }
                Remedy::Reboot(_) => add(false, is_left_off.then(|| {
                    "reboot follows a fence with staysOff, and a host that is off sees no annotation".to_owned()
                })),
                Remedy::External(template) if template.namespace.is_empty() => add(true, without_machine.map(|hosts| {
                    format!("remediate finds no Machine for {hosts}; give its template a namespace")
                })),
                Remedy::Fence(Hook::Redfish(redfish)) => is_left_off = redfish.stays_off,
                Remedy::Fence(Hook::Webhook(webhook)) | Remedy::Run(Hook::Webhook(webhook)) => {
                    let is_exposed = webhook.secret.is_some() && webhook.url.starts_with("http:");
                    add(false, is_exposed.then(|| "a webhook's token would travel without TLS; use https".to_owned()));
                }
                _ => {}
            }
        }
        found
    }
}
