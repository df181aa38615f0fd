//! The engine's state.

use salve_proto::wire::codec::{append, take};
use salve_proto::wire::{Command, FLEET, Mode, Order};
use salve_proto::{Guard, Name, Timestamp};
use uuid::Uuid;

use crate::ledger::Ledger;
use crate::playbooks::{self, Playbooks};
use crate::schedule::{Schedule, in_cluster};
use crate::world::{Seen, World};

/// Raised whenever the same inputs could give other outputs.
pub const RULES: u32 = 1;

pub struct Engine {
    pub(crate) journal: Uuid,
    pub(crate) epoch: u64,
    pub(crate) world: World,
    pub(crate) ledger: Ledger,
    pub(crate) playbooks: Playbooks,
    pub(crate) schedule: Schedule,
    pub(crate) outbox: Vec<(Name, Order)>,
    pub(crate) sabotaged: Option<Guard>,
}

impl Engine {
    pub fn new(journal: Uuid) -> Self {
        Self {
            journal,
            epoch: 0,
            world: World::default(),
            ledger: Ledger::default(),
            playbooks: Playbooks::default(),
            schedule: Schedule::default(),
            outbox: Vec::new(),
            sabotaged: None,
        }
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    pub fn mode(&self) -> Mode {
        self.world.mode
    }

    /// When a tick is due. Ask after `decide` has returned `None`.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        [self.schedule.next_deadline(), self.ledger.next_expiry()].into_iter().flatten().min()
    }

    /// The commands that have no result yet.
    pub fn unresolved_commands(&self) -> impl Iterator<Item = &Command> {
        self.ledger.repairs.open_steps().filter(|step| step.outcome.is_none()).map(|step| &step.command)
    }

    /// The command with this id, while a result for it would still change something.
    pub fn unresolved_command(&self, id: &Uuid) -> Option<&Command> {
        self.ledger.repairs.open_step(id).map(|step| &step.command)
    }

    /// Each cluster, and whether its view is fresh.
    pub fn views(&self) -> impl Iterator<Item = (&Name, bool)> {
        self.world.clusters.iter().map(|(name, cluster)| (name, cluster.sight.is_fresh()))
    }

    /// Lets every step past this guard, so that the simulator can show that its checker notices.
    #[doc(hidden)]
    pub fn sabotage(&mut self, guard: Guard) {
        self.sabotaged = Some(guard);
    }

    /// Builds the playbooks' indexes again, because the policies under them have changed.
    pub(crate) fn reindex(&mut self) {
        let mut memory = Vec::new();
        let without_indexes =
            append(&self.playbooks, &mut memory).and_then(|()| take(&mut memory.as_slice()));
        self.playbooks = without_indexes.expect("a playbook's memory is read back as it was written");
        for (cluster, objects) in self.world.take_objects() {
            objects.iter().for_each(|object| self.index_again(&cluster, object.clone()));
        }
    }

    pub(crate) fn index_again(&mut self, cluster: &Name, object: Seen) {
        self.put(cluster, &object.meta.key(), Some(object), None, true);
    }

    /// Makes the schedule a function of the stored state alone.
    pub(crate) fn restart_schedule(&mut self) {
        self.schedule = Schedule::default();
        for cluster in self.world.clusters.keys().cloned().chain([FLEET]).collect::<Vec<_>>() {
            self.wake_cluster(&cluster);
        }
        self.wake_incidents();
    }

    pub(crate) fn wake_incidents(&mut self) {
        self.ledger.incidents.all().keys().for_each(|subject| self.schedule.subject(subject.clone()));
    }

    pub(crate) fn wake_cluster(&mut self, cluster: &Name) {
        let Self { ledger, schedule, .. } = self;
        for playbook in playbooks::ALL {
            self.playbooks.get(playbook).wake_all(cluster, &self.world, schedule);
            let incidents = in_cluster(ledger.incidents.all(), playbook, cluster).map(|(subject, _)| subject);
            let wishes = in_cluster(&ledger.people.wishes, playbook, cluster).map(|(subject, _)| subject);
            let holds = in_cluster(&ledger.incidents.held, playbook, cluster).map(|(subject, _)| subject);
            incidents.chain(wishes).chain(holds).for_each(|subject| schedule.subject(subject.clone()));
            in_cluster(&ledger.gates, playbook, cluster).for_each(|(pool, _)| schedule.pool(pool.clone()));
        }
        schedule.waiters(&crate::fleet::cluster_subject(cluster));
    }
}
