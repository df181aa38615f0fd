//! Keeps each site up with its objects, and wakes what a change concerns.

use std::collections::BTreeSet;

use salve_proto::wire::{Kind, Place, Subject};
use salve_proto::{Name, Timestamp};

use super::member::Member;
use super::memory::{Fdb, PARAMETERS, SITE_KINDS, group_subjects, site_subject, subject};
use super::site::{Observation, Site};
use super::source::Source;
use crate::model::remove_from;
use crate::state::schedule::{Schedule, WOKEN_AT_ONCE_MAX};
use crate::state::topology::volume;
use crate::state::world::{Change, World};

impl Fdb {
    pub(super) fn edit(
        &mut self,
        subject: &Subject,
        wake: &mut Schedule,
        edit: impl FnOnce(&mut Site, Option<&Name>),
    ) {
        let Some((place, id)) = self.owner(subject).map(|(place, id)| (place, id.cloned())) else { return };
        if let Some(site) = self.sites.get_mut(&place) {
            edit(site, id.as_ref());
        }
        wake.subject(subject.clone());
        self.wake_database(&place, wake);
    }

    /// The sites that a change concerns.
    pub(super) fn touched(&self, change: &Change, world: &World) -> Vec<Place> {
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
            Kind::PersistentVolumeClaim => having(&meta.namespace, &|member| may_own(member, &meta.name)),
            Kind::PersistentVolume => {
                let claims = versions().filter_map(|seen| volume(seen)?.claim.as_ref());
                let places =
                    claims.flat_map(|claim| having(&claim.namespace, &|member| may_own(member, &claim.name)));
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

    pub(super) fn refresh(
        &mut self,
        place: &Place,
        now: Timestamp,
        listed: bool,
        world: &World,
        wake: &mut Schedule,
    ) {
        let source = Source::at(place, world);
        if source.is_none() && !self.sites.contains_key(place) {
            return;
        }
        self.wake_database(place, wake);
        let before = self.sites.remove(place).unwrap_or_default();
        for identity in &before.identities {
            remove_from(&mut self.by_identity, identity, place);
        }
        for node in nodes(&before) {
            remove_from(&mut self.by_node, node, place);
        }
        let known: Vec<_> = before
            .members
            .keys()
            .filter_map(|id| Some((self.group_subject(place, id)?, id.clone())))
            .collect();

        let site = source.map(|source| {
            // A policy is an object in name only: its database goes on when it is created again.
            let uid = source.cluster().map(|_| source.object.meta.uid.clone()).unwrap_or_default();
            let mut site = if before.uid == uid { before } else { Site { uid, ..Site::default() } };
            site.refresh(&Observation { source, objects: world.objects(&place.cluster), now, listed });
            site
        });
        for (subject, _) in
            known.into_iter().filter(|(_, id)| !site.as_ref().is_some_and(|it| it.members.contains_key(id)))
        {
            self.groups.remove(&subject);
            wake.waiters(&subject);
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
        for identity in &site.identities {
            self.by_identity.entry(identity.clone()).or_default().insert(place.clone());
        }
        for node in nodes(&site) {
            self.by_node.entry(node.clone()).or_default().insert(place.clone());
        }
        self.sites.insert(place.clone(), site);
        self.wake_database(place, wake);
    }

    fn troubled(&self, place: &Place) -> impl Iterator<Item = &Member> {
        self.sites
            .get(place)
            .into_iter()
            .flat_map(|site| site.members.values())
            .filter(|member| !member.is_quiet())
    }

    pub(super) fn wake_troubled(&self, place: &Place, wake: &mut Schedule) {
        for group in self.troubled(place).filter_map(|it| self.group_subject(place, it.id())) {
            wake.waiters(&group);
            wake.subject(group);
        }
    }

    pub(super) fn wake_database(&self, place: &Place, wake: &mut Schedule) {
        for place in self.linked(place) {
            if self.troubled(place).nth(WOKEN_AT_ONCE_MAX).is_some() {
                wake.sweep_soon(site_subject(place));
            } else {
                self.wake_troubled(place, wake);
            }
            wake.subject(site_subject(place));
            if place.key.kind == Kind::FoundationDBCluster {
                wake.subject(subject(place, PARAMETERS, &place.key.name));
            }
            wake.waiters(&site_subject(place));
        }
    }
}

fn may_own(member: &Member, claim: &Name) -> bool {
    let is_named_after_pod =
        claim.strip_prefix(member.group.pod.as_str()).is_some_and(|rest| rest.starts_with('-'));
    member.group.claim.as_ref() == Some(claim) || is_named_after_pod
}

fn nodes(site: &Site) -> impl Iterator<Item = &Name> {
    site.members.values().flat_map(|member| member.node().into_iter().chain(member.data_hosts()))
}
