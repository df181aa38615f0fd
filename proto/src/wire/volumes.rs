//! PersistentVolumeClaims and PersistentVolumes.

use serde::{Deserialize, Serialize};

use crate::{Name, Uid};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "VolumeObject")]
pub enum Object {
    Claim(Claim),
    Volume(Volume),
}

/// Holds a volume's own reclaim policy while Salve keeps it at Retain.
pub const ORIGINAL_RECLAIM_ANNOTATION: &str = "salve.dev/reclaim-policy";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "VolumeClaim")]
pub struct Claim {
    pub volume: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename = "VolumeVolume")]
pub struct Volume {
    /// Stays after the claim is deleted, while the volume is Released.
    pub claim: Option<ClaimRef>,
    pub released: bool,
    pub reclaim: Reclaim,
    pub original_reclaim: Option<Reclaim>,
    /// The hosts that its node affinity names. Empty for storage that outlives a machine.
    pub hosts: Vec<Name>,
    /// Its data is on one machine's disk, even if `hosts` does not say which.
    pub local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaimRef {
    pub namespace: Name,
    pub name: Name,
    pub uid: Option<Uid>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reclaim {
    #[default]
    Retain,
    Delete,
    Recycle,
}
