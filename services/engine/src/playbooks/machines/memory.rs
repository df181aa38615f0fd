//! What the playbook keeps.

use salve_proto::wire::Subject;
use serde::{Deserialize, Serialize};

use super::health::Flips;
use super::repairs::HostRepairs;
use crate::model::Lookup;
use crate::state::tally::Tally;

#[derive(Default, Serialize, Deserialize)]
pub struct Machines {
    pub(super) flips: Flips,
    pub(super) repairs: HostRepairs,
    #[serde(skip)]
    pub(super) tallies: Lookup<Subject, Tally>,
}
