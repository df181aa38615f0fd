//! Status and Kubernetes Events. They disturb nothing, so they are neither journaled nor acknowledged.

use serde::{Deserialize, Serialize};

use super::ObjectRef;
use super::machines::{Still, Template};
use crate::{Name, Timestamp};

/// The executor writes one only where it differs from the live status.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    Pool(PoolReport),
    Budget(BudgetReport),
    /// HealthCheckSucceeded of a Cluster API Machine: False for a fault, True without one.
    MachineHealth {
        machine: ObjectRef,
        fault: Option<Still>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolReport {
    pub policy: ObjectRef,
    pub generation: i64,
    pub expected: u32,
    pub healthy: u32,
    pub remediations_allowed: u32,
    pub open: bool,
    pub cooling_down: bool,
    pub paused: bool,
    /// Why the gate is closed.
    pub message: String,
    /// Cluster API only: sorted Machine names.
    pub targets: Vec<Name>,
    /// NodeHealthCheck only.
    pub unhealthy_nodes: Vec<UnhealthyNode>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnhealthyNode {
    pub name: Name,
    /// Each with its start, oldest first. One timed out when the next began.
    pub remediations: Vec<(Template, Timestamp)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BudgetReport {
    pub budget: ObjectRef,
    pub generation: i64,
    pub expected: u32,
    pub healthy: u32,
    pub desired_healthy: u32,
    pub disruptions_allowed: u32,
    pub disrupted: Vec<(Name, Timestamp)>,
}

/// A Kubernetes Event about a decision. The executor posts those about its own effects by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    pub about: ObjectRef,
    pub warning: bool,
    pub reason: Name,
    pub message: String,
}
