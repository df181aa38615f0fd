//! MongoDB.

use salve_proto::Timestamp;
use salve_proto::kinds::DatabasePolicySpec;
use salve_proto::wire::{Body, Object};
use serde_json::Value;

use crate::input::Document;
use crate::{Invalid, Watched};

pub(crate) const KINDS: &[Watched] = &[];

pub(crate) fn policy(_object: &Value, _spec: &DatabasePolicySpec) -> Result<Body, Invalid> {
    Err(Invalid::new("spec", "not supported yet"))
}

pub(crate) fn saved_status(
    _namespace: &str,
    _name: &str,
    _reply: &Value,
    _documents: &[Document],
    _at: Timestamp,
) -> Result<Option<Vec<Object>>, String> {
    Ok(None)
}
