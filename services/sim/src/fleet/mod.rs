//! A simulated cluster: machines, their controller, pods and databases. It holds no rule of Salve's.

mod fault;
pub mod foundation;
pub mod host;
mod mongo;
pub mod operators;
pub mod platform;
pub mod pod;
pub mod policies;
mod pool;
pub mod remediation;
pub mod store;
mod workload;

pub use fault::Fault;
use salve_proto::wire::{Kind, Meta};
use salve_proto::{Name, Span, Timestamp};

use self::foundation::{Driver, Foundation};
use self::host::{CONTROL_PLANE, Host};
use self::mongo::Mongo;
use self::operators::{Operators, Trouble};
use self::platform::Platform;
use self::pod::Pod;
use self::policies::{APPS, Ladder, PolicyLimits};
use self::pool::Pool;
use self::store::Store;
use self::workload::Workload;

pub const WORKERS: &str = "workers";
pub const POLL_EVERY: Span = Span::seconds(10);
/// A cluster is built this long before its story begins, so that everything in it has started.
const AGE: Span = Span::hours(2);

#[derive(Clone, Debug)]
pub struct Layout {
    pub name: Name,
    pub platform: Platform,
    pub workers: usize,
    pub terms: PolicyLimits,
    /// The workers' policy is the platform's health check, not a RemediationPolicy.
    pub health_check: bool,
    pub reuses_names: bool,
    pub control_plane: bool,
    pub budget: Option<u32>,
    pub web_pods: usize,
    /// How many of those may be unavailable.
    pub pod_budget: Option<u32>,
    /// The number of members, and whether the last is an arbiter.
    pub mongodb: Option<(usize, bool)>,
    pub foundationdb: Option<Driver>,
    /// Those that it has from the start.
    pub troubles: Vec<Trouble>,
}

pub struct Cluster {
    pub layout: Layout,
    pub store: Store,
    pub hosts: Vec<Host>,
    /// The workers come first.
    pub pools: Vec<Pool>,
    pub operators: Operators,
    pub web: Workload,
    pub mongo: Option<Mongo>,
    pub foundation: Option<Foundation>,
    /// When something other than Salve last took down what might be a member of a database.
    pub disturbed_at: Timestamp,
    /// When a machine last started again by itself.
    pub revived_at: Timestamp,
    /// A person has taken a cordon back, or an old list may have hidden one.
    pub seemed_uncordoned: bool,
    polled_at: Timestamp,
}

impl Cluster {
    pub fn new(layout: Layout, number: u8, now: Timestamp) -> Self {
        let (mut store, built) = (Store::new(number), now - AGE);
        let mut pools = vec![Pool::new(layout.platform, WORKERS, layout.workers, &mut store)];
        pools[0].reuses_names = layout.reuses_names;
        if layout.control_plane {
            pools.push(Pool::new(layout.platform, CONTROL_PLANE, 3, &mut store));
            let terms = PolicyLimits { ladder: Ladder::Reboot, max_unhealthy_percent: 100, in_flight: 1 };
            store.put(policies::remediation(layout.platform, CONTROL_PLANE, terms));
        }
        if matches!(layout.platform, Platform::ClusterApi(_)) {
            store.put(policies::capi_cluster(built));
        }
        if let Some(limit) = layout.budget {
            store.put(policies::budget(limit));
        }
        if let Some(limit) = layout.pod_budget {
            store.put(policies::pod_budget(limit));
        }
        store.put(policies::workloads());
        let web = Workload::new(
            Meta::new(Kind::Deployment, APPS, "web"),
            &[("app", "web")],
            layout.web_pods,
            &mut store,
        );
        let mongo =
            layout.mongodb.map(|(size, arbiter)| Mongo::new("orders", size, arbiter, built, &mut store));
        let foundation = layout.foundationdb.map(|driver| Foundation::new(driver, built, &mut store));
        let mut cluster = Self {
            operators: Operators { troubles: layout.troubles.clone(), ..Operators::default() },
            layout,
            store,
            hosts: Vec::new(),
            pools,
            web,
            mongo,
            foundation,
            disturbed_at: built,
            revived_at: built,
            seemed_uncordoned: false,
            polled_at: built,
        };
        cluster.store.put(cluster.workers_policy(cluster.layout.terms));
        for minutes in 0..8 {
            cluster.advance(built + Span::minutes(minutes));
        }
        for host in &mut cluster.hosts {
            host.is_original = true;
        }
        cluster
    }

    pub fn advance(&mut self, now: Timestamp) {
        if self.operators.reconcile(&mut self.hosts, now, &mut self.store) {
            self.disturbed_at = now;
        }
        if !self.operators.has(Trouble::DeletionsStuck) {
            Pool::tear_down(&mut self.hosts, now, &mut self.store);
        }
        for pool in &mut self.pools {
            pool.reconcile(&mut self.hosts, now, &mut self.store);
        }
        for host in &mut self.hosts {
            if host.advance(now, &mut self.store) {
                self.revived_at = now;
            }
        }
        self.web.reconcile(&self.hosts, now, &mut self.store);
        if self.mongo.as_mut().is_some_and(|mongo| mongo.reconcile(&self.hosts, now, &mut self.store)) {
            self.disturbed_at = now;
        }
        if self.foundation.as_mut().is_some_and(|it| it.reconcile(&self.hosts, now, &mut self.store)) {
            self.disturbed_at = now;
        }
        if now - self.polled_at >= POLL_EVERY {
            self.polled_at = now;
            if let Some(mongo) = &self.mongo {
                mongo.poll(&mut self.store);
            }
        }
    }

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        self.web.pods.iter().chain(self.mongo.iter().flat_map(|mongo| &mongo.members.pods))
    }

    pub fn pods_mut(&mut self) -> impl Iterator<Item = &mut Pod> {
        self.web.pods.iter_mut().chain(self.mongo.iter_mut().flat_map(|mongo| &mut mongo.members.pods))
    }

    pub fn has_pods_on(&self, host: &Host) -> bool {
        self.pods().any(|pod| pod.is_on(host))
            || self.foundation.iter().any(|it| it.pods_on(host).next().is_some())
    }

    pub fn is_healthy(&self) -> bool {
        self.hosts.len() == self.pools.iter().map(|pool| pool.size).sum::<usize>()
            && self.hosts.iter().all(Host::is_healthy)
            && self.web.is_healthy()
            && self.mongo.iter().all(|mongo| mongo.members.is_healthy())
            && self.foundation.iter().all(Foundation::is_healthy)
    }

    /// Some database is short of a member, or has none to spare; or an evicted pod would not come back.
    pub fn has_fragile_database(&self) -> bool {
        self.hosts.iter().any(|host| host.pool == CONTROL_PLANE && !host.has_kubelet())
            || self.mongo.iter().any(|mongo| !mongo.members.is_healthy())
            || self.layout.mongodb.is_some_and(|(_, has_arbiter)| has_arbiter)
            || self.foundation.iter().any(|it| {
                !it.is_healthy()
                    || self.hosts.iter().any(|host| !host.has_kubelet() && it.pods_on(host).next().is_some())
            })
            || self.web.has_bug()
    }

    /// The host has a member's local volume, and too few other members run to tell that it can be spared.
    pub fn needs_disks_of(&self, host: &Host) -> bool {
        let is_pinned = |mongo: &Mongo| {
            (0..mongo.members.size).any(|member| {
                mongo.members.pins[member].as_ref() == Some(&host.uid) && mongo.set.has_copy(member)
            })
        };
        self.mongo.iter().any(|mongo| is_pinned(mongo) && !mongo.set.has_quorum())
    }

    pub fn has_lost_data(&self) -> bool {
        self.mongo.iter().any(|mongo| mongo.set.has_lost_data())
            || self.foundation.iter().any(|it| it.database.lost_ranges() > 0)
    }

    /// What the cluster's databases and pod budget have that a step must not take from them.
    pub fn vitals(&self) -> Vec<&'static str> {
        let etcd = self.hosts.iter().filter(|host| host.pool == CONTROL_PLANE && host.has_kubelet()).count();
        let mut vitals = vec![("etcd's quorum", etcd >= 2)];
        if let Some(limit) = self.layout.pod_budget {
            vitals.push(("the web pods' budget", self.web.unavailable() <= limit as usize));
        }
        if let Some(Mongo { set, .. }) = &self.mongo {
            vitals.extend([
                ("MongoDB's quorum", set.has_quorum()),
                ("MongoDB's majority writes", set.confirms_majority_writes()),
                ("MongoDB's data", !set.has_lost_data()),
            ]);
        }
        if let Some(Foundation { database, bounces, .. }) = &self.foundation {
            vitals.extend([
                ("FoundationDB's availability", database.is_available()),
                (
                    "a running replica of each FoundationDB range",
                    database.is_available() && database.unreachable_ranges() == 0,
                ),
                ("FoundationDB's data", database.lost_ranges() == 0),
                ("one bounce of a FoundationDB process for each change", !bounces.was_repeated),
                ("one FoundationDB zone to a bounce", !bounces.spanned_zones),
            ]);
        }
        vitals.into_iter().filter_map(|(vital, has)| has.then_some(vital)).collect()
    }
}
