//! Reads of the objects that commands and reports name.

use std::collections::BTreeMap;

use salve_adapters::api::{Api, ApiError, CONFIG_MAP, Resource};
use salve_adapters::json::Json;
use salve_adapters::{BRAKE_NAME, Watched};
use salve_proto::Uid;
use salve_proto::wire::{Kind, ObjectRef};
use serde_json::Value;
use tokio::sync::RwLock;

pub(crate) struct Cluster {
    pub api: Api,
    pub own_namespace: String,
    pub own_pod: Option<String>,
    served: RwLock<BTreeMap<Kind, Resource>>,
}

/// An object as it was just read, with what it takes to write it.
#[derive(Clone)]
pub(crate) struct Live {
    pub api: Api,
    pub resource: Resource,
    pub object: Value,
}

pub(crate) fn has_uid(object: &Value, uid: &Uid) -> bool {
    Uid::from(object.text("metadata.uid")) == *uid
}

impl Cluster {
    pub fn new(api: Api, namespace: Option<String>, own_pod: Option<String>) -> Self {
        Self {
            own_pod,
            own_namespace: namespace.unwrap_or_else(|| api.namespace().to_owned()),
            api,
            served: RwLock::default(),
        }
    }

    /// Why nothing may be changed now. A pause that cannot be read counts as set.
    pub async fn brake(&self) -> Option<String> {
        let name = format!("ConfigMap {}/{BRAKE_NAME}", self.own_namespace);
        match self.api.get(&CONFIG_MAP, &self.own_namespace, BRAKE_NAME).await {
            Ok(brake) => {
                brake.filter(salve_adapters::is_braking).map(|_| format!("{name} pauses this cluster"))
            }
            Err(error) => Some(format!("cannot tell whether {name} pauses this cluster: {error}")),
        }
    }

    /// The object of that name, whatever its UID. A Node may be in a workload cluster.
    pub async fn named(&self, kind: Kind, namespace: &str, name: &str) -> Result<Option<Live>, ApiError> {
        let api = match namespace.split_once('/') {
            Some((namespace, cluster)) if kind == Kind::Node => self.api.workload(namespace, cluster).await?,
            _ => self.api.clone(),
        };
        let known = self.served.read().await.get(&kind).cloned();
        if let Some(resource) = known
            && let Some(object) = api.get(&resource, namespace, name).await?
        {
            return Ok(Some(Live { api, resource, object }));
        }
        // An upgrade that withdraws a version also gives 404, and that must not pass for a deletion.
        let Some(watched) = Watched::of_kind(kind) else { return Ok(None) };
        let Some(resource) = self.api.resolve(watched.group, watched.versions, kind.as_str()).await? else {
            return Ok(None);
        };
        self.served.write().await.insert(kind, resource.clone());
        Ok(api.get(&resource, namespace, name).await?.map(|object| Live { api, resource, object }))
    }

    /// `None` once it has gone or been created again.
    pub async fn get(&self, reference: &ObjectRef) -> Result<Option<Live>, ApiError> {
        let live = self.named(reference.kind, &reference.namespace, &reference.name).await?;
        Ok(live.filter(|live| has_uid(&live.object, &reference.uid)))
    }
}

impl Live {
    pub fn name(&self) -> &str {
        self.object.text("metadata.name")
    }

    pub fn is_deleting(&self) -> bool {
        self.object.opt_text("metadata.deletionTimestamp").is_some()
    }

    pub async fn patch(&self, patch: Value) -> Result<Value, ApiError> {
        self.api.patch(&self.resource, &self.object, patch).await
    }

    /// Writes the fields of `status` that differ, if any do.
    pub async fn update_status(&self, status: Value) -> Result<(), ApiError> {
        if !changes(&self.object["status"], &status) {
            return Ok(());
        }
        self.api
            .patch_status(&self.resource, &self.object, serde_json::json!({"status": status}))
            .await
            .map(drop)
    }
}

/// Whether a merge patch would change anything.
pub(crate) fn changes(live: &Value, patch: &Value) -> bool {
    match patch.as_object() {
        Some(fields) => fields.iter().any(|(key, value)| changes(&live[key], value)),
        None => live != patch,
    }
}
