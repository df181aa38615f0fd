//! Which pods and volumes are on which machine.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::volumes::Volume;
use salve_proto::wire::{Kind, Place};

use super::pods::SeenPod;
use super::volumes::volume;
use crate::model::{Lookup, Sorted, Step, remove_from};
use crate::state::world::{Move, Seen, World};

const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";

/// A node, as the pods of its own cluster name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodHost {
    pub cluster: Name,
    pub name: Name,
}

#[derive(Default)]
pub struct ByHost {
    /// Namespace and name.
    pods: Lookup<PodHost, Sorted<(Name, Name), ()>>,
    volumes: BTreeMap<PodHost, BTreeSet<Name>>,
}

impl ByHost {
    pub(super) fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen) {
        let host = |name: &Name| PodHost { cluster: cluster.clone(), name: name.clone() };
        if let Some(node) = SeenPod::new(seen).and_then(|pod| pod.spec.node.as_ref()) {
            let (host, pod) = (host(node), (seen.meta.namespace.clone(), seen.meta.name.clone()));
            let pods = self.pods.get_or_default(&host);
            match direction {
                Move::In => *pods.get_or_default(&pod) = (),
                Move::Out => pods.remove(&pod),
            }
            if pods.is_empty() {
                self.pods.remove(&host);
            }
        }
        for name in volume(seen).iter().flat_map(|volume| &volume.hosts) {
            if direction == Move::In {
                self.volumes.entry(host(name)).or_default().insert(seen.meta.name.clone());
            } else {
                remove_from(&mut self.volumes, &host(name), &seen.meta.name);
            }
        }
    }
}

/// The nodes that a step takes away.
pub fn hosts_of(step: &Step, world: &World) -> BTreeSet<PodHost> {
    let mut found = BTreeSet::new();
    for node in step.places.iter().filter(|place| place.key.kind == Kind::Node) {
        let host = |cluster: &Name| PodHost { cluster: cluster.clone(), name: node.key.name.clone() };
        if node.key.namespace.is_empty() {
            found.insert(host(&node.cluster));
        } else if world.at(node).is_none() {
            // A Cluster API Node that is gone has no UID by which to tell whose volumes are on its disk.
            let may_have_had_it = |host: &PodHost| world.at(&host.place()).is_none();
            found.extend(world.clusters.keys().map(host).filter(may_have_had_it));
        }
    }
    found
}

/// The unfinished pods that are among these places, or on a Node that is.
pub fn pods_at<'a>(
    places: impl IntoIterator<Item = &'a Place>,
    hosts: &'a ByHost,
    world: &'a World,
) -> impl Iterator<Item = (&'a Name, SeenPod<'a>)> {
    let pods = places.into_iter().flat_map(move |place| {
        let is_host = place.key.kind == Kind::Node && place.key.namespace.is_empty();
        let host = PodHost { cluster: place.cluster.clone(), name: place.key.name.clone() };
        let on_host = hosts.pods.get(&host).filter(|_| is_host).into_iter().flat_map(Sorted::keys);
        let on_host =
            on_host.filter_map(|(namespace, name)| SeenPod::get(world, &place.cluster, namespace, name));
        on_host.chain(SeenPod::at(world, place)).map(|pod| (&place.cluster, pod))
    });
    pods.filter(|(_, pod)| !pod.spec.is_finished())
}

impl PodHost {
    pub fn place(&self) -> Place {
        Place::new(&self.cluster, Kind::Node, "", &self.name)
    }
}

impl ByHost {
    pub fn pods_on<'a>(&'a self, host: &'a PodHost, world: &'a World) -> impl Iterator<Item = SeenPod<'a>> {
        let pods = self.pods.get(host).into_iter().flat_map(Sorted::keys);
        pods.filter_map(|(namespace, name)| SeenPod::get(world, &host.cluster, namespace, name))
    }

    /// The volumes that are pinned to it, by its name or by its hostname label.
    pub fn volumes_on<'a>(&'a self, host: &'a PodHost, world: &'a World) -> impl Iterator<Item = &'a Volume> {
        let label = world
            .at(&host.place())
            .and_then(|node| node.meta.label(HOSTNAME_LABEL))
            .filter(|label| *label != host.name);
        let names =
            [host.clone()].into_iter().chain(label.map(|name| PodHost { name: name.into(), ..host.clone() }));
        let volumes = names.filter_map(|name| self.volumes.get(&name)).flatten();
        volumes
            .filter_map(|name| volume(world.objects(&host.cluster).get(Kind::PersistentVolume, "", name)?))
    }
}
