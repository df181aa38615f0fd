//! The bodies of writes, and the journal input that each becomes.

use salve_proto::wire::{Action, Ask, Reach, Subject};
use salve_proto::{Decision, Guard, Known, Span, Timestamp};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::asking::Asking;
use crate::campaigns::{Start, Steer};
use crate::gate::Reserve;
use crate::holder::require_within;
use crate::refusal::Refusal;

const DEFAULT_SECONDS: u64 = 15 * 60;
const CANDIDATES_SHOWN: usize = 5;

/// Exactly one of `all`, `policy` and `target`, or `cluster` alone.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Scope {
    /// The whole fleet.
    pub all: bool,
    /// One cluster, or the cluster of the policy or target.
    pub cluster: Option<String>,
    /// As a decision's `policy` shows it.
    pub policy: Option<String>,
    pub target: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pause {
    pub scope: Scope,
    /// When it ends by itself. Without it, it lasts until it is resumed.
    pub seconds: Option<u64>,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    pub scope: Scope,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// The id of the decision that asks makes sure that no later step is answered by mistake.
    pub target: String,
    pub cluster: Option<String>,
    /// How long the answer stands: 900 by default.
    pub seconds: Option<u64>,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repair {
    pub target: String,
    pub cluster: Option<String>,
    /// Without it, the policy's own steps.
    pub action: Option<String>,
    /// Guards to override for this one step.
    #[serde(default)]
    pub overrides: Vec<Known<Guard>>,
    /// How long it may wait for the guards: 900 by default.
    pub seconds: Option<u64>,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Clear {
    pub target: String,
    pub cluster: Option<String>,
    pub reason: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Forget {
    pub cluster: String,
    pub reason: String,
}

pub(crate) trait Body: DeserializeOwned + Send + 'static {
    fn reason(&self) -> &str;
}

macro_rules! bodies {
    ($($body:ty),+) => {$(
        impl Body for $body {
            fn reason(&self) -> &str {
                &self.reason
            }
        }
    )+};
}
bodies!(Pause, Resume, Answer, Repair, Clear, Forget, Reserve, Start, Steer);

type Asked = Result<Ask, Refusal>;

impl Pause {
    pub(crate) fn pause(self, asking: Asking) -> Asked {
        let until = self.seconds.map(|seconds| expiry(Some(seconds), asking.now)).transpose()?;
        Ok(Ask::Pause { reach: self.scope.reach(asking)?, until })
    }
}

impl Resume {
    pub(crate) fn resume(self, asking: Asking) -> Asked {
        Ok(Ask::Resume(self.scope.reach(asking)?))
    }
}

impl Answer {
    pub(crate) fn approve(self, asking: Asking) -> Asked {
        Ok(Ask::Approve {
            target: find(asking, &self.target, self.cluster)?,
            until: expiry(self.seconds, asking.now)?,
        })
    }

    pub(crate) fn deny(self, asking: Asking) -> Asked {
        Ok(Ask::Deny {
            target: find(asking, &self.target, self.cluster)?,
            until: expiry(self.seconds, asking.now)?,
        })
    }
}

impl Repair {
    pub(crate) fn request(self, asking: Asking) -> Asked {
        Ok(Ask::Repair {
            target: find(asking, &self.target, self.cluster)?,
            action: self
                .action
                .map(|typed| Action::spelt(&typed).map_or(&*typed, |action| action.as_str()).into()),
            overrides: self.overrides.into_iter().map(|Known(guard)| guard).collect(),
            until: expiry(self.seconds, asking.now)?,
        })
    }
}

impl Clear {
    pub(crate) fn release(self, asking: Asking) -> Asked {
        let mut reserved = asking.engine.find_reserved(&self.target, self.cluster.as_deref());
        reserved.retain(|subject| asking.visible.contains(&subject.cluster));
        match reserved.is_empty() {
            true => find(asking, &self.target, self.cluster),
            false => only(&self.target, &reserved),
        }
        .map(Ask::Release)
    }

    pub(crate) fn reset(self, asking: Asking) -> Asked {
        find(asking, &self.target, self.cluster).map(Ask::Reset)
    }
}

impl Forget {
    pub(crate) fn forget(self, _: Asking) -> Asked {
        Ok(Ask::Forget(self.cluster.into()))
    }
}

impl Scope {
    fn reach(self, asking: Asking) -> Result<Reach, Refusal> {
        match (self.all, self.cluster, self.policy, self.target) {
            (true, None, None, None) => Ok(Reach::Fleet),
            (false, Some(cluster), None, None) => Ok(Reach::Cluster(cluster.into())),
            (false, cluster, Some(policy), None) => {
                Ok(Reach::Policy { cluster: cluster.map(Into::into), name: policy.into() })
            }
            (false, cluster, None, Some(target)) => find(asking, &target, cluster).map(Reach::Target),
            _ => Err(Refusal::bad_request("scope: give all, a cluster, a policy or a target")),
        }
    }
}

fn expiry(seconds: Option<u64>, now: Timestamp) -> Result<Timestamp, Refusal> {
    match seconds.unwrap_or(DEFAULT_SECONDS) {
        0 => Err(Refusal::bad_request("seconds: it must be at least 1")),
        seconds => Ok(now + Span::seconds(seconds)),
    }
}

/// A name that fits several targets is refused, since a guess could disrupt the wrong one.
fn find(asking: Asking, query: &str, cluster: Option<String>) -> Result<Subject, Refusal> {
    if let Some(cluster) = &cluster {
        require_within(asking.visible, &[cluster])?;
    }
    let mut found = asking.engine.find(query, cluster.as_deref());
    found.retain(|subject| asking.visible.contains(&subject.cluster));
    only(query, &found).map_err(|refusal| refusal.within(asking.visible))
}

fn only(query: &str, found: &[Subject]) -> Result<Subject, Refusal> {
    match found {
        [] => Err(Refusal::unknown_target(query)),
        [only] => Ok(only.clone()),
        several => {
            let shown: Vec<_> = several.iter().take(CANDIDATES_SHOWN).map(located).collect();
            let error = format!(
                "{query:?} fits {} targets, such as {}; give KIND/NAMESPACE/NAME and the cluster",
                several.len(),
                shown.join(", ")
            );
            Err(Refusal::bad_request(error))
        }
    }
}

fn located(subject: &Subject) -> String {
    format!("{subject} in {}", subject.cluster)
}

/// The request is committed to the journal.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Recorded {
    pub seq: u64,
    pub summary: String,
    /// Those that were committed with it.
    pub decisions: Vec<Decision>,
}
