//! Reads the alerts that each RemediationPolicy names.

use std::collections::BTreeMap;
use std::time::Duration;

use salve_adapters::api::Api;
use salve_adapters::doctor::Note;
use salve_adapters::{Watched, alerts};
use salve_proto::Timestamp;
use salve_proto::wire::alerts::{Query, Reading};
use salve_proto::wire::{Body, Kind, Object};

use crate::poller::Poller;
use crate::seen::Seen;

const NODES_NAMED_MAX: usize = 5;

#[derive(Clone, PartialEq)]
pub(crate) struct Source {
    policy: String,
    query: Query,
    home: String,
}

#[derive(Default)]
pub(crate) struct Alerts {
    last: Option<Reading>,
}

impl Alerts {
    fn failure(&self, query: &Query, cause: String) -> Reading {
        let since = self.last.as_ref().and_then(|last| last.unreadable.as_ref()).map(|(_, since)| *since);
        if since.is_none() {
            tracing::warn!(
                source = query.url,
                "alerts cannot be read, so no Node is repaired for them: {cause}"
            );
        }
        Reading::unreadable(query.clone(), cause, since.unwrap_or_else(Timestamp::now))
    }

    /// A summary often holds a figure, and each new one would be a record in the journal.
    fn keep_summaries(&self, reading: &mut Reading) {
        let Some(last) = &self.last else { return };
        for (node, alerts) in &mut reading.nodes {
            for alert in alerts.iter_mut().filter(|alert| !alert.summary.is_empty()) {
                let same = last
                    .on(node)
                    .iter()
                    .find(|it| (&it.name, it.state, it.since) == (&alert.name, alert.state, alert.since));
                if let Some(earlier) = same.filter(|earlier| !earlier.summary.is_empty()) {
                    alert.summary.clone_from(&earlier.summary);
                }
            }
        }
    }
}

impl Poller for Alerts {
    type Source = Source;

    fn sources(seen: &Seen) -> BTreeMap<String, Source> {
        let source = |object| {
            let Object { meta, body: Body::MachinePolicy(policy) } =
                Watched::of(object)?.project(object).ok()?
            else {
                return None;
            };
            Some(Source { policy: meta.name.into(), query: *policy.alerts?, home: seen.home.clone() })
        };
        seen.of_kind(Kind::RemediationPolicy.as_str())
            .filter_map(source)
            .map(|it| (it.policy.clone(), it))
            .collect()
    }

    fn interval(_: &Source) -> Duration {
        Duration::from_secs(5)
    }

    async fn poll(&mut self, api: &Api, Source { policy, query, home }: &Source) -> Vec<Object> {
        let mut reading =
            alerts::read(api, home, query).await.unwrap_or_else(|cause| self.failure(query, cause));
        self.keep_summaries(&mut reading);
        vec![self.last.insert(reading).clone().for_policy(policy)]
    }

    fn unreadable(&self, Source { policy, query, .. }: &Source, cause: &str) -> Vec<Object> {
        vec![self.failure(query, cause.to_owned()).for_policy(policy)]
    }

    fn note(object: &Object) -> Option<Note> {
        let (reading, policy) = (Reading::of(object)?, format!("RemediationPolicy {}", object.meta.name));
        let named =
            Vec::from_iter(reading.nodes.keys().take(NODES_NAMED_MAX).map(|node| node.as_str())).join(", ");
        Some(match (&reading.unreadable, reading.unplaced.first(), reading.nodes.len()) {
            (Some((cause, _)), ..) => {
                Note::error("alerts", policy, format!("its alerts cannot be read: {cause}"))
            }
            (_, Some(alert), _) => Note::warning(
                "alerts",
                policy,
                format!("{alert} is active without the label that nodeLabel names"),
            ),
            (.., 0) => Note::ok("alerts", policy, "none of its alerts is active"),
            (.., nodes) => Note::ok(
                "alerts",
                policy,
                format!(
                    "its alerts are active for these names ({nodes} in all), each of which counts only if a Node has it: {named}"
                ),
            ),
        })
    }
}
