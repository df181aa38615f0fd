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
    /// For each pod that took an evicted one's place under another name, the first pod of that line.
    pub(super) heirs: BTreeMap<Subject, Subject>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "PodRestart")]
pub(super) struct Restart {
    pub replacement: Option<Name>,
    /// How long the new pod must stay Ready: longer than the old one's loop took.
    pub probation: Span,
    pub timeout: Span,
    pub first_in_line: Option<Subject>,
}
