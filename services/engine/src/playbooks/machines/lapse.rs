//! Whether a Node has recovered under a command that is still on its way.

use salve_proto::wire::machines::{Change, Still};
use salve_proto::wire::{Command, Effect};

use crate::state::world::{World, hosts};

/// Steps that take a while read the Node again by themselves, and may be what has cured it.
pub(super) fn has_lapsed(command: &Command, world: &World) -> bool {
    let Effect::Machines(effect) = &command.effect else { return false };
    let (Still::NodeCondition { kind, statuses, .. }, Some(meant)) = (&effect.still, &effect.node) else {
        return false;
    };
    let node = world.objects(&command.cluster).at(&meant.key()).filter(|node| node.meta.uid == meant.uid);
    let condition = node.and_then(|node| hosts::node(node)?.condition(kind));
    matches!(
        effect.change,
        Change::Delete | Change::DeleteNode | Change::AskOwner | Change::Reboot(_) | Change::Remediate { .. }
    ) && condition.is_some_and(|condition| !statuses.contains(&condition.status))
}
