//! A host: a Machine, a Node, or the two joined. It has one subject, so they share one repair.

use salve_proto::Name;
use salve_proto::wire::machines::{Cordon, Machine, Node, Template};
use salve_proto::wire::{Feed, Key, Kind, Place, Playbook, Subject};

use super::requests::{Request, marked_requests};
use crate::state::world::hosts::MACHINE_KINDS;
use crate::state::world::{Cluster, Seen, World, hosts};

#[derive(Clone, Copy)]
pub struct Host<'a> {
    pub cluster_name: &'a Name,
    pub cluster: &'a Cluster,
    /// The Machine if there is one, or else the Node.
    pub primary: &'a Seen,
    pub node: Option<&'a Seen>,
}

impl<'a> Host<'a> {
    /// The host as this Machine or Node alone shows it.
    pub fn of(cluster_name: &'a Name, cluster: &'a Cluster, primary: &'a Seen) -> Self {
        let node = if primary.meta.kind == Kind::Node { Some(primary) } else { cluster.node_of(primary) };
        Self { cluster_name, cluster, primary, node }
    }

    /// The same, with a Node's Machine in the lead.
    pub fn joined(self) -> Self {
        if self.primary.meta.kind != Kind::Node {
            return self;
        }
        let machines = self.cluster.machines_on(&self.primary.meta);
        let machine = machines.into_iter().min_by_key(|machine| machine.meta.deleting.is_some());
        Self { primary: machine.unwrap_or(self.primary), ..self }
    }

    pub fn named(world: &'a World, subject: &Subject) -> Option<Self> {
        let (name, cluster) = world.clusters.get_key_value(&subject.cluster)?;
        let mut kinds =
            MACHINE_KINDS.into_iter().chain([Kind::Node]).filter(|kind| kind.as_str() == subject.kind);
        let primary = kinds.find_map(|kind| cluster.objects.get(kind, &subject.namespace, &subject.name))?;
        Some(Self::of(name, cluster, primary))
    }

    pub fn subject(&self) -> Subject {
        Subject::of(Playbook::Machines, self.cluster_name, &self.primary.meta)
    }

    pub fn machine(&self) -> Option<&'a Machine> {
        hosts::machine(self.primary)
    }

    pub fn node_state(&self) -> Option<&'a Node> {
        hosts::node(self.node?)
    }

    pub fn is_ready(&self) -> bool {
        self.node_state().is_some_and(Node::is_ready)
    }

    pub fn is_deleting(&self) -> bool {
        self.primary.meta.deleting.is_some()
    }

    pub fn cordon(&self) -> Cordon {
        self.node_state().map_or(Cordon::None, |node| node.cordon)
    }

    pub fn is_control_plane(&self) -> bool {
        salve_proto::wire::machines::is_control_plane(&self.primary.meta, self.node.map(|node| &node.meta))
    }

    /// Its Node's key, even when that Node is missing.
    pub fn node_key(&self) -> Option<Key> {
        self.node.map(|node| node.meta.key()).or_else(|| self.cluster.node_key(self.primary))
    }

    pub fn node_scope(&self) -> Name {
        self.node.map_or_else(
            || self.cluster.node_scope_of(&self.primary.meta),
            |node| node.meta.namespace.clone(),
        )
    }

    pub fn node_feed(&self) -> Feed {
        Feed::within(Kind::Node, &self.node_scope())
    }

    /// Every name that the host has. A workload cluster's own watcher sees the same Node, with the same UID.
    pub fn places(&self, world: &World) -> Vec<Place> {
        let here = |key| Place { cluster: self.cluster_name.clone(), key };
        let mut places: Vec<Place> = self
            .machine()
            .map(|_| self.primary.meta.key())
            .into_iter()
            .chain(self.node_key())
            .map(here)
            .collect();
        if let Some(node) =
            self.node.filter(|node| !node.meta.namespace.is_empty() && !node.meta.uid.is_empty())
        {
            let twins = world.clusters.iter().filter_map(|(name, cluster)| {
                let twin = cluster.objects.get(Kind::Node, "", &node.meta.name)?;
                (twin.meta.uid == node.meta.uid).then(|| Place::of(name, &twin.meta))
            });
            places.extend(twins);
        }
        places
    }

    /// The remediation request that this template makes for the host, if it exists.
    pub fn request_from(&self, template: &Template) -> Option<&'a Seen> {
        let meta = &self.primary.meta;
        let (namespace, name) = match template.namespace.as_str() {
            "" => (&meta.namespace, meta.name.clone()),
            _ => (&template.namespace, self.node_key()?.name),
        };
        let of_kind = self.cluster.objects.within(Kind::Remediation, template.request_kind());
        // A remediator may never let go of a request that was deleted while its Node was gone.
        let is_remnant = |it: &Seen| {
            it.meta.deleting.is_some() && self.node.is_some_and(|node| it.meta.created < node.meta.created)
        };
        let mut requests = of_kind.filter(|it| !is_remnant(it)).filter_map(Request::of);
        requests
            .find(|it| {
                it.namespace == namespace
                    && it.target == name
                    && it.template.is_none_or(|own| *own == template.name)
            })
            .map(|it| it.object)
    }

    /// The templates of the requests for it that carry Salve's mark.
    pub fn marked_requests(&self) -> Vec<Template> {
        let (meta, node) = (&self.primary.meta, self.node_key());
        let template = |request: Request| {
            let is_for_machine = self.machine().is_some()
                && request.namespace == meta.namespace
                && request.target == meta.name;
            let is_for_node =
                node.as_ref().is_some_and(|node| node.namespace.is_empty() && node.name == request.target);
            let template = request.to_template();
            match (is_for_machine, is_for_node) {
                (_, true) => Some(template),
                (true, false) => Some(Template { namespace: Name::default(), ..template }),
                (false, false) => None,
            }
        };
        marked_requests(self.cluster).filter_map(template).collect()
    }

    /// Its Node shows something that Salve has yet to undo.
    pub fn is_marked(&self) -> bool {
        self.node_state().is_some_and(is_marked)
    }

    /// Before its Cluster has a control plane there is no Node to be wrong about.
    pub fn needed_node_feed(&self) -> Option<Feed> {
        Some(self.node_feed()).filter(|feed| self.node_key().is_some() || !self.cluster.is_unborn(feed))
    }

    pub fn evidence(&self) -> impl Iterator<Item = u64> {
        [Some(self.primary), self.node].into_iter().flatten().map(|object| object.seq)
    }
}

pub fn is_marked(node: &Node) -> bool {
    node.cordon == Cordon::BySalve || node.fenced || node.reboot_request.is_some()
}
