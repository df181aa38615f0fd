//! How the steps `fence` and `run` reach a host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct RedfishHook {
    /// A Secret in Salve's namespace with the keys `url`, `username`, `password` and `ca.crt`. A key `NODE.KEY`
    /// stands in for `KEY` for that node. The shared `url` must contain `{node}`.
    pub secret_name: String,
    /// Leaves the host off. Otherwise it is powered on again once its pods have gone.
    #[serde(default)]
    pub stays_off: bool,
    /// Accept any server certificate.
    #[serde(default)]
    pub insecure_skip_verify: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WebhookHook {
    /// It is kept in the journal, so it must hold no credentials.
    pub url: String,
    /// A Secret in Salve's namespace with a bearer `token`, a `ca.crt`, or both.
    pub secret_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct JobHook {
    /// A suspended CronJob in Salve's namespace, whose jobTemplate is used.
    pub from_cron_job: String,
}
