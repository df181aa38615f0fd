//! What must be so once faults have stopped. A planner that never acts is safe, and fails here.

use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{Body, FLEET, Playbook, Ruling};
use salve_proto::{Guard, Span, Timestamp, Uid, Verdict};

use super::guards::unavailable;
use super::mirror::Mirror;
use super::{Checker, Invariant};
use crate::fleet::Cluster;
use crate::fleet::host::Host;

impl Checker {
    pub fn open_incident(&self) -> Option<&Ruling> {
        self.rulings.values().next()
    }

    /// Nothing has been decided for this long, and no hold has named a later time.
    pub fn is_silent(&self, long: Span, now: Timestamp) -> bool {
        now - self.last_decided > long
            && self.rulings.values().all(|it| it.next_check.is_none_or(|due| due + long < now))
    }

    pub fn at_rest(&mut self, cluster: &Cluster) {
        let name = &cluster.layout.name;
        let Some(mirror) = self.mirrors.get(name).filter(|mirror| mirror.is_whole()) else {
            return self.fail(Invariant::Liveness, format!("the view of {name} never became fresh"));
        };
        let mut objects =
            cluster.store.objects().iter().filter(|(_, object)| !matches!(object.body, Body::Invalid { .. }));
        let missed =
            objects.find(|(key, object)| mirror.objects.get(key) != Some(object)).map(|(key, _)| key);
        if let Some(key) =
            missed.or(mirror.objects.keys().find(|key| !cluster.store.objects().contains_key(key)))
        {
            return self
                .fail(Invariant::Journal, format!("the journal lacks the last change to {key} in {name}"));
        }
        let hosts = cluster.hosts.iter().filter_map(|host| self.neglect(host, cluster, mirror));
        let neglect = hosts
            .chain(self.leak(cluster))
            .chain(self.neglected_pod(cluster))
            .chain(self.neglected_process(cluster))
            .next();
        self.still_waiting(cluster);
        if self.rulings_in(cluster).next().is_none() {
            self.left_behind(cluster);
        }
        if let Some(neglect) = neglect {
            self.fail(Invariant::Liveness, format!("in {name}, {neglect}"));
        }
    }

    fn rulings_in<'a>(&'a self, cluster: &'a Cluster) -> impl Iterator<Item = &'a Ruling> {
        self.rulings.values().filter(|ruling| ruling.subject.cluster == cluster.layout.name)
    }

    fn has_escalated(&self, cluster: &Cluster) -> bool {
        self.rulings_in(cluster).any(|ruling| ruling.verdict == Verdict::Escalate)
    }

    fn neglect(&self, host: &Host, cluster: &Cluster, mirror: &Mirror) -> Option<String> {
        let ruling = self
            .rulings_in(cluster)
            .find(|ruling| ruling.subject.name == host.name && ruling.subject.playbook != Playbook::Gate);
        let is_under_repair = ruling.is_some_and(|ruling| self.repairs.0.contains_key(&ruling.subject));
        match ruling {
            // Nothing shows Salve a fault here.
            None if !host.is_seen() || host.hides_its_fault() => None,
            None if !host.is_healthy() => Some(format!("{} is faulty, and has no decision", host.name)),
            _ if host.is_healthy() && host.cordon == Cordon::BySalve && !is_under_repair => {
                Some(format!("Salve left {} cordoned", host.name))
            }
            Some(Ruling { guard: Some(guard), .. })
                if !self.is_still_true(*guard, ruling?, host, cluster, mirror) =>
            {
                Some(format!(
                    "{} is held by {guard} for a reason that has passed: {}",
                    host.name, ruling?.message
                ))
            }
            Some(Ruling { verdict: Verdict::Act, .. }) => {
                Some(format!("{} is left in the middle of a repair", host.name))
            }
            _ => None,
        }
    }

    fn is_still_true(
        &self,
        guard: Guard,
        ruling: &Ruling,
        host: &Host,
        cluster: &Cluster,
        mirror: &Mirror,
    ) -> bool {
        let name = &cluster.layout.name;
        let (Some(rules), Some(pool)) =
            (mirror.rules(&host.pool), cluster.pools.iter().find(|pool| pool.name == host.pool))
        else {
            return false;
        };
        let repairs = self
            .repairs
            .0
            .iter()
            .filter(|(subject, repair)| subject.cluster == *name && repair.is_disruptive())
            .count();
        let total = mirror.members(&pool.name).count().min(pool.size);
        let is_fleet_wide =
            self.rulings.keys().any(|subject| subject.cluster == FLEET && subject.name == ruling.finding);
        match guard {
            Guard::Paused => cluster.seemed_uncordoned,
            Guard::ShortCircuit => {
                let is_zone_down =
                    mirror.zone_of(&host.name).is_some_and(|zone| mirror.zones_down().contains(zone));
                let in_pool = || cluster.hosts.iter().filter(|other| other.pool == pool.name);
                // One whose deletion is stuck counts beside its replacement.
                let members = in_pool().count();
                // One that may be power-cycled at any moment is not healthy, though it runs.
                let healthy =
                    in_pool().filter(|other| other.is_healthy() && other.handover.is_none()).count();
                is_fleet_wide
                    || is_zone_down
                    || (members - healthy) * 100 > members * rules.max_unhealthy_percent as usize
                    || (pool.size - healthy) * 100 > total * rules.max_unhealthy_percent as usize
            }
            Guard::StaleView => {
                let is_a_database = ruling
                    .cause
                    .as_ref()
                    .is_some_and(|it| matches!(it.playbook, Playbook::Mongodb | Playbook::Fdb));
                is_a_database && cluster.has_fragile_database()
            }
            Guard::Futile => self.has_escalated(cluster),
            Guard::Database => {
                let holds_quorum = cluster.foundation.iter().any(|it| it.has_most_coordinators_on(host));
                cluster.has_fragile_database() || holds_quorum || repairs > 0
            }
            Guard::Budget if ruling.cause.as_ref().is_some_and(|budget| budget.name == "web") => {
                let limit = cluster.layout.pod_budget.unwrap_or(0) as usize;
                // One that is stuck terminating counts beside its replacement.
                let stopping = cluster.web.pods.iter().filter(|pod| pod.is_stopping()).count();
                repairs > 0
                    || cluster.web.unavailable().max(stopping)
                        + cluster.web.pods.iter().filter(|pod| pod.is_on(host)).count()
                        > limit
            }
            Guard::Budget => mirror
                .budget()
                .is_some_and(|limit| unavailable(name, mirror, &self.repairs) + repairs as u32 >= limit),
            Guard::InFlight => host.handover.is_some() || repairs >= rules.in_flight as usize,
            _ => false,
        }
    }

    /// A repair that keeps its slot must say why.
    fn leak(&self, cluster: &Cluster) -> Option<String> {
        let mut open = self.repairs.0.keys().filter(|subject| subject.cluster == cluster.layout.name);
        let silent = open
            .find(|subject| self.rulings.get(subject).is_none_or(|ruling| ruling.verdict == Verdict::Act))?;
        Some(format!("the repair of {silent} keeps its slot, and is neither held nor escalated"))
    }

    fn neglected_pod(&self, cluster: &Cluster) -> Option<String> {
        let has_kubelet = |pod: &&_| {
            cluster.hosts.iter().any(|host| host.has_kubelet() && crate::fleet::pod::Pod::is_on(pod, host))
        };
        let is_explained = |namespace: &str| {
            self.rulings_in(cluster)
                .any(|ruling| ruling.subject.namespace == namespace && ruling.verdict != Verdict::Act)
        };
        let pod = cluster
            .pods()
            .filter(has_kubelet)
            .find(|pod| pod.bug.is_some() && !is_explained(&pod.meta.namespace))?;
        Some(format!("pod {} is broken, and nothing is held or escalated", pod.meta.name))
    }

    fn neglected_process(&self, cluster: &Cluster) -> Option<String> {
        let is_explained = self
            .rulings_in(cluster)
            .any(|it| it.subject.playbook == Playbook::Fdb && it.verdict != Verdict::Act);
        let is_broken = cluster.foundation.as_ref().is_some_and(|foundation| !foundation.is_healthy());
        (is_broken && !is_explained)
            .then(|| "FoundationDB lacks a process, and nothing is held or escalated".to_owned())
    }

    /// People have mended all that was broken, and freed the slots that Salve asked them to.
    pub fn mended(&mut self, cluster: &Cluster) {
        self.left_behind(cluster);
        let name = &cluster.layout.name;
        let incident = self
            .rulings_in(cluster)
            .chain(self.rulings.values().filter(|ruling| ruling.subject.playbook == Playbook::Campaigns))
            .next()
            .map(|it| format!("{} is still `{}`: {}", it.subject, it.verdict, it.message));
        let slot = self
            .repairs
            .0
            .keys()
            .find(|subject| subject.cluster == *name)
            .map(|subject| format!("{subject} keeps its slot"));
        let cordon = cluster
            .hosts
            .iter()
            .find(|host| host.cordon == Cordon::BySalve)
            .map(|host| format!("{} is cordoned", host.name));
        let unhealthy = (!cluster.is_healthy()).then(|| "the cluster is not healthy".to_owned());
        if let Some(left) = incident.or(slot).or(cordon).or(unhealthy) {
            self.fail(Invariant::Liveness, format!("after {name} was mended, {left}"));
        }
    }

    pub fn same_outcome(&mut self, cluster: &Cluster, undisturbed: &Cluster) {
        let outcome = |cluster: &Cluster| {
            let survivors = cluster.hosts.iter().filter(|host| host.is_original).map(|host| host.uid.clone());
            (survivors.collect::<Vec<Uid>>(), cluster.pools[0].machines_made)
        };
        self.reach("compared with an undisturbed run");
        let (found, expected) = (outcome(cluster), outcome(undisturbed));
        if found != expected {
            self.fail(
                Invariant::SameOutcome,
                format!("the survivors and the machines made are {found:?}, not {expected:?}"),
            );
        }
    }
}
