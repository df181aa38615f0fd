//! DatabasePolicy, whose one section says which database reads the rest.

use salve_proto::kinds::DatabasePolicySpec;
use salve_proto::wire::Body;
use serde_json::Value;

use crate::strict::{self, Invalid};

pub(crate) fn project(object: &Value) -> Result<Body, Invalid> {
    let spec: DatabasePolicySpec = strict::spec(object)?;
    match (&spec.mongodb, &spec.foundationdb) {
        (Some(_), None) => crate::mongodb::policy::policy(object, &spec),
        (None, Some(_)) => crate::fdb::policy::policy(object, &spec),
        _ => {
            Err(Invalid::new("spec", "give exactly one of mongodb and foundationdb; `{}` keeps its defaults"))
        }
    }
}
