//! One site and the rest of its database, at the moment of a decision.

use std::collections::BTreeSet;

use salve_proto::wire::fdb::{self, Connection, Status};
use salve_proto::wire::{Action, Effect, Feed, Kind, Mode, Numbers, Place, Playbook, Slot, Subject};
use salve_proto::{Guard, Name, Timestamp};

use super::member::Member;
use super::memory::{Fdb, site_subject};
use super::missing_data::MissingData;
use super::site::Site;
use super::source::Source;
use crate::contract::View;
use crate::model::{Assessment, Finding, Hold, Next, Step, count};

const PODS_OFFERED: usize = 3;

#[derive(Clone, Copy)]
pub(super) struct SiteView<'a> {
    pub fdb: &'a Fdb,
    pub view: &'a View<'a>,
    pub place: &'a Place,
    pub memory: &'a Site,
    pub source: Source<'a>,
}

impl<'a> SiteView<'a> {
    pub fn at(fdb: &'a Fdb, place: &Place, view: &'a View<'a>) -> Option<Self> {
        let (place, site) = fdb.sites.get_key_value(place)?;
        Some(Self { fdb, view, place, memory: site, source: Source::at(place, view.world)? })
    }

    /// Every site of the database, this one included.
    pub fn sites(&self) -> Vec<Self> {
        self.fdb
            .linked(self.place)
            .into_iter()
            .filter_map(|place| Self::at(self.fdb, place, self.view))
            .collect()
    }

    pub fn members(&self) -> impl Iterator<Item = &'a Member> + Clone + use<'a> {
        self.memory.members.values()
    }

    pub fn name(&self) -> String {
        self.source.object.meta.qualified_name()
    }

    pub fn is_dry_run(&self) -> bool {
        self.view.world.mode_for(&self.place.cluster, Playbook::Fdb, self.source.policy.mode) == Mode::Observe
    }

    pub fn pod_place(&self, member: &Member) -> Place {
        Place::new(&self.place.cluster, Kind::Pod, &self.place.key.namespace, &member.group.pod)
    }

    /// Until then, status may not show the latest loss of a process anywhere in the database.
    pub fn unsettled_until(&self) -> Option<Timestamp> {
        let settles = |site: &Self| {
            let down =
                site.members().filter(|member| !member.is_drained()).filter_map(|member| member.down_since);
            Some(down.chain(site.memory.last_loss).max()? + site.source.policy.status_lag)
        };
        self.sites().iter().filter_map(settles).max().filter(|until| *until > self.view.now)
    }

    pub fn missing_data(&self) -> Option<&'a MissingData> {
        self.memory.missing_data.as_ref().filter(|it| it.lasts(self.source.policy.status_lag, self.view.now))
    }

    pub fn status(&self) -> Result<&'a Status, Box<Hold>> {
        self.source.status().ok_or_else(|| {
            let cause = self.source.unreadable().unwrap_or("none has been read").trim_end_matches('.');
            let message = format!("FoundationDB {} has no status: {cause}.", self.name());
            Box::new(Hold::new(Guard::StaleView, self.fdb.scope(self.place), message))
        })
    }

    /// The `database` guard's hold. `why` completes a sentence.
    pub fn hold(&self, why: impl std::fmt::Display) -> Hold {
        Hold::new(
            Guard::Database,
            self.fdb.scope(self.place),
            format!("In FoundationDB {}, {why}.", self.name()),
        )
    }

    pub fn finding(&self, name: &'static str, since: Timestamp, message: String) -> Finding {
        let evidence =
            [Some(self.source.object), self.source.reading].into_iter().flatten().map(|it| it.seq).collect();
        let policy = self.source.policy_meta.map(|meta| meta.qualified_name().into());
        Finding { name: Name::new_static(name), since, policy, evidence, message }
    }

    pub fn found(&self, name: &'static str, message: String, next: impl Into<Next>) -> Assessment {
        Assessment { finding: Some(self.finding(name, self.view.now, message)), ..next.into().into() }
    }

    pub fn escalate(
        &self,
        name: &'static str,
        message: String,
        advice: impl Into<String>,
        numbers: Numbers,
    ) -> Assessment {
        self.found(name, message, Next::escalate(advice, numbers))
    }

    pub fn step(&self, step: fdb::Step, message: impl Into<String>) -> Step {
        let up = self.members().filter(|member| member.up && !member.is_marked());
        let effect = fdb::Effect {
            namespace: self.place.key.namespace.clone(),
            name: self.place.key.name.clone(),
            uid: self.source.cluster().map(|_| self.source.object.meta.uid.clone()),
            connection: Connection {
                fdbcli: self.source.policy.fdbcli.clone(),
                pods: up.take(PODS_OFFERED).map(|member| member.group.pod.clone()).collect(),
                identity: self.source.status().and_then(|status| status.identity.clone()),
            },
            step,
        };
        let clusters: BTreeSet<_> =
            self.fdb.linked(self.place).into_iter().map(|place| place.cluster.clone()).collect();
        Step {
            paused: self.paused(),
            clusters: clusters.into_iter().collect(),
            feeds: [Kind::Pod, Kind::PersistentVolumeClaim, Kind::PersistentVolume].map(Feed::of).into(),
            ..Step::new(Effect::Fdb(effect), message)
        }
    }

    /// A person who pauses the database as a target means its groups too.
    pub fn paused(&self) -> Option<String> {
        let pause = self.view.ledger.people.pause_on(
            &site_subject(self.place),
            &self.place.cluster,
            None,
            self.view.now,
        );
        self.source
            .paused(self.view.world.objects(&self.place.cluster))
            .or_else(|| pause.map(|it| format!("Paused by {}: {}", it.by.actor, it.by.reason)))
    }

    /// The database's one fault domain, which any number of repairs within it may share.
    pub fn slot(&self, domain: &Name) -> Slot {
        let members: usize = self.sites().iter().map(|site| site.memory.members.len()).sum();
        Slot { scope: self.fdb.scope(self.place), limit: count(members + 1), domain: Some(domain.clone()) }
    }

    pub fn subject(&self) -> Subject {
        site_subject(self.place)
    }

    /// Whether the subject's open repair has taken a disruptive step of this name.
    pub fn has_taken(&self, action: Action) -> bool {
        self.view.repair().is_some_and(|repair| repair.steps.iter().any(|step| step.action() == action))
    }
}

/// The first few, for a message.
pub(super) fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 6;
    let items: BTreeSet<_> = items.into_iter().map(|item| item.to_string()).collect();
    let shown = items.iter().take(SHOWN).cloned().collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
