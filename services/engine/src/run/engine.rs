//! The engine's state.

use std::collections::BTreeMap;

use salve_proto::wire::{Command, FLEET, Mode, Order, Subject, Vocabulary};
use salve_proto::{Guard, Name, Timestamp};
use uuid::Uuid;

use super::registry::{ALL_PLAYBOOKS, Playbooks};
use crate::contract::View;
use crate::model::{cluster_subject, in_cluster};
use crate::state::State;
use crate::state::schedule::Schedule;

/// Raised whenever the same inputs could give other outputs.
pub const RULES: u32 = 2;

pub struct Engine {
    pub(crate) journal: Uuid,
    pub(crate) epoch: u64,
    pub(crate) state: State,
    pub(crate) playbooks: Playbooks,
    pub(crate) schedule: Schedule,
    pub(crate) outbox: Vec<(Name, Order)>,
    /// When each was last made.
    pub(crate) long_reports: BTreeMap<Subject, Timestamp>,
    pub(crate) sabotaged: Option<Guard>,
}

impl Engine {
    pub fn new(journal: Uuid) -> Self {
        Self {
            journal,
            epoch: 0,
            state: State::default(),
            playbooks: Playbooks::default(),
            schedule: Schedule::default(),
            outbox: Vec::new(),
            long_reports: BTreeMap::new(),
            sabotaged: None,
        }
    }

    pub fn epoch(&self) -> u64 {
        self.epoch
    }

    /// The same under all rules.
    pub fn decision_id(&self, seq: u64) -> Uuid {
        let branch = self
            .state
            .ledger
            .branch
            .map(|branch| Uuid::new_v5(&self.journal, format!("branch {branch}").as_bytes()));
        Uuid::new_v5(&branch.unwrap_or(self.journal), &seq.to_be_bytes())
    }

    pub fn mode(&self) -> Mode {
        self.state.world.mode
    }

    /// When a tick is due. Ask after `decide` has returned `None`.
    pub fn next_deadline(&self) -> Option<Timestamp> {
        [self.schedule.next_deadline(), self.state.ledger.next_expiry()].into_iter().flatten().min()
    }

    /// The commands that have no result yet.
    pub fn unresolved_commands(&self) -> impl Iterator<Item = &Command> {
        self.state.ledger.repairs.open_steps().filter(|step| step.outcome.is_none()).map(|step| &step.command)
    }

    /// The command with this id, while a result for it would still change something.
    pub fn unresolved_command(&self, id: &Uuid) -> Option<&Command> {
        self.state.ledger.repairs.open_step(id).map(|step| &step.command)
    }

    /// Each cluster, and whether its view is fresh.
    pub fn views(&self) -> impl Iterator<Item = (&Name, bool)> {
        self.state.world.clusters.iter().map(|(name, cluster)| (name, cluster.view.is_fresh()))
    }

    /// What the cluster's executor has said that it knows.
    pub fn executor_of(&self, cluster: &str) -> Option<&Vocabulary> {
        self.state.world.view_of(cluster)?.executor.as_deref()
    }

    /// An executor of the first release speaks only as it connects. One that was never heard is taken to be as old
    /// as its watcher.
    pub fn expects_hellos_from(&self, cluster: &str) -> bool {
        let knows = self
            .state
            .world
            .view_of(cluster)
            .map(|view| view.executor.as_deref().unwrap_or(view.watcher_knows()));
        knows.is_some_and(|knows| knows.release != Vocabulary::of_first_release().release)
    }

    pub fn is_executor_silent(&self, cluster: &str) -> bool {
        self.state.world.view_of(cluster).is_some_and(|view| view.executor_silent_since.is_some())
    }

    /// Whether the cluster's executor could read this order.
    pub fn can_send(&self, cluster: &str, order: &Order) -> bool {
        self.executor_of(cluster).unwrap_or(Vocabulary::of_first_release()).unknown_in(order).is_none()
    }

    /// Lets every step past this guard, so that the simulator can show that its checker notices.
    #[doc(hidden)]
    pub fn sabotage(&mut self, guard: Guard) {
        self.sabotaged = Some(guard);
    }

    pub(crate) fn view<'a>(&'a self, subject: &'a Subject, now: Timestamp) -> View<'a> {
        let State { world, topology, ledger } = &self.state;
        let (owners, schedule) = (&self.playbooks, &self.schedule);
        View { now, subject, world, topology, owners, ledger, schedule, dry_run: false }
    }

    /// Makes the schedule a function of the stored state alone.
    pub(crate) fn restart_schedule(&mut self) {
        self.schedule = Schedule::default();
        for cluster in self.state.world.clusters.keys().cloned().chain([FLEET]).collect::<Vec<_>>() {
            self.wake_cluster(&cluster);
        }
        self.wake_incidents();
    }

    pub(crate) fn wake_incidents(&mut self) {
        self.schedule.subjects(self.state.ledger.incidents.all().keys().cloned());
    }

    pub(crate) fn wake_cluster(&mut self, cluster: &Name) {
        let Self { state, schedule, playbooks, .. } = self;
        let ledger = &state.ledger;
        for &playbook in ALL_PLAYBOOKS {
            playbooks.get(playbook).wake_all(cluster, state, schedule);
            let incidents = in_cluster(ledger.incidents.all(), playbook, cluster).map(|(subject, _)| subject);
            let requests = in_cluster(&ledger.people.requests, playbook, cluster).map(|(subject, _)| subject);
            let holds = in_cluster(&ledger.incidents.held, playbook, cluster).map(|(subject, _)| subject);
            schedule.subjects(incidents.chain(requests).chain(holds).cloned());
            for (pool, _) in in_cluster(&ledger.circuits, playbook, cluster) {
                schedule.pool(pool.clone());
            }
        }
        schedule.waiters(&cluster_subject(cluster));
    }
}
