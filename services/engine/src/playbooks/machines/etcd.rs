//! The control plane as a database: its etcd members must keep a majority.

use salve_proto::Guard;
use salve_proto::wire::{Kind, Place, Playbook, Subject, numbers};

use super::host::Host;
use super::memory::Machines;
use crate::contract::{Veto, View};
use crate::model::{Hold, Step, count};

/// It takes each control-plane Node for one member, and Ready for its health.
impl Veto for Machines {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        step.places.iter().filter(|place| place.key.kind == Kind::Node).find_map(|place| {
            let (name, cluster) = view.world.clusters.get_key_value(&place.cluster)?;
            let host = |node| Host::of(name, cluster, node);
            cluster.objects.at(&place.key).map(host).filter(|target| target.is_ready() && target.is_control_plane())?;
            let members: Vec<Host> = cluster.objects.within(Kind::Node, &place.key.namespace).map(host).filter(Host::is_control_plane).collect();
            let stays = |member: &&Host| {
                let other = Place::of(name, &member.primary.meta);
                member.is_ready() && other != *place && !view.disturbed(&other)
            };
            let (total, left) = (count(members.len()), count(members.iter().filter(stays).count()));
            let needed = total / 2 + 1;
            let message = format!("Without this node, {left} of {total} control-plane nodes would be Ready, and etcd needs {needed}.");
            let hold = Hold::new(Guard::Database, Subject::new(Playbook::Machines, name, "ControlPlane", "", name), message);
            (left < needed).then(|| hold.with(numbers([("remaining", left), ("total", total), ("needed", needed)])))
        })
    }
}
