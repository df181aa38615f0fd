//! Processes that are killed, and what a bounce must never do.

use std::collections::BTreeSet;

use salve_proto::{Span, Timestamp};

use super::Foundation;

/// Until fdbmonitor has started a process again, and it has joined.
const DOWN_FOR: Span = Span::seconds(5);

#[derive(Default)]
pub struct Bounces {
    /// Each disk or group, with the value of the knob that it was killed for.
    made: BTreeSet<(String, u32)>,
    pub was_repeated: bool,
    pub spanned_zones: bool,
}

impl Foundation {
    pub fn bounce(&mut self, addresses: &[String], now: Timestamp) {
        let servers = self.database.servers().values().filter(|server| addresses.contains(&server.address));
        let servers: Vec<_> = servers.cloned().collect();
        self.bounces.spanned_zones |= servers.iter().any(|server| server.zone != servers[0].zone);
        for server in servers {
            self.database.stop(&server.group);
            self.site.restarting.insert(server.group.clone(), (now + DOWN_FOR).millis());
            self.bounces.was_repeated |=
                !self.bounces.made.insert((server.disk.unwrap_or(server.group), self.knob));
        }
    }

    /// The processes whose arguments are not those that they would start with.
    pub(super) fn drifted(&self) -> Vec<String> {
        let servers = self.database.servers().values();
        servers.filter(|it| it.arguments != self.database.configured).map(|it| it.group.clone()).collect()
    }
}
