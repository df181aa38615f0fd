//! RemediationPolicies to begin with, for the Nodes that no policy covers.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Meta, Object};
use serde_json::{Value, json};

use crate::obstacles::{self, Host};

const HOSTNAME: &str = "kubernetes.io/hostname";

/// In YAML, with one policy for each way in which these hosts can be repaired.
pub(super) fn policies(objects: &[Object], uncovered: &[&str]) -> String {
    let (hosts, uncovered) = (obstacles::hosts(objects), BTreeSet::from_iter(uncovered));
    let nodes: Vec<&Meta> = hosts.iter().filter_map(|host| Some(&host.node?.meta)).collect();
    let mut groups: BTreeMap<_, Vec<&Meta>> = BTreeMap::new();
    for host in hosts.iter().filter(|host| uncovered.contains(&host.name)) {
        groups.entry(last_steps(host)).or_default().extend(host.node.map(|node| &node.meta));
    }
    let mut text = String::new();
    for ((name, steps), members) in groups.iter().filter(|(_, members)| !members.is_empty()) {
        text += &format!(
            "---
apiVersion: salve.dev/v1alpha1
kind: RemediationPolicy
metadata:
  name: starter-{name}
spec:
  selector: {}
  maxUnhealthy: {}
  steps:
    - {{action: drain, timeout: 5m}}
{steps}
",
            selector(members, &nodes),
            // Of fewer than three, 40% rounds down to none.
            if members.len() < 3 { "1" } else { "40%" },
        );
    }
    text
}

fn last_steps(host: &Host) -> (&'static str, &'static str) {
    if host.machine.is_some() {
        ("machines", "    - action: replace")
    } else if host.has_provisioner() {
        ("karpenter", "    - {action: replace, deleteNode: true}")
    } else {
        (
            "nodes",
            "    - {action: reboot, timeout: 10m}  # needs the chart's nodeAgent.enabled
    # A dead host cannot reboot itself. To move its pods, fence it:
    # - {action: fence, redfish: {secretName: bmc}}",
        )
    }
}

/// Selects exactly the members: by a label that they share if there is one, so that it takes in new nodes too.
fn selector(members: &[&Meta], nodes: &[&Meta]) -> Value {
    if members.len() == nodes.len() {
        return json!({});
    }
    let is_theirs = |has: &dyn Fn(&Meta) -> bool| {
        members.iter().all(|member| has(member))
            && nodes.iter().filter(|node| has(node)).count() == members.len()
    };
    for (key, value) in members[0].labels().filter(|(key, _)| *key != HOSTNAME) {
        if is_theirs(&|node| node.label(key).is_some()) {
            return json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
        }
        if is_theirs(&|node| node.label(key) == Some(value)) {
            return json!({"matchLabels": {key: value}});
        }
    }
    let names: Vec<&str> =
        members.iter().map(|member| member.label(HOSTNAME).unwrap_or(&member.name)).collect();
    json!({"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": names}]})
}
