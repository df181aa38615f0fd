//! What every playbook may know of pods and volumes: where they are, whose they are, and what is wrong with them.

mod faults;
mod hosts;
mod owners;
mod pods;
mod revisions;
mod volumes;
mod workloads;
mod zones;

use salve_proto::Timestamp;
use salve_proto::wire::Kind;
use serde::{Deserialize, Serialize};

use crate::state::world::{Change, Move, World};

pub use faults::Fault;
pub use hosts::{PodHost, hosts_of, pods_at};
pub use owners::PodOwners;
pub use pods::{SeenPod, deployment_of, pod_body, replica_set, workload_object, workload_of};
pub use volumes::{claim_volume, volume};
pub use zones::{Zone, zone_at, zone_of};

/// As with a playbook, the serialized fields are memory and the skipped ones are indexes.
#[derive(Default, Serialize, Deserialize)]
pub struct Topology {
    pub faults: faults::Faults,
    pub revisions: revisions::Revisions,
    #[serde(skip)]
    pub workloads: workloads::Workloads,
    #[serde(skip)]
    pub hosts: hosts::ByHost,
    #[serde(skip)]
    pub zones: zones::Zones,
}

impl Topology {
    pub fn index(&mut self, direction: Move, change: &Change) {
        let Some(seen) = direction.version(change) else { return };
        match seen.meta.kind {
            Kind::Node => self.zones.index(direction, change.cluster, seen),
            _ => {
                self.hosts.index(direction, change.cluster, seen);
                self.workloads.index(direction, change.cluster, seen);
            }
        }
    }

    pub fn remember(&mut self, change: &Change, now: Timestamp, world: &World) {
        self.faults.remember(change);
        self.revisions.remember(change, now, &self.workloads, world);
    }
}
