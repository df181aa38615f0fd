//! What the playbooks that evict pods have in common.

use salve_proto::{Guard, OutcomeKind};

use super::view::View;
use crate::model::{Hold, Next};
use crate::state::ledger::Repair;
use crate::state::topology::SeenPod;

/// What to say of an eviction whose result has not arrived. `pod` is whichever has the target's name now.
pub fn observed_eviction(repair: &Repair, pod: Option<SeenPod>) -> Next {
    match pod.filter(|pod| pod.meta.uid == repair.uid && pod.meta.deleting.is_none()) {
        Some(_) => Next::Wait,
        None => Next::Observed(OutcomeKind::Done, "the pod is gone, or stopping".to_owned()),
    }
}

/// No decision of its own, unless it has one already that would otherwise go on standing.
pub fn left_alone(view: &View, why: &str) -> Next {
    match view.ledger.incidents.get(view.subject) {
        Some(_) => Next::Hold(Hold::new(Guard::Paused, view.subject.clone(), why)),
        None => Next::Wait,
    }
}

/// Evicting it would change nothing, and would look like a restart.
pub fn already_stopping(pod: SeenPod) -> Option<Next> {
    let message = "The pod is already Terminating, so an eviction would do nothing. If it stays, check its finalizers and its kubelet.";
    pod.meta.deleting.map(|_| Next::escalate(message, Vec::new()))
}
