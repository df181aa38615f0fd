//! Processes that are killed, and what a bounce must never do.

use std::collections::BTreeSet;

use salve_adapters::json::Json;
use salve_proto::{Span, Timestamp};

use super::Foundation;
use crate::fdb::{Kind, Site};

/// Until fdbmonitor has started a process again, and it has joined.
const DOWN_FOR: Span = Span::seconds(5);
/// A bounce that comes so soon after a change was decided for the change before.
const IN_TRANSIT: Span = Span::seconds(20);

#[derive(Default)]
pub struct Bounces {
    /// Each disk, or the pod of a process that has none, with the value of the knob that it was killed for.
    made: BTreeSet<(String, u32)>,
    pub knob_changed: Timestamp,
    pub was_repeated: bool,
    pub spanned_zones: bool,
}

impl Foundation {
    pub fn bounce(&mut self, addresses: &[String], now: Timestamp) {
        let servers = self.database.servers().values().filter(|server| addresses.contains(&server.address));
        let servers: Vec<_> = servers.cloned().collect();
        self.bounces.spanned_zones |= servers.iter().any(|server| server.zone != servers[0].zone);
        let knob = self.knob.saturating_sub(u32::from(now < self.bounces.knob_changed + IN_TRANSIT));
        for server in servers {
            self.database.stop(&server.group);
            self.site.restarting.insert(server.group.clone(), (now + DOWN_FOR).millis());
            let pod = self.api.all(Kind::Pod).find(|pod| Site::group_of(pod) == server.group);
            let pod = pod.map_or(server.group, |pod| pod.text("metadata.uid").to_owned());
            self.bounces.was_repeated |= !self.bounces.made.insert((server.disk.unwrap_or(pod), knob));
        }
    }

    /// The processes whose arguments are not those that they would start with.
    pub(super) fn drifted(&self) -> Vec<String> {
        let servers = self.database.servers().values();
        servers.filter(|it| it.arguments != self.database.configured).map(|it| it.group.clone()).collect()
    }
}
