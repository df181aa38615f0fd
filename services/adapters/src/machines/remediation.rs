//! Requests for external remediation. Their kinds come from the templates that policies name.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::machines::{Remedy, Status, Template};
use salve_proto::wire::{Body, Kind, Meta, Object};
use serde_json::Value;

use super::{CAPI, OPENSHIFT};
use crate::json::{Json, one_line};
use crate::meta;
use crate::resource::group_version;

pub const NODE_NAME: &str = "remediation.medik8s.io/node-name";
pub const TEMPLATE_NAME: &str = "remediation.medik8s.io/template-name";
/// Marks a request as Salve's.
pub const REQUESTED: &str = "salve.dev/request";

/// Where Medik8s' operators keep a Lease for each Node that they work on.
pub const LEASE_NAMESPACE: &str = "medik8s-leases";

/// A watcher does not see the policy files of a planner elsewhere, so it always looks for these.
const WELL_KNOWN: [(&str, &str, &str); 5] = [
    ("SelfNodeRemediation", "self-node-remediation.medik8s.io", "v1alpha1"),
    ("FenceAgentsRemediation", "fence-agents-remediation.medik8s.io", "v1alpha1"),
    ("MachineDeletionRemediation", "machine-deletion-remediation.medik8s.io", "v1alpha1"),
    ("Metal3Remediation", "infrastructure.cluster.x-k8s.io", "v1beta2"),
    ("Metal3Remediation", "infrastructure.cluster.x-k8s.io", "v1beta1"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RequestKind {
    pub kind: Name,
    pub group: Name,
    pub versions: BTreeSet<Name>,
}

pub fn templates(policy: &Object) -> impl Iterator<Item = &Template> {
    let ladders = match &policy.body {
        Body::MachinePolicy(policy) => [policy.workers.as_slice(), &policy.control_plane],
        _ => [&[][..]; 2],
    };
    ladders.into_iter().flatten().filter_map(|rung| match &rung.remedy {
        Remedy::External(template) => Some(template),
        _ => None,
    })
}

/// The kinds that these policies request, and the well-known ones.
pub fn request_kinds<'p>(policies: impl Iterator<Item = &'p Object>) -> Vec<RequestKind> {
    let named = policies.flat_map(templates).map(|template| {
        let (group, version) = group_version(&template.api_version);
        (template.request_kind(), group, version)
    });
    let mut kinds = BTreeMap::new();
    for (kind, group, version) in named.chain(WELL_KNOWN) {
        let new = || RequestKind { kind: kind.into(), group: group.into(), versions: BTreeSet::new() };
        kinds.entry(kind).or_insert_with(new).versions.insert(version.into());
    }
    kinds.into_values().collect()
}

/// The template that a MachineHealthCheck's controller says that it made the request from.
pub fn cloned_from(request: &Value) -> Option<&str> {
    [OPENSHIFT, CAPI].into_iter().find_map(|family| request.annotation(&format!("{family}/cloned-from-name")))
}

/// Self Node Remediation keeps trying after an error, so its conditions do not show one.
fn trouble(request: &Value) -> Option<Name> {
    let failure = request.condition("status.conditions", "Succeeded");
    let failure = failure.filter(|condition| super::status(condition) == Status::False);
    let said = failure.into_iter().flat_map(|it| [it.text("message"), it.text("reason")]);
    let mut said = [request.text("status.lastError")].into_iter().chain(said).map(one_line);
    said.find(|words| !words.is_empty()).map(Into::into)
}

pub fn project(request: &Value) -> Object {
    let own = meta::of(Kind::Remediation, request);
    // A Machine's request goes by the Machine's name, also when it tells its remediator the Node's.
    let node = request.annotation(NODE_NAME).filter(|_| cloned_from(request).is_none());
    let name = match node.filter(|node| *node != own.name) {
        Some(node) => format!("{}/{}/{node}", own.namespace, own.name),
        None => format!("{}/{}", own.namespace, own.name),
    };
    let success = request.condition("status.conditions", "Succeeded").map(super::status);
    let body = Body::Remediation {
        failed: success == Some(Status::False),
        succeeded: success == Some(Status::True),
        template: request.annotation(TEMPLATE_NAME).map(Into::into),
        by_salve: request.annotation(REQUESTED).is_some(),
        api_version: request.text("apiVersion").into(),
        trouble: trouble(request),
    };
    let meta =
        Meta { namespace: request.text("kind").into(), name: name.into(), labels: Default::default(), ..own };
    Object { meta, body }
}
