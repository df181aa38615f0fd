//! The checks that the planner makes on recorded status, and the executor again on live status.

use std::collections::BTreeSet;
use std::fmt;

use super::{Process, Redundancy, Status};
use crate::Name;

/// With any of these, status may leave out roles that a process still has.
const UNRELIABLE_ROLES: [&str; 4] =
    ["unreadable_configuration", "full_replication_timeout", "storage_servers_error", "log_servers_error"];

/// Why a database is not at full fault tolerance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shortfall {
    Unavailable,
    Unreported(&'static str),
    Replicas { remaining: u32, wanted: u32 },
    Healing,
    Hidden(&'static str),
    UnhealthyServers(u32),
    Logs { tolerance: i32, wanted: i32 },
    Coordinators { reachable: usize, total: usize },
}

/// Why status does not show a group as drained.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Undrained {
    Unavailable,
    OldLogs,
    Unreliable(Name),
    NotExcluded(Name),
    HasRoles(Name),
}

impl Status {
    /// The `fault_tolerance` section is no evidence for it, since it lags behind the loss of a pod.
    pub fn full_tolerance(&self) -> Result<(), Shortfall> {
        self.fully_replicated()?;
        match (self.reachable_coordinators(), self.coordinators.len()) {
            (_, 0) => Err(Shortfall::Unreported("coordinators")),
            (reachable, total) if reachable < total => Err(Shortfall::Coordinators { reachable, total }),
            _ => Ok(()),
        }
    }

    /// Full fault tolerance of data and logs, whatever the state of the coordinators.
    pub fn fully_replicated(&self) -> Result<(), Shortfall> {
        if !self.available {
            return Err(Shortfall::Unavailable);
        }
        if let Some(cause) = self.hides_failures() {
            return Err(Shortfall::Hidden(cause));
        }
        let wanted =
            self.redundancy.ok_or(Shortfall::Unreported("a redundancy mode that Salve knows"))?.replicas();
        let remaining = *self.replicas_remaining.iter().min().ok_or(Shortfall::Unreported("replicas"))?;
        if remaining < wanted {
            return Err(Shortfall::Replicas { remaining, wanted });
        }
        let is_draining = self.processes.iter().any(|process| process.excluded && process.has_roles);
        if self.is_healing() && !is_draining {
            return Err(Shortfall::Healing);
        }
        self.storage_is_healthy(wanted)?;
        if self.logs.is_empty() {
            return Err(Shortfall::Unreported("logs"));
        }
        match self.logs.iter().find(|(factor, tolerance)| *tolerance < factor.saturating_sub(1)) {
            Some(&(factor, tolerance)) => Err(Shortfall::Logs { tolerance, wanted: factor - 1 }),
            None => Ok(()),
        }
    }

    /// Why status would count the replicas on a dead storage server.
    pub fn hides_failures(&self) -> Option<&'static str> {
        let causes = [
            (self.ignores_storage_failures == Some(true), "data distribution ignores storage failures"),
            (self.maintenance_zone.is_some(), "a zone is in maintenance mode"),
            (self.data_state.as_deref() == Some("initializing"), "the data distributor is starting"),
        ];
        causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
    }

    /// The watcher does not say. Ignoring failures lowers the claimed tolerance, so a full one rules it out.
    pub fn may_ignore_failures(&self) -> bool {
        let full = self.redundancy.map_or(0, |redundancy| redundancy.replicas() as i32 - 1);
        self.ignores_storage_failures.is_none() && self.claimed_tolerance.is_none_or(|(data, _)| data < full)
    }

    /// With no healthy team to copy data to, status goes on counting the replicas on dead servers.
    fn storage_is_healthy(&self, replicas: u32) -> Result<(), Shortfall> {
        let storage =
            self.processes.iter().filter(|it| it.has_roles && ["storage", "unset"].contains(&&*it.class));
        let Some(unhealthy) = self.unhealthy_servers else {
            let is_by_hall = self.redundancy == Some(Redundancy::ThreeDataHall);
            let domains: BTreeSet<_> =
                storage.map(|it| (&it.dc, if is_by_hall { &it.data_hall } else { &it.zone })).collect();
            let has_team = domains.len() as u64 >= u64::from(replicas) * u64::from(self.regions.max(1));
            return if has_team { Ok(()) } else { Err(Shortfall::Unreported("unhealthy storage servers")) };
        };
        // A server that is being emptied counts as unhealthy too, and still has its replicas.
        let wiggling = usize::from(self.data_state.as_deref() == Some("healthy_perpetual_wiggle"));
        let emptying = storage.filter(|process| process.excluded).count() + wiggling;
        if unhealthy as usize > emptying { Err(Shortfall::UnhealthyServers(unhealthy)) } else { Ok(()) }
    }

    /// Whether nothing in status speaks against a drain. With no process listed that proves nothing.
    pub fn shows_drained<'a>(
        &self,
        processes: impl IntoIterator<Item = &'a Process>,
    ) -> Result<(), Undrained> {
        if !self.available {
            return Err(Undrained::Unavailable);
        }
        if self.generations.is_none_or(|generations| generations > 1) {
            return Err(Undrained::OldLogs);
        }
        if let Some(message) = self.messages.iter().find(|name| UNRELIABLE_ROLES.contains(&name.as_str())) {
            return Err(Undrained::Unreliable(message.clone()));
        }
        processes.into_iter().try_for_each(|process| match process {
            Process { excluded: false, address, .. } => Err(Undrained::NotExcluded(address.clone())),
            Process { has_roles: true, address, .. } => Err(Undrained::HasRoles(address.clone())),
            _ => Ok(()),
        })
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable => f.write_str("the database is unavailable"),
            Self::Unreported(what) => write!(f, "status does not report {what}"),
            Self::Replicas { remaining, wanted } => {
                write!(f, "some data has {remaining} of {wanted} replicas")
            }
            Self::Healing => f.write_str("some replicas are being moved to meet the replication policy"),
            Self::Hidden(cause) => write!(f, "{cause}, which hides dead storage from status"),
            Self::UnhealthyServers(count) => {
                write!(f, "status counts {count} of the storage servers as unhealthy")
            }
            Self::Logs { tolerance, wanted } => {
                write!(f, "the logs survive {tolerance} zone failures, not {wanted}")
            }
            Self::Coordinators { reachable, total } => {
                write!(f, "{reachable} of {total} coordinators are reachable")
            }
        }
    }
}

impl fmt::Display for Undrained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable => f.write_str("the database is unavailable"),
            Self::OldLogs => f.write_str("an older generation of logs may still be in use"),
            Self::Unreliable(message) => write!(f, "status is incomplete ({message})"),
            Self::NotExcluded(address) => write!(f, "{address} is not excluded"),
            Self::HasRoles(address) => write!(f, "{address} still has roles"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::Coordinator;
    use super::*;

    fn whole() -> Status {
        Status {
            available: true,
            redundancy: Some(Redundancy::Triple),
            replicas_remaining: vec![3, 3],
            logs: vec![(3, 2)],
            generations: Some(1),
            claimed_tolerance: Some((2, 2)),
            unhealthy_servers: Some(0),
            coordinators: vec![Coordinator { address: "127.0.0.1:4501".into(), reachable: true }],
            ..Status::default()
        }
    }

    #[test]
    fn each_part_of_fault_tolerance_counts_whatever_status_claims() {
        assert_eq!(whole().full_tolerance(), Ok(()));
        let dead = vec![Coordinator { address: "127.0.0.1:4501".into(), reachable: false }];
        for (status, shortfall) in [
            (Status { available: false, ..whole() }, Shortfall::Unavailable),
            (
                Status { replicas_remaining: vec![3, 2], ..whole() },
                Shortfall::Replicas { remaining: 2, wanted: 3 },
            ),
            (Status { replicas_remaining: vec![], ..whole() }, Shortfall::Unreported("replicas")),
            (Status { logs: vec![(3, 2), (2, 0)], ..whole() }, Shortfall::Logs { tolerance: 0, wanted: 1 }),
            (Status { logs: vec![], ..whole() }, Shortfall::Unreported("logs")),
            (Status { coordinators: dead, ..whole() }, Shortfall::Coordinators { reachable: 0, total: 1 }),
        ] {
            assert_eq!(status.full_tolerance(), Err(shortfall));
        }
    }

    #[test]
    fn an_unhealthy_server_is_excused_only_while_it_is_being_emptied() {
        let mut status = Status { unhealthy_servers: Some(1), ..whole() };
        assert_eq!(status.full_tolerance(), Err(Shortfall::UnhealthyServers(1)));
        let wiggling = Status { data_state: Some("healthy_perpetual_wiggle".into()), ..status.clone() };
        assert_eq!(wiggling.full_tolerance(), Ok(()));
        for (class, is_excused) in [("log", false), ("storage", true)] {
            status.processes =
                vec![Process { class: class.into(), excluded: true, has_roles: true, ..Process::default() }];
            assert_eq!(status.full_tolerance().is_ok(), is_excused, "{class}");
        }
    }

    #[test]
    fn every_process_of_a_group_must_be_excluded_and_idle_in_a_complete_status() {
        let idle = Process { excluded: true, ..Process::default() };
        let busy = Process { has_roles: true, ..idle.clone() };
        assert_eq!(whole().shows_drained([&idle]), Ok(()));
        assert!(matches!(whole().shows_drained([&idle, &busy]), Err(Undrained::HasRoles(_))));
        assert!(matches!(whole().shows_drained([&Process::default()]), Err(Undrained::NotExcluded(_))));
        assert_eq!(
            Status { generations: Some(2), ..whole() }.shows_drained([&idle]),
            Err(Undrained::OldLogs)
        );
        let partial = Status { messages: vec!["storage_servers_error".into()], ..whole() };
        assert!(matches!(partial.shows_drained([&idle]), Err(Undrained::Unreliable(_))));
    }

    #[test]
    fn healing_with_every_replica_is_a_shortfall_unless_a_drain_explains_it() {
        let mut status = Status { data_state: Some("healing".into()), ..whole() };
        assert_eq!(status.full_tolerance(), Err(Shortfall::Healing));
        status.processes.push(Process { excluded: true, has_roles: true, ..Process::default() });
        assert_eq!(status.full_tolerance(), Ok(()));
    }
}
