//! What the data distributor believes of storage servers. Status reports that, and not what runs.

use std::collections::BTreeMap;

use super::server::Server;

/// Both are as recorded from 7.1 and 7.3.
const START_MS: i64 = 30_000;
const FAILURE_DELAY_MS: i64 = 60_000;

#[derive(Clone, Debug, Default)]
pub struct Distributor {
    /// It errs as the real one does. Otherwise it starts, and sees a failure, at once.
    pub is_fallible: bool,
    /// As after `datadistribution disable ssfailure`.
    pub ignores_failures: bool,
    pub maintenance_zone: Option<String>,
    pub(super) id: u32,
    started_ms: Option<i64>,
    now_ms: i64,
    /// The last server on each disk, and since when the distributor has missed it.
    servers: BTreeMap<String, (Server, Option<i64>)>,
}

impl Distributor {
    /// Its successor takes every storage server for alive.
    pub fn restart(&mut self) {
        self.id += 1;
        self.started_ms = None;
        for (_, missed_since) in self.servers.values_mut() {
            *missed_since = None;
        }
    }

    /// What it believes will change with time alone.
    pub fn is_unsettled(&self) -> bool {
        let mut missed = self.servers.values().filter_map(|(_, missed_since)| *missed_since);
        self.is_starting() || missed.any(|since_ms| self.is_patient_with(since_ms))
    }

    pub(super) fn watch(&mut self, running: &BTreeMap<String, Server>, now_ms: i64) {
        self.now_ms = now_ms;
        self.started_ms.get_or_insert(if self.id == 0 { now_ms - START_MS } else { now_ms });
        for (server, missed_since) in self.servers.values_mut() {
            let is_excused = self.ignores_failures || self.maintenance_zone.as_ref() == Some(&server.zone);
            *missed_since = (!is_excused).then(|| missed_since.unwrap_or(now_ms));
        }
        for server in running.values() {
            self.servers.extend(server.disk.clone().map(|disk| (disk, (server.clone(), None))));
        }
    }

    pub(super) fn is_starting(&self) -> bool {
        self.is_fallible && self.started_ms.is_none_or(|started_ms| self.now_ms < started_ms + START_MS)
    }

    /// Dead or alive.
    pub(super) fn server_on(&self, disk: &str) -> Option<&Server> {
        self.servers.get(disk).map(|(server, _)| server)
    }

    pub(super) fn believed_alive(&self) -> impl Iterator<Item = &Server> {
        let is_believed = |missed_since: Option<i64>| missed_since.is_none_or(|it| self.is_patient_with(it));
        self.servers.values().filter(move |(_, since)| is_believed(*since)).map(|(server, _)| server)
    }

    pub(super) fn believes_in(&self, disk: &str) -> bool {
        self.believed_alive().any(|server| server.disk.as_deref() == Some(disk))
    }

    fn is_patient_with(&self, missed_since_ms: i64) -> bool {
        self.is_fallible && self.now_ms < missed_since_ms + FAILURE_DELAY_MS
    }
}
