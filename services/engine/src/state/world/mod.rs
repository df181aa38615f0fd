//! Everything that the watchers have shown, and the policies from files.

mod change;
mod cluster;
mod dating;
pub mod hosts;
mod listing;
mod packed;
mod seen;
mod settings;
mod sharing;
mod store;
mod view;

use std::collections::BTreeSet;
use std::sync::Arc;

use salve_proto::wire::{Config, FLEET, Kind, Meta, Mode, Object, Place, Playbook};
use salve_proto::{Name, Timestamp};

use crate::model::IndexMap;

pub use change::{Change, Move};
pub use cluster::Cluster;
pub use dating::dated;
pub use listing::Listing;
pub use packed::{Kept, Own, Packed, Packer, Parts, Shape, is_packed};
pub use seen::Seen;
pub use store::Store;
pub use view::{ClusterView, FeedState};

pub struct World {
    pub mode: Mode,
    pub files: Store,
    /// Sorted by name.
    pub clusters: IndexMap<Name, Cluster>,
}

impl Default for World {
    fn default() -> Self {
        Self { mode: Mode::Observe, files: Store::default(), clusters: IndexMap::default() }
    }
}

impl World {
    pub fn objects(&self, cluster: &str) -> &Store {
        self.clusters.get(cluster).map_or(&store::EMPTY, |cluster| &cluster.objects)
    }

    pub fn at(&self, place: &Place) -> Option<&Seen> {
        self.objects(&place.cluster).at(&place.key)
    }

    pub fn view_of(&self, cluster: &str) -> Option<&ClusterView> {
        self.clusters.get(cluster).map(|cluster| &cluster.view)
    }

    pub fn is_fresh(&self, cluster: &str) -> bool {
        cluster == FLEET || self.view_of(cluster).is_some_and(ClusterView::is_fresh)
    }

    /// Fresh, and with every feed listed that the playbook depends on.
    pub fn is_whole_for(&self, cluster: &str, playbook: Playbook) -> bool {
        cluster == FLEET || self.view_of(cluster).is_some_and(|view| view.is_whole_for(playbook))
    }

    /// Those from files, then the cluster's own that no file stands in for. The caller checks `clusters`.
    pub fn policies<'a>(&'a self, cluster: &str, kind: Kind) -> impl Iterator<Item = &'a Seen> + use<'a> {
        self.policies_among(cluster, &[kind]).into_iter()
    }

    /// The same for several kinds, in their order.
    pub fn policies_among(&self, cluster: &str, kinds: &[Kind]) -> hosts::Few<'_> {
        let (own, mut found) = (self.objects(cluster), hosts::Few::new());
        for &kind in kinds {
            if self.files.has(kind) {
                found.extend(self.files.all(kind));
            }
            if own.has(kind) {
                found.extend(own.all(kind).filter(|it| self.stand_in(&it.meta).is_none()));
            }
        }
        found
    }

    /// The same, without the cluster's own policies of other namespaces.
    pub fn policies_over(&self, cluster: &str, kinds: &[Kind], namespace: &str) -> hosts::Few<'_> {
        let (own, mut found) = (self.objects(cluster), hosts::Few::new());
        for &kind in kinds {
            if self.files.has(kind) {
                found.extend(self.files.all(kind));
            }
            if own.has(kind) {
                let near = own.within(kind, namespace).filter(|_| !namespace.is_empty());
                found.extend(own.within(kind, "").chain(near).filter(|it| self.stand_in(&it.meta).is_none()));
            }
        }
        found
    }

    /// The one that is in force under this name.
    pub fn policy(&self, cluster: &str, kind: Kind, namespace: &str, name: &str) -> Option<&Seen> {
        let own = || {
            self.objects(cluster).get(kind, namespace, name).filter(|it| self.stand_in(&it.meta).is_none())
        };
        self.files.get(kind, namespace, name).or_else(own)
    }

    /// The policy from a file that is used in place of this one.
    pub fn stand_in(&self, policy: &Meta) -> Option<&Seen> {
        let in_namespace = |namespace| self.files.get(policy.kind, namespace, &policy.name);
        in_namespace(&policy.namespace).or_else(|| in_namespace(""))
    }

    pub fn is_from_file(&self, policy: &Seen) -> bool {
        self.stand_in(&policy.meta).is_some_and(|file| Arc::ptr_eq(&file.object, &policy.object))
    }

    /// A cluster is stale from when it is first heard of.
    pub fn cluster_mut(&mut self, name: &Name, now: Timestamp) -> &mut Cluster {
        let index = self.clusters.get_index_of(name).unwrap_or_else(|| {
            let view = ClusterView { stale_since: Some(now), ..ClusterView::default() };
            self.clusters.insert_sorted(name.clone(), Cluster { view, ..Cluster::default() }).0
        });
        &mut self.clusters[index]
    }

    /// Those of which it has other policies than the files have now.
    pub fn kinds_changed_by(&self, config: &Config) -> Vec<Kind> {
        let given = BTreeSet::from_iter(config.policies.iter().map(|policy| policy.meta.key()));
        let is_known =
            |policy: &&Object| self.files.at(&policy.meta.key()).is_some_and(|known| **known == **policy);
        let new = config.policies.iter().filter(|policy| !is_known(policy)).map(|policy| policy.meta.kind);
        let gone = self.files.whole().filter(|old| !given.contains(&old.meta.key())).map(|old| old.meta.kind);
        Vec::from_iter(BTreeSet::from_iter(new.chain(gone)))
    }

    pub fn set_files(&mut self, policies: impl IntoIterator<Item = Seen>) {
        self.files = Store::default();
        for policy in policies {
            self.files.insert(&policy, None);
        }
    }

    /// Empties every cluster, and returns what each held.
    pub fn take_objects(&mut self) -> Vec<(Name, Store)> {
        let take = |(name, cluster): (&Name, &mut Cluster)| {
            cluster.by_node = hosts::ByNode::default();
            (name.clone(), std::mem::take(&mut cluster.objects))
        };
        self.clusters.iter_mut().map(take).collect()
    }

    pub fn tidy(&mut self, cluster: &str) {
        if let Some(cluster) = self.clusters.get_mut(cluster) {
            cluster.objects.tidy();
        }
    }

    pub fn commit(&mut self, change: &Change, packed: Option<Packed>) {
        let Some(cluster) = self.clusters.get_mut(change.cluster) else { return };
        cluster.objects.tidy();
        match change.new {
            Some(new) => cluster.objects.insert(new, packed),
            None => cluster.objects.remove(&change.meta.key()),
        }
        if let Some(old) = change.old {
            cluster.by_node.remove(old);
        }
        if let Some(new) = change.new {
            cluster.by_node.insert(new);
        }
    }
}
