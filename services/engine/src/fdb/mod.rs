//! The FoundationDB playbook, and FoundationDB's part of the `database` guard.
//!
//! A site is the part of a database in one Kubernetes cluster. Sites that have shared a connection string
//! are one database, with one fault domain to spend between them.

mod checkup;
mod coordinators;
mod drift;
mod health;
mod layout;
mod member;
mod memory;
mod removal;
mod rollout;
mod scene;
mod site;
mod source;
#[cfg(test)]
mod tests;
mod veto;

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::{Ask, Command, CommandResult, Ending, Kind, Place, Playbook, Request, Subject};
use salve_proto::{Name, OutcomeKind, Timestamp};
use serde::{Deserialize, Serialize};

use self::member::Member;
use self::scene::Scene;
use self::site::{Look, Site};
use self::source::Source;
use crate::playbook::{Assessment, Next, Rules};
use crate::pods;
use crate::schedule::{Schedule, remove_from};
use crate::status::Checkup;
use crate::view::View;
use crate::world::{Change, World};

const GROUP: &str = "ProcessGroup";
const PARAMETERS: &str = "CustomParameters";
const SITE_KINDS: [Kind; 2] = [Kind::FoundationDBCluster, Kind::DatabasePolicy];

/// The indexes are kept with the memory, because they cover groups whose objects are gone.
#[derive(Default, Serialize, Deserialize)]
pub struct Fdb {
    sites: BTreeMap<Place, Site>,
    groups: BTreeMap<Subject, (Place, Name)>,
    by_identity: BTreeMap<Name, BTreeSet<Place>>,
    by_node: BTreeMap<Name, BTreeSet<Place>>,
}

fn subject(place: &Place, kind: &str, name: &str) -> Subject {
    Subject::new(Playbook::Fdb, &place.cluster, kind, &place.key.namespace, name)
}

fn site_subject(place: &Place) -> Subject {
    subject(place, place.key.kind.as_str(), &place.key.name)
}

impl Rules for Fdb {
    fn remember(&mut self, change: &Change, now: Timestamp, world: &World, wake: &mut Schedule) {
        for place in self.touched(change, world) {
            self.refresh(&place, now, change.listed, world, wake);
        }
    }

    fn wake_all(&self, cluster: &Name, _: &World, wake: &mut Schedule) {
        let first = Place::new(cluster, Kind::Node, "", "");
        let own = self.sites.range(first..).take_while(|(place, _)| place.cluster == *cluster);
        own.for_each(|(place, _)| self.wake_database(place, wake));
    }

    fn assess(&self, subject: &Subject, view: &View) -> Assessment {
        let Some((scene, id)) =
            self.owner(subject).and_then(|(place, id)| Some((Scene::at(self, &place, view)?, id)))
        else {
            // A command with an unknown outcome holds nothing up once its target is gone.
            let is_open = view.repair().and_then(|repair| repair.last()).is_some_and(|last| last.is_open());
            return if is_open { Next::End(Ending::Abandoned) } else { Next::Gone }.into();
        };
        let member = id.and_then(|id| scene.site.members.get(id));
        let open = view.repair().and_then(|repair| repair.last()).filter(|last| last.is_open());
        let assessment = match member {
            _ if open.is_some_and(|open| memory::is_shown(&scene, member, &open.command)) => {
                Next::Observed(OutcomeKind::Done, "the database shows the change".to_owned()).into()
            }
            Some(member) => removal::assess(&scene, member),
            None if subject.kind == PARAMETERS => health::parameters(&scene),
            // A policy from a file is in force in every cluster, and most have none of its pods.
            None if scene.source.direct().is_some() && scene.site.members.is_empty() => Next::Gone.into(),
            None => health::assess(&scene),
        };
        let meta = &scene.source.object.meta;
        Assessment {
            uid: if member.is_some() { Default::default() } else { meta.uid.clone() },
            mode: scene.source.policy.mode,
            object: (!view.world.is_from_file(scene.source.object)).then(|| meta.reference()),
            ..assessment
        }
    }

    fn taken(&mut self, command: &Command, now: Timestamp, world: &World, _: &mut Schedule) {
        if let Some((place, id)) = self.owner(&command.target).map(|(place, id)| (place, id.cloned()))
            && let Some((site, source)) = self.sites.get_mut(&place).zip(Source::at(&place, world))
        {
            site.taken(command, id.as_ref(), &source, now);
        }
    }

    fn answered(&mut self, command: &Command, result: &CommandResult, now: Timestamp, wake: &mut Schedule) {
        self.edit(&command.target, wake, |site, id| site.answered(command, id, result.outcome, now));
    }

    fn asked(&mut self, subject: &Subject, request: &Request, _: Timestamp, wake: &mut Schedule) {
        if let Ask::Reset(_) = request.ask {
            self.edit(subject, wake, Site::reset);
        }
    }

    fn checkup(&self, _: &Subject, view: &View) -> Option<Checkup> {
        checkup::of(self, view)
    }

    fn requestable(&self, subject: &Subject) -> &'static [&'static str] {
        if subject.kind == GROUP { &[removal::REPLACE, removal::CANCEL] } else { &[] }
    }

    fn find(&self, cluster: &Name, name: &str, _: &World) -> Vec<Subject> {
        let sites = self.sites.keys().map(site_subject);
        sites
            .chain(self.groups.keys().cloned())
            .filter(|it| it.cluster == *cluster && it.name == name)
            .collect()
    }
}

impl Fdb {
    /// Whether this playbook speaks for the pod's rollouts.
    pub fn has_pod(&self, pod: &Place) -> bool {
        let sites = self.sites_in(&pod.cluster, &pod.key.namespace).filter_map(|place| self.sites.get(place));
        sites.flat_map(|site| site.members.values()).any(|member| member.group.pod == pod.key.name)
    }

    /// A subject's site, and its group if it is one.
    fn owner(&self, subject: &Subject) -> Option<(Place, Option<&Name>)> {
        if subject.kind == GROUP {
            return self.groups.get(subject).map(|(place, id)| (place.clone(), Some(id)));
        }
        let kind = SITE_KINDS
            .into_iter()
            .find(|kind| subject.kind == kind.as_str() || subject.kind == PARAMETERS)?;
        Some((Place::new(&subject.cluster, kind, &subject.namespace, &subject.name), None))
    }

    fn edit(&mut self, subject: &Subject, wake: &mut Schedule, edit: impl FnOnce(&mut Site, Option<&Name>)) {
        let Some((place, id)) = self.owner(subject).map(|(place, id)| (place, id.cloned())) else { return };
        if let Some(site) = self.sites.get_mut(&place) {
            edit(site, id.as_ref());
        }
        self.wake_database(&place, wake);
    }

    /// The sites of one database, in order.
    fn linked<'a>(&'a self, place: &'a Place) -> BTreeSet<&'a Place> {
        let (mut found, mut unvisited) = (BTreeSet::from([place]), vec![place]);
        while let Some(next) = unvisited.pop() {
            let identities = self.sites.get(next).into_iter().flat_map(|site| &site.identities);
            let peers = identities.filter_map(|identity| self.by_identity.get(identity)).flatten();
            unvisited.extend(peers.filter(|peer| found.insert(peer)));
        }
        found
    }

    /// What a whole database's slots and holds go by.
    fn scope(&self, place: &Place) -> Subject {
        site_subject(self.linked(place).first().unwrap_or(&place))
    }

    fn sites_in<'a>(&'a self, cluster: &Name, namespace: &Name) -> impl Iterator<Item = &'a Place> + use<'a> {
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

    /// The sites that a change concerns.
    fn touched(&self, change: &Change, world: &World) -> Vec<Place> {
        let (meta, versions) = (change.meta, || change.old.into_iter().chain(change.new));
        let having = |namespace: &Name, is_own: &dyn Fn(&Member) -> bool| -> Vec<Place> {
            let has = |place: &&Place| self.sites[*place].members.values().any(is_own);
            self.sites_in(change.cluster, namespace).filter(has).cloned().collect()
        };
        match meta.kind {
            Kind::FoundationDBCluster | Kind::DatabasePolicy | Kind::FdbStatus => SITE_KINDS
                .map(|kind| Place::new(change.cluster, kind, &meta.namespace, &meta.name))
                .into_iter()
                .chain(
                    self.sites_in(change.cluster, &meta.namespace)
                        .filter(|_| meta.kind == Kind::DatabasePolicy)
                        .cloned(),
                )
                .collect(),
            Kind::Pod => {
                let selects = |place: &&Place| {
                    let by_label = Source::at(place, world)
                        .is_some_and(|it| versions().any(|pod| it.selector().matches(&pod.meta)));
                    by_label
                        || self.sites[*place].members.values().any(|member| member.group.pod == meta.name)
                };
                self.sites_in(change.cluster, &meta.namespace).filter(selects).cloned().collect()
            }
            Kind::StatefulSet => {
                having(&meta.namespace, &|member| member.group.pod.starts_with(meta.name.as_str()))
            }
            Kind::PersistentVolumeClaim => {
                having(&meta.namespace, &|member| member.group.claim.as_ref() == Some(&meta.name))
            }
            Kind::PersistentVolume => {
                let claims = versions().filter_map(|seen| pods::volume(seen)?.claim.as_ref());
                let places = claims.flat_map(|claim| {
                    having(&claim.namespace, &|it| it.group.claim.as_ref() == Some(&claim.name))
                });
                places.collect::<BTreeSet<_>>().into_iter().collect()
            }
            Kind::Node => self
                .by_node
                .get(&meta.name)
                .into_iter()
                .flatten()
                .filter(|it| it.cluster == *change.cluster)
                .cloned()
                .collect(),
            _ => Vec::new(),
        }
    }

    fn refresh(&mut self, place: &Place, now: Timestamp, listed: bool, world: &World, wake: &mut Schedule) {
        let source = Source::at(place, world);
        if source.is_none() && !self.sites.contains_key(place) {
            return;
        }
        self.wake_database(place, wake);
        let before = self.sites.remove(place).unwrap_or_default();
        before.identities.iter().for_each(|identity| remove_from(&mut self.by_identity, identity, place));
        nodes(&before).for_each(|node| remove_from(&mut self.by_node, node, place));
        let known: Vec<_> = before
            .members
            .keys()
            .filter_map(|id| Some((self.group_subject(place, id)?, id.clone())))
            .collect();

        let site = source.map(|source| {
            // A policy is an object in name only: its database goes on when it is created again.
            let uid = source.cluster().map(|_| source.object.meta.uid.clone()).unwrap_or_default();
            let mut site = if before.uid == uid { before } else { Site { uid, ..Site::default() } };
            site.refresh(&Look { source, objects: world.objects(&place.cluster), now, listed });
            site
        });
        for (subject, _) in
            known.into_iter().filter(|(_, id)| !site.as_ref().is_some_and(|it| it.members.contains_key(id)))
        {
            self.groups.remove(&subject);
            wake.subject(subject);
        }
        let Some(site) = site else { return };
        for id in site.members.keys() {
            if self.group_subject(place, id).is_none() {
                let free =
                    group_subjects(place, id).into_iter().find(|subject| !self.groups.contains_key(subject));
                self.groups.extend(free.map(|subject| (subject, (place.clone(), id.clone()))));
            }
        }
        site.identities
            .iter()
            .for_each(|it| _ = self.by_identity.entry(it.clone()).or_default().insert(place.clone()));
        nodes(&site).for_each(|node| _ = self.by_node.entry(node.clone()).or_default().insert(place.clone()));
        self.sites.insert(place.clone(), site);
        self.wake_database(place, wake);
    }

    fn group_subject(&self, place: &Place, id: &Name) -> Option<Subject> {
        let is_own = |subject: &Subject| {
            self.groups.get(subject).is_some_and(|(site, group)| site == place && group == id)
        };
        group_subjects(place, id).into_iter().find(is_own)
    }

    fn wake_database(&self, place: &Place, wake: &mut Schedule) {
        for place in self.linked(place) {
            let members = self.sites.get(place).into_iter().flat_map(|site| site.members.values());
            let troubled = members
                .filter(|member| !member.is_quiet())
                .filter_map(|it| self.group_subject(place, it.id()));
            troubled.chain([site_subject(place)]).for_each(|subject| wake.subject(subject));
            if place.key.kind == Kind::FoundationDBCluster {
                wake.subject(subject(place, PARAMETERS, &place.key.name));
            }
            wake.waiters(&site_subject(place));
        }
    }
}

/// A group is named by its id, unless another database in its namespace has a group of that id already.
fn group_subjects(place: &Place, id: &str) -> [Subject; 2] {
    [subject(place, GROUP, id), subject(place, GROUP, &format!("{id}.{}", place.key.name))]
}

fn nodes(site: &Site) -> impl Iterator<Item = &Name> {
    site.members.values().flat_map(|member| member.node().into_iter().chain(member.data_hosts()))
}
