//! What the playbook keeps.

use std::collections::BTreeMap;

use salve_proto::wire::Subject;
use salve_proto::{Name, Span};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Pods {
    /// The open repairs, by workload and then by the name of the evicted pod.
    pub(super) restarts: BTreeMap<Subject, BTreeMap<Name, Restart>>,
    /// The pods without a controller that may have a fault.
    #[serde(skip)]
    pub(super) strays: BTreeMap<Subject, ()>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "PodRestart")]
pub(super) struct Restart {
    pub replacement: Option<Name>,
    /// How long the new pod must stay Ready: longer than the old one's loop took.
    pub probation: Span,
    pub timeout: Span,
}
