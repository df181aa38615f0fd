//! Planned work: a person's request for a target that is well, or a campaign's.

use salve_proto::Name;
use salve_proto::wire::Mode;

use super::hold::Hold;
use super::step::Step;

pub const REQUESTED: &str = "requested";
pub const MAINTENANCE: &str = "maintenance";

/// Every other finding goes ahead of these.
pub fn is_planned(finding: &str) -> bool {
    finding == REQUESTED || finding == MAINTENANCE
}

/// Whether a campaign could begin on a host, before any guard is asked.
pub enum Readiness {
    Ready(Work),
    Later(Hold),
    /// It is down, and Salve will not bring it back. A sentence says why.
    Unfit(String),
    /// The action cannot work on it. A clause says why.
    Impossible(String),
    Gone,
}

pub struct Work {
    /// The cordon, the drain, and then the action itself if that is another.
    pub steps: Vec<Step>,
    pub policy: Option<Name>,
    /// The most that the host's policies allow.
    pub mode: Option<Mode>,
}

/// What a host means to the stateful systems on it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stake {
    #[default]
    None,
    Member,
    Primary,
}
