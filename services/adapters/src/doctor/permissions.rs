//! Asks the API server whether these credentials may do what the policies call for.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::hooks::{Hook, Redfish, Webhook};
use salve_proto::wire::machines::{Remedy, Template};
use salve_proto::wire::{Body, Kind, Object, qualified};
use serde_json::json;

use super::inventory::Inventory;
use super::note::Note;
use crate::api::{Api, ApiError, CLUSTER_VERSION, EVENT, LEASE, POD, SECRET, Scope};
use crate::json::Json;
use crate::machines::remediation::LEASE_NAMESPACE;
use crate::resource::{CRON_JOB, JOB, Resource, VOLUME_ATTACHMENT, group_version};

const REVIEW: Resource =
    Resource::new("authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", false);

/// A resource, narrowed by whichever of the other parts are not empty.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    resource: Resource,
    subresource: &'static str,
    namespace: String,
    name: String,
}

struct Needs<'s> {
    inventory: &'s Inventory,
    verbs: BTreeMap<Target, BTreeSet<&'static str>>,
}

pub(super) async fn notes(
    api: &Api,
    home: &str,
    inventory: &Inventory,
    enforce: bool,
) -> Result<Vec<Note>, ApiError> {
    let (mut needs, mut notes) = (Needs { inventory, verbs: BTreeMap::new() }, Vec::new());
    needs.reading(api);
    for policy in inventory.objects.iter().filter(|_| enforce) {
        needs.repairing(policy, home);
        for template in crate::machines::remediation::templates(policy) {
            notes.extend(needs.remediating(api, policy, template).await?);
        }
    }
    for (object, verbs) in &needs.verbs {
        let mut denied = Vec::new();
        for verb in verbs {
            if !is_allowed(api, object, verb).await? {
                denied.push(*verb);
            }
        }
        if !denied.is_empty() {
            notes.push(Note::error(
                "permission",
                object.title(),
                format!("these credentials may not {}", denied.join(", ")),
            ));
        }
    }
    if notes.iter().all(|note| note.check != "permission") {
        let purpose = if enforce { "observing and repairing need" } else { "observing needs" };
        notes.push(Note::ok(
            "permission",
            api.context(),
            format!("these credentials have all that {purpose}"),
        ));
    }
    Ok(notes)
}

async fn is_allowed(api: &Api, object: &Target, verb: &str) -> Result<bool, ApiError> {
    let Target { resource, subresource, namespace, name } = object;
    let attributes = json!({
        "verb": verb, "group": resource.group, "resource": resource.plural, "subresource": subresource,
        "namespace": namespace, "name": name,
    });
    Ok(api
        .create(&REVIEW, "", &json!({"spec": {"resourceAttributes": attributes}}))
        .await?
        .flag("status.allowed"))
}

impl Target {
    fn title(&self) -> String {
        let part = |prefix: &str, text: &str| {
            if text.is_empty() { String::new() } else { format!("{prefix}{text}") }
        };
        format!(
            "{}{}{}{}",
            self.resource,
            part("/", self.subresource),
            part(" ", &self.name),
            part(" in ", &self.namespace)
        )
    }
}

impl Needs<'_> {
    fn add(
        &mut self,
        verbs: &[&'static str],
        resource: &Resource,
        subresource: &'static str,
        (namespace, name): (&str, &str),
    ) {
        let object = Target {
            resource: resource.clone(),
            subresource,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        };
        self.verbs.entry(object).or_default().extend(verbs);
    }

    /// Nothing is needed of a kind that the cluster does not serve.
    fn add_kind(&mut self, verb: &'static str, kind: Kind, subresource: &'static str) {
        for (_, resource) in self.inventory.served.iter().filter(|(watched, _)| watched.kind == kind) {
            self.add(&["get"], resource, "", ("", ""));
            self.add(&[verb], resource, subresource, ("", ""));
        }
    }

    fn reading(&mut self, api: &Api) {
        for (watched, resource) in &self.inventory.served {
            let Scope { namespace, fields, .. } = Scope::of(watched, api.namespace());
            self.add(
                &["list", "watch"],
                resource,
                "",
                (&namespace, fields.strip_prefix("metadata.name=").unwrap_or_default()),
            );
        }
        for cluster in self.inventory.of_kind(Kind::CapiCluster).map(|cluster| &cluster.meta) {
            self.add(&["get"], &SECRET, "", (&cluster.namespace, &format!("{}-kubeconfig", cluster.name)));
        }
    }

    fn repairing(&mut self, policy: &Object, home: &str) {
        let kind = policy.meta.kind;
        if matches!(policy.body, Body::MachinePolicy(_) | Body::Budget(_)) && !policy.meta.uid.is_empty() {
            self.add_kind("patch", kind, "status");
        }
        match kind {
            Kind::WorkloadPolicy | Kind::DatabasePolicy => {
                self.add(&["create"], &POD, "eviction", (&policy.meta.namespace, ""))
            }
            Kind::CapiHealthCheck => self.add_kind("patch", Kind::CapiMachine, "status"),
            Kind::FoundationDBCluster => {
                for kind in [kind, Kind::PersistentVolume] {
                    self.add_kind("patch", kind, "");
                }
            }
            _ => {}
        }
        let Body::MachinePolicy(rules) = &policy.body else { return };
        self.add(&["create"], &EVENT, "", ("", ""));
        let machines: &[Kind] = match kind {
            Kind::CapiHealthCheck => &[],
            Kind::RemediationPolicy => &[Kind::OpenShiftMachine, Kind::CapiMachine],
            _ => &[Kind::OpenShiftMachine],
        };
        for rung in rules.workers.iter().chain(&rules.control_plane) {
            match &rung.remedy {
                Remedy::Reboot(annotation) if annotation.on_machine => {
                    for kind in machines {
                        self.add_kind("patch", *kind, "");
                    }
                }
                Remedy::Cordon | Remedy::Reboot(_) => self.add_kind("patch", Kind::Node, ""),
                Remedy::Drain => self.add(&["create"], &POD, "eviction", ("", "")),
                Remedy::Replace => {
                    for kind in machines {
                        self.add_kind("delete", *kind, "");
                    }
                }
                Remedy::External(_) => {}
                Remedy::DeleteNode => self.add_kind("delete", Kind::Node, ""),
                Remedy::Fence(hook) => {
                    self.add(&["list"], &VOLUME_ATTACHMENT, "", ("", ""));
                    self.calling(hook, home);
                }
                Remedy::Run(hook) => self.calling(hook, home),
            }
        }
    }

    fn calling(&mut self, hook: &Hook, home: &str) {
        self.add_kind("patch", Kind::Node, "");
        match hook {
            Hook::Redfish(Redfish { secret, .. }) | Hook::Webhook(Webhook { secret: Some(secret), .. }) => {
                self.add(&["get"], &SECRET, "", (home, secret));
            }
            Hook::Webhook(_) => {}
            Hook::Job(job) => {
                self.add(&["get"], &CRON_JOB, "", (home, &job.cron_job));
                self.add(&["get", "create"], &JOB, "", (home, ""));
            }
        }
    }

    /// Also says whether the template is there to be used.
    async fn remediating(
        &mut self,
        api: &Api,
        policy: &Object,
        template: &Template,
    ) -> Result<Option<Note>, ApiError> {
        let (group, version) = group_version(&template.api_version);
        let mut discovery = api.discover().await?;
        let requests = discovery.find(group, &[version], template.request_kind()).await?;
        let Some((requests, templates)) =
            requests.zip(discovery.find(group, &[version], &template.kind).await?)
        else {
            let message = format!("names {}, which the cluster does not serve", template.kind);
            return Ok(Some(Note::error("template", policy.meta.key(), message)));
        };
        let is_node_health_check = policy.meta.kind == Kind::NodeHealthCheck;
        if is_node_health_check && templates.namespaced && template.namespace.is_empty() {
            let message = format!("names {} {} without its namespace", template.kind, template.name);
            return Ok(Some(Note::error("template", policy.meta.key(), message)));
        }
        if is_node_health_check || !template.namespace.is_empty() || !requests.namespaced {
            self.add(&["get", "create", "patch", "delete"], &LEASE, "", (LEASE_NAMESPACE, ""));
            let upgrades = &CLUSTER_VERSION;
            if discovery.find(&upgrades.group, &[&upgrades.version], &upgrades.kind).await?.is_some() {
                self.add(&["list"], upgrades, "", ("", ""));
            }
        }
        let namespace =
            if template.namespace.is_empty() { &policy.meta.namespace } else { &template.namespace };
        self.add(&["list", "watch"], &requests, "", ("", ""));
        self.add(&["get", "create", "patch", "delete"], &requests, "", (namespace, ""));
        self.add(&["get"], &templates, "", (namespace, &template.name));
        let is_missing = (!namespace.is_empty() || !templates.namespaced)
            && matches!(api.get(&templates, namespace, &template.name).await, Ok(None));
        let message =
            format!("names {} {}, which does not exist", template.kind, qualified(namespace, &template.name));
        Ok(is_missing.then(|| Note::error("template", policy.meta.key(), message)))
    }
}
