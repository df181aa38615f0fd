//! Who keeps the database's pods and arguments: its operator, or StatefulSets and Salve's direct driver.

use salve_adapters::Watched;
use salve_proto::Timestamp;
use serde_json::{Value, json};

use super::api::merge;
use super::{Foundation, NAME, NAMESPACE, PROCESSES};
use crate::fdb::{Kind, Objects};
use crate::fleet::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    Operator,
    Direct,
}

impl Foundation {
    pub(super) fn install(&mut self, store: &mut Store) {
        let waits = json!({"failureDetectionTime": "2m", "statusLag": "30s", "waitBetweenRemovals": "30s"});
        self.edit_policy(waits, store);
        if self.driver == Driver::Direct {
            return self.edit_policy(
                json!({"direct": {"unattended": ["remove-group", "change-coordinators"]}}),
                store,
            );
        }
        let counts: serde_json::Map<_, _> =
            PROCESSES.into_iter().map(|(class, count)| (class.to_owned(), count.into())).collect();
        let spec = json!({
            "version": "7.3.69",
            "databaseConfiguration": {"redundancy_mode": "double"},
            "processCounts": counts,
            "automationOptions": {"killProcesses": false, "replacements": {"enabled": false}},
        });
        let metadata = json!({"namespace": NAMESPACE, "name": NAME});
        let cluster = json!({"apiVersion": "apps.foundationdb.org/v1beta2", "kind": "FoundationDBCluster", "metadata": metadata, "spec": spec});
        self.api.create(Kind::FoundationDbCluster, cluster);
    }

    pub(super) fn keep_pods(&mut self, now: Timestamp) {
        if self.driver == Driver::Operator {
            return self.operator.step(&self.site, &mut self.api, &mut self.database, now.millis());
        }
        for (class, replicas) in PROCESSES {
            self.site.run_stateful_set(&mut self.api, class, replicas);
        }
        if self.runs_every_process() {
            self.database.create();
        }
    }

    /// With the direct driver, a knob that is not `deployed` is in Salve's policy alone, and no bounce can bring it.
    pub fn change_knob(&mut self, deployed: bool, now: Timestamp, store: &mut Store) {
        self.knob += 1;
        self.bounces.knob_changed = now;
        let parameters = [format!("knob_a={}", self.knob)];
        if self.driver == Driver::Operator {
            let spec = json!({"minimumUptimeSecondsForBounce": 60, "processes": {"general": {"customParameters": parameters}}});
            self.api.edit(Kind::FoundationDbCluster, NAME, json!({"spec": spec}));
        } else {
            let direct = json!({"minimumUptimeForBounce": "1m", "customParameters": {"general": parameters}});
            self.edit_policy(json!({"direct": direct}), store);
            if deployed {
                self.database.configured = parameters.into();
            }
        }
        self.wake(now);
    }

    pub(super) fn edit_policy(&mut self, patch: Value, store: &mut Store) {
        merge(&mut self.policy, patch);
        let mut spec = json!({"foundationdb": self.policy});
        if self.driver == Driver::Direct {
            spec["selector"] = json!({"matchLabels": {salve_proto::wire::fdb::CLUSTER_LABEL: NAME}});
        }
        let policy = json!({
            "apiVersion": "salve.dev/v1alpha1", "kind": "DatabasePolicy",
            "metadata": {"namespace": NAMESPACE, "name": NAME}, "spec": spec,
        });
        if let Some(watched) = Watched::of(&policy) {
            store.put(watched.project_or_report(&policy));
        }
    }
}
