//! The table of the kinds that Salve reads. It serves the watcher, `plan`, `check` and `doctor` alike.

use salve_proto::wire::{Body, Kind, Object};
use serde_json::Value;

use crate::api::{ApiError, Discovery, Resource, group_version};
use crate::input::Document;
use crate::json::Json;
use crate::{Invalid, Problem, fdb, machines, meta, mongodb, pods, policy, strict, volumes};

type Project = fn(&Value) -> Result<Body, Invalid>;

#[derive(Clone, Copy, Debug)]
pub struct Watched {
    pub kind: Kind,
    pub group: &'static str,
    /// Most preferred first.
    pub versions: &'static [&'static str],
    pub plural: &'static str,
    /// A field selector for the watch; empty for all.
    pub fields: &'static str,
    /// Status pollers see these objects whole.
    pub is_kept: bool,
    pub is_policy: bool,
    project: Project,
    pub(crate) check: Option<fn(&Document) -> Vec<Problem>>,
}

impl Watched {
    pub(crate) const fn new(
        kind: Kind,
        group: &'static str,
        versions: &'static [&'static str],
        plural: &'static str,
        project: Project,
    ) -> Self {
        Self {
            kind,
            group,
            versions,
            plural,
            fields: "",
            is_kept: false,
            is_policy: false,
            project,
            check: None,
        }
    }

    /// What `salve check` adds once the object can be projected.
    pub(crate) const fn checked_by(self, check: fn(&Document) -> Vec<Problem>) -> Self {
        Self { check: Some(check), ..self }
    }

    pub(crate) const fn kept(self) -> Self {
        Self { is_kept: true, ..self }
    }

    pub(crate) const fn policy(self) -> Self {
        Self { is_policy: true, ..self }
    }

    pub(crate) const fn with_fields(self, fields: &'static str) -> Self {
        Self { fields, ..self }
    }

    pub fn all() -> impl Iterator<Item = &'static Self> {
        let tables =
            [machines::KINDS, policy::KINDS, pods::KINDS, volumes::KINDS, mongodb::KINDS, fdb::KINDS];
        tables.into_iter().flatten()
    }

    pub fn of_kind(kind: Kind) -> Option<&'static Self> {
        Self::all().find(|watched| watched.kind == kind)
    }

    /// The entry for an object's group and kind, whatever its version.
    pub fn of(object: &Value) -> Option<&'static Self> {
        let (group, _) = group_version(object.text("apiVersion"));
        let watched =
            Self::all().find(|known| known.kind.as_str() == object.text("kind") && known.group == group)?;
        (watched.kind != Kind::Brake || object.text("metadata.name") == policy::BRAKE_NAME).then_some(watched)
    }

    /// `None` when the cluster does not serve this kind.
    pub async fn resolve(&self, discovery: &mut Discovery<'_>) -> Result<Option<Resource>, ApiError> {
        discovery.find(self.group, self.versions, self.kind.as_str()).await
    }

    pub fn project(&self, object: &Value) -> Result<Object, Invalid> {
        let (_, version) = group_version(object.text("apiVersion"));
        if !self.versions.contains(&version) {
            let known = self.versions.join(" and ");
            return Err(Invalid::new(
                "apiVersion",
                format!("Salve reads {known} of this kind, not {version:?}"),
            ));
        }
        if self.is_policy {
            strict::envelope(object)?;
            policy::blanks::refuse(&object["spec"], "spec")?;
        }
        let mut meta = meta::of(self.kind, object);
        if meta.name.is_empty() {
            return Err(Invalid::new("metadata.name", "a name is required"));
        }
        if !meta.namespace.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
            return Err(Invalid::new(
                "metadata.namespace",
                "a namespace has only lowercase letters, digits and -",
            ));
        }
        if self.kind == Kind::Brake {
            meta.paused = policy::is_braking(object);
        }
        if policy::is_cluster_scoped(self.kind) || self.kind == Kind::Node {
            // The API server drops it too; tools such as kustomize add one to everything.
            meta.namespace = Default::default();
        }
        Ok(Object { meta, body: (self.project)(object)? })
    }

    /// For a live object, whose fault is reported while its last good version stays in force.
    pub fn project_or_report(&self, object: &Value) -> Object {
        self.project(object).unwrap_or_else(|invalid| Object {
            meta: meta::of(self.kind, object),
            body: Body::Invalid { cause: invalid.to_string() },
        })
    }
}
