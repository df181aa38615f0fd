//! The operator's cluster object and a database's status, as objects on the wire.

use salve_proto::wire::{Body, Kind, Meta, Object, fdb};
use serde_json::Value;

use super::cluster::cluster;
use crate::resource::Resource;
use crate::strict::Invalid;

pub(crate) const GROUP: &str = "apps.foundationdb.org";
pub(crate) const VERSION: &str = "v1beta2";
pub(crate) const PLURAL: &str = "foundationdbclusters";

pub const CLUSTER: Resource = Resource::new(GROUP, VERSION, Kind::FoundationDBCluster.as_str(), PLURAL, true);

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    Ok(body(fdb::Object::Cluster(cluster(object))))
}

pub(super) fn body(object: fdb::Object) -> Body {
    Body::Fdb(Box::new(object))
}

/// What came of reading one database's status.
pub fn reading(namespace: &str, name: &str, status: Result<fdb::Status, String>) -> Object {
    let read = status.map_or_else(fdb::Object::Unreadable, fdb::Object::Status);
    Object { meta: Meta::new(Kind::FdbStatus, namespace, name), body: body(read) }
}
