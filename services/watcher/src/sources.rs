//! Where each feed comes from, as far as the cluster's discovery can say.

use std::convert::Infallible;
use std::time::Instant;

use salve_adapters::Watched;
use salve_adapters::api::{Api, ApiError, NODE, Pulse, Resource, Scope};
use salve_adapters::json::Json;
use salve_adapters::machines::remediation::RequestKind;
use salve_proto::wire::{Feed, Key, Kind, qualified};
use salve_proto::{Span, Timestamp};
use tokio::sync::watch;

use crate::feed::{Follower, Outlet, Projection};
use crate::seen::Seen;
use crate::view::Update;
use crate::{alerts, etcd, fdb, mongodb, poller, safety};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    NotInstalled,
    Served(Resource),
    /// Discovery itself failed for this kind, as it does behind a broken aggregated API.
    Undiscovered(String),
    /// The Nodes of this Cluster API cluster.
    Workload(Key),
    Polled,
}

/// Proof that the API server answered at a time, and what it served then.
pub(crate) struct Probe {
    pub at: Timestamp,
    pub pulse: Pulse,
    /// How long the pulse took to come.
    pub took: Span,
    pub sources: Vec<(Feed, Source)>,
}

/// Unless it `vouches` for a heartbeat, it needs no right to any object.
pub(crate) async fn probe(api: Api, requests: Vec<RequestKind>, vouches: bool) -> Result<Probe, ApiError> {
    let at = Timestamp::now();
    let began = Instant::now();
    let pulse = if vouches { api.pulse().await? } else { Pulse::default() };
    let took = began.elapsed().into();
    let mut discovery = api.discover().await?;
    let source = |found: Result<Option<Resource>, ApiError>| match found {
        Ok(resource) => resource.map_or(Source::NotInstalled, Source::Served),
        Err(error) => Source::Undiscovered(error.to_string()),
    };
    let mut sources = Vec::new();
    for watched in Watched::all().collect::<Vec<_>>() {
        sources.push((Feed::of(watched.kind), source(watched.resolve(&mut discovery).await)));
    }
    for RequestKind { kind, group, versions } in &requests {
        let versions: Vec<&str> = versions.iter().rev().map(|version| version.as_str()).collect();
        sources.push((
            Feed::within(Kind::Remediation, kind),
            source(discovery.find(group, &versions, kind).await),
        ));
    }
    Ok(Probe { at, pulse, took, sources })
}

/// What a feed's task needs.
pub(crate) struct Reader {
    pub api: Api,
    pub own_namespace: String,
    pub seen: watch::Receiver<Seen>,
    pub outlet: Outlet,
}

impl Reader {
    pub async fn read(self, kind: Kind, source: Source) -> Infallible {
        let Self { api, outlet, .. } = &self;
        match (source, Watched::of_kind(kind)) {
            (Source::Served(resource), watched) => {
                let scope =
                    watched.map(|watched| Scope::of(watched, &self.own_namespace)).unwrap_or_default();
                let projection = watched.map_or(Projection::Remediation, Projection::Watched);
                let follower = Follower::new(api, &resource, &scope, &projection, outlet);
                return outlet.persist(|| follower.follow()).await;
            }
            (Source::Workload(cluster), Some(nodes)) => {
                return outlet.persist(|| follow_workload(api, &cluster, nodes, outlet)).await;
            }
            (Source::Polled, _) if kind == Kind::MongodbStatus => {
                return poller::run::<mongodb::Status>(self.api, self.seen, self.outlet).await;
            }
            (Source::Polled, _) if kind == Kind::SafetyAnswer => {
                return poller::run::<safety::Answers>(self.api, self.seen, self.outlet).await;
            }
            (Source::Polled, _) if kind == Kind::EtcdStatus => {
                return poller::run::<etcd::Members>(self.api, self.seen, self.outlet).await;
            }
            (Source::Polled, _) if kind == Kind::NodeAlerts => {
                return poller::run::<alerts::Alerts>(self.api, self.seen, self.outlet).await;
            }
            (Source::Polled, _) => return poller::run::<fdb::Status>(self.api, self.seen, self.outlet).await,
            (Source::Undiscovered(cause), _) => outlet.send(Update::Lost(cause)).await,
            (Source::NotInstalled | Source::Workload(_), _) => outlet.send(Update::Listed(Vec::new())).await,
        }
        std::future::pending().await
    }
}

/// The Secret is read on each attempt, because Cluster API rotates its certificate.
async fn follow_workload(
    management: &Api,
    cluster: &Key,
    nodes: &'static Watched,
    outlet: &Outlet,
) -> ApiError {
    match reach(management, cluster).await {
        Ok(Some(api)) => {
            let projection =
                Projection::WorkloadNodes(nodes, qualified(&cluster.namespace, &cluster.name).into());
            Follower::new(&api, &NODE, &Scope::default(), &projection, outlet).follow().await
        }
        Ok(None) => {
            outlet.send(Update::HostsItself(cluster.clone())).await;
            std::future::pending().await
        }
        Err(error) => error,
    }
}

/// `None` for a cluster that manages itself. Seen twice, one host could get two repairs.
async fn reach(management: &Api, cluster: &Key) -> Result<Option<Api>, ApiError> {
    let workload = management.workload(&cluster.namespace, &cluster.name).await?;
    let Some(theirs) = workload.probe(&NODE).await? else { return Ok(Some(workload)) };
    let ours = management.get(&NODE, "", theirs.text("metadata.name")).await?;
    Ok(ours.is_none_or(|ours| ours.at("metadata.uid") != theirs.at("metadata.uid")).then_some(workload))
}
