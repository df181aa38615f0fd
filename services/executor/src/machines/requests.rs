//! Finds the remediation requests of one host, by the rules that the stock controllers find them by.

use salve_adapters::api::{Api, ApiError, Resource, group_version};
use salve_adapters::json::Json;
use salve_adapters::machines::remediation::{NODE_NAME, TEMPLATE_NAME, cloned_from};
use salve_proto::wire::machines::Template;

use crate::cluster::Live;

/// What a request is about, which also says whose conventions it follows.
#[derive(Clone, Copy)]
pub(crate) enum About<'a> {
    /// A MachineHealthCheck's request bears the Machine's name.
    Machine(&'a str),
    /// A NodeHealthCheck's may have a generated name, and names the Node in an annotation.
    Node(&'a str),
}

impl<'a> About<'a> {
    pub fn name(self) -> &'a str {
        let (Self::Machine(name) | Self::Node(name)) = self;
        name
    }

    pub fn is_subject_of(self, request: &Live) -> bool {
        match self {
            Self::Machine(name) => request.name() == name,
            Self::Node(name) => request.object.annotation(NODE_NAME).unwrap_or(request.name()) == name,
        }
    }
}

/// The resource of a template's own kind, or of its requests.
pub(crate) async fn resolve(
    api: &Api,
    template: &Template,
    kind: &str,
) -> Result<Option<Resource>, ApiError> {
    let (group, version) = group_version(&template.api_version);
    api.resolve(group, &[version], kind).await
}

pub(crate) async fn list(api: &Api, resource: &Resource, namespace: &str) -> Result<Vec<Live>, ApiError> {
    let live = |object| Live { api: api.clone(), resource: resource.clone(), object };
    Ok(api.list(resource, namespace, "").await?.into_iter().map(live).collect())
}

/// A request that names no template counts for every template of its kind.
pub(crate) fn is_from(request: &Live, template: &Template) -> bool {
    let named = request.object.annotation(TEMPLATE_NAME).or_else(|| cloned_from(&request.object));
    named.is_none_or(|name| template.name == name)
}
