//! The freeze window that covers a step.

use salve_proto::wire::{Body, Kind, Playbook};
use salve_proto::{Name, Timestamp};

use crate::contract::View;
use crate::model::lists;

/// A sentence on the freeze that covers the subject now, and when it ends.
pub fn in_force(view: &View, cluster: &Name) -> Option<(String, Option<Timestamp>)> {
    view.world.policies(cluster, Kind::FreezeWindow).find_map(|policy| {
        let Body::Freeze(freeze) = &policy.body else { return None };
        let binds = match view.subject.playbook {
            Playbook::Gate => freeze.evictions,
            playbook => lists(&freeze.playbooks, &playbook),
        };
        let until = freeze.in_force_until(view.now).filter(|_| binds && lists(&freeze.clusters, cluster))?;
        let end = until.map(|until| format!(" until {until}")).unwrap_or_default();
        let message = format!("The freeze window {} is in force{end}. {}", policy.meta.name, freeze.reason);
        Some((message.trim_end().to_owned(), until))
    })
}
