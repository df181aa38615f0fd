//! A MachineSet, a MachinePool or a provisioner's pool, and its controller.

use salve_proto::wire::{Body, Meta, Object};
use salve_proto::{Name, Span, Timestamp};

use super::host::{Host, MACHINES};
use super::platform::Platform;
use super::store::Store;

const TEARDOWN: Span = Span::seconds(20);

pub struct Pool {
    pub name: Name,
    pub size: usize,
    platform: Platform,
    /// A replacement waits for its predecessor to go, and takes its name.
    pub reuses_names: bool,
    /// New machines never join.
    pub bad_image: bool,
    /// The provider has no capacity, so nothing is replaced.
    pub stalled: bool,
    pub machines_made: usize,
}

impl Pool {
    pub fn new(platform: Platform, name: &str, size: usize, store: &mut Store) -> Self {
        if let Some(kind) = platform.owner_kind() {
            let meta = Meta { uid: store.new_uid(), ..Meta::new(kind, MACHINES, name) };
            store.put(Object { meta, body: Body::MachineOwner { replicas: size as u32 } });
        }
        Self {
            name: name.into(),
            size,
            platform,
            reuses_names: false,
            bad_image: false,
            stalled: false,
            machines_made: 0,
        }
    }

    pub fn tear_down(hosts: &mut Vec<Host>, now: Timestamp, store: &mut Store) {
        let is_torn_down = |host: &mut Host| host.deleting.is_some_and(|since| now - since >= TEARDOWN);
        for host in hosts.extract_if(.., is_torn_down) {
            host.remove_objects(store);
        }
    }

    pub fn reconcile(&mut self, hosts: &mut Vec<Host>, now: Timestamp, store: &mut Store) {
        let reuses_names = self.reuses_names;
        let pool = self.name.clone();
        let sits = |host: &&Host| host.pool == pool && (reuses_names || host.deleting.is_none());
        if self.stalled || hosts.iter().filter(sits).count() == self.size {
            return;
        }
        for seat in 0..self.size {
            if !hosts.iter().filter(sits).any(|host| host.seat == seat) {
                let name = format!("{pool}-{}", if reuses_names { seat } else { self.machines_made });
                hosts.push(self.make(name.into(), seat, now, store));
            }
        }
    }

    pub fn make(&mut self, name: Name, seat: usize, now: Timestamp, store: &mut Store) -> Host {
        self.machines_made += 1;
        let mut host = Host::new(self.platform, name, &self.name, seat, now, store);
        host.stillborn = self.bad_image;
        host
    }
}
