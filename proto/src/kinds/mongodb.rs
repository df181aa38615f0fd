//! The MongoDB section of a DatabasePolicy.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to reach the members that the policy's selector finds. Leave it empty for a PerconaServerMongoDB.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct MongoDbSpec {
    /// The pod label whose values tell replica sets apart. Without it, the selected pods are one set.
    pub set_label: Option<String>,
    /// Defaults to the container port named `mongodb`, or else 27017.
    pub port: Option<u16>,
    /// A user of the `admin` database with the role clusterMonitor, and clusterManager to step primaries down.
    pub credentials: Option<MongoDbCredentials>,
    /// Set this to connect with TLS.
    pub tls: Option<MongoDbTls>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MongoDbCredentials {
    /// A Secret in the policy's namespace.
    pub secret_name: String,
    /// Defaults to `username`.
    pub username_key: Option<String>,
    /// Defaults to `password`.
    pub password_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MongoDbTls {
    /// A Secret in the policy's namespace with `ca.crt`, and with `tls.crt` and `tls.key` if clients need them.
    pub secret_name: String,
    /// Accept any server certificate.
    pub insecure_skip_verify: Option<bool>,
    /// What follows `pod.service.namespace` in the names that certificates carry. Defaults to `svc.cluster.local`.
    pub dns_suffix: Option<String>,
}
