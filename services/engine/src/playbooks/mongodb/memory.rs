//! What the playbook keeps.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::mongodb::{Answer, DatabaseId, Origin, Reading, State, Status};
use salve_proto::{Name, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::catalog::SetId;

#[derive(Default, Serialize, Deserialize)]
pub struct Mongodb {
    pub(super) memories: BTreeMap<SetId, Memory>,
    /// By `replicaSetId`: each cluster's part of one set.
    pub(super) parts: BTreeMap<Name, BTreeSet<SetId>>,
    /// The names of each set's pods.
    #[serde(skip)]
    pub(super) pods: BTreeMap<SetId, BTreeSet<Name>>,
}

impl Mongodb {
    pub(super) fn sets_in<'a>(
        &'a self,
        cluster: &'a Name,
        namespace: &'a Name,
    ) -> impl Iterator<Item = &'a SetId> {
        [Origin::Percona, Origin::Policy].into_iter().flat_map(move |origin| {
            let database = DatabaseId { origin, namespace: namespace.clone(), name: Name::default() };
            let sets = self.pods.range(SetId { database, ..SetId::first_in(cluster) }..).map(|(id, _)| id);
            sets.take_while(move |id| {
                (&id.cluster, id.database.origin, &id.database.namespace) == (cluster, origin, namespace)
            })
        })
    }

    pub(super) fn sets_with_pods<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = &'a SetId> {
        self.pods
            .range(SetId::first_in(cluster)..)
            .map(|(id, _)| id)
            .take_while(move |id| id.cluster == *cluster)
    }
}

/// What earlier readings of a set showed, and the latest may not.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Memory {
    pub id: Option<Name>,
    /// Each pod's name in the configuration, kept while the pod is missing.
    pub hosts: BTreeMap<Name, Name>,
    /// Whether each pod had a configuration when it last answered. A restarting pod does not answer.
    pub configured: BTreeMap<Name, bool>,
    /// The hosts that failed member authentication. Replies leave that out while such a member is stopped.
    pub refused: BTreeSet<Name>,
    /// Since when each pod has been down, or outside the configuration.
    pub absent: BTreeMap<Name, (Uid, Timestamp)>,
    pub was_readable: bool,
    pub unreadable_since: Option<Timestamp>,
    /// Since when each of `hosts` has been missing from the readings.
    pub without_pod: BTreeMap<Name, Timestamp>,
    pub asked_to_step_down: BTreeMap<Name, Timestamp>,
}

impl Memory {
    pub fn absorb(&mut self, reading: &Reading, now: Timestamp) {
        // Pods that are being created again are missing from a reading, so none is forgotten for that alone.
        if reading.status.is_ok() {
            self.configured.clear();
        }
        for probe in reading.probes.iter().filter(|probe| probe.answer != Answer::Silent) {
            self.configured.insert(probe.pod.clone(), probe.answer != Answer::Unconfigured);
        }
        match &reading.status {
            Ok(status) => self.absorb_status(reading, status, now),
            Err(_) => self.unreadable_since = self.unreadable_since.or(Some(now)),
        }
        let unprobed = self.hosts.keys().filter(|pod| reading.probes.iter().all(|probe| probe.pod != **pod));
        self.without_pod =
            unprobed.map(|pod| (pod.clone(), self.without_pod.get(pod).copied().unwrap_or(now))).collect();
        self.asked_to_step_down.retain(|pod, _| self.hosts.contains_key(pod));
    }

    fn absorb_status(&mut self, reading: &Reading, status: &Status, now: Timestamp) {
        (self.was_readable, self.unreadable_since) = (true, None);
        self.id.clone_from(&status.id);

        let members = || status.members.iter();
        self.hosts.retain(|_, host| members().any(|member| member.host == *host && member.pod.is_none()));
        self.hosts.extend(members().filter_map(|member| Some((member.pod.clone()?, member.host.clone()))));

        self.refused
            .retain(|host| members().any(|member| member.host == *host && member.state == State::Down));
        self.refused.extend(members().filter(|member| member.auth_failed).map(|member| member.host.clone()));

        let earlier = std::mem::take(&mut self.absent);
        for probe in &reading.probes {
            let member = members().find(|member| self.hosts.get(&probe.pod) == Some(&member.host));
            let is_outside = matches!(probe.answer, Answer::Unconfigured | Answer::Removed);
            if member.map_or(is_outside, |member| member.state == State::Down) {
                let since = earlier
                    .get(&probe.pod)
                    .filter(|(uid, _)| *uid == probe.uid)
                    .map_or(now, |(_, since)| *since);
                self.absent.insert(probe.pod.clone(), (probe.uid.clone(), since));
            }
        }
    }

    pub fn pod_of(&self, host: &Name) -> Option<&Name> {
        self.hosts.iter().find(|(_, known)| *known == host).map(|(pod, _)| pod)
    }
}
