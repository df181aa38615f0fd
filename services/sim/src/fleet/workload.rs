//! A Deployment or a StatefulSet, with its controller and the scheduler.

use salve_proto::wire::pods::{self, Owner};
use salve_proto::wire::{Body, Kind, Labels, Meta, Object};
use salve_proto::{Name, Timestamp, Uid};

use super::host::{CONTROL_PLANE, Host};
use super::pod::{Bug, Pod};
use super::store::Store;

pub struct Workload {
    pub meta: Meta,
    pub size: usize,
    pub pods: Vec<Pod>,
    /// For each ordinal, the Machine whose local volume its pod must stay with.
    pub pins: Vec<Option<Uid>>,
    revision: u32,
    bug: Option<Bug>,
    pods_made: usize,
}

pub fn claim_name(pod: &str) -> Name {
    format!("data-{pod}").into()
}

impl Workload {
    pub fn new(meta: Meta, labels: &[(&str, &str)], size: usize, store: &mut Store) -> Self {
        let meta = Meta { uid: store.new_uid(), labels: Labels::new("", labels.iter().copied()), ..meta };
        let workload = Self {
            meta,
            size,
            pods: Vec::new(),
            pins: vec![None; size],
            revision: 1,
            bug: None,
            pods_made: 0,
        };
        workload.show(store);
        workload
    }

    fn is_stateful(&self) -> bool {
        self.meta.kind == Kind::StatefulSet
    }

    fn revision_name(&self) -> Name {
        format!("{}-r{}", self.meta.name, self.revision).into()
    }

    fn show(&self, store: &mut Store) {
        let rolling_to = (self.is_stateful() && self.revision > 1).then(|| self.revision_name());
        let workload = pods::Object::Workload(pods::Workload {
            desired: self.size as u32,
            rolling_to,
            ..pods::Workload::default()
        });
        store.put(Object { meta: self.meta.clone(), body: Body::Pods(Box::new(workload)) });
    }

    pub fn roll_out(&mut self, bug: Option<Bug>, store: &mut Store) {
        (self.revision, self.bug) = (self.revision + 1, bug);
        self.show(store);
    }

    pub fn has_bug(&self) -> bool {
        self.bug.is_some()
    }

    pub fn pod(&self, ordinal: usize) -> Option<&Pod> {
        self.pods.iter().find(|pod| pod.ordinal == ordinal)
    }

    pub fn is_healthy(&self) -> bool {
        self.pods.len() == self.size
            && self.pods.iter().all(|pod| pod.is_ready() && pod.revision == self.revision)
    }

    pub fn unavailable(&self) -> usize {
        self.size.saturating_sub(
            self.pods.iter().filter(|pod| pod.runs && pod.is_ready() && !pod.is_stopping()).count(),
        )
    }

    /// Returns whether the rollout took a pod down.
    pub fn reconcile(&mut self, hosts: &[Host], now: Timestamp, store: &mut Store) -> bool {
        let rolled = self.roll(now);
        self.pods.retain_mut(|pod| pod.advance(hosts, now, store));
        for ordinal in 0..self.size {
            let is_stateful = self.is_stateful();
            if !self.pods.iter().any(|pod| pod.ordinal == ordinal && (is_stateful || !pod.is_stopping())) {
                self.make(ordinal, now, store);
            }
        }
        for index in 0..self.pods.len() {
            if let Some(host) = self.place_for(&self.pods[index], hosts) {
                self.pods[index].place(host, now);
            }
        }
        rolled
    }

    /// One pod at a time, and no further while any is not Ready. A broken pod of an old revision goes at once.
    fn roll(&mut self, now: Timestamp) -> bool {
        let all_ready =
            self.pods.len() == self.size && self.pods.iter().all(|pod| pod.runs && !pod.is_stopping());
        let is_next = |pod: &&mut Pod| {
            pod.revision != self.revision && !pod.is_stopping() && (all_ready || pod.bug.is_some())
        };
        self.pods.iter_mut().rfind(is_next).map(|pod| pod.evict(now)).is_some()
    }

    fn make(&mut self, ordinal: usize, now: Timestamp, store: &mut Store) {
        let name =
            format!("{}-{}", self.meta.name, if self.is_stateful() { ordinal } else { self.pods_made });
        self.pods_made += 1;
        let spec = pods::Pod {
            owner: Some(Owner { kind: self.meta.kind.as_str().into(), name: self.meta.name.clone() }),
            revision: Some(self.revision_name()),
            claims: Vec::from_iter(self.is_stateful().then(|| claim_name(&name))),
            ready_since: now,
            ..pods::Pod::default()
        };
        let meta = Meta {
            kind: Kind::Pod,
            name: name.into(),
            uid: store.new_uid(),
            created: now,
            ..self.meta.clone()
        };
        let mut pod = Pod::new(meta, spec, ordinal, self.revision, self.bug);
        pod.advance(&[], now, store);
        self.pods.push(pod);
    }

    /// A StatefulSet's members never share a host.
    fn place_for<'h>(&self, pod: &Pod, hosts: &'h [Host]) -> Option<&'h Host> {
        if pod.host.is_some() {
            return None;
        }
        let mut open = hosts.iter().filter(|host| host.takes_pods() && host.pool != CONTROL_PLANE);
        if let Some(pin) = &self.pins[pod.ordinal] {
            return open.find(|host| host.uid == *pin);
        }
        let load = |host: &&Host| {
            let pinned = self.pins.iter().flatten().filter(|pin| **pin == host.uid).count();
            pinned + self.pods.iter().filter(|other| other.is_on(host)).count()
        };
        open.min_by_key(load).filter(|host| !self.is_stateful() || load(host) == 0)
    }
}
