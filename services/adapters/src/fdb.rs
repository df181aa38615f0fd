//! FoundationDB: the operator's cluster object, `status json`, and fdbcli.

mod arguments;
mod check;
mod cluster;
mod fdbcli;
mod policy;
mod script;
mod status;
#[cfg(test)]
mod tests;

use salve_proto::Timestamp;
use salve_proto::wire::{Body, Kind, Meta, Object, fdb};
use serde_json::Value;

use crate::Watched;
use crate::api::Resource;
use crate::input::Document;
use crate::json::Json;
pub use cluster::{
    BLOCKED_ANNOTATION, LISTED_ANNOTATION, STOP_ANNOTATION, cluster, match_labels, noted, resume_patch,
};
pub use fdbcli::{Client, RunError};
pub(crate) use policy::policy;
pub use script::{Answer, Reply, Script};
pub use status::status;

const GROUP: &str = "apps.foundationdb.org";
const VERSION: &str = "v1beta2";
const PLURAL: &str = "foundationdbclusters";

pub const CLUSTER: Resource = Resource::new(GROUP, VERSION, Kind::FoundationDBCluster.as_str(), PLURAL, true);

pub(crate) const KINDS: &[Watched] =
    &[Watched::new(Kind::FoundationDBCluster, GROUP, &[VERSION], PLURAL, |object| {
        Ok(body(fdb::Object::Cluster(cluster(object))))
    })
    .checked_by(check::check)
    .kept()];

fn body(object: fdb::Object) -> Body {
    Body::Fdb(Box::new(object))
}

/// What came of reading one database's status.
pub fn reading(namespace: &str, name: &str, status: Result<fdb::Status, String>) -> Object {
    let read = status.map_or_else(fdb::Object::Unreadable, fdb::Object::Status);
    Object { meta: Meta::new(Kind::FdbStatus, namespace, name), body: body(read) }
}

pub(crate) fn saved_status(
    namespace: &str,
    name: &str,
    reply: &Value,
    documents: &[Document],
    at: Timestamp,
) -> Result<Option<Vec<Object>>, String> {
    if !status::is_status(reply) {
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
