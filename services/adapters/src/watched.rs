//! One row of the catalog, and how an object of its kind is projected.

use salve_proto::wire::{Body, Kind, Object};
use serde_json::Value;

use crate::input::document::Document;
use crate::json::Json;
use crate::policy::{blanks, brake};
use crate::problem::Problem;
use crate::resource::group_version;
use crate::strict::Invalid;
use crate::{meta, strict};

type Project = fn(&Value) -> Result<Body, Invalid>;

/// Where the objects of a kind are looked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Namespaces {
    /// The kind is cluster-scoped.
    None,
    All,
    /// Salve's own namespace only.
    Own,
}

#[derive(Clone, Copy, Debug)]
pub struct Watched {
    pub kind: Kind,
    pub group: &'static str,
    /// Most preferred first.
    pub versions: &'static [&'static str],
    pub plural: &'static str,
    pub scope: Namespaces,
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
        scope: Namespaces,
        project: Project,
    ) -> Self {
        Self {
            kind,
            group,
            versions,
            plural,
            scope,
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
            blanks::refuse(&object["spec"], "spec")?;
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
            meta.paused = brake::is_braking(object);
        }
        if self.scope == Namespaces::None && (self.is_policy || self.kind == Kind::Node) {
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
