//! One cluster as the journal shows it.

use std::collections::{BTreeMap, BTreeSet};

use salve_proto::wire::machines::{Condition, Cordon, Gate, Remedy, Status};
use salve_proto::wire::{Amount, Body, BudgetLimit, Event, Key, Kind, Object, Playbook, Population};
use salve_proto::{Name, Timestamp, Uid};

use super::wire_tap::WireTap;
use crate::fdb::ZONE_LABEL;
use crate::fleet::host::POOL_LABEL;
use crate::fleet::platform::NO_MACHINE_LABEL;
use crate::fleet::policies::{FAULT_TIMEOUT, STARTUP_TIMEOUT};
use crate::fleet::store::Objects;

#[derive(Default)]
pub struct Mirror {
    pub tap: WireTap,
    pub objects: Objects,
    pub is_fresh: bool,
    listing: Option<Objects>,
    listed_kind: Option<Kind>,
    lost: BTreeSet<Kind>,
    /// The zones that were down at the last entry, and until when each was last known to be.
    pub outages: BTreeSet<Name>,
    pub outage_until: BTreeMap<Name, Timestamp>,
    has_changed: bool,
    pub hosts: BTreeMap<Name, SeenHost>,
    pub pools: BTreeMap<Name, Pool>,
    /// When the token bucket will be full again.
    pub tokens_full_at: Timestamp,
}

pub struct SeenHost {
    pub uid: Uid,
    pub pool: Name,
    pub is_deleting: bool,
    pub created: Timestamp,
    pub boot: Option<u32>,
    /// Its Node's deadlock condition is Unknown.
    pub is_unmonitored: bool,
    /// `None` without a Node.
    pub cordon: Option<Cordon>,
    pub is_ready: bool,
    /// The earliest that a repair may start, and when one must have been considered. `None` while healthy.
    pub due: Option<(Timestamp, Timestamp)>,
}

#[derive(Default)]
pub struct Pool {
    /// `None` while no policy covers it.
    pub rules: Option<PoolRules>,
    pub is_short_circuited: bool,
    pub short_circuited_until: Option<Timestamp>,
    /// Repairs of machines that never joined, since anything gave hope, and when the last began.
    pub hopeless_repairs: (u32, Timestamp),
}

#[derive(Clone, Copy)]
pub struct PoolRules {
    pub max_unhealthy_percent: u32,
    pub in_flight: u32,
    pub drains: bool,
}

impl SeenHost {
    pub fn is_available(&self) -> bool {
        self.is_ready && self.cordon == Some(Cordon::None)
    }
}

impl Mirror {
    pub fn is_whole(&self) -> bool {
        self.is_fresh && self.listing.is_none() && self.lost.is_empty()
    }

    /// Only the repairs of machines depend on Machines.
    pub fn is_whole_for(&self, playbook: Playbook) -> bool {
        let matters = |kind: &Kind| *kind != Kind::OpenShiftMachine || playbook == Playbook::Machines;
        self.is_fresh
            && !self.lost.iter().any(matters)
            && (self.listing.is_none() || !matters(&self.listed_kind.unwrap_or(Kind::Node)))
    }

    /// The zones in which at least 3, and over 55%, of the Nodes are not Ready. Every layout has several.
    pub fn zones_down(&self) -> BTreeSet<Name> {
        let mut zones = BTreeMap::<&str, (u32, u32)>::new();
        for object in self.all(Kind::Node) {
            if let (Body::Node(node), Some(zone)) = (&object.body, object.meta.label(ZONE_LABEL)) {
                let (nodes, down) = zones.entry(zone).or_default();
                *nodes += 1;
                *down += u32::from(node.conditions[0].status != Status::True);
            }
        }
        zones.retain(|_, (nodes, down)| *down >= 3 && *down * 100 > *nodes * 55);
        zones.into_keys().map(Name::from).collect()
    }

    pub fn zone_of(&self, node: &str) -> Option<&str> {
        self.objects.get(&Key::new(Kind::Node, "", node))?.meta.label(ZONE_LABEL)
    }

    pub fn apply(&mut self, event: &Event) {
        // A backlog may hold several changes to one Node, and each counts toward how long it has been bad.
        if self.listing.is_none() && matches!(event, Event::Upsert(object) if object.meta.kind == Kind::Node)
        {
            self.digest();
        }
        self.has_changed = true;
        match event {
            Event::Started => (self.is_fresh, self.listing, self.lost) = Default::default(),
            Event::Lost { feed, .. } => _ = self.lost.insert(feed.kind),
            Event::ListBegin(feed) => {
                (self.listing, self.listed_kind) = (Some(Objects::new()), Some(feed.kind))
            }
            Event::ListEnd(feed) => {
                let listed = self.listing.take().unwrap_or_default();
                self.objects
                    .retain(|key, _| !feed.covers(key.kind, &key.namespace) || listed.contains_key(key));
                self.objects.extend(listed.into_iter().filter(|(_, object)| is_valid(object)));
                self.lost.remove(&feed.kind);
            }
            Event::Upsert(object) if self.listing.is_some() || is_valid(object) => {
                self.listing.as_mut().unwrap_or(&mut self.objects).insert(object.meta.key(), object.clone());
            }
            Event::Upsert(_) | Event::Knows(_) | Event::Unvouched(_) => {}
            Event::Delete(key) => _ = self.objects.remove(key),
        }
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = &Object> {
        self.objects
            .range(Key::new(kind, "", "")..)
            .map(|(_, object)| &**object)
            .take_while(move |it| it.meta.kind == kind)
    }

    pub fn is_paused(&self, at: Timestamp) -> bool {
        let is_freezing = |object: &Object| matches!(&object.body, Body::Freeze(freeze) if freeze.end.is_none_or(|end| at < end));
        self.all(Kind::Brake).any(|brake| brake.meta.paused) || self.all(Kind::FreezeWindow).any(is_freezing)
    }

    pub fn budget(&self) -> Option<u32> {
        let budget = self.all(Kind::DisruptionBudget).find_map(|object| match &object.body {
            Body::Budget(budget) if budget.population == Population::Nodes => Some(budget),
            _ => None,
        })?;
        let BudgetLimit::MaxUnavailable(Amount::Count(limit)) = budget.limit else { return None };
        Some(limit)
    }

    pub fn has_succeeded_request(&self, node: &str) -> bool {
        self.all(Kind::Remediation).any(|it| {
            it.meta.name.rsplit('/').next() == Some(node)
                && matches!(it.body, Body::Remediation { succeeded: true, .. })
        })
    }

    pub fn members<'a>(&'a self, pool: &'a str) -> impl Iterator<Item = &'a SeenHost> {
        self.hosts.values().filter(move |host| host.pool == pool)
    }

    pub fn rules(&self, pool: &str) -> Option<PoolRules> {
        self.pools.get(pool)?.rules
    }

    /// Works `hosts` and `pools` out again.
    pub fn digest(&mut self) {
        if !std::mem::take(&mut self.has_changed) {
            return;
        }
        let hosts: BTreeMap<_, _> = self
            .all(Kind::OpenShiftMachine)
            .chain(self.all(Kind::CapiMachine))
            .chain(self.all(Kind::Node).filter(|node| node.meta.label(NO_MACHINE_LABEL).is_some()))
            .filter_map(|it| Some((it.meta.name.clone(), self.host(it)?)))
            .collect();
        let policies = [
            Kind::RemediationPolicy,
            Kind::OpenShiftHealthCheck,
            Kind::CapiHealthCheck,
            Kind::NodeHealthCheck,
        ]
        .into_iter()
        .flat_map(|kind| self.all(kind));
        let rules: BTreeMap<_, _> =
            policies.filter_map(|it| Some((it.meta.name.clone(), pool_rules(it)?))).collect();

        for (name, host) in &hosts {
            let (pool, before) = (self.pools.entry(host.pool.clone()).or_default(), self.hosts.get(name));
            if host.due.is_none() && before.is_none_or(|before| before.due.is_some()) {
                pool.hopeless_repairs.0 = 0;
            }
        }
        for (name, pool) in &mut self.pools {
            pool.rules = rules.get(name).copied();
        }
        self.hosts = hosts;
    }

    fn host(&self, Object { meta, body }: &Object) -> Option<SeenHost> {
        let node_name =
            if let Body::Machine(machine) = body { machine.node.as_ref() } else { Some(&meta.name) };
        let node =
            node_name.and_then(|name| match &self.objects.get(&Key::new(Kind::Node, "", name))?.body {
                Body::Node(node) => Some(node),
                _ => None,
            });
        let is_bad = |it: &&Condition| (it.kind == "Ready") != (it.status == Status::True);
        let due = match (node_name, node) {
            (None, _) => Some(meta.created + STARTUP_TIMEOUT),
            (Some(_), None) => Some(Timestamp::default()),
            (_, Some(node)) => node.conditions.iter().filter(is_bad).map(|it| it.since + FAULT_TIMEOUT).min(),
        };
        // A condition that moves between its bad statuses has been bad since the first.
        let earlier =
            self.hosts.get(&meta.name).filter(|before| before.uid == meta.uid).and_then(|before| before.due);
        Some(SeenHost {
            uid: meta.uid.clone(),
            pool: meta.label(POOL_LABEL)?.into(),
            is_deleting: meta.deleting.is_some(),
            created: meta.created,
            boot: node.map(|node| node.boot),
            is_unmonitored: node.is_some_and(|node| node.conditions[1].status == Status::Unknown),
            cordon: node.map(|node| node.cordon),
            is_ready: node.is_some_and(|node| node.conditions[0].status == Status::True),
            due: due.map(|due| (earlier.map_or(due, |(earliest, _)| earliest.min(due)), due)),
        })
    }
}

fn is_valid(object: &Object) -> bool {
    !matches!(object.body, Body::Invalid { .. })
}

fn pool_rules(object: &Object) -> Option<PoolRules> {
    let Body::MachinePolicy(policy) = &object.body else { return None };
    let Gate::MaxUnhealthy(Amount::Percent(max_unhealthy_percent, _)) = policy.gate else { return None };
    let Some(Amount::Count(in_flight)) = policy.in_flight else { return None };
    Some(PoolRules {
        max_unhealthy_percent,
        in_flight,
        drains: policy.workers.iter().any(|rung| rung.remedy == Remedy::Drain),
    })
}
