//! What a playbook or a guard may read while one subject is being decided.

use salve_proto::wire::gate::Reservation;
use salve_proto::wire::pods::Pod;
use salve_proto::wire::{Place, Subject};
use salve_proto::{Guard, Name, Span, Timestamp};

use crate::model::{Hold, REPAIRING, cluster_subject, is_planned, stuck_subject};
use crate::state::ledger::{Campaign, Ledger, Repair, RepairRequest, Repairs};
use crate::state::schedule::Schedule;
use crate::state::topology::{Fault, PodHost, PodOwners, SeenPod, Topology};
use crate::state::world::{World, hosts};

const REJOIN_TIME: Span = Span::minutes(1);

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub now: Timestamp,
    pub subject: &'a Subject,
    pub world: &'a World,
    pub topology: &'a Topology,
    pub owners: &'a dyn PodOwners,
    pub ledger: &'a Ledger,
    pub schedule: &'a Schedule,
    /// The step before the guards would be a dry run, so other dry runs count against it.
    pub dry_run: bool,
}

impl<'a> View<'a> {
    /// A hold for a step that depends on this cluster, unless its view is fresh.
    pub fn stale_cluster(&self, cluster: &Name) -> Option<Hold> {
        let message = match self.world.view_of(cluster) {
            Some(seen) => {
                format!(
                    "Cluster {cluster} has had no current heartbeat since {}.{}",
                    seen.stale_since?,
                    seen.why_stale()
                )
            }
            None => format!("Cluster {cluster} has not been seen."),
        };
        Some(Hold::new(Guard::StaleView, cluster_subject(cluster), message))
    }

    pub fn fault_of(&self, cluster: &Name, pod: SeenPod) -> Option<Fault> {
        self.topology.faults.of(cluster, pod, self.world, self.now)
    }

    /// The database whose playbook alone restarts this pod.
    pub fn database_of(&self, cluster: &Name, pod: SeenPod) -> Option<Subject> {
        self.owners.database_of(cluster, pod.meta, self.world)
    }

    /// Its Node has just turned Ready. Until then, a status may show as down a member that runs on it again.
    pub fn returning_until(&self, host: &PodHost) -> Option<Timestamp> {
        let node = hosts::node(self.world.at(&host.place())?).filter(|node| node.is_ready())?;
        Some(node.condition("Ready")?.since + REJOIN_TIME).filter(|until| self.now < *until)
    }

    /// The same for a pod that has just turned Ready, or has just been started and is not Ready yet.
    pub fn pod_returning_until(&self, pod: &Pod) -> Option<Timestamp> {
        Some(pod.ready_since + REJOIN_TIME).filter(|until| self.now < *until)
    }

    /// The subject's open repair. A dry run has none.
    pub fn repair(&self) -> Option<&'a Repair> {
        self.ledger.repairs.get(self.subject)
    }

    /// The repair that a person has asked for. It stays until that repair ends, or expires before it starts.
    pub fn request(&self) -> Option<&'a RepairRequest> {
        let request = self.ledger.people.requests.get(self.subject)?;
        (request.started || self.now < request.until).then_some(request)
    }

    /// The campaign that has given the subject its turn.
    pub fn campaign(&self) -> Option<(&'a Name, &'a Campaign)> {
        let name = self.request()?.campaign.as_ref()?;
        Some((name, self.ledger.campaigns.get(name)?))
    }

    /// Another subject holds this place, or its repair ended so recently that a status may not show it yet.
    pub fn disturbed(&self, place: &Place) -> bool {
        self.holder(place).is_some() || self.ledger.settling.get(place).is_some_and(|by| by != self.subject)
    }

    /// The other subject whose repair or reservation has this place.
    pub fn holder(&self, place: &Place) -> Option<&'a Subject> {
        let mut reserved = self.ledger.gate.at(place).map(|(holder, _)| holder);
        self.repairer(place).or_else(|| reserved.find(|holder| *holder != self.subject))
    }

    /// Every place that a repair or a reservation has, the subject's own included. One may come twice.
    pub fn held_places(&self) -> impl Iterator<Item = &'a Place> + use<'a> {
        let reserved = self.ledger.gate.reservations().values().flat_map(|reservation| &reservation.places);
        self.counted().flat_map(Repairs::places).chain(reserved)
    }

    pub fn reservation(&self) -> Option<&'a Reservation> {
        self.ledger.gate.reservations().get(self.subject)
    }

    /// The other subject whose repair has this place.
    pub fn repairer(&self, place: &Place) -> Option<&'a Subject> {
        self.counted().flat_map(|repairs| repairs.at(place)).find(|holder| *holder != self.subject)
    }

    /// The other subjects' repairs that hold a slot in, or spend from, this scope.
    pub fn others_in(&self, scope: &'a Subject) -> impl Iterator<Item = (&'a Subject, &'a Repair)> + use<'a> {
        let own = self.subject;
        self.counted()
            .flat_map(move |repairs| repairs.within(scope))
            .filter(move |(holder, _)| *holder != own)
    }

    /// The targets that have failed, and whose repair waits for room under this cause.
    pub fn failures_behind(&self, cause: &Subject) -> impl Iterator<Item = &'a Subject> + use<'a> {
        let (incidents, own, dry_run) = (&self.ledger.incidents, self.subject, self.dry_run);
        let held = incidents.held.get(&stuck_subject(cause)).into_iter().flatten().map(|(_, held)| held);
        held.filter(move |held| *held != own && REPAIRING.contains(&held.playbook)).filter(move |held| {
            incidents.get(held).is_some_and(|incident| {
                let ruling = &incident.current.ruling;
                matches!(ruling.guard, Some(Guard::InFlight | Guard::Budget | Guard::Rate | Guard::Database))
                    && !is_planned(&ruling.finding)
                    && ruling.dry_run == dry_run
                    && incident.healthy_since.is_none()
            })
        })
    }

    /// The real repairs, and for a dry run the other dry runs too.
    pub fn counted(&self) -> impl Iterator<Item = &'a Repairs> + use<'a> {
        [Some(&self.ledger.repairs), self.dry_run.then_some(&self.ledger.dry_runs)].into_iter().flatten()
    }
}
