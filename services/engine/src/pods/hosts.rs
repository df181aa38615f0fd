//! Which pods and volumes are on which machine.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::volumes::{self, Volume};
use salve_proto::wire::{Body, Kind, Object, Place};
use salve_proto::{Name, Span, Timestamp};

use super::{Pods, SeenPod};
use crate::playbook::Step;
use crate::schedule::remove_from;
use crate::tally::Move;
use crate::view::View;
use crate::world::{Seen, World, hosts};

const HOSTNAME_LABEL: &str = "kubernetes.io/hostname";
const REJOIN_TIME: Span = Span::minutes(1);

/// A node, as the pods of its own cluster name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Host {
    pub cluster: Name,
    pub name: Name,
}

#[derive(Default)]
pub(super) struct ByHost {
    /// Namespace and name.
    pods: BTreeMap<Host, BTreeSet<(Name, Name)>>,
    volumes: BTreeMap<Host, BTreeSet<Name>>,
}

impl ByHost {
    pub fn index(&mut self, direction: Move, cluster: &Name, seen: &Seen) {
        let host = |name: &Name| Host { cluster: cluster.clone(), name: name.clone() };
        if let Some(node) = SeenPod::new(seen).and_then(|pod| pod.spec.node.as_ref()) {
            update(
                &mut self.pods,
                direction,
                host(node),
                (seen.meta.namespace.clone(), seen.meta.name.clone()),
            );
        }
        for name in volume(seen).iter().flat_map(|volume| &volume.hosts) {
            update(&mut self.volumes, direction, host(name), seen.meta.name.clone());
        }
    }
}

fn update<T: Ord>(index: &mut BTreeMap<Host, BTreeSet<T>>, direction: Move, host: Host, entry: T) {
    match direction {
        Move::In => _ = index.entry(host).or_default().insert(entry),
        Move::Out => remove_from(index, &host, &entry),
    }
}

pub fn volume(object: &Object) -> Option<&Volume> {
    let Body::Volumes(body) = &object.body else { return None };
    if let volumes::Object::Volume(volume) = body.as_ref() { Some(volume) } else { None }
}

/// The volume that a claim is bound to.
pub fn claim_volume<'a>(world: &'a World, cluster: &str, namespace: &str, claim: &str) -> Option<&'a Volume> {
    let objects = world.objects(cluster);
    let Body::Volumes(body) = &objects.get(Kind::PersistentVolumeClaim, namespace, claim)?.body else {
        return None;
    };
    let volumes::Object::Claim(claim) = body.as_ref() else { return None };
    volume(objects.get(Kind::PersistentVolume, "", claim.volume.as_ref()?)?)
}

/// The nodes that a step takes away.
pub fn hosts_of(step: &Step, world: &World) -> BTreeSet<Host> {
    let mut found = BTreeSet::new();
    for node in step.places.iter().filter(|place| place.key.kind == Kind::Node) {
        let host = |cluster: &Name| Host { cluster: cluster.clone(), name: node.key.name.clone() };
        if node.key.namespace.is_empty() {
            found.insert(host(&node.cluster));
        } else if world.at(node).is_none() {
            // A Cluster API Node that is gone has no UID by which to tell whose volumes are on its disk.
            let may_have_had_it = |host: &Host| world.at(&host.place()).is_none();
            found.extend(world.clusters.keys().map(host).filter(may_have_had_it));
        }
    }
    found
}

impl Host {
    fn place(&self) -> Place {
        Place::new(&self.cluster, Kind::Node, "", &self.name)
    }

    /// Its Node has just turned Ready. Until then, a status may show as down a member that runs on it again.
    pub fn returning_until(&self, view: &View) -> Option<Timestamp> {
        let node = hosts::node(view.world.at(&self.place())?).filter(|node| node.is_ready())?;
        Some(node.condition("Ready")?.since + REJOIN_TIME).filter(|until| view.now < *until)
    }

    /// Another subject is repairing it, or has only just.
    pub fn is_disturbed(&self, view: &View) -> bool {
        view.disturbed(&self.place())
    }
}

impl Pods {
    pub fn pods_on<'a>(&'a self, host: &'a Host, world: &'a World) -> impl Iterator<Item = SeenPod<'a>> {
        let pods = self.by_host.pods.get(host).into_iter().flatten();
        pods.filter_map(|(namespace, name)| SeenPod::get(world, &host.cluster, namespace, name))
    }

    /// The volumes that are pinned to it, by its name or by its hostname label.
    pub fn volumes_on<'a>(&'a self, host: &'a Host, world: &'a World) -> impl Iterator<Item = &'a Volume> {
        let label = world
            .at(&host.place())
            .and_then(|node| node.meta.label(HOSTNAME_LABEL))
            .filter(|label| *label != host.name);
        let names =
            [host.clone()].into_iter().chain(label.map(|name| Host { name: name.into(), ..host.clone() }));
        let volumes = names.filter_map(|name| self.by_host.volumes.get(&name)).flatten();
        volumes
            .filter_map(|name| volume(world.objects(&host.cluster).get(Kind::PersistentVolume, "", name)?))
    }
}
