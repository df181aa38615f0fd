//! What the holder of a token may see and ask for.

use std::collections::BTreeSet;
use std::str::FromStr;

use salve_engine::status::{Clusters, cluster_of};
use salve_proto::wire::Ask;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

/// A kind of write. Each is named as its command is, and `override` as the flag of `request`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Pause,
    Resume,
    Approve,
    Deny,
    Request,
    Override,
    Release,
    Reset,
    Reserve,
    Maintain,
    Forget,
}

const VERBS: [(Verb, &str); 11] = [
    (Verb::Pause, "pause"),
    (Verb::Resume, "resume"),
    (Verb::Approve, "approve"),
    (Verb::Deny, "deny"),
    (Verb::Request, "request"),
    (Verb::Override, "override"),
    (Verb::Release, "release"),
    (Verb::Reset, "reset"),
    (Verb::Reserve, "reserve"),
    (Verb::Maintain, "maintain"),
    (Verb::Forget, "forget"),
];

impl Verb {
    pub fn as_str(self) -> &'static str {
        VERBS[self as usize].1
    }
}

impl FromStr for Verb {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let known = VERBS.iter().find(|(_, name)| *name == text).map(|(verb, _)| *verb);
        known.ok_or_else(|| format!("a verb is one of {}", VERBS.map(|(_, name)| name).join(", ")))
    }
}

/// The default is no limit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub clusters: Clusters,
    pub verbs: Option<BTreeSet<Verb>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Holder {
    pub name: String,
    pub access: Access,
    pub limits: Limits,
}

impl Holder {
    pub fn verbs(&self) -> impl Iterator<Item = Verb> {
        let is_allowed = |verb: &Verb| self.limits.verbs.as_ref().is_none_or(|verbs| verbs.contains(verb));
        VERBS.into_iter().map(|(verb, _)| verb).filter(|_| self.access == Access::Write).filter(is_allowed)
    }

    pub fn may(&self, verb: Verb) -> Result<(), Refusal> {
        let name = &self.name;
        match Vec::from_iter(self.verbs().map(Verb::as_str)) {
            _ if self.access == Access::Read => {
                Err(Refusal::forbidden(format!("the token of {name} is read-only")))
            }
            allowed if allowed.contains(&verb.as_str()) => Ok(()),
            allowed => Err(Refusal::forbidden(format!(
                "the token of {name} may not {}; its verbs are {}",
                verb.as_str(),
                allowed.join(", ")
            ))),
        }
    }

    /// The last word on a request, once its target has been found.
    pub fn may_ask(&self, ask: &Ask) -> Result<(), Refusal> {
        if matches!(ask, Ask::Repair { overrides, .. } if !overrides.is_empty()) {
            self.may(Verb::Override)?;
        }
        let cluster = match ask {
            Ask::Pause { reach, .. } | Ask::Resume(reach) => cluster_of(reach),
            Ask::Approve { target, .. } | Ask::Deny { target, .. } | Ask::Repair { target, .. } => {
                Some(&target.cluster)
            }
            Ask::Release(target) | Ask::Reset(target) => Some(&target.cluster),
            Ask::Forget(cluster) => Some(cluster),
            // Its clusters were checked as it was found or planned.
            Ask::Campaign { .. } => return Ok(()),
        };
        require_within(&self.limits.clusters, cluster.as_slice())
    }
}

/// No cluster stands for the whole fleet.
pub(crate) fn require_within(visible: &Clusters, clusters: &[impl AsRef<str>]) -> Result<(), Refusal> {
    let Some(names) = visible.names().filter(|_| !visible.contains_all(clusters)) else { return Ok(()) };
    let names = Vec::from_iter(names.iter().map(String::as_str)).join(", ");
    Err(Refusal::forbidden(format!(
        "this token is limited to the clusters {names}, and that reaches beyond them"
    )))
}
