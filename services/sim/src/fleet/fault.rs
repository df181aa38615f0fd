//! What can happen to a cluster, besides Salve.

use salve_proto::wire::machines::Cordon;
use salve_proto::wire::{Body, Object};
use salve_proto::{Span, Timestamp};

use super::foundation::Deception;
use super::host::{CONTROL_PLANE, EndedBy, Host, Malfunction, zone_of};
use super::operators::Trouble;
use super::pod::{Bug, Pod};
use super::policies::{self, PolicyLimits};
use super::workload::Workload;
use super::{Cluster, WORKERS};

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Worker {
        seat: usize,
        malfunction: Malfunction,
        ended_by: EndedBy,
    },
    ControlPlane {
        seat: usize,
        malfunction: Malfunction,
        ended_by: EndedBy,
    },
    /// The zone of this seat loses power, and its machines come back one by one.
    ZoneOutage {
        seat: usize,
        lasts: Span,
    },
    /// Someone deletes a Machine, and creates another under its name.
    Recreate {
        seat: usize,
    },
    /// Someone deletes a Machine, or a Node that has none.
    Delete {
        seat: usize,
    },
    Begin(Trouble),
    End(Trouble),
    BadImage(bool),
    NoCapacity(bool),
    Cordon {
        seat: usize,
    },
    UncordonAll,
    WedgeWebPod(usize),
    WedgeMember(usize),
    RollOutWeb(Option<Bug>),
    RollOutMongodb(Option<Bug>),
    /// A FoundationDB process stops for good.
    BreakProcess(usize),
    RollOutFoundationdb {
        broken: bool,
    },
    UseLocalDisks {
        status_lag: Span,
    },
    ChangeKnob {
        deployed: bool,
    },
    DeceiveFoundationdb(Deception),
    EditPolicy(PolicyLimits),
    DeletePolicy,
    /// The policy is saved with a mistake in it.
    SpoilPolicy,
    EditBudget(u32),
    Freeze(Span),
    Brake(bool),
}

impl Cluster {
    pub fn suffer(&mut self, fault: Fault, now: Timestamp) {
        let policy = |cluster: &Self| cluster.workers_policy(cluster.layout.terms).meta;
        match fault {
            Fault::Worker { seat, malfunction, ended_by } => {
                self.break_host(WORKERS, seat, malfunction, ended_by, now)
            }
            Fault::ControlPlane { seat, malfunction, ended_by } => {
                self.break_host(CONTROL_PLANE, seat, malfunction, ended_by, now)
            }
            Fault::ZoneOutage { seat, lasts } => {
                let zone = self.hosts.iter_mut().filter(|host| zone_of(host.seat) == zone_of(seat));
                for (host, turn) in zone.zip(0..) {
                    host.break_down(
                        Malfunction::PoweredOff,
                        EndedBy::Time(lasts + Span::seconds(12) * turn),
                        now,
                    );
                }
                self.disturbed_at = now;
            }
            Fault::Recreate { seat } => self.recreate(seat, now),
            Fault::Delete { seat } => {
                let is_meant =
                    |host: &&mut Host| host.pool == WORKERS && host.seat == seat && host.deleting.is_none();
                if let Some(host) = self.hosts.iter_mut().find(is_meant) {
                    host.delete(now, &mut self.store);
                }
                self.disturbed_at = now;
            }
            Fault::Begin(trouble) => self.operators.troubles.push(trouble),
            Fault::End(trouble) => self.operators.end(trouble),
            Fault::BadImage(bad) => self.pools[0].bad_image = bad,
            Fault::NoCapacity(stalled) => self.pools[0].stalled = stalled,
            Fault::Cordon { seat } => {
                let open =
                    self.seated(WORKERS, seat).filter(|host| host.has_node() && host.cordon == Cordon::None);
                if let Some(host) = open {
                    host.cordon = Cordon::ByOther;
                }
            }
            Fault::UncordonAll => {
                for host in &mut self.hosts {
                    self.seemed_uncordoned |= host.cordon != Cordon::None;
                    host.cordon = Cordon::None;
                }
            }
            Fault::WedgeWebPod(ordinal) => wedge(&mut self.web, ordinal),
            Fault::WedgeMember(ordinal) => {
                if let Some(mongo) = &mut self.mongo {
                    wedge(&mut mongo.members, ordinal);
                }
                self.disturbed_at = now;
            }
            Fault::RollOutWeb(bug) => self.web.roll_out(bug, &mut self.store),
            Fault::RollOutMongodb(bug) => {
                if let Some(mongo) = &mut self.mongo {
                    mongo.members.roll_out(bug, &mut self.store);
                }
            }
            Fault::BreakProcess(index) => {
                if let Some(it) = &mut self.foundation {
                    it.break_process(index, now);
                }
                self.disturbed_at = now;
            }
            Fault::RollOutFoundationdb { broken } => {
                if let Some(it) = &mut self.foundation {
                    it.roll_out(broken, now);
                }
            }
            Fault::UseLocalDisks { status_lag } => {
                if let Some(it) = &mut self.foundation {
                    it.use_local_disks(status_lag, now, &mut self.store);
                }
            }
            Fault::ChangeKnob { deployed } => {
                if let Some(it) = &mut self.foundation {
                    it.change_knob(deployed, now, &mut self.store);
                }
            }
            Fault::DeceiveFoundationdb(deception) => {
                if let Some(it) = &mut self.foundation {
                    it.deceive(deception, &self.hosts, now);
                }
            }
            Fault::EditPolicy(terms) => _ = self.store.put(self.workers_policy(terms)),
            Fault::DeletePolicy => self.store.remove(policy(self).key()),
            Fault::SpoilPolicy => {
                let body = Body::Invalid { cause: "spec.maxUnhealty: no such field".into() };
                self.store.put(Object { meta: policy(self), body });
            }
            Fault::EditBudget(limit) => _ = self.store.put(policies::budget(limit)),
            Fault::Freeze(lasts) => _ = self.store.put(policies::freeze(now + lasts)),
            Fault::Brake(paused) => _ = self.store.put(policies::brake(paused)),
        }
    }

    /// People put everything right that is not Salve's doing.
    pub fn mend(&mut self, now: Timestamp) {
        self.operators.troubles.clear();
        self.switch_on(now);
        for pool in &mut self.pools {
            (pool.bad_image, pool.stalled) = (false, false);
        }
        for host in &mut self.hosts {
            host.mend();
            if host.cordon == Cordon::ByOther {
                host.cordon = Cordon::None;
            }
        }
        for workload in [&mut self.web].into_iter().chain(self.mongo.as_mut().map(|mongo| &mut mongo.members))
        {
            if workload.has_bug() {
                workload.roll_out(None, &mut self.store);
            }
            for pod in workload.pods.iter_mut().filter(|pod| pod.bug.is_some()) {
                pod.evict(now);
            }
        }
        if let Some(foundation) = &mut self.foundation {
            foundation.mend(now);
        }
        self.disturbed_at = now;
    }

    /// People power on the hosts that were fenced.
    pub fn switch_on(&mut self, now: Timestamp) {
        for host in &mut self.hosts {
            host.switch_on(now);
        }
    }

    pub(super) fn workers_policy(&self, terms: PolicyLimits) -> Object {
        let policy = if self.layout.health_check { policies::health_check } else { policies::remediation };
        policy(self.layout.platform, WORKERS, terms)
    }

    pub fn seated(&mut self, pool: &str, seat: usize) -> Option<&mut Host> {
        self.hosts.iter_mut().find(|host| host.pool == pool && host.seat == seat && host.deleting.is_none())
    }

    fn break_host(
        &mut self,
        pool: &str,
        seat: usize,
        malfunction: Malfunction,
        ended_by: EndedBy,
        now: Timestamp,
    ) {
        if let Some(host) = self.seated(pool, seat) {
            host.break_down(malfunction, ended_by, now);
        }
        if !matches!(malfunction, Malfunction::Deadlock | Malfunction::FadingDeadlock(_)) {
            self.disturbed_at = now;
        }
    }

    fn recreate(&mut self, seat: usize, now: Timestamp) {
        let Some(uid) = self.seated(WORKERS, seat).map(|host| host.uid.clone()) else { return };
        let Some(old) = self.hosts.extract_if(.., |host| host.uid == uid).next() else { return };
        old.remove_objects(&mut self.store);
        self.hosts.push(self.pools[0].make(old.name, seat, now, &mut self.store));
        self.disturbed_at = now;
    }
}

fn wedge(workload: &mut Workload, ordinal: usize) {
    let is_chosen = |pod: &&mut Pod| pod.ordinal == ordinal && pod.runs;
    for pod in workload.pods.iter_mut().filter(is_chosen) {
        pod.bug = Some(Bug::Wedged);
    }
}
