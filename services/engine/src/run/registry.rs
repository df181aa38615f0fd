//! The only place that names the playbooks. Its matches are exhaustive, so none can be forgotten.

use salve_proto::Name;
use salve_proto::wire::{Meta, Place, Playbook, Subject, codec};
use serde::{Deserialize, Serialize};

use crate::contract::{AllPlaybooks, Rules, View};
use crate::guards::budgets::Budgets;
use crate::model::{Circuit, Hold, Step};
use crate::playbooks::campaigns::Campaigns;
use crate::playbooks::fdb::Fdb;
use crate::playbooks::fleet::Fleet;
use crate::playbooks::gate::Gate;
use crate::playbooks::machines::Machines;
use crate::playbooks::mongodb::Mongodb;
use crate::playbooks::pods::Pods;
use crate::playbooks::safety::Safety;
use crate::playbooks::stuck::Stuck;
use crate::state::topology::{PodOwners, Topology};
use crate::state::world::World;

macro_rules! registry {
    ($($field:ident: $playbook:ident,)+) => {
        #[derive(Default, Serialize, Deserialize)]
        pub struct Playbooks {
            $($field: $playbook,)+
        }

        pub const ALL_PLAYBOOKS: &[Playbook] = &[$(Playbook::$playbook),+];

        impl Playbooks {
            pub fn get(&self, playbook: Playbook) -> &dyn Rules {
                match playbook { $(Playbook::$playbook => &self.$field,)+ }
            }

            pub fn get_mut(&mut self, playbook: Playbook) -> &mut dyn Rules {
                match playbook { $(Playbook::$playbook => &mut self.$field,)+ }
            }
        }
    };
}

// Snapshots keep them in this order: add a new one at the end.
registry! {
    machines: Machines,
    pods: Pods,
    mongodb: Mongodb,
    fdb: Fdb,
    fleet: Fleet,
    stuck: Stuck,
    budgets: Budgets,
    gate: Gate,
    safety: Safety,
    campaigns: Campaigns,
}

/// Where several would object, a database's reason says most. The rest are asked after these.
const FIRST_TO_VETO: [Playbook; 4] = [Playbook::Mongodb, Playbook::Fdb, Playbook::Safety, Playbook::Pods];

/// The name under which `salve status` gives its mode, if it takes steps or refuses them.
pub fn label_in_status(playbook: Playbook) -> Option<&'static str> {
    match playbook {
        Playbook::Machines => Some("machines"),
        Playbook::Pods => Some("pods"),
        Playbook::Mongodb => Some("mongodb"),
        Playbook::Fdb => Some("foundationdb"),
        Playbook::Gate => Some("gate"),
        Playbook::Fleet | Playbook::Stuck | Playbook::Budgets | Playbook::Safety | Playbook::Campaigns => {
            None
        }
    }
}

impl Playbooks {
    pub fn all(&self) -> impl Iterator<Item = &dyn Rules> {
        ALL_PLAYBOOKS.iter().map(|playbook| self.get(*playbook))
    }

    /// Campaigns work on hosts alone.
    pub fn machines(&self) -> &Machines {
        &self.machines
    }

    pub fn budgets(&self) -> &Budgets {
        &self.budgets
    }

    /// Snapshots of format 1 have the topology's memory in the midst of the playbooks'.
    pub fn take_format_1(from: &mut codec::Reader) -> Result<(Topology, Self), codec::Error> {
        let (machines, topology, pods, mongodb, fdb, fleet) = from.take()?;
        Ok((topology, Self { machines, pods, mongodb, fdb, fleet, ..Self::default() }))
    }
}

impl AllPlaybooks for Playbooks {
    fn circuit(&self, pool: &Subject, view: &View) -> Option<Circuit> {
        self.get(pool.playbook).circuit(pool, view)
    }

    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        let rest = ALL_PLAYBOOKS.iter().filter(|playbook| !FIRST_TO_VETO.contains(playbook));
        FIRST_TO_VETO.iter().chain(rest).find_map(|playbook| self.get(*playbook).veto(step, view))
    }

    fn prepare_for(&self, step: &Step, view: &View) -> Option<Hold> {
        self.all().find_map(|rules| rules.prepare_for(step, view))
    }
}

impl PodOwners for Playbooks {
    fn database_of(&self, cluster: &Name, pod: &Meta, world: &World) -> Option<Subject> {
        self.all().find_map(|rules| rules.database_of(cluster, pod, world))
    }

    fn member_in(&self, pod: &Place) -> Option<Subject> {
        self.all().find_map(|rules| rules.member_in(pod))
    }
}
