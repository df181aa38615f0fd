//! The machines playbook: every MachineHealthCheck family, NodeHealthCheck and RemediationPolicy.

mod alerts;
mod departed;
mod etcd;
mod first_step;
mod health;
mod host;
mod ladder;
mod lapse;
mod maintenance;
mod memory;
mod next_step;
mod planner;
mod policy;
mod pools;
mod repairs;
mod replacement;
mod requests;
mod standing;
mod steps;
#[cfg(test)]
pub mod tests;
mod undo;
mod unknown_outcome;

use salve_proto::wire::alerts::Reading;
use salve_proto::wire::{
    Action, Ask, Command, CommandResult, Ending, Kind, Mode, Playbook, Report, Request, Subject,
};
use salve_proto::{Name, OutcomeKind, Timestamp, Uid};

use self::host::Host;
use self::planner::HostPlanner;
use self::policy::Pool;
use crate::contract::{Rules, View};
use crate::model::{ALERT_SOURCE, Assessment, Circuit, Next, Standing, cluster_subject, in_cluster};
use crate::state::State;
use crate::state::ledger::Repair;
use crate::state::schedule::{Schedule, WOKEN_AT_ONCE_MAX};
use crate::state::topology::PodOwners;
use crate::state::world::hosts::MACHINE_KINDS;
use crate::state::world::{Change, Cluster, Move, Seen, World};

pub use memory::Machines;

/// What else a repair reads, beside hosts and policies.
const SURROUNDINGS: [Kind; 5] = [
    Kind::OpenShiftMachineSet,
    Kind::CapiMachineSet,
    Kind::KubeadmControlPlane,
    Kind::CapiCluster,
    Kind::Remediation,
];

fn is_host(kind: Kind) -> bool {
    kind == Kind::Node || MACHINE_KINDS.contains(&kind)
}

impl Machines {
    fn recount(&mut self, direction: Move, change: &Change, world: &World, wake: &mut Schedule) {
        match change.meta.kind {
            kind if policy::KINDS.contains(&kind) => self.count_pool(direction, change, world, wake),
            kind if is_host(kind)
                || matches!(kind, Kind::CapiCluster | Kind::Remediation | Kind::NodeAlerts) =>
            {
                self.count(direction, change, world, wake)
            }
            _ => {}
        }
    }

    /// Wakes the repairs that a change bears on: those of its own host, and those that await a replacement.
    fn wake_repairs(&self, change: &Change, world: &World, wake: &mut Schedule) {
        let (meta, objects) = (change.meta, world.objects(change.cluster));
        let open = || self.repairs.in_cluster(change.cluster);
        let are_few = open().nth(WOKEN_AT_ONCE_MAX).is_none();
        for (subject, job) in open() {
            let is_own = job.node.iter().chain([&job.primary]).any(|life| life.name == meta.name);
            if is_own || are_few && (!is_host(meta.kind) || job.awaits_replacement(objects)) {
                wake.subject(subject.clone());
                wake.pools(&job.pools);
            }
        }
        if !are_few {
            wake.sweep_soon(Subject { playbook: Playbook::Machines, ..cluster_subject(change.cluster) });
        }
    }

    /// A host that has recovered is tried from the first rung if it fails again.
    fn forgive(&mut self, host: Host, world: &World) {
        let (subject, pools) = (host.subject(), || policy::pools(world, host.cluster_name));
        let mut members = pools().filter_map(|pool| Some((pool, pool.member(host)?)));
        let marks = self.repairs.marks_on(&subject, host);
        if !self.repairs.open.contains_key(&subject)
            && members.all(|(pool, member)| pool.fault(member, &self.flips).is_none())
            && self.doubt(host, &marks, pools().filter(|pool| pool.member(host).is_some())).is_none()
            && !(marks.alert
                && pools().any(|pool| pool.member(host).is_some() && pool.alert_doubt(host).is_some()))
            && (marks.returns_by.is_none() || host.is_ready())
        {
            self.repairs.start_over(&subject);
        }
    }

    /// What the next decision must know of a repair that has ended with its host still down.
    fn note_ending(&mut self, host: Host, repair: &Repair, ending: Ending) {
        let (subject, uid) = (host.subject(), &host.primary.meta.uid);
        let Some(last) = repair.steps.iter().rfind(|step| !step.command.restorative) else { return };
        let boots = self.repairs.open.get(&subject).zip(host.node_state());
        let is_same_boot = boots.is_some_and(|(job, node)| node.boot != 0 && job.boot == node.boot);
        if ending == Ending::Helped && !host.is_ready() {
            self.repairs.marks_mut(&subject, uid).returns_by = Some(last.began + last.action().timeout());
        } else if ending == Ending::Failed && last.action() == Action::RebootMachine && is_same_boot {
            self.repairs.marks_mut(&subject, uid).never_rebooted = true;
        }
    }

    /// Wakes whoever must withdraw the requests that carry Salve's mark.
    fn wake_requested(name: &Name, world: &World, wake: &mut Schedule) {
        let Some(cluster) = world.clusters.get(name) else { return };
        for request in requests::marked_requests(cluster) {
            let hosts = pools::addressed_by(&request.object.meta, cluster);
            if hosts.is_empty() {
                wake.subject(Subject::new(Playbook::Machines, name, Kind::Node.as_str(), "", request.target));
            }
            wake.subjects(hosts.into_iter().map(|host| Host::of(name, cluster, host).joined().subject()));
        }
    }

    /// A source has answered, or stopped answering: any incident may have been waiting for that.
    fn review_alerts(
        &mut self,
        change: &Change,
        now: Timestamp,
        State { world, ledger, .. }: &State,
        wake: &mut Schedule,
    ) {
        let incidents = in_cluster(ledger.incidents.all(), Playbook::Machines, change.cluster);
        wake.subjects(incidents.map(|(subject, _)| subject.clone()));
        wake.subject(Subject::new(Playbook::Machines, change.cluster, ALERT_SOURCE, "", &change.meta.name));
        let before = change.old.and_then(|old| Reading::of(old)).filter(|old| old.unreadable.is_none());
        let marked = in_cluster(&self.repairs.marks, Playbook::Machines, change.cluster)
            .filter(|(_, marks)| marks.alert);
        for host in Vec::from_iter(marked.filter_map(|(subject, _)| Host::named(world, subject))) {
            if before.zip(alerts::own_node(host)).is_none_or(|(before, node)| !before.on(node).is_empty()) {
                self.repairs.marks_mut(&host.subject(), &host.primary.meta.uid).quiet_since = Some(now);
            }
            self.forgive(host, world);
        }
    }

    fn assess_source(&self, subject: &Subject, view: &View) -> Assessment {
        let is_meant = |pool: &Pool| pool.spec.alerts.is_some() && pool.alert_source() == *subject;
        let pool = policy::pools(view.world, &subject.cluster).find(is_meant);
        let pool = pool.filter(|pool| self.tallies.get(&pool.id()).is_some_and(|tally| tally.total > 0));
        let found = pool.zip(view.world.clusters.get(&subject.cluster));
        found.map_or(Next::Gone.into(), |(pool, cluster)| pool.assess_source(cluster, view))
    }

    /// The subject of the host that has this Node.
    pub fn subject_of(&self, name: &Name, cluster: &Cluster, node: &Seen) -> (Subject, Uid) {
        let host = Host::of(name, cluster, node).joined();
        (host.subject(), host.primary.meta.uid.clone())
    }

    /// The name of what replaces the subject of an open repair.
    pub fn successor_of(&self, subject: &Subject) -> Option<Name> {
        Some(self.repairs.open.get(subject)?.successor.as_ref()?.name.clone())
    }

    fn review_marks(&mut self, change: &Change, world: &World, wake: &mut Schedule) {
        let marked = in_cluster(&self.repairs.marks, Playbook::Machines, change.cluster).next().is_some();
        if let Some((cluster, new)) = world.clusters.get(change.cluster).zip(change.new).filter(|_| marked) {
            let host = Host::of(change.cluster, cluster, new).joined();
            self.forgive(host, world);
            wake.subject(host.subject());
        }
    }
}

impl Rules for Machines {
    fn before(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        self.recount(Move::Out, change, world, wake);
    }

    fn after(&mut self, change: &Change, State { world, .. }: &State, wake: &mut Schedule) {
        self.recount(Move::In, change, world, wake);
        self.note_notable(change);
        if change.meta.kind == Kind::EtcdStatus {
            wake.waiters(&etcd::control_plane(change.cluster));
        }
    }

    fn remember(&mut self, change: &Change, now: Timestamp, state: &State, wake: &mut Schedule) {
        let (kind, world) = (change.meta.kind, &state.world);
        if kind == Kind::NodeAlerts {
            self.review_alerts(change, now, state, wake);
        }
        if kind == Kind::Node {
            self.flips.remember(change);
        }
        if is_host(kind) {
            self.repairs.remember(change, world);
            self.review_marks(change, world, wake);
        }
        if kind == Kind::Remediation || is_host(kind) && !change.is_same_life() {
            Self::wake_requested(change.cluster, world, wake);
        }
        if is_host(kind) || SURROUNDINGS.contains(&kind) || policy::KINDS.contains(&kind) {
            self.wake_repairs(change, world, wake);
        }
    }

    fn wake_all(&self, cluster: &Name, State { world, .. }: &State, wake: &mut Schedule) {
        self.wake_pools(cluster, world, wake);
        Self::wake_requested(cluster, world, wake);
        wake.subjects(
            in_cluster(&self.repairs.marks, Playbook::Machines, cluster).map(|(subject, _)| subject.clone()),
        );
    }

    fn files_changed(&mut self, kinds: &[Kind], world: &World) {
        if kinds.iter().any(|kind| policy::KINDS.contains(kind)) {
            self.count_all_again(world);
        }
    }

    fn sweep(&self, cluster: &Subject, _: &State, wake: &mut Schedule) {
        for (subject, job) in self.repairs.in_cluster(&cluster.cluster) {
            wake.subject(subject.clone());
            wake.pools(&job.pools);
        }
    }

    fn has_lapsed(&self, command: &Command, view: &View) -> bool {
        lapse::has_lapsed(command, view.world)
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        if subject.kind == ALERT_SOURCE {
            return self.assess_source(subject, view);
        }
        let job = self.repairs.open.get(subject).zip(view.repair());
        if let Some((job, repair)) =
            job.filter(|(job, _)| job.awaits_replacement(view.world.objects(&subject.cluster)))
        {
            return self.assess_replacement(job, repair, view);
        }
        let named = Host::named(view.world, subject);
        let host = named.filter(|host| !host.is_deleting());
        let is_other_life = |host: &Host| {
            job.is_some_and(|(job, _)| host.machine().is_some() && job.primary.uid != host.primary.meta.uid)
        };
        match (host.filter(|host| !is_other_life(host)), job) {
            // A Node whose Machine has appeared is now that Machine's to repair.
            (Some(host), _) if host.joined().subject() != *subject => {
                Assessment { uid: host.primary.meta.uid.clone(), ..Next::Gone.into() }
            }
            (Some(host), _) => HostPlanner::new(self, view, host).assess(),
            (None, Some(_)) => {
                departed::withdrawal(view).map_or(Next::End(Ending::Abandoned), Next::from).into()
            }
            (None, None) => match named.and_then(|host| Some((host, host.primary.meta.deleting?))) {
                Some((host, since)) => departed::assess_deleting(host, since, view),
                None => departed::assess_missing(view),
            },
        }
    }

    fn circuit(&self, pool: &Subject, view: &View) -> Option<Circuit> {
        self.circuit_of(Pool::named(view.world, pool)?, view.world)
    }

    fn circuits(&self, cluster: &Name, world: &World) -> Vec<(Subject, Circuit)> {
        policy::pools(world, cluster).map(|pool| (pool.id(), self.count_circuit(pool, world))).collect()
    }

    fn report(&self, about: &Subject, view: &View) -> Option<(Report, Option<Mode>)> {
        let (report, pool) = match Host::named(view.world, about) {
            Some(host) => self.health_report(host, view)?,
            None => {
                Pool::named(view.world, about).and_then(|pool| Some((self.pool_report(pool, view)?, pool)))?
            }
        };
        Some((report, pool.spec.mode))
    }

    fn taken(&mut self, command: &Command, now: Timestamp, State { world, .. }: &State, _: &mut Schedule) {
        self.repairs.sent(command, now, world);
    }

    fn answered(&mut self, command: &Command, result: &CommandResult, now: Timestamp, wake: &mut Schedule) {
        // A fence counts only once it is confirmed, and its Node then shows that.
        let is_in_doubt = result.outcome == OutcomeKind::Unknown
            && !command.restorative
            && command.effect.action() != Action::Fence;
        self.repairs.answered(command, result.outcome == OutcomeKind::Done || is_in_doubt, now);
        if let Some(job) = self.repairs.open.get(&command.target) {
            wake.pools(&job.pools);
        }
    }

    fn ended(
        &mut self,
        subject: &Subject,
        repair: &Repair,
        ending: Ending,
        now: Timestamp,
        State { world, ledger, .. }: &State,
        wake: &mut Schedule,
    ) {
        // A host that a campaign has broken gets its policy's whole ladder.
        let is_planned =
            ledger.people.requests.get(subject).is_some_and(|request| request.campaign.is_some());
        let ending = if is_planned && ending == Ending::Failed { Ending::Abandoned } else { ending };
        let job = self.repairs.open.get(subject);
        // What has taken the name of a replaced host is marked by nothing that was done to that one.
        let was_replaced = job.is_some_and(|job| job.awaits_replacement(world.objects(&subject.cluster)));
        let repaired = Host::named(world, subject)
            .filter(|host| host.primary.meta.uid == repair.uid || host.machine().is_none() && !was_replaced);
        let called_off = repaired.filter(|_| ending == Ending::Abandoned);
        if let Some(host) = called_off.filter(|host| repairs::misses_cordon(repair, *host, now)) {
            self.repairs.uncordoned(host);
        }
        if let Some(host) = repaired {
            self.note_ending(host, repair, ending);
        }
        self.repairs.end(subject, ending, repair.policy.as_ref(), wake);
        if let Some(host) = Host::named(world, subject).filter(|_| ending != Ending::Failed) {
            self.forgive(host, world);
        }
    }

    fn asked(&mut self, subject: &Subject, request: &Request, _: Timestamp, _: &mut Schedule) {
        if matches!(request.ask, Ask::Reset(_) | Ask::Repair { .. }) {
            self.repairs.start_over(subject);
        }
    }

    fn standing(&self, _: &Subject, view: &View) -> Option<Standing> {
        standing::of(self, view)
    }

    fn lines_in<'a>(&'a self, cluster: &'a Name) -> Vec<(&'a Subject, &'a Subject)> {
        in_cluster(&self.repairs.lineage, Playbook::Machines, cluster).collect()
    }

    fn requestable(&self, subject: &Subject) -> &'static [Action] {
        if matches!(subject.kind.as_str(), "Machine" | "Node") { ladder::REQUESTABLE } else { &[] }
    }

    fn find(&self, name: &Name, wanted: &str, world: &World, _: &dyn PodOwners) -> Vec<Subject> {
        let Some(cluster) = world.clusters.get(name) else { return Vec::new() };
        let objects = MACHINE_KINDS
            .into_iter()
            .chain([Kind::Node])
            .flat_map(|kind| cluster.objects.named(kind, wanted));
        let hosts = objects.map(|object| Host::of(name, cluster, object).joined().subject());
        hosts
            .chain(
                policy::pools(world, name)
                    .filter(|pool| pool.object.meta.name == wanted)
                    .map(|pool| pool.id()),
            )
            .collect()
    }
}
