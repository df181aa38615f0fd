//! One Kubernetes object, and the place it was read from.

use std::fmt::Display;
use std::sync::Arc;

use serde_json::Value;

use super::lines::Source;
use crate::json::Json;
use crate::problem::{Problem, Severity};

#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    source: Option<Arc<Source>>,
    /// The path to this object within its source, such as `[0].items[3]`.
    root: String,
}

impl Document {
    pub(super) fn new(value: Value, source: Arc<Source>, root: String) -> Self {
        Self { value, source: Some(source), root }
    }

    /// An object that was read from a cluster.
    pub fn live(value: Value) -> Self {
        Self { value, source: None, root: String::new() }
    }

    /// Empty for an object that was read from a cluster.
    pub fn file(&self) -> &str {
        self.source.as_ref().map_or("", |source| &source.name)
    }

    /// An error at a path such as `spec.steps[0].action`. An absent field takes its parent's line.
    pub fn error(&self, field: &str, message: impl Display) -> Problem {
        Problem {
            severity: Severity::Error,
            file: self.file().to_owned(),
            line: self.source.as_ref().and_then(|source| source.line(&format!("{}.{field}", self.root))),
            object: self.title(),
            field: field.to_owned(),
            message: message.to_string(),
        }
    }

    pub fn warning(&self, field: &str, message: impl Display) -> Problem {
        Problem { severity: Severity::Warning, ..self.error(field, message) }
    }

    fn title(&self) -> String {
        let (kind, name) = (self.value.text("kind"), self.value.text("metadata.name"));
        match self.value.text("metadata.namespace") {
            "" => format!("{kind} {name}").trim().to_owned(),
            namespace => format!("{kind} {namespace}/{name}"),
        }
    }
}
