//! External remediation: an object made from a template, whose existence is the request.

use salve_adapters::api::{Resource, group_version};
use salve_adapters::json::Json;
use salve_adapters::machines::remediation::NODE_NAME;
use salve_proto::wire::Kind;
use salve_proto::wire::machines::Template;
use serde_json::{Value, json};
use uuid::Uuid;

use super::host::Host;
use crate::cluster::Live;
use crate::conditions;
use crate::context::{COMMANDS, Stop};

const TEMPLATE_NAME: &str = "remediation.medik8s.io/template-name";
const SEVERAL_TEMPLATES: &str = "remediation.medik8s.io/multiple-templates-support";
const TIMED_OUT: &str = "remediation.medik8s.io/nhc-timed-out";

/// Where a template's request for one host lives.
struct Place<'p> {
    host: &'p Host<'p>,
    template: &'p Template,
    resource: Resource,
    namespace: &'p str,
    /// The Machine's or the Node's.
    subject: &'p str,
}

impl<'p> Place<'p> {
    async fn of(host: &'p Host<'p>, template: &'p Template) -> Result<Option<Self>, Stop> {
        let (namespace, subject) =
            match (template.namespace.as_str(), &host.effect.machine, &host.effect.node) {
                ("", Some(machine), _) => (machine.namespace.as_str(), machine.name.as_str()),
                ("", None, _) => {
                    return Err(Stop::Failed("a template without a namespace needs a Machine".to_owned()));
                }
                (namespace, _, Some(node)) => (namespace, node.name.as_str()),
                (_, _, None) => {
                    return Err(Stop::Failed("a template with a namespace needs a Node".to_owned()));
                }
            };
        let resource = resolve(host, template, template.request_kind()).await?;
        Ok(resource.map(|resource| Self { host, template, resource, namespace, subject }))
    }

    /// Where one remediator has several templates. It is derived, so that a redelivery finds it again.
    fn name_among_several(&self) -> String {
        let digest = Uuid::new_v5(&Uuid::NAMESPACE_OID, self.template.name.as_bytes()).simple().to_string();
        format!("{}-{}", self.subject, &digest[..5])
    }

    async fn existing(&self) -> Result<Option<Live>, Stop> {
        let api = self.host.cx.api;
        for name in [self.name_among_several().as_str(), self.subject] {
            if let Some(object) = api.get(&self.resource, self.namespace, name).await? {
                return Ok(Some(Live { api: api.clone(), resource: self.resource.clone(), object }));
            }
        }
        Ok(None)
    }

    fn metadata(&self, template: &Value) -> Result<Value, Stop> {
        let (host, Template { name, kind, api_version, .. }) = (self.host, self.template);
        let mut metadata = if self.template.namespace.is_empty() {
            let machine = host.machine()?;
            let family = &machine.resource.group;
            let annotations = json!({
                format!("{family}/cloned-from-name"): name,
                format!("{family}/cloned-from-groupkind"): format!("{kind}.{}", group_version(api_version).0),
            });
            let mut metadata = json!({"name": self.subject, "annotations": annotations, "ownerReferences": [owner(machine)]});
            if let Some(cluster) = machine.object.label(salve_adapters::machines::CAPI_CLUSTER_LABEL) {
                metadata["labels"] = json!({salve_adapters::machines::CAPI_CLUSTER_LABEL: cluster});
            }
            metadata
        } else {
            let is_among_several = template.annotation(SEVERAL_TEMPLATES).is_some();
            let is_health_check =
                host.effect.policy.as_ref().is_some_and(|policy| policy.kind == Kind::NodeHealthCheck);
            json!({
                "name": if is_among_several { self.name_among_several() } else { self.subject.to_owned() },
                "annotations": {NODE_NAME: self.subject, TEMPLATE_NAME: name},
                "ownerReferences": host.policy().ok().filter(|_| is_health_check).map(|policy| [owner(policy)]),
            })
        };
        metadata["annotations"][COMMANDS] = json!(host.cx.command.id);
        Ok(metadata)
    }
}

async fn resolve(host: &Host<'_>, template: &Template, kind: &str) -> Result<Option<Resource>, Stop> {
    let (group, version) = group_version(&template.api_version);
    Ok(host.cx.api.resolve(group, &[version], kind).await?)
}

fn owner(live: &Live) -> Value {
    let object = &live.object;
    json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "name": live.name(), "uid": object.at("metadata.uid")})
}

pub(super) async fn request(
    host: &Host<'_>,
    template: &Template,
    timed_out: Option<&Template>,
) -> Result<String, Stop> {
    let (cx, kind) = (host.cx, template.request_kind());
    let not_served =
        |kind: &str| Stop::Failed(format!("the cluster does not serve {kind} in {}", template.api_version));
    let place = Place::of(host, template).await?.ok_or_else(|| not_served(kind))?;
    match place.existing().await? {
        Some(old) if old.is_deleting() => {
            return Err(Stop::Refused(format!("an earlier {kind} {} is still being deleted", old.name())));
        }
        Some(old) => return Ok(format!("{kind} {}/{} already exists", place.namespace, old.name())),
        None => host.expect_fault()?,
    }
    let templates =
        resolve(host, template, &template.kind).await?.ok_or_else(|| not_served(&template.kind))?;
    let missing =
        || Stop::Failed(format!("{} {}/{} does not exist", template.kind, place.namespace, template.name));
    let source = cx.api.get(&templates, place.namespace, &template.name).await?.ok_or_else(missing)?;
    if let Some(earlier) = timed_out {
        mark_timed_out(host, earlier).await?;
    }
    let spec =
        Some(source.at("spec.template.spec").clone()).filter(|spec| !spec.is_null()).unwrap_or(json!({}));
    let request = json!({"apiVersion": template.api_version, "kind": kind, "metadata": place.metadata(&source)?, "spec": spec});
    let created = cx.write(cx.api.create(&place.resource, place.namespace, &request)).await?;
    Ok(format!("created {kind} {}/{}", place.namespace, created.text("metadata.name")))
}

async fn existing(host: &Host<'_>, template: &Template) -> Result<Option<Live>, Stop> {
    match Place::of(host, template).await? {
        Some(place) => place.existing().await,
        None => Ok(None),
    }
}

/// Tells the earlier remediator to stand down.
async fn mark_timed_out(host: &Host<'_>, template: &Template) -> Result<(), Stop> {
    let Some(request) = existing(host, template).await? else { return Ok(()) };
    let succeeded = request
        .object
        .condition("status.conditions", "Succeeded")
        .is_some_and(|it| it.text("status") == "True");
    if !succeeded && request.object.annotation(TIMED_OUT).is_none() {
        host.cx
            .write(request.patch(json!({"metadata": {"annotations": {TIMED_OUT: conditions::now()}}})))
            .await?;
    }
    Ok(())
}

pub(super) async fn withdraw(host: &Host<'_>, template: &Template) -> Result<Option<String>, Stop> {
    let Some(request) = existing(host, template).await?.filter(|request| !request.is_deleting()) else {
        return Ok(None);
    };
    let title = format!("{} {}", request.resource.kind, request.name());
    if request.object.annotation(COMMANDS).is_none() {
        return Ok(Some(format!("left {title}, which Salve did not create")));
    }
    host.cx.write(request.api.delete(&request.resource, &request.object)).await?;
    Ok(Some(format!("deleted {title}")))
}
