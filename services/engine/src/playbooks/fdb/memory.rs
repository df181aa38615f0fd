//! The sites that the playbook knows, which of them make one database, and their subjects.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::Name;
use salve_proto::wire::{Kind, Place, Playbook, Subject};
use serde::{Deserialize, Serialize};

use super::site::Site;

pub(super) const GROUP: &str = "ProcessGroup";
pub(super) const PARAMETERS: &str = "CustomParameters";
pub(super) const SITE_KINDS: [Kind; 2] = [Kind::FoundationDBCluster, Kind::DatabasePolicy];

/// The indexes are kept with the memory, because they cover groups whose objects are gone.
#[derive(Default, Serialize, Deserialize)]
pub struct Fdb {
    pub(super) sites: BTreeMap<Place, Site>,
    pub(super) groups: BTreeMap<Subject, (Place, Name)>,
    pub(super) by_identity: BTreeMap<Name, BTreeSet<Place>>,
    pub(super) by_node: BTreeMap<Name, BTreeSet<Place>>,
    /// The sites that the list under way has touched.
    #[serde(skip)]
    pub(super) awaiting_list: BTreeSet<Place>,
}

pub(super) fn subject(place: &Place, kind: &str, name: &str) -> Subject {
    Subject::new(Playbook::Fdb, &place.cluster, kind, &place.key.namespace, name)
}

pub(super) fn site_subject(place: &Place) -> Subject {
    subject(place, place.key.kind.as_str(), &place.key.name)
}

impl Fdb {
    /// A subject's site, and its group if it is one.
    pub(super) fn owner(&self, subject: &Subject) -> Option<(Place, Option<&Name>)> {
        if subject.kind == GROUP {
            return self.groups.get(subject).map(|(place, id)| (place.clone(), Some(id)));
        }
        let kind = SITE_KINDS
            .into_iter()
            .find(|kind| subject.kind == kind.as_str() || subject.kind == PARAMETERS)?;
        Some((Place::new(&subject.cluster, kind, &subject.namespace, &subject.name), None))
    }

    /// The sites of one database, in order.
    pub(super) fn linked<'a>(&'a self, place: &'a Place) -> BTreeSet<&'a Place> {
        let (mut found, mut unvisited) = (BTreeSet::from([place]), vec![place]);
        while let Some(next) = unvisited.pop() {
            let identities = self.sites.get(next).into_iter().flat_map(|site| &site.identities);
            let peers = identities.filter_map(|identity| self.by_identity.get(identity)).flatten();
            unvisited.extend(peers.filter(|peer| found.insert(peer)));
        }
        found
    }

    /// What a whole database's slots and holds go by.
    pub(super) fn scope(&self, place: &Place) -> Subject {
        site_subject(self.linked(place).first().unwrap_or(&place))
    }

    pub(super) fn sites_in<'a>(
        &'a self,
        cluster: &Name,
        namespace: &Name,
    ) -> impl Iterator<Item = &'a Place> + use<'a> {
        let within = |kind| {
            let (first, namespace) = (Place::new(cluster, kind, namespace, ""), namespace.clone());
            let cluster = cluster.clone();
            let is_in = move |it: &&Place| {
                it.cluster == cluster && it.key.kind == kind && it.key.namespace == namespace
            };
            self.sites.range(first..).map(|(place, _)| place).take_while(is_in)
        };
        SITE_KINDS.map(within).into_iter().flatten()
    }

    pub(super) fn group_subject(&self, place: &Place, id: &Name) -> Option<Subject> {
        let is_own = |subject: &Subject| {
            self.groups.get(subject).is_some_and(|(site, group)| site == place && group == id)
        };
        group_subjects(place, id).into_iter().find(is_own)
    }
}

/// A group is named by its id, unless another database in its namespace has a group of that id already.
pub(super) fn group_subjects(place: &Place, id: &str) -> [Subject; 2] {
    [subject(place, GROUP, id), subject(place, GROUP, &format!("{id}.{}", place.key.name))]
}
