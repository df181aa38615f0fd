//! A StatefulSet creates no pod while one of a lower ordinal is Terminating or not Ready. If the set needs that
//! pod for its majority, the `database` guard waits for the StatefulSet, and the StatefulSet for the repair.

use salve_proto::wire::Kind;
use salve_proto::wire::shell::{operand, word};
use salve_proto::{Name, Span, Timestamp};

use super::set::Set;
use crate::model::{Assessment, Next};
use crate::state::topology::SeenPod;

/// A controller that is free to do so creates the pod at once.
const GRACE: Span = Span::seconds(30);

pub(super) struct Blocked<'a> {
    missing: &'a Name,
    sibling: SeenPod<'a>,
    stateful_set: &'a str,
    pub due: Timestamp,
}

fn ordinal(pod: &str) -> Option<(&str, u32)> {
    let (stateful_set, number) = pod.rsplit_once('-')?;
    Some((stateful_set, number.parse().ok()?))
}

impl<'a> Blocked<'a> {
    pub fn find(set: &Set<'a>) -> Option<Self> {
        if set.status().is_ok_and(|status| status.sums(|_| true).hold()) {
            return None;
        }
        let mut absent = set.memory?.without_pod.iter().filter(|(name, _)| set.pod(name).is_none());
        absent.find_map(|(missing, since)| {
            let (stateful_set, number) = ordinal(missing)?;
            let sibling = set.pods().find(|pod| {
                pod.spec.owner.as_ref().is_some_and(|owner| owner.kind == Kind::StatefulSet.as_str())
                    && ordinal(&pod.meta.name).is_some_and(|(of, lower)| of == stateful_set && lower < number)
                    && (pod.spec.node.is_none() || pod.is_on_failed_node(&set.id.cluster, set.view.world))
            })?;
            Some(Self { missing, sibling, stateful_set, due: *since + GRACE })
        })
    }

    pub fn escalation(&self, set: &Set) -> Assessment {
        let Self { missing, stateful_set, .. } = self;
        let (name, namespace) = (&self.sibling.meta.name, word(&self.sibling.meta.namespace));
        let (stuck, first_way) = match &self.sibling.spec.node {
            Some(node) => (
                format!("on the dead node {node}"),
                format!(
                    "Bring {node} back. Or make sure that it is off, and run `kubectl -n {namespace} delete pod \
                     --force {}`; its data stays.",
                    operand(name)
                ),
            ),
            None => ("without a node".to_owned(), format!("Give {name} a node that has its volume.")),
        };
        let message = format!(
            "{} lacks a majority, and its StatefulSet will not create {missing} while {name} is stuck {stuck}.",
            set.id.title()
        );
        let advice = format!(
            "{first_way} If that volume cannot move, run `kubectl -n {namespace} delete statefulset \
             --cascade=orphan {}`, and create it again with podManagementPolicy: Parallel.",
            operand(stateful_set)
        );
        let finding = Some(set.finding("member-blocked", message));
        Assessment { finding, ..Next::escalate(advice, Vec::new()).into() }
    }
}
