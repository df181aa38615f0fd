//! A saved `status json`, for `salve plan --status`.

use salve_proto::Timestamp;
use salve_proto::wire::Object;
use serde_json::Value;

use super::object::{CLUSTER, reading};
use super::status::{is_status, status};
use crate::input::document::Document;
use crate::json::Json;

pub(crate) fn saved_status(
    namespace: &str,
    name: &str,
    reply: &Value,
    documents: &[Document],
    at: Timestamp,
) -> Result<Option<Vec<Object>>, String> {
    if !is_status(reply) {
        return Ok(None);
    }
    let is_database =
        |it: &Value| it.text("kind") == CLUSTER.kind || it.at("spec.foundationdb.direct").is_object();
    let mut named =
        documents.iter().map(|it| &it.value).filter(|it| is_database(it) && it.text("metadata.name") == name);
    // A manifest that is yet to be applied often has no namespace.
    match named.find(|it| [namespace, ""].contains(&it.text("metadata.namespace"))) {
        Some(found) => {
            Ok(Some(vec![reading(found.text("metadata.namespace"), name, Ok(status(reply, at)?))]))
        }
        None => Err(format!("no FoundationDBCluster or direct DatabasePolicy {namespace}/{name} was given")),
    }
}
