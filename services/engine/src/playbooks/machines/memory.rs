//! What the playbook keeps.

use std::collections::BTreeSet;

use salve_proto::Name;
use salve_proto::wire::machines::{Condition, Status};
use salve_proto::wire::{Key, Subject};
use serde::{Deserialize, Serialize};

use super::health::Flips;
use super::host::Host;
use super::policy::Pool;
use super::repairs::{HostRepairs, Marks};
use crate::model::Lookup;
use crate::state::tally::Tally;

#[derive(Default, Serialize, Deserialize)]
pub struct Machines {
    pub(super) flips: Flips,
    pub(super) repairs: HostRepairs,
    #[serde(skip)]
    pub(super) tallies: Lookup<Subject, Tally>,
    /// By cluster, the few hosts that a checkpoint must look at even if they are healthy.
    #[serde(skip)]
    pub(super) notable: Lookup<Name, BTreeSet<Key>>,
}

impl Machines {
    /// A condition that these pools judge, which was a fault and is now unknown.
    pub(super) fn doubt<'a>(
        &self,
        host: Host<'a>,
        marks: &Marks,
        pools: impl Iterator<Item = Pool<'a>>,
    ) -> Option<&'a Condition> {
        let node = host.node_state()?;
        let mut judged =
            pools.flat_map(|pool| &pool.spec.node_rules).filter_map(|rule| node.condition(&rule.kind));
        judged.find(|it| {
            it.status == Status::Unknown
                && (marks.condition.as_ref() == Some(&it.kind) || self.flips.began(host, it).is_some())
        })
    }
}
