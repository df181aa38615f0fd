//! What the watcher and the policies say of one site: a cluster object, or a policy of the direct driver.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use salve_proto::wire::fdb::{self, Arguments, Cluster, Direct, Policy, Status};
use salve_proto::wire::{Body, Kind, Meta, Mode, Object, Place, Selector};
use salve_proto::{Name, Span};

use super::layout::Rules;
use crate::state::world::{Seen, Store, World};

static UNNAMED: LazyLock<Policy> =
    LazyLock::new(|| Policy { mode: Some(Mode::Observe), ..Policy::default() });

#[derive(Clone, Copy)]
pub(super) enum Driver<'a> {
    Operator(&'a Cluster),
    Direct(&'a Direct),
}

#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// The cluster object, or the direct policy.
    pub object: &'a Seen,
    pub driver: Driver<'a>,
    pub policy: &'a Policy,
    /// `None` if no policy names the database.
    pub policy_meta: Option<&'a Meta>,
    pub reading: Option<&'a Seen>,
}

fn body(object: &Object) -> Option<&fdb::Object> {
    if let Body::Fdb(body) = &object.body { Some(body) } else { None }
}

fn policy(object: &Seen) -> Option<(&Meta, &Policy)> {
    if let fdb::Object::Policy(policy) = body(object)? { Some((&object.meta, policy)) } else { None }
}

impl<'a> Source<'a> {
    pub fn at(place: &Place, world: &'a World) -> Option<Self> {
        let (objects, key) = (world.objects(&place.cluster), &place.key);
        let reading = objects.get(Kind::FdbStatus, &key.namespace, &key.name);
        if key.kind == Kind::DatabasePolicy {
            let object = world.files.at(key).or(objects.at(key))?;
            let (meta, policy) = policy(object)?;
            let driver = Driver::Direct(policy.direct.as_ref()?);
            let is_shadowed = objects.get(Kind::FoundationDBCluster, &key.namespace, &key.name).is_some();
            return (!is_shadowed).then_some(Self {
                object,
                driver,
                policy,
                policy_meta: Some(meta),
                reading,
            });
        }
        let object = objects.at(key)?;
        let fdb::Object::Cluster(cluster) = body(object)? else { return None };
        let policies = world
            .policies_over(&place.cluster, &[Kind::DatabasePolicy], &key.namespace)
            .into_iter()
            .filter_map(policy);
        let (policy_meta, policy) = Policy::governing(policies, &object.meta).unzip();
        Some(Self {
            object,
            driver: Driver::Operator(cluster),
            policy: policy.unwrap_or(&UNNAMED),
            policy_meta,
            reading,
        })
    }

    pub fn cluster(&self) -> Option<&'a Cluster> {
        if let Driver::Operator(cluster) = self.driver { Some(cluster) } else { None }
    }

    pub fn direct(&self) -> Option<&'a Direct> {
        if let Driver::Direct(direct) = self.driver { Some(direct) } else { None }
    }

    pub fn status(&self) -> Option<&'a Status> {
        if let fdb::Object::Status(status) = body(self.reading?)? { Some(status) } else { None }
    }

    /// The status of an unavailable database lists no process, or not all.
    pub fn live_status(&self) -> Option<&'a Status> {
        self.status().filter(|status| status.available)
    }

    pub fn unreadable(&self) -> Option<&'a str> {
        if let fdb::Object::Unreadable(cause) = body(self.reading?)? { Some(cause) } else { None }
    }

    pub fn selector(&self) -> &'a Selector {
        match self.driver {
            Driver::Operator(cluster) => &cluster.selector,
            Driver::Direct(direct) => &direct.selector,
        }
    }

    pub fn coordinator_rules(&self) -> Rules<'a> {
        match self.driver {
            Driver::Operator(cluster) => {
                Rules { classes: &cluster.coordinator_classes, several_per_zone: false }
            }
            Driver::Direct(it) => {
                Rules { classes: &it.coordinator_classes, several_per_zone: it.several_coordinators_per_zone }
            }
        }
    }

    /// `None` while nothing says what the class should run with. An upgrade is the operator's to bounce.
    pub fn wanted_arguments(&self, class: &str) -> Option<&'a Arguments> {
        let is_upgrading = self.cluster().is_some_and(|cluster| cluster.upgrading);
        self.parameters().get(class).or(self.parameters().get("general")).filter(|_| !is_upgrading)
    }

    pub fn parameters(&self) -> &'a BTreeMap<Name, Arguments> {
        match self.driver {
            Driver::Operator(cluster) => &cluster.parameters,
            Driver::Direct(direct) => &direct.parameters,
        }
    }

    pub fn minimum_uptime(&self) -> Span {
        match self.driver {
            Driver::Operator(cluster) => cluster.minimum_uptime,
            Driver::Direct(direct) => direct.minimum_uptime,
        }
    }

    pub fn failure_time(&self) -> Span {
        self.policy
            .failure_time
            .or(self.cluster().map(|it| it.failure_time))
            .unwrap_or(fdb::DEFAULT_FAILURE_TIME)
    }

    /// A recovery makes a database unavailable for seconds, and that is no finding.
    pub fn outage_grace(&self) -> Span {
        Span::from_millis(self.policy.status_lag.millis() / 3)
    }

    /// Salve never sets `spec.skip`, so it is always someone else's.
    pub fn paused(&self, objects: &Store) -> Option<String> {
        let meta = &self.object.meta;
        if self.cluster().is_some_and(|cluster| cluster.skip) {
            return Some(format!("{} has spec.skip: true.", meta.key()));
        }
        if meta.deleting.is_some() {
            return Some(format!("{} is being deleted.", meta.key()));
        }
        let annotated =
            [Some(meta), self.policy_meta].into_iter().flatten().find(|meta| objects.pauses(meta))?;
        Some(format!("{} is annotated salve.dev/paused.", annotated.key()))
    }
}
