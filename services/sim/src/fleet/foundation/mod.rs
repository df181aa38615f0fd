//! A FoundationDB database on a cluster's workers. Each host is a fault domain.

mod api;
mod bounces;
mod driver;
mod mending;

use salve_adapters::json::Json;
use salve_proto::wire::fdb::CLASS_LABEL;
use salve_proto::{Span, Timestamp};
use serde_json::{Value, json};

pub use self::api::Api;
use self::bounces::Bounces;
pub use self::driver::Driver;
use super::host::Host;
use super::store::Store;
use super::{POLL_EVERY, WORKERS};
use crate::fdb::{Database, Kind, Objects, Operator, Site};

pub const NAME: &str = "ledger";
const NAMESPACE: &str = "fdb";
const PROCESSES: [(&str, u32); 3] = [("storage", 4), ("log", 3), ("stateless", 1)];
const COORDINATORS: usize = 3;
const REPLICAS: usize = 2;
/// The model works on JSON and is slow, so it sleeps after this many steps that change nothing.
const QUIET_STEPS_MAX: u32 = 5;
const ROUNDS_MAX: usize = 4;

/// What makes status say that dead storage is alive.
#[derive(Clone, Copy, Debug)]
pub enum Deception {
    RestartDistributor,
    IgnoreFailures(bool),
    /// Of the host in this seat.
    Maintenance(Option<usize>),
}

pub struct Foundation {
    pub database: Database,
    pub api: Api,
    pub bounces: Bounces,
    driver: Driver,
    /// The `foundationdb` section of its DatabasePolicy.
    policy: Value,
    knob: u32,
    site: Site,
    operator: Operator,
    /// For each worker: its Machine, whether it runs containers, and whether its Node is Ready.
    hosts: Vec<(salve_proto::Uid, bool, bool)>,
    quiet_steps: u32,
    stepped_at: Timestamp,
    revision: u32,
    has_local_disks: bool,
}

impl Foundation {
    pub fn new(driver: Driver, now: Timestamp, store: &mut Store) -> Self {
        let mut api = Api::default();
        api.now = now;
        let mut database = Database::new(NAME, REPLICAS, now.millis());
        (database.lag_ms, database.move_ms) = (5000, Some(3000));
        let (site, operator) = (Site::new(NAMESPACE, NAME, 0), Operator::default());
        let mut foundation = Self {
            database,
            api,
            bounces: Bounces::default(),
            driver,
            policy: json!({}),
            knob: 0,
            site,
            operator,
            hosts: Vec::new(),
            quiet_steps: 0,
            stepped_at: now,
            revision: 1,
            has_local_disks: false,
        };
        foundation.install(store);
        foundation
    }

    /// From now on a deleted Machine takes its volumes with it, and status errs as the real one does.
    pub fn use_local_disks(&mut self, status_lag: Span, now: Timestamp, store: &mut Store) {
        (self.has_local_disks, self.database.distributor.is_fallible) = (true, true);
        let waits = json!({"failureDetectionTime": "20m", "statusLag": status_lag.to_string(), "waitBetweenRemovals": null});
        self.edit_policy(waits, store);
        self.wake(now);
    }

    pub fn deceive(&mut self, deception: Deception, hosts: &[Host], now: Timestamp) {
        let distributor = &mut self.database.distributor;
        match deception {
            Deception::RestartDistributor => distributor.restart(),
            Deception::IgnoreFailures(ignores) => distributor.ignores_failures = ignores,
            Deception::Maintenance(seat) => {
                let host = hosts.iter().find(|host| host.pool == WORKERS && Some(host.seat) == seat);
                distributor.maintenance_zone = host.map(|host| host.name.to_string());
            }
        }
        self.wake(now);
    }

    pub fn wake(&mut self, now: Timestamp) {
        (self.api.now, self.quiet_steps, self.stepped_at) = (now, 0, Timestamp::default());
    }

    /// Returns whether the operator took a pod away.
    pub fn reconcile(&mut self, hosts: &[Host], now: Timestamp, store: &mut Store) -> bool {
        if self.has_local_disks {
            self.destroy_disks(hosts, now);
        }
        let workers = || hosts.iter().filter(|host| host.pool == WORKERS && host.has_joined());
        let state = |host: &Host| (host.uid.clone(), host.runs_containers(), host.shows_ready());
        if !workers().map(state).eq(self.hosts.iter().cloned()) {
            self.wake(now);
            self.hosts = workers().map(state).collect();
            self.follow_hosts(workers().collect());
        }
        if self.quiet_steps >= QUIET_STEPS_MAX || now - self.stepped_at < POLL_EVERY || self.hosts.is_empty()
        {
            return false;
        }
        (self.api.now, self.stepped_at) = (now, now);
        self.quiet_steps += 1;
        let mut stopped = false;
        for _ in 0..ROUNDS_MAX {
            let before = self.api.all(Kind::Pod).count();
            self.keep_pods(now);
            stopped |= self.api.all(Kind::Pod).count() < before;
            self.schedule(hosts);
            self.site.step(&mut self.api, &mut self.database, now.millis());
            if self.has_local_disks {
                Site::pin_volumes(&mut self.api);
            }
            if !self.api.publish(store) {
                break;
            }
            self.quiet_steps = 0;
        }
        self.database.advance(now.millis());
        let status = salve_adapters::fdb::status(&self.database.status_json(), now);
        if store.put(salve_adapters::fdb::reading(NAMESPACE, NAME, status))
            || self.database.distributor.is_unsettled()
            || !self.site.restarting.is_empty()
        {
            self.quiet_steps = 0;
        }
        stopped
    }

    /// At the deletion itself, so that the loss is laid at the door of the step that caused it.
    fn destroy_disks(&mut self, hosts: &[Host], now: Timestamp) {
        for host in hosts.iter().filter(|host| host.deleting.is_some()) {
            for volume in self.api.all(Kind::Volume).filter(|it| Site::host_of(it) == Some(&host.name)) {
                self.database.destroy_disk(volume.text("metadata.name"));
            }
            (self.api.now, self.quiet_steps) = (now, 0);
        }
    }

    /// As the node controller and the pod garbage collector do.
    fn follow_hosts(&mut self, workers: Vec<&Host>) {
        for pod in self.api.list(Kind::Pod).iter().filter(|pod| pod.opt_text("spec.nodeName").is_some()) {
            let Some(host) = workers.iter().find(|host| host.name == pod.text("spec.nodeName")) else {
                self.api.remove(Kind::Pod, pod);
                continue;
            };
            let status = if host.shows_ready() { "True" } else { "False" };
            if pod.text("status.phase") == "Running" && pod["status"]["conditions"][0]["status"] != status {
                let ready = json!({"type": "Ready", "status": status, "lastTransitionTime": self.api.now});
                self.api.patch(Kind::Pod, pod, json!({"status": {"conditions": [ready]}}));
            }
        }
        self.api.set_nodes(workers.iter().map(|host| {
            let ready =
                json!({"type": "Ready", "status": if host.runs_containers() { "True" } else { "False" }});
            json!({"metadata": {"name": host.name.as_str()}, "status": {"conditions": [ready]}})
        }));
    }

    /// Spreads each class over the hosts. The model's own scheduler knows nothing of cordons.
    fn schedule(&mut self, hosts: &[Host]) {
        let class = |pod: &Value| pod.label(CLASS_LABEL).map(str::to_owned);
        let waiting: Vec<_> =
            self.api.all(Kind::Pod).filter(|pod| pod.opt_text("spec.nodeName").is_none()).cloned().collect();
        for pod in waiting {
            let load = |host: &&Host| {
                let on_host =
                    || self.api.all(Kind::Pod).filter(|other| host.name == other.text("spec.nodeName"));
                (on_host().filter(|other| class(other) == class(&pod)).count(), on_host().count())
            };
            let volume = Site::volume_of(&pod, &self.api);
            let has_volume =
                |host: &Host| volume.as_ref().and_then(Site::host_of).is_none_or(|it| host.name == it);
            let fits = |host: &&Host| host.pool == WORKERS && host.takes_pods() && has_volume(host);
            if let Some(host) = hosts.iter().filter(fits).min_by_key(load) {
                self.api.patch(Kind::Pod, &pod, json!({"spec": {"nodeName": host.name.as_str()}}));
            }
        }
    }

    pub fn pods_on<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Value> {
        self.api.all(Kind::Pod).filter(|pod| host.name == pod.text("spec.nodeName"))
    }

    pub fn has_most_coordinators_on(&self, host: &Host) -> bool {
        let (servers, coordinators) = (self.database.servers(), self.database.coordinators());
        let on_host = self.pods_on(host).filter_map(|pod| servers.get(Site::group_of(pod)));
        2 * on_host.filter(|server| coordinators.contains(&server.address)).count() >= coordinators.len()
    }

    /// The process stops, and does not start again in any pod.
    pub fn break_process(&mut self, index: usize, now: Timestamp) {
        self.site.broken.extend(self.database.servers().keys().nth(index).cloned());
        self.wake(now);
    }

    pub fn roll_out(&mut self, broken: bool, now: Timestamp) {
        self.revision += 1;
        let image = format!("sidecar:{}{}", self.revision, if broken { "-missing" } else { "" });
        self.api.edit(
            Kind::FoundationDbCluster,
            NAME,
            json!({"spec": {"sidecarContainer": {"imageConfigs": [{"baseImage": image}]}}}),
        );
        self.wake(now);
    }

    fn runs_every_process(&self) -> bool {
        let wanted: usize = PROCESSES.iter().map(|(_, count)| *count as usize).sum();
        self.database.servers().len() == wanted && self.api.all(Kind::Pod).count() == wanted
    }

    pub fn is_healthy(&self) -> bool {
        self.runs_every_process() && self.database.is_available() && self.drifted().is_empty()
    }
}

pub fn is_stopping(pod: &Value) -> bool {
    !pod.at("metadata.deletionTimestamp").is_null()
}
