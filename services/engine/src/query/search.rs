//! Finds objects by a part of their name. There is no index for that, so a search goes on in stretches.

use salve_proto::wire::{Kind, Meta, Playbook, Subject};
use salve_proto::{Name, Target, Uid};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::listing::{Clusters, Window};
use crate::run::Engine;
use crate::state::world::Cluster;

/// Nothing is decided while a stretch is read.
const NAMES_A_STRETCH: usize = 50_000;

/// The fewest first, so that a machine is found before the pods are gone through.
const KINDS: [Kind; 7] = [
    Kind::OpenShiftMachine,
    Kind::CapiMachine,
    Kind::Node,
    Kind::StatefulSet,
    Kind::DaemonSet,
    Kind::Deployment,
    Kind::Pod,
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    pub cluster: String,
    /// Without its UID.
    pub target: Target,
}

/// The last object that was read: its kind's turn, its cluster, namespace and name.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Bookmark(usize, Name, Name, Name);

impl Engine {
    /// Stops at the window's limit or at the end of a stretch, and then says where to go on.
    pub fn search(
        &self,
        clusters: &Clusters,
        window: &Window,
        after: &Bookmark,
    ) -> (Vec<Found>, Option<Bookmark>) {
        let (mut found, mut read) = (Vec::new(), 0);
        for (turn, kind) in KINDS.into_iter().enumerate() {
            let ahead =
                self.state.world.clusters.iter().filter(|(name, _)| (turn, *name) >= (after.0, &after.1));
            for (name, cluster) in ahead.filter(|(name, _)| clusters.contains(name)) {
                for namespace in cluster.objects.namespaces(kind) {
                    let (here, start) = ((turn, name, namespace), (after.0, &after.1, &after.2));
                    if here < start {
                        continue;
                    }
                    let skipped = if here == start { after.3.as_str() } else { "" };
                    for own in cluster.objects.names_after(kind, namespace, skipped) {
                        if window.fits(&[own]) && !is_listed_as_its_machine(cluster, kind, namespace, own) {
                            let subject =
                                Subject::new(Playbook::Machines, name, kind.as_str(), namespace, own);
                            found.push(Found {
                                cluster: name.to_string(),
                                target: subject.target(&Uid::default()),
                            });
                        }
                        read += 1;
                        if found.len() >= window.limit || read >= NAMES_A_STRETCH {
                            return (
                                found,
                                Some(Bookmark(turn, name.clone(), namespace.clone(), own.into())),
                            );
                        }
                    }
                }
            }
        }
        (found, None)
    }
}

fn is_listed_as_its_machine(cluster: &Cluster, kind: Kind, namespace: &str, name: &str) -> bool {
    kind == Kind::Node
        && cluster
            .machines_on(&Meta::new(kind, namespace, name))
            .iter()
            .any(|machine| machine.meta.name == name)
}
