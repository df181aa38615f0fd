//! A decision, as it is printed and published.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Timestamp;
use crate::open_enum::open_enum;

/// What Salve decided about one target, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Decision {
    pub id: Uuid,
    /// Its position in the journal.
    pub seq: u64,
    pub time: Timestamp,
    /// `_fleet` when it concerns no single cluster.
    pub cluster: String,
    pub incident: Uuid,
    pub target: Target,
    /// What is wrong, such as `node-condition`.
    pub finding: String,
    pub verdict: Verdict,
    /// The step that is taken or held, such as `replace-machine`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub action: Option<String>,
    /// The guard that holds the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guard: Option<Guard>,
    /// The figures behind the verdict.
    pub numbers: BTreeMap<String, i64>,
    /// `namespace/name`, or the name alone for a policy without a namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    /// The target is only observed: no command is sent.
    pub dry_run: bool,
    /// The journal positions of the inputs that it rests on.
    pub evidence: Vec<u64>,
    pub message: String,
    /// The person who asked for, approved or paused the step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// When Salve looks again if nothing changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_check: Option<Timestamp>,
    /// When the fault began, or when its incident opened if that is not known. Absent where nothing is broken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault_since: Option<Timestamp>,
    /// How the incident ended, in a `resolve`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<Resolution>,
}

/// The thing that a decision is about.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Target {
    pub kind: String,
    /// Empty for a target without a namespace.
    pub namespace: String,
    pub name: String,
    /// Empty for a target that is not a Kubernetes object.
    pub uid: String,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, crate::wire::qualified(&self.namespace, &self.name))
    }
}

/// Declares an enum whose variants have fixed public names. The journal stores their order: only append.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)+
        }

        impl $name {
            #[doc(hidden)]
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let known = Self::ALL.iter().copied().find(|value| value.as_str() == text);
                known.ok_or_else(|| format!("{text:?} is not one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    Verdict {
        /// The step is taken.
        Act = "act",
        /// A guard holds the step.
        Hold = "hold",
        /// A person is needed; the message says what to do.
        Escalate = "escalate",
        /// The incident is over.
        Resolve = "resolve",
    }
}

open_enum! {
    /// How an incident ended.
    Resolution {
        /// Salve's repair was seen to help.
        Repaired = "repaired",
        /// Salve's repair did not help and its target is gone, as when a replacement fails too.
        RepairFailed = "repair-failed",
        /// The finding cleared, and no repair of Salve's is seen to have done that.
        Recovered = "recovered",
        /// The target is gone, and no repair of Salve's is seen to have helped.
        Removed = "removed",
        /// Anything else: no policy covers the target now, or planned work or a reservation is over.
        Closed = "closed",
    }
}

open_enum! {
    /// A check that every disruptive step passes, in this order.
    Guard {
        Paused = "paused",
        StaleView = "stale-view",
        ShortCircuit = "short-circuit",
        CoolDown = "cool-down",
        Futile = "futile",
        Database = "database",
        Budget = "budget",
        InFlight = "in-flight",
        Rate = "rate",
        Approval = "approval",
    }
}
