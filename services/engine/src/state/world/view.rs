//! How well a cluster is seen.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_proto::Timestamp;
use salve_proto::wire::{Feed, Key, Kind, Playbook, Vocabulary};
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::seen::Seen;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClusterView {
    /// Since when there has been no current heartbeat.
    pub stale_since: Option<Timestamp>,
    /// It is stale only because this planner has just taken over.
    pub taken_over: bool,
    /// Until its first heartbeat, its lists may be incomplete and nothing is decided.
    pub ever_fresh: bool,
    pub feeds: BTreeMap<Feed, FeedState>,
    /// Objects that could not be read, with the cause as their body.
    pub invalid: BTreeMap<Key, Seen>,
    /// What each has said that it knows.
    pub watcher: Option<Arc<Vocabulary>>,
    pub executor: Option<Arc<Vocabulary>>,
    /// When its executor was found to be silent, if it still is.
    pub executor_silent_since: Option<Timestamp>,
    /// A sentence on why it is stale, where that is known.
    pub stale_cause: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum FeedState {
    /// The objects so far, which swap in together.
    Listing(Listing),
    Listed,
    Lost {
        cause: String,
        since: Timestamp,
    },
}

/// Whether an object of the feed could ask for, or forbid, any step of the playbook. In doubt it could.
fn bears_on(feed: &Feed, playbook: Playbook) -> bool {
    match feed.kind {
        // A workload cluster's Nodes, a kind of remediation request and alerts concern only the steps that name them.
        Kind::Node => *feed == Feed::of(Kind::Node),
        Kind::Remediation | Kind::NodeAlerts => false,
        Kind::OpenShiftMachine
        | Kind::CapiMachine
        | Kind::OpenShiftMachineSet
        | Kind::CapiMachineSet
        | Kind::KubeadmControlPlane
        | Kind::CapiCluster
        | Kind::RemediationPolicy
        | Kind::NodeHealthCheck
        | Kind::OpenShiftHealthCheck
        | Kind::LegacyHealthCheck
        | Kind::CapiHealthCheck
        | Kind::MachineDisruptionBudget => {
            !matches!(playbook, Playbook::Pods | Playbook::Mongodb | Playbook::Fdb | Playbook::Gate)
        }
        // The API server holds an eviction to these itself, and etcd runs on hosts.
        Kind::PodDisruptionBudget | Kind::EtcdStatus => playbook == Playbook::Machines,
        Kind::WorkloadPolicy => playbook == Playbook::Pods,
        // An eviction destroys no volume.
        Kind::PersistentVolumeClaim | Kind::PersistentVolume => {
            !matches!(playbook, Playbook::Pods | Playbook::Gate)
        }
        _ => true,
    }
}

impl ClusterView {
    pub fn watcher_knows(&self) -> &Vocabulary {
        self.watcher.as_deref().unwrap_or(Vocabulary::of_first_release())
    }

    pub fn executor_knows(&self) -> &Vocabulary {
        self.executor.as_deref().unwrap_or(Vocabulary::of_first_release())
    }

    pub fn is_fresh(&self) -> bool {
        self.stale_since.is_none()
    }

    /// With a space before it.
    pub fn why_stale(&self) -> String {
        self.stale_cause.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default()
    }

    pub fn is_listed(&self, feed: &Feed) -> bool {
        matches!(self.feeds.get(feed), Some(FeedState::Listed))
    }

    /// A feed that every step of this playbook depends on, and that is not current.
    pub fn blind_spot(&self, playbook: Playbook) -> Option<&Feed> {
        let mut unlisted = self.feeds.iter().filter(|(_, state)| !matches!(state, FeedState::Listed));
        unlisted.find(|(feed, _)| bears_on(feed, playbook)).map(|(feed, _)| feed)
    }

    pub fn is_whole_for(&self, playbook: Playbook) -> bool {
        self.is_fresh() && self.blind_spot(playbook).is_none()
    }

    /// Seen well enough to repair its machines.
    pub fn is_whole(&self) -> bool {
        self.is_whole_for(Playbook::Machines)
    }

    pub fn lost(&self) -> impl Iterator<Item = (&Feed, Timestamp)> {
        self.feeds.iter().filter_map(|(feed, state)| match state {
            FeedState::Lost { since, .. } => Some((feed, *since)),
            _ => None,
        })
    }

    /// A sentence on why this feed is not current.
    pub fn describe(&self, feed: &Feed) -> String {
        let place = feed.namespace.as_ref().filter(|name| !name.is_empty());
        let place = place.map(|name| format!(" of {name}")).unwrap_or_default();
        match self.feeds.get(feed) {
            Some(FeedState::Lost { cause, .. }) => {
                format!("The {} objects{place} cannot be read: {}.", feed.kind, cause.trim_end_matches('.'))
            }
            _ => format!("The {} objects{place} have not been listed yet.", feed.kind),
        }
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.feeds.values().filter_map(|feed| if let FeedState::Listing(it) = feed { Some(it) } else { None })
    }

    pub fn listing_for(&mut self, kind: Kind, namespace: &str) -> Option<&mut Listing> {
        let mut feeds = self.feeds.range_mut(Feed { kind, namespace: None }..);
        let (_, state) = feeds
            .find(|(feed, state)| {
                feed.kind != kind || feed.covers(kind, namespace) && matches!(state, FeedState::Listing(_))
            })
            .filter(|(feed, _)| feed.kind == kind)?;
        match state {
            FeedState::Listing(objects) => Some(objects),
            _ => None,
        }
    }
}
