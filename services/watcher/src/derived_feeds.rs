//! The policies and Cluster API Clusters that decide which further feeds there are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use salve_adapters::input::Document;
use salve_adapters::machines::remediation::{self, RequestKind};
use salve_proto::wire::{Body, Feed, Key, Kind, Object, qualified};

use crate::view::Update;

pub(crate) struct DerivedFeeds {
    live: BTreeMap<Key, Arc<Object>>,
    from_files: Vec<Object>,
}

impl DerivedFeeds {
    pub fn with_files(documents: &[Document]) -> Self {
        Self { live: BTreeMap::new(), from_files: salve_adapters::policies(documents).unwrap_or_default() }
    }

    /// Also marks, in the update, the Clusters that are known to host themselves.
    pub fn update(&mut self, kind: Kind, update: &mut Update) {
        let objects = match update {
            Update::Listed(objects) => {
                let listed: BTreeSet<Key> = objects.iter().map(|object| object.meta.key()).collect();
                self.live.retain(|key, _| key.kind != kind || listed.contains(key));
                objects.as_mut_slice()
            }
            Update::Applied(object) => std::slice::from_mut(object),
            Update::Deleted(key) => {
                self.live.remove(key);
                return;
            }
            _ => return,
        };
        for object in objects.iter_mut().filter(|object| !matches!(object.body, Body::Invalid { .. })) {
            let known = self.live.get(&object.meta.key()).filter(|known| known.meta.uid == object.meta.uid);
            if known.is_some_and(|known| hosts_itself(known)) {
                mark_as_hosting_itself(object);
            }
            self.live.insert(object.meta.key(), object.clone());
        }
    }

    /// The Cluster, as it is to be published from now on.
    pub fn found_hosting_itself(&mut self, cluster: &Key) -> Option<Arc<Object>> {
        let object = self.live.get_mut(cluster)?;
        mark_as_hosting_itself(object);
        Some(object.clone())
    }

    /// Each Cluster whose Nodes must be read through its Secret.
    pub fn workload_clusters(&self) -> BTreeMap<Feed, Key> {
        let clusters =
            self.live.iter().filter(|(key, object)| key.kind == Kind::CapiCluster && !hosts_itself(object));
        clusters
            .map(|(key, _)| (Feed::within(Kind::Node, &qualified(&key.namespace, &key.name)), key.clone()))
            .collect()
    }

    pub fn request_kinds(&self) -> Vec<RequestKind> {
        remediation::request_kinds(self.live.values().map(Arc::as_ref).chain(&self.from_files))
    }
}

fn hosts_itself(object: &Object) -> bool {
    matches!(&object.body, Body::CapiCluster(cluster) if cluster.own_nodes)
}

fn mark_as_hosting_itself(object: &mut Arc<Object>) {
    if let Body::CapiCluster(cluster) = &mut Arc::make_mut(object).body {
        cluster.own_nodes = true;
    }
}
