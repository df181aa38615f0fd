//! Alerts as faults: what a pool's source says of a host, and what follows when it says nothing.

use std::collections::BTreeSet;

use salve_proto::wire::alerts::{Alert, Reading, Rule, State};
use salve_proto::wire::{Kind, Playbook, Subject};
use salve_proto::{Guard, Name, Span, Timestamp};

use super::host::Host;
use super::policy::Pool;
use crate::contract::View;
use crate::model::{ALERT_SOURCE, Assessment, Finding, Hold, Next};
use crate::state::world::{Change, Cluster};

pub const FINDING: &str = "node-alert";
/// Long enough for a Prometheus to restart.
const UNREADABLE_PAGE_AFTER: Span = Span::minutes(5);

/// Why the silence of a host's alert shows nothing.
pub enum Doubt {
    Unreadable(Hold),
    Pending,
    /// Whatever reports on it is down with it.
    NotReady(Timestamp),
}

/// The names of the Nodes that either version of a reading has alerts for.
pub fn nodes_in<'a>(change: &Change<'a>) -> BTreeSet<&'a Name> {
    let readings = change.old.into_iter().chain(change.new).filter_map(|version| Reading::of(version));
    readings.flat_map(|reading| reading.nodes.keys()).collect()
}

/// A workload cluster's Node may share its name with one of the watcher's own.
pub fn own_node<'a>(host: Host<'a>) -> Option<&'a Name> {
    host.node.filter(|node| node.meta.namespace.is_empty()).map(|node| &node.meta.name)
}

impl<'a> Pool<'a> {
    pub fn alert_source(&self) -> Subject {
        Subject::new(Playbook::Machines, self.cluster, ALERT_SOURCE, "", &self.object.meta.name)
    }

    /// With the position of its record. One that answers another version of the policy does not count.
    pub fn reading<'c>(&self, cluster: &'c Cluster) -> Option<(&'c Reading, u64)> {
        let query = self.spec.alerts.as_deref()?;
        let seen = cluster.objects.get(Kind::NodeAlerts, "", &self.object.meta.name)?;
        Reading::of(seen).filter(|reading| reading.query == *query).map(|reading| (reading, seen.seq))
    }

    fn alerts_on(&self, host: Host<'a>) -> &'a [Alert] {
        self.reading(host.cluster).zip(own_node(host)).map_or(&[], |((reading, _), node)| reading.on(node))
    }

    pub fn firing(&self, host: Host<'a>) -> impl Iterator<Item = (&'a Alert, &'a Rule)> + use<'a> {
        let rules = self.spec.alerts.as_ref().map_or(&[][..], |query| &query.rules);
        let firing = self.alerts_on(host).iter().filter(|alert| alert.state != State::Pending);
        firing.filter_map(move |alert| Some((alert, rules.iter().find(|rule| rule.name == alert.name)?)))
    }

    pub fn alert_doubt(&self, host: Host<'a>) -> Option<Doubt> {
        self.spec.alerts.as_ref()?;
        let ready = host.node_state()?.condition("Ready");
        if let Some(message) = self.why_unread(host.cluster) {
            let message = format!("{message} So nothing shows whether the Node's alert still fires.");
            Some(Doubt::Unreadable(Hold::new(Guard::StaleView, self.alert_source(), message)))
        } else if self.alerts_on(host).iter().any(|alert| alert.state == State::Pending) {
            Some(Doubt::Pending)
        } else {
            ready.filter(|_| !host.is_ready()).map(|ready| Doubt::NotReady(ready.since))
        }
    }

    fn why_unread(&self, cluster: &Cluster) -> Option<String> {
        let name = &self.object.meta.name;
        let Some((reading, _)) = self.reading(cluster) else {
            return Some(format!("The watcher in {} has not read the alerts of {name}.", self.cluster));
        };
        let (cause, _) = reading.unreadable.as_ref()?;
        Some(format!("The alerts of {name} cannot be read: {}.", cause.trim_end_matches('.')))
    }

    /// Pages once for a source that stays unread, however many hosts depend on it.
    pub fn assess_source(&self, cluster: &Cluster, view: &View) -> Assessment {
        let Some(message) = self.why_unread(cluster) else { return Next::Healthy.into() };
        let reading = self.reading(cluster);
        let (since, advice) = match reading.and_then(|(reading, _)| reading.unreadable.as_ref()) {
            Some((_, since)) => {
                (*since, "No Node is repaired for them. `salve doctor` asks their source now.")
            }
            None if view.world.is_from_file(self.object) => (
                view.ledger.files.changed,
                "Give that cluster's agent the same policy file, and this release.",
            ),
            None => return Next::Wait.into(),
        };
        if view.now < since + UNREADABLE_PAGE_AFTER {
            return Assessment { recheck: Some(since + UNREADABLE_PAGE_AFTER), ..Next::Wait.into() };
        }
        let finding = Finding {
            name: Name::new_static("alerts-unreadable"),
            since,
            evidence: Vec::from_iter(reading.map(|(_, seq)| seq)),
            message,
            policy: None,
        };
        Assessment {
            finding: Some(finding),
            mode: self.spec.mode,
            ..Next::escalate(advice, Vec::new()).into()
        }
    }
}
