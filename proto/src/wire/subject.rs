//! The names by which the planner knows things across the fleet.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Key, Kind, Meta};
use crate::{Name, Target, Uid};

/// Stands where a cluster's name would, for what belongs to the whole fleet.
pub const FLEET: Name = Name::new_static("_fleet");

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Playbook {
    Machines,
    Pods,
    Mongodb,
    Fdb,
    /// Stale clusters, invalid policies and faults across the fleet.
    Fleet,
    /// Holds that have stopped all progress.
    Stuck,
    Budgets,
    /// The disruptions that others ask for.
    Gate,
    /// SafetyChecks.
    Safety,
    Campaigns,
}

/// Anything that the engine decides about or counts by: a target, a pool, a budget, a database.
/// It outlives an object that is created again under the same name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Subject {
    pub playbook: Playbook,
    pub cluster: Name,
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
}

/// An object anywhere in the fleet.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub cluster: Name,
    pub key: Key,
}

impl Subject {
    pub fn new(playbook: Playbook, cluster: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self {
            playbook,
            cluster: cluster.into(),
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(playbook: Playbook, cluster: &Name, meta: &Meta) -> Self {
        Self {
            playbook,
            cluster: cluster.clone(),
            kind: Name::new_static(meta.kind.as_str()),
            namespace: meta.namespace.clone(),
            name: meta.name.clone(),
        }
    }

    pub fn target(&self, uid: &Uid) -> Target {
        Target {
            kind: self.kind.to_string(),
            namespace: self.namespace.to_string(),
            name: self.name.to_string(),
            uid: uid.to_string(),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, qualified(&self.namespace, &self.name))
    }
}

impl Place {
    pub fn new(cluster: &str, kind: Kind, namespace: &str, name: &str) -> Self {
        Self { cluster: cluster.into(), key: Key::new(kind, namespace, name) }
    }

    pub fn of(cluster: &Name, meta: &Meta) -> Self {
        Self { cluster: cluster.clone(), key: meta.key() }
    }
}

pub fn qualified(namespace: &str, name: &str) -> String {
    if namespace.is_empty() { name.to_owned() } else { format!("{namespace}/{name}") }
}
