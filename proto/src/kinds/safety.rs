//! The specs of a SafetyCheck and a ClusterSafetyCheck.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{GoDuration, IntOrPercent, LabelSelector};

/// Says when a stateful system can stand losing a member.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SafetyCheckSpec {
    /// The members' pods.
    pub selector: LabelSelector,
    /// For a ClusterSafetyCheck: the members' namespaces. Default: all.
    #[serde(default)]
    pub namespaces: Vec<String>,
    /// How many members may be down at once. A percentage rounds down. Default: 1.
    pub max_unavailable: Option<IntOrPercent>,
    /// With Nodes, all the members on one node count as one. Default: Pods.
    pub count_by: Option<CountBy>,
    /// How often the source is read, from 1s to 5m. Default: 10s.
    pub every: Option<GoDuration>,
    pub source: Source,
    /// A CEL expression over `source`, `members` and `now`. Only `true` lets a member go.
    pub safe_when: String,
    /// A CEL expression that says why not. Its text is kept in the journal.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub enum CountBy {
    Pods,
    Nodes,
}

/// Give exactly one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Source {
    pub object: Option<ObjectSource>,
    pub http: Option<HttpSource>,
    pub prometheus: Option<PrometheusSource>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ObjectSource {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// Default: the check's own, which is the only one that an object in a namespace may name.
    pub namespace: Option<String>,
}

/// Give `port`, to ask the members, or `url`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HttpSource {
    /// For a ClusterSafetyCheck or a file.
    pub url: Option<String>,
    /// The first Ready member that answers with 2xx is the source.
    pub port: Option<u16>,
    /// With `port`. Default: /.
    pub path: Option<String>,
    /// With `port`: use TLS.
    #[serde(default)]
    pub https: bool,
    /// A Secret with any of `token`, `username` and `password`, `ca.crt`, and `tls.crt` and `tls.key`. It is in the
    /// check's namespace, or else in Salve's.
    pub secret_name: Option<String>,
    /// Accept any server certificate.
    #[serde(default)]
    pub insecure_skip_verify: bool,
}

/// For a ClusterSafetyCheck or a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PrometheusSource {
    /// The server, without /api/v1.
    pub url: String,
    /// An instant query. A result without samples is no answer.
    pub query: String,
    /// As for `http`.
    pub secret_name: Option<String>,
}
