//! Every playbook, and which one answers for a subject.

use salve_proto::wire::Playbook;
use serde::{Deserialize, Serialize};

use crate::budgets::Budgets;
use crate::fdb::Fdb;
use crate::fleet::{Fleet, Stuck};
use crate::machines::{Etcd, Machines};
use crate::mongodb::Mongodb;
use crate::playbook::{Database, Rules};
use crate::pods::Pods;

pub const ALL: [Playbook; 7] = [
    Playbook::Machines,
    Playbook::Pods,
    Playbook::Mongodb,
    Playbook::Fdb,
    Playbook::Fleet,
    Playbook::Stuck,
    Playbook::Budgets,
];

#[derive(Default, Serialize, Deserialize)]
pub struct Playbooks {
    pub machines: Machines,
    pub pods: Pods,
    pub mongodb: Mongodb,
    pub fdb: Fdb,
    pub fleet: Fleet,
    pub stuck: Stuck,
    pub budgets: Budgets,
}

impl Playbooks {
    pub fn get(&self, playbook: Playbook) -> &dyn Rules {
        match playbook {
            Playbook::Machines => &self.machines,
            Playbook::Pods => &self.pods,
            Playbook::Mongodb => &self.mongodb,
            Playbook::Fdb => &self.fdb,
            Playbook::Fleet => &self.fleet,
            Playbook::Stuck => &self.stuck,
            Playbook::Budgets => &self.budgets,
        }
    }

    pub fn get_mut(&mut self, playbook: Playbook) -> &mut dyn Rules {
        match playbook {
            Playbook::Machines => &mut self.machines,
            Playbook::Pods => &mut self.pods,
            Playbook::Mongodb => &mut self.mongodb,
            Playbook::Fdb => &mut self.fdb,
            Playbook::Fleet => &mut self.fleet,
            Playbook::Stuck => &mut self.stuck,
            Playbook::Budgets => &mut self.budgets,
        }
    }

    pub fn each_mut(&mut self, mut visit: impl FnMut(&mut dyn Rules)) {
        for playbook in ALL {
            visit(self.get_mut(playbook));
        }
    }

    pub fn databases(&self) -> [&dyn Database; 4] {
        [&self.mongodb, &self.fdb, &self.pods, &Etcd]
    }
}
