//! What stands behind a cluster's Nodes.

use salve_proto::wire::Kind;
use salve_proto::wire::machines::OwnerKind;

pub const CAPI_CLUSTER_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub const CAPI_CLUSTER: &str = "own";
/// On each Node that has no Machine.
pub const NO_MACHINE_LABEL: &str = "example.com/no-machine";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    OpenShift,
    /// A cluster that manages itself, and whose workers have this owner.
    ClusterApi(OwnerKind),
    /// There are no Machines. A provisioner keeps the pool at its size.
    Nodes,
}

impl Platform {
    pub fn machine_kind(self) -> Option<Kind> {
        match self {
            Self::OpenShift => Some(Kind::OpenShiftMachine),
            Self::ClusterApi(_) => Some(Kind::CapiMachine),
            Self::Nodes => None,
        }
    }

    pub fn owner(self) -> OwnerKind {
        if let Self::ClusterApi(owner) = self { owner } else { OwnerKind::MachineSet }
    }

    /// `None` for an owner that no watcher lists.
    pub fn owner_kind(self) -> Option<Kind> {
        match self {
            Self::OpenShift => Some(Kind::OpenShiftMachineSet),
            Self::ClusterApi(OwnerKind::MachineSet) => Some(Kind::CapiMachineSet),
            Self::ClusterApi(_) | Self::Nodes => None,
        }
    }

    /// The label that its Machines and Nodes have, beside their pool's.
    pub fn label(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::OpenShift => None,
            Self::ClusterApi(_) => Some((CAPI_CLUSTER_LABEL, CAPI_CLUSTER)),
            Self::Nodes => Some((NO_MACHINE_LABEL, "")),
        }
    }
}
