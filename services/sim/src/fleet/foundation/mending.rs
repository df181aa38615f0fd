//! What people do for the database once the faults have ended.

use std::collections::BTreeSet;

use salve_adapters::json::Json;
use salve_proto::Timestamp;
use salve_proto::wire::fdb::CLASS_LABEL;
use serde_json::Value;

use super::{COORDINATORS, Foundation, REPLICAS};
use crate::fdb::{Kind, Objects, Site};

impl Foundation {
    pub fn mend(&mut self, now: Timestamp) {
        self.site.broken.clear();
        if self.knob > 0 {
            self.database.configured = vec![format!("knob_a={}", self.knob)];
        }
        self.wake(now);
        let is_unpullable = |pod: &&Value| pod["spec"]["containers"][1].text("image").contains("missing");
        let stuck: Vec<_> = self
            .api
            .all(Kind::Pod)
            .filter(is_unpullable)
            .map(|pod| pod.text("metadata.name").to_owned())
            .collect();
        if self.revision > 1 {
            self.roll_out(false, now);
        }
        for pod in &stuck {
            self.api.delete(Kind::Pod, pod);
        }
    }

    /// What people do about escalations that mending the faults does not end.
    pub fn tidy_up(&mut self, now: Timestamp) {
        self.wake(now);
        self.spread_out();
        for group in self.drifted() {
            self.database.restart(&group);
        }
        let is_claimed = |volume: &Value| {
            self.api.all(Kind::Claim).any(|claim| claim.at("metadata.uid") == volume.at("spec.claimRef.uid"))
        };
        let is_spent = |volume: &&Value| {
            !is_claimed(volume) && self.database.ranges_on(volume.text("metadata.name")) == 0
        };
        for volume in self.api.all(Kind::Volume).filter(is_spent).cloned().collect::<Vec<_>>() {
            self.api.remove(Kind::Volume, &volume);
        }
    }

    /// Replacements that were made in an outage may share too few hosts for the coordinators or the replicas.
    fn spread_out(&mut self) {
        let needs = [(None, COORDINATORS), (Some("storage"), REPLICAS), (Some("log"), REPLICAS)];
        if let Some(pod) = needs.into_iter().find_map(|(class, hosts)| self.crowding_pod(class, hosts)) {
            self.api.delete(Kind::Pod, &pod);
        }
    }

    /// A pod that shares its host, if the groups that stay and have volumes are on too few hosts.
    fn crowding_pod(&self, class: Option<&str>, hosts_needed: usize) -> Option<String> {
        let groups = self.api.all(Kind::FoundationDbCluster).flat_map(|it| it.items("status.processGroups"));
        let leaving: Vec<_> = groups
            .filter(|it| !it["removalTimestamp"].is_null())
            .map(|it| it.text("processGroupID"))
            .collect();
        let counts = |pod: &&Value| {
            class.is_none_or(|class| pod.label(CLASS_LABEL) == Some(class))
                && !leaving.contains(&Site::group_of(pod))
                && !pod.items("spec.volumes").is_empty()
        };
        let mut hosts = BTreeSet::new();
        let pods = self.api.all(Kind::Pod).filter(counts);
        let pod = pods.filter(|pod| !hosts.insert(pod.text("spec.nodeName"))).last()?;
        (hosts.len() < hosts_needed).then(|| pod.text("metadata.name").to_owned())
    }
}
