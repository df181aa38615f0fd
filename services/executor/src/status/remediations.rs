//! A NodeHealthCheck's `status.unhealthyNodes`, which names only the requests that exist.

use std::collections::BTreeMap;

use salve_adapters::api::{Api, ApiError};
use salve_adapters::json::Json;
use salve_proto::wire::UnhealthyNode;
use salve_proto::wire::machines::Template;
use serde_json::{Value, json};

use crate::cluster::Live;
use crate::conditions::whole_seconds;
use crate::machines::requests::{self, About};

#[derive(Default)]
pub(super) struct UnhealthyNodes {
    pub entries: Vec<Value>,
    /// A report can overtake the command that creates a node's latest request.
    pub awaits_request: bool,
}

fn key(template: &Template) -> (&str, &str, &str) {
    (&template.api_version, &template.kind, &template.namespace)
}

pub(super) async fn read(api: &Api, nodes: &[UnhealthyNode]) -> Result<UnhealthyNodes, ApiError> {
    let mut listed: BTreeMap<_, Vec<Live>> = BTreeMap::new();
    for (template, _) in nodes.iter().flat_map(|node| &node.remediations) {
        if !listed.contains_key(&key(template))
            && let Some(resource) = requests::resolve(api, template, template.request_kind()).await?
        {
            listed.insert(key(template), requests::list(api, &resource, &template.namespace).await?);
        }
    }
    let mut found = UnhealthyNodes::default();
    for UnhealthyNode { name, remediations } in nodes {
        let mut entries = Vec::new();
        for (index, (template, started)) in remediations.iter().enumerate() {
            let next = remediations.get(index + 1);
            let is_it = |it: &&Live| About::Node(name).is_subject_of(it) && requests::is_from(it, template);
            let Some(request) = listed.get(&key(template)).into_iter().flatten().find(is_it) else {
                found.awaits_request |= next.is_none();
                continue;
            };
            let mut entry = json!({"resource": reference(request), "started": whole_seconds(*started), "templateName": template.name});
            if let Some((_, next_started)) = next {
                entry["timedOut"] = json!(whole_seconds(*next_started));
            }
            entries.push(entry);
        }
        let mut node = json!({"name": name});
        if !entries.is_empty() {
            node["remediations"] = entries.into();
        }
        found.entries.push(node);
    }
    Ok(found)
}

fn reference(Live { resource, object, .. }: &Live) -> Value {
    let mut reference = json!({
        "apiVersion": resource.api_version(), "kind": resource.kind,
        "name": object.at("metadata.name"), "uid": object.at("metadata.uid"),
    });
    if let Some(namespace) = object.opt_text("metadata.namespace") {
        reference["namespace"] = namespace.into();
    }
    reference
}
