//! What rules read of `status json`.

use serde::{Deserialize, Serialize};

use super::{Arguments, Redundancy};
use crate::{Name, Timestamp};

/// Any field of the document may be absent, and absence never reads as health.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "FdbStatus")]
pub struct Status {
    pub available: bool,
    pub healthy: bool,
    pub quorum_reachable: bool,
    pub coordinators: Vec<Coordinator>,
    /// The connection string's description and a digest of its id. It changes with the coordinators.
    pub identity: Option<Name>,
    pub redundancy: Option<Redundancy>,
    pub regions: u32,
    pub primary_dc: Option<Name>,
    /// Zone failures that status claims to survive, without losing data and without losing availability.
    pub claimed_tolerance: Option<(i32, i32)>,
    /// The replicas left of the worst range, for each region.
    pub replicas_remaining: Vec<u32>,
    /// Replication factor and fault tolerance of each set of logs.
    pub logs: Vec<(i32, i32)>,
    pub data_state: Option<Name>,
    pub recovery_state: Option<Name>,
    pub recovered_at: Option<Timestamp>,
    pub generations: Option<u32>,
    pub clean_bounce: Option<bool>,
    pub maintenance_zone: Option<Name>,
    /// Addresses and localities, as `exclude` takes them.
    pub exclusions: Vec<Name>,
    /// The names of the client's and the cluster's messages.
    pub messages: Vec<Name>,
    /// Ordered by address. A dead process is absent.
    pub processes: Vec<Process>,
    /// Storage servers that are dead, or that data is being moved off. `None` from a watcher that does not say.
    pub unhealthy_servers: Option<u32>,
    /// Data distribution is off, or off for failed storage servers. `None` from a watcher that does not say.
    pub ignores_storage_failures: Option<bool>,
    /// The id of the data distributor. A new one takes every storage server for alive.
    pub distributor: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coordinator {
    pub address: Name,
    pub reachable: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    /// `ip:port`, with `:tls` if it has that.
    pub address: Name,
    pub group: Option<Name>,
    pub class: Name,
    pub zone: Option<Name>,
    pub data_hall: Option<Name>,
    pub dc: Option<Name>,
    pub dns_name: Option<Name>,
    /// Its version can be excluded by locality, which outlasts a change of address.
    pub excludes_by_locality: bool,
    pub started: Option<Timestamp>,
    pub excluded: bool,
    /// It has a role other than coordinator, or status does not list its roles.
    pub has_roles: bool,
    pub io_error: bool,
    pub arguments: Option<Arguments>,
}

impl Process {
    /// `ip:port`, as `exclude` and `kill` take it.
    pub fn endpoint(&self) -> &str {
        endpoint(&self.address)
    }

    pub fn ip(&self) -> &str {
        host(&self.address)
    }

    /// Whether a coordinator's address, by IP or by name, is this process.
    pub fn answers_at(&self, address: &str) -> bool {
        let by_name = self.dns_name.as_deref() == Some(host(address)) && port(address) == port(&self.address);
        by_name || endpoint(address) == self.endpoint()
    }

    /// Its address for a connection string: by name if it has one, since a pod's IP does not last.
    pub fn coordinator_address(&self) -> Name {
        let tls = if self.address.contains(":tls") { ":tls" } else { "" };
        match &self.dns_name {
            Some(name) => format!("{name}:{}{tls}", port(&self.address)).into(),
            None => format!("{}{tls}", self.endpoint()).into(),
        }
    }
}

impl Status {
    /// The one message of the status that stands in when fdbcli gives up.
    pub const TIMED_OUT: &str = "fdbcli_timeout";

    /// It then says nothing of coordinators.
    pub fn has_timed_out(&self) -> bool {
        self.messages.iter().any(|name| name == Self::TIMED_OUT)
    }

    pub fn is_coordinator(&self, process: &Process) -> bool {
        self.coordinators.iter().any(|coordinator| process.answers_at(&coordinator.address))
    }

    /// Those that are none of the listed processes. Each could be any, such as one that is just starting.
    pub fn unlisted_coordinators(&self) -> impl Iterator<Item = &Coordinator> {
        self.coordinators
            .iter()
            .filter(|it| !self.processes.iter().any(|process| process.answers_at(&it.address)))
    }

    /// Replicas that have come to share a zone are all counted, and only this shows it. A drain shows the same.
    pub fn is_healing(&self) -> bool {
        self.data_state.as_deref() == Some("healing")
    }

    /// Whether exactly these processes are the coordinators, by address or by name.
    pub fn has_coordinators(&self, addresses: &[Name]) -> bool {
        let is_one = |address: &Name| {
            self.processes.iter().any(|it| it.answers_at(address) && self.is_coordinator(it))
        };
        self.coordinators.len() == addresses.len() && addresses.iter().all(is_one)
    }

    pub fn reachable_coordinators(&self) -> usize {
        self.coordinators.iter().filter(|coordinator| coordinator.reachable).count()
    }
}

fn endpoint(address: &str) -> &str {
    let address = address.strip_suffix("(fromHostname)").unwrap_or(address);
    address.strip_suffix(":tls").unwrap_or(address)
}

fn host(address: &str) -> &str {
    let endpoint = endpoint(address);
    endpoint.rsplit_once(':').map_or(endpoint, |(host, _)| host).trim_matches(['[', ']'])
}

fn port(address: &str) -> &str {
    endpoint(address).rsplit_once(':').map_or("", |(_, port)| port)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_found_by_address_or_name_with_or_without_flags() {
        let process =
            Process { address: "[::1]:4500:tls".into(), dns_name: Some("a.db".into()), ..Process::default() };
        assert_eq!((process.endpoint(), process.ip()), ("[::1]:4500", "::1"));
        assert_eq!(process.coordinator_address(), "a.db:4500:tls");
        for address in ["[::1]:4500", "[::1]:4500:tls(fromHostname)", "a.db:4500:tls"] {
            assert!(process.answers_at(address), "{address}");
        }
        for address in ["[::1]:4502", "a.db:4502", "b.db:4500", ""] {
            assert!(!process.answers_at(address), "{address}");
        }
    }
}
