//! The modes and limits in force in a cluster.

use salve_proto::wire::{Amount, Body, FleetPolicy, Kind, Limits, Mode, Playbook, Rate, Rounding};
use salve_proto::{Name, Span, Timestamp};

use super::{Seen, World};
use crate::model::{REPAIRING, count, lists};

fn fleet_policy(object: &Seen) -> Option<&FleetPolicy> {
    if let Body::Fleet(policy) = &object.body { Some(policy) } else { None }
}

impl World {
    /// The least of the flag, every FleetPolicy's first matching rule, and what the target's policy asks for.
    pub fn mode_for(&self, cluster: &Name, playbook: Playbook, asked: Option<Mode>) -> Mode {
        let rules = self.policies(cluster, Kind::FleetPolicy).filter_map(fleet_policy).filter_map(|policy| {
            policy
                .modes
                .iter()
                .find(|rule| lists(&rule.clusters, cluster) && lists(&rule.playbooks, &playbook))
        });
        rules.map(|rule| rule.mode).chain(asked).fold(self.mode, Mode::min)
    }

    /// Since when a cluster in which Salve may act has had no executor.
    pub fn lacks_executor_since(&self, cluster: &Name) -> Option<Timestamp> {
        let may_act =
            || REPAIRING.iter().any(|playbook| self.mode_for(cluster, *playbook, None) != Mode::Observe);
        self.view_of(cluster)?.executor_silent_since.filter(|_| may_act())
    }

    fn limit<T>(&self, cluster: &str, read: impl Fn(&Limits) -> Option<T>) -> Option<T> {
        self.policies(cluster, Kind::FleetPolicy)
            .filter_map(fleet_policy)
            .find_map(|policy| read(&policy.limits))
    }

    /// No cluster can loosen what protects the others.
    fn fleet_limit<T>(&self, read: impl Fn(&Limits) -> Option<T>) -> Option<T> {
        self.files.all(Kind::FleetPolicy).filter_map(fleet_policy).find_map(|policy| read(&policy.limits))
    }

    pub fn cluster_rate(&self, cluster: &str) -> Rate {
        self.limit(cluster, |limits| limits.cluster_rate)
            .unwrap_or(Rate { burst: 3, every: Span::seconds(10) })
    }

    pub fn restorative_rate(&self, cluster: &str) -> Rate {
        let default = Rate { burst: 50, every: Span::from_millis(200) };
        self.limit(cluster, |limits| limits.restorative_rate).unwrap_or(default)
    }

    pub fn fleet_rate(&self) -> Rate {
        self.fleet_limit(|limits| limits.fleet_rate).unwrap_or(Rate { burst: 20, every: Span::seconds(1) })
    }

    /// How many repairs a pool of `total` may have open. A percentage always allows one.
    pub fn in_flight_limit(&self, cluster: &str, own: Option<Amount>, total: u32) -> u32 {
        let limit = own.or_else(|| self.limit(cluster, |limits| limits.in_flight));
        match limit.unwrap_or(Amount::Percent(10, Rounding::Down)) {
            Amount::Count(count) => count,
            percent => percent.of(total).max(1),
        }
    }

    pub fn cool_down(&self, cluster: &str) -> Span {
        self.limit(cluster, |limits| limits.cool_down).unwrap_or(Span::seconds(60))
    }

    pub fn back_off(&self, cluster: &str) -> Span {
        self.limit(cluster, |limits| limits.back_off).unwrap_or(Span::seconds(30))
    }

    pub fn attempts(&self, cluster: &str) -> u32 {
        self.limit(cluster, |limits| limits.attempts).unwrap_or(3)
    }

    /// How many of a zone's `nodes` may be not Ready before that is an outage. The defaults are those at which
    /// Kubernetes slows its own evictions.
    pub fn zone_not_ready_limit(&self, cluster: &str, nodes: u32) -> u32 {
        let fewest = self.limit(cluster, |limits| limits.zone_outage_nodes).unwrap_or(3);
        let percent = self.limit(cluster, |limits| limits.zone_outage_percent).unwrap_or(55);
        Amount::Percent(percent, Rounding::Down).of(nodes).max(fewest.saturating_sub(1))
    }

    /// In how many clusters one fault must appear to stop its repairs.
    pub fn fleet_fault_clusters(&self) -> u32 {
        match self
            .fleet_limit(|limits| limits.fleet_fault_clusters)
            .unwrap_or(Amount::Percent(30, Rounding::Up))
        {
            Amount::Count(clusters) => clusters.max(2),
            percent => percent.of(count(self.clusters.len())).max(3),
        }
    }

    pub fn fleet_fault_window(&self) -> Span {
        self.fleet_limit(|limits| limits.fleet_fault_window).unwrap_or(Span::minutes(10))
    }
}
