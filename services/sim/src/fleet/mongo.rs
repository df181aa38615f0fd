//! A MongoDB replica set on a StatefulSet whose volumes are local to their machines.

use salve_proto::wire::volumes::{self, Claim, ClaimRef, Reclaim, Volume};
use salve_proto::wire::{Body, Key, Kind, Meta, Object};
use salve_proto::{Name, Timestamp, Uid};

use super::host::Host;
use super::store::Store;
use super::workload::{Workload, claim_name};
use crate::mongodb::ReplicaSet;

const NAMESPACE: &str = "databases";

pub struct Mongo {
    pub set: ReplicaSet,
    pub members: Workload,
}

impl Mongo {
    pub fn new(name: &str, size: usize, arbiter: bool, now: Timestamp, store: &mut Store) -> Self {
        let set = ReplicaSet::new(NAMESPACE, name, size, arbiter, now);
        store.put(set.object());
        store.put(set.policy());
        let meta = Meta::new(Kind::StatefulSet, NAMESPACE, &format!("{name}-rs0"));
        Self { members: Workload::new(meta, &set.labels(), size, store), set }
    }

    /// Returns whether the rollout took a member down.
    pub fn reconcile(&mut self, hosts: &[Host], now: Timestamp, store: &mut Store) -> bool {
        let rolled = self.members.reconcile(hosts, now, store);
        self.set.advance(now);
        for member in 0..self.members.size {
            let living = |pin: &Uid| hosts.iter().find(|host| host.uid == *pin && host.deleting.is_none());
            let pod = self.members.pod(member);
            let (runs, home) =
                (pod.is_some_and(|pod| pod.runs), pod.and_then(|pod| living(&pod.host.as_ref()?.1)));
            match (&self.members.pins[member], home) {
                (Some(pin), _) if living(pin).is_none() => self.lose_volume(member, store),
                (None, Some(host)) => self.provision(member, host, store),
                _ => {}
            }
            self.set.set_running(member, runs);
        }
        rolled
    }

    pub fn poll(&self, store: &mut Store) {
        store.put(self.set.reading(|member| self.members.pod(member).map(|pod| pod.meta.uid.clone())));
    }

    fn names(&self, member: usize) -> (Name, Name) {
        let pod = self.set.pod_name(member);
        (claim_name(&pod), format!("local-{pod}").into())
    }

    /// As a cleaner of local volumes does, so that the member can start again elsewhere.
    fn lose_volume(&mut self, member: usize, store: &mut Store) {
        let (claim, volume) = self.names(member);
        self.set.destroy_copy(member);
        self.members.pins[member] = None;
        store.remove(Key::new(Kind::PersistentVolumeClaim, NAMESPACE, &claim));
        store.remove(Key::new(Kind::PersistentVolume, "", &volume));
    }

    fn provision(&mut self, member: usize, host: &Host, store: &mut Store) {
        let ((claim, volume), uid) = (self.names(member), store.new_uid());
        self.members.pins[member] = Some(host.uid.clone());
        let local = Volume {
            claim: Some(ClaimRef {
                namespace: NAMESPACE.into(),
                name: claim.clone(),
                uid: Some(uid.clone()),
            }),
            reclaim: Reclaim::Delete,
            hosts: vec![host.name.clone()],
            local: true,
            ..Volume::default()
        };
        let meta = Meta { uid: store.new_uid(), ..Meta::new(Kind::PersistentVolume, "", &volume) };
        store.put(Object { meta, body: Body::Volumes(Box::new(volumes::Object::Volume(local))) });
        let meta = Meta { kind: Kind::PersistentVolumeClaim, name: claim, uid, ..self.members.meta.clone() };
        let claim = volumes::Object::Claim(Claim { volume: Some(volume) });
        store.put(Object { meta, body: Body::Volumes(Box::new(claim)) });
    }
}
