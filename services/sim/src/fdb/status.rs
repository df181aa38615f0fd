//! `status json`, which is behind the processes by the database's lag.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use super::database::{Database, Range};
use super::server::Server;

#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    since_ms: i64,
    /// Each with whether it has data.
    servers: Vec<(Server, bool)>,
    storage_replicas: usize,
    storage_zones: usize,
    log_replicas: usize,
    unhealthy_servers: usize,
}

impl Snapshot {
    pub fn lists_disk(&self, disk: &str) -> bool {
        self.servers.iter().any(|(server, _)| server.disk.as_deref() == Some(disk))
    }

    /// Whether the group has data; `None` if it is not listed.
    pub fn has_data(&self, group: &str) -> Option<bool> {
        self.servers.iter().find(|(server, _)| server.group == group).map(|(_, has_data)| *has_data)
    }

    pub fn fewest_replicas(&self) -> usize {
        self.storage_replicas.min(self.log_replicas)
    }
}

impl Database {
    pub(super) fn record_status(&mut self) {
        let fewest = |class: &str, count: &dyn Fn(&Range) -> usize| {
            let ranges = self.ranges.iter().filter(|range| range.class == class);
            ranges.map(count).min().unwrap_or(0).min(self.replicas)
        };
        let zones = |range: &Range| self.holders(range).map(|it| &it.zone).collect::<BTreeSet<_>>().len();
        let believed = |range: &Range| -> Vec<_> {
            let is_own = |it: &&Server| it.disk.as_ref().is_some_and(|disk| range.disks.contains(disk));
            self.distributor.believed_alive().filter(is_own).map(|server| &server.zone).collect()
        };
        // With no healthy team to move data to, nothing is queued, and the queue is what status describes.
        let usable =
            self.distributor.believed_alive().filter(|it| it.class == "storage" && !self.is_excluded(it));
        let is_idle = self.distributor.is_fallible
            && usable.map(|server| &server.zone).collect::<BTreeSet<_>>().len() < self.replicas;
        let storage =
            |count: &dyn Fn(&Range) -> usize| if is_idle { self.replicas } else { fewest("storage", count) };
        let is_unhealthy = |(disk, server): &(&str, &Server)| {
            !self.distributor.believes_in(disk) || self.is_excluded(server)
        };
        let snapshot = Snapshot {
            since_ms: self.now_ms,
            servers: self.servers.values().map(|server| (server.clone(), self.has_data(server))).collect(),
            storage_replicas: storage(&|range| believed(range).len()),
            storage_zones: storage(&|range| BTreeSet::from_iter(believed(range)).len()),
            unhealthy_servers: self.assigned().filter(is_unhealthy).count(),
            log_replicas: fewest("log", &zones),
        };
        self.history.push_back(snapshot);
        while self.history.get(1).is_some_and(|next| next.since_ms <= self.now_ms - self.lag_ms) {
            self.history.pop_front();
        }
    }

    pub(super) fn reported(&self) -> Option<&Snapshot> {
        self.history.front()
    }

    pub fn status_json(&self) -> Value {
        let coordinators: Vec<_> = (self.coordinators.iter())
            .map(|address| json!({"address": address, "reachable": self.at(address).is_some()}))
            .collect();
        let snapshot = self.reported().filter(|_| self.is_available());
        let messages = match (snapshot, self.has_quorum()) {
            (Some(_), _) => json!([]),
            (None, true) => json!([{"name": "status_incomplete_timeout"}]),
            (None, false) => json!([{"name": "quorum_not_reachable"}]),
        };
        let healthy = snapshot.is_some_and(|snapshot| snapshot.fewest_replicas() == self.replicas);
        json!({
            "client": {
                "coordinators": {"coordinators": coordinators, "quorum_reachable": self.has_quorum()},
                "database_status": {"available": snapshot.is_some(), "healthy": healthy},
                "messages": messages,
            },
            "cluster": snapshot.map_or(json!({}), |snapshot| self.cluster_section(snapshot)),
        })
    }

    fn cluster_section(&self, snapshot: &Snapshot) -> Value {
        let excluded: Vec<_> =
            (self.exclusions.iter())
                .map(|it| {
                    if it.starts_with("locality_") { json!({"locality": it}) } else { json!({"address": it}) }
                })
                .collect();
        let processes: Map<_, _> = (snapshot.servers.iter())
            .map(|(server, has_data)| (server.group.clone(), self.process_section(server, *has_data)))
            .collect();
        let name = match snapshot.storage_zones {
            0 => "missing_data",
            zones if zones < self.replicas => "healing",
            _ => "healthy",
        };
        let state = json!({"healthy": name == "healthy", "name": name, "min_replicas_remaining": snapshot.storage_replicas});
        let distributor = &self.distributor;
        let data = if distributor.is_starting() {
            json!({"state": {"name": "initializing"}})
        } else {
            let tracker =
                json!({"primary": true, "state": state, "unhealthy_servers": snapshot.unhealthy_servers});
            json!({"state": state, "team_trackers": [tracker]})
        };
        let is_one_spent = distributor.ignores_failures || distributor.maintenance_zone.is_some();
        let tolerance = snapshot.fewest_replicas().saturating_sub(1 + usize::from(is_one_spent));
        let mode = ["single", "double", "triple"][self.replicas - 1];
        json!({
            "bounce_impact": {"can_clean_bounce": true},
            "configuration": {"redundancy_mode": mode, "usable_regions": 1, "excluded_servers": excluded},
            "connection_string": self.connection_string(),
            "data": data,
            "data_distribution_disabled_for_ss_failures": distributor.ignores_failures,
            "fault_tolerance": {
                "max_zone_failures_without_losing_availability": tolerance,
                "max_zone_failures_without_losing_data": tolerance,
            },
            "logs": [{"log_replication_factor": self.replicas, "log_fault_tolerance": snapshot.log_replicas as i64 - 1}],
            "maintenance_zone": distributor.maintenance_zone,
            "messages": [],
            "processes": processes,
            "recovery_state": {
                "name": "fully_recovered",
                "active_generations": 1,
                "seconds_since_last_recovered": self.seconds_since(self.recovered_ms),
            },
        })
    }

    fn process_section(&self, server: &Server, has_data: bool) -> Value {
        let Server { group, class, address, zone, .. } = server;
        let excluded = self.is_excluded(server);
        let roles = [
            (has_data, class.as_str()),
            (server.disk.is_none() && !excluded, "commit_proxy"),
            (self.coordinators.contains(address), "coordinator"),
        ];
        let mut roles: Vec<_> =
            roles.iter().filter(|(has, _)| *has).map(|(_, role)| json!({"role": role})).collect();
        if self.distributor.is_fallible && class == "stateless" && !excluded {
            roles.push(json!({"role": "data_distributor", "id": format!("{:016x}", self.distributor.id)}));
        }
        let custom: String = server.arguments.iter().map(|argument| format!(" --{argument}")).collect();
        json!({
            "address": address,
            "class_type": class,
            "command_line": format!(
                "/usr/bin/fdbserver --class={class}{custom} --locality_instance_id={group} --public_address={address}"
            ),
            "excluded": excluded,
            "locality": {"instance_id": group, "zoneid": zone},
            "messages": [],
            "roles": roles,
            "uptime_seconds": self.seconds_since(server.started_ms),
            "version": "7.3.69",
        })
    }

    fn seconds_since(&self, then_ms: i64) -> f64 {
        (self.now_ms - then_ms) as f64 / 1000.0
    }
}
