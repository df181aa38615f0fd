//! An AdmissionReview, and the reply to it.

use salve_adapters::json::Json;
use serde_json::{Value, json};

/// As long as any name in Kubernetes may be.
const CALLER_CHARACTERS_MAX: usize = 253;

/// It has no labels, node or UID, so the pod must be looked up.
pub(crate) struct Review<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The eviction is for this life of the pod alone.
    pub uid: Option<&'a str>,
    pub caller: String,
    pub is_dry_run: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Answer {
    Admit,
    AdmitWithWarning(String),
    Refuse(String),
}

impl<'a> Review<'a> {
    /// `None` for a review of anything but an eviction.
    pub fn of(request: &'a Value) -> Option<Self> {
        let caller = request.opt_text("userInfo.username").unwrap_or("someone");
        (request.text("subResource") == "eviction" || request.text("kind.kind") == "Eviction").then(|| Self {
            namespace: request.text("namespace"),
            name: request.text("name"),
            uid: request.opt_text("object.deleteOptions.preconditions.uid"),
            caller: caller.chars().filter(|c| !c.is_control()).take(CALLER_CHARACTERS_MAX).collect(),
            // `kubectl drain --dry-run=server` says so only in the second place.
            is_dry_run: request.flag("dryRun") || !request.items("object.deleteOptions.dryRun").is_empty(),
        })
    }
}

impl Answer {
    /// Only the code 429 makes kubectl ask again, and a `retryAfterSeconds` would make it hide the message.
    pub fn reply(self, uid: &str) -> Value {
        let response = match self {
            Self::Admit => json!({"uid": uid, "allowed": true}),
            Self::AdmitWithWarning(warning) => json!({"uid": uid, "allowed": true, "warnings": [warning]}),
            Self::Refuse(message) => {
                json!({"uid": uid, "allowed": false, "status": {"code": 429, "reason": "TooManyRequests", "message": message}})
            }
        };
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}
