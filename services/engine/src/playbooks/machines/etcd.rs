//! The control plane as a database: its etcd members must keep a majority.

use salve_proto::wire::etcd::{Member, Status};
use salve_proto::wire::{Body, Kind, Place, Playbook, Subject, numbers};
use salve_proto::{Guard, Name};

use super::host::Host;
use super::memory::Machines;
use crate::contract::{Veto, View};
use crate::model::{Hold, Step, count};

pub(super) fn control_plane(cluster: &Name) -> Subject {
    Subject::new(Playbook::Machines, cluster, "ControlPlane", "", cluster)
}

impl Veto for Machines {
    fn veto(&self, step: &Step, view: &View) -> Option<Hold> {
        step.places.iter().filter(|place| place.key.kind == Kind::Node).find_map(|place| {
            let (name, cluster) = view.world.clusters.get_key_value(&place.cluster)?;
            let target = Host::of(name, cluster, cluster.objects.at(&place.key)?);
            let mut policies = view.world.policies(name, Kind::FleetPolicy);
            let asks_etcd =
                policies.any(|policy| matches!(&policy.body, Body::Fleet(fleet) if fleet.asks_etcd));
            if asks_etcd && place.key.namespace.is_empty() {
                by_members(target, place, view)
            } else {
                by_nodes(target, place, view)
            }
        })
    }
}

fn without_majority(cluster: &Name, message: String, left: u32, total: u32) -> Option<Hold> {
    let needed = total / 2 + 1;
    let hold = Hold::new(Guard::Database, control_plane(cluster), message);
    (left < needed).then(|| hold.with(numbers([("remaining", left), ("total", total), ("needed", needed)])))
}

/// How many other control-plane nodes are Ready and left alone, and how many there are in all.
fn other_nodes(target: Host, place: &Place, view: &View) -> (u32, u32) {
    let nodes = target.cluster.objects.within(Kind::Node, &place.key.namespace);
    let hosts: Vec<_> = nodes
        .map(|node| Host::of(target.cluster_name, target.cluster, node))
        .filter(Host::is_control_plane)
        .collect();
    let stays = |host: &&Host| {
        let other = Place::of(target.cluster_name, &host.primary.meta);
        host.is_ready() && other != *place && !view.disturbed(&other)
    };
    (count(hosts.iter().filter(stays).count()), count(hosts.len()))
}

/// Takes each control-plane Node for one member, and Ready for its health.
fn by_nodes(target: Host, place: &Place, view: &View) -> Option<Hold> {
    if !target.is_ready() || !target.is_control_plane() {
        return None;
    }
    let (left, total) = other_nodes(target, place, view);
    let message = format!(
        "Without this node, {left} of {total} control-plane nodes would be Ready, and etcd needs {}.",
        total / 2 + 1
    );
    without_majority(&place.cluster, message, left, total)
}

fn by_members(target: Host, place: &Place, view: &View) -> Option<Hold> {
    let (cluster, is_control_plane) = (&place.cluster, target.is_control_plane());
    let unseen = |cause: &str| {
        let message =
            format!("The etcd members of {cluster} cannot be asked: {}.", cause.trim_end_matches('.'));
        is_control_plane.then(|| Hold::new(Guard::StaleView, control_plane(cluster), message))
    };
    let members = match target.cluster.objects.at(&Status::key()).map(|status| &status.body) {
        Some(Body::Etcd(status)) => match &**status {
            Status::Members(members) => members,
            Status::Unreadable(cause) => return unseen(cause),
        },
        _ => {
            return unseen(
                "the cluster's watcher has not read them; if the FleetPolicy is a file, it needs that file too",
            );
        }
    };
    if is_control_plane && target.is_ready() && other_nodes(target, place, view).0 == 0 {
        return Some(Hold::new(
            Guard::Database,
            control_plane(cluster),
            "No other control-plane node is Ready.",
        ));
    }
    let voters = || members.iter().filter(|member| !member.is_learner);
    let healthy = || voters().filter(|member| member.trouble.is_none());
    let is_here = |member: &Member| member.node.as_ref() == Some(&place.key.name);
    // A member that no Node is known for may be on any control-plane node that has no other.
    let may_host_unplaced = |node: &Place| {
        let host = view.world.at(node).map(|node| Host::of(target.cluster_name, target.cluster, node));
        host.is_some_and(|host| host.is_control_plane())
            && members.iter().all(|it| it.node.as_ref() != Some(&node.key.name))
    };
    let unplaced = healthy().filter(|member| member.node.is_none()).count();
    if !(healthy().any(is_here) || unplaced > 0 && may_host_unplaced(place)) {
        return None;
    }
    let nodes = target.cluster.objects.within(Kind::Node, "").map(|node| Place::of(cluster, &node.meta));
    let away: Vec<Place> = nodes.filter(|node| node == place || view.disturbed(node)).collect();
    let is_away = |member: &&Member| away.iter().any(|node| member.node.as_ref() == Some(&node.key.name));
    let lost = healthy().filter(is_away).count()
        + away.iter().filter(|node| may_host_unplaced(node)).count().min(unplaced);
    let (left, total) = (count(healthy().count() - lost), count(voters().count()));
    let troubles =
        voters().filter_map(|member| Some(format!(" {} {}.", member.name, member.trouble.as_ref()?)));
    let message = format!(
        "Without this node, {left} of etcd's {total} voting members would be healthy, and it needs {}.{}",
        total / 2 + 1,
        String::from_iter(troubles)
    );
    without_majority(cluster, message, left, total)
}
