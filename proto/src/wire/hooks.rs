//! Ways to act on a host from outside Kubernetes. They hold the names of Secrets, never their contents.

use serde::{Deserialize, Serialize};

use crate::Name;

/// What it names is in the executor's own namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hook {
    Redfish(Redfish),
    Webhook(Webhook),
    Job(Job),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redfish {
    /// Otherwise the host is powered on again once its pods have gone.
    pub stays_off: bool,
    /// It holds the addresses too, so that neither a Node nor a policy can send the logins elsewhere.
    pub secret: Name,
    pub skips_verification: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Webhook {
    pub url: String,
    pub secret: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Job {
    /// The CronJob whose template it is made from.
    pub cron_job: Name,
}
