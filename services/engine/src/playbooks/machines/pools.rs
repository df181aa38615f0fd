//! Each pool's counts, its short circuit and its status.

use salve_proto::Name;
use salve_proto::wire::machines::{Change as HostChange, Status};
use salve_proto::wire::{Body, Feed, Kind, Meta, Place, PoolReport, Population, Report, UnhealthyNode};

use super::alerts;
use super::host::{Host, is_marked};
use super::memory::Machines;
use super::policy::{KINDS, Pool, pools};
use super::repairs::{find, host_effect};
use super::requests::addressee;
use crate::contract::View;
use crate::model::{Circuit, Lookup, count};
use crate::state::ledger::CircuitState;
use crate::state::schedule::Schedule;
use crate::state::world::hosts::MACHINE_KINDS;
use crate::state::world::{Change, Cluster, Move, Seen, World};

/// Cluster API's schema allows no more.
const TARGETS_MAX: usize = 10_000;

/// The Machines and the Node that a remediation request may be for.
pub fn addressed_by<'a>(request: &Meta, cluster: &'a Cluster) -> Vec<&'a Seen> {
    let Some((namespace, name)) = addressee(request) else { return Vec::new() };
    let mut found = cluster.machines_on(&Meta::new(Kind::Node, "", name)).to_vec();
    for machine in MACHINE_KINDS.into_iter().filter_map(|kind| cluster.objects.get(kind, namespace, name)) {
        if !found.iter().any(|known| known.meta == machine.meta) {
            found.push(machine);
        }
    }
    found.extend(cluster.objects.get(Kind::Node, "", name));
    found
}

/// Shows each Machine and Node whose health, or whose subject, a change can alter, as it is in `cluster` now.
fn each_touched<'a>(
    direction: Move,
    change: &Change<'a>,
    cluster: &'a Cluster,
    mut visit: impl FnMut(Host<'a>),
) {
    let (meta, own) = (change.meta, direction.version(change));
    let host = |primary, node| Host { cluster_name: change.cluster, cluster, primary, node };
    match meta.kind {
        Kind::Node => {
            for member in cluster.machines_on(meta).into_iter().chain(own) {
                visit(host(member, own));
            }
        }
        Kind::OpenShiftMachine | Kind::CapiMachine => {
            let [old, new] = [change.old, change.new].map(|machine| cluster.node_of(machine?));
            if let Some(own) = own {
                visit(host(own, if direction == Move::Out { old } else { new }));
            }
            let other = new.filter(|new| old.is_none_or(|old| !std::ptr::eq(old, *new)));
            for node in old.into_iter().chain(other) {
                visit(host(node, Some(node)));
            }
        }
        Kind::Remediation => {
            for member in addressed_by(meta, cluster) {
                visit(Host::of(change.cluster, cluster, member));
            }
        }
        Kind::NodeAlerts => {
            for node in alerts::nodes_in(change)
                .into_iter()
                .filter_map(|name| cluster.objects.get(Kind::Node, "", name))
            {
                for member in cluster.machines_on(&node.meta).into_iter().chain([node]) {
                    visit(host(member, Some(node)));
                }
            }
        }
        _ => {
            for machine in cluster.machines_joined_by(meta) {
                visit(Host::of(change.cluster, cluster, machine));
            }
        }
    }
}

impl Machines {
    pub(super) fn count(&mut self, direction: Move, change: &Change, world: &World, wake: &mut Schedule) {
        let Some(cluster) = world.clusters.get(change.cluster) else { return };
        let policies = world.policies_among(change.cluster, &KINDS);
        each_touched(direction, change, cluster, |member| {
            for pool in policies.iter().filter_map(|policy| Pool::new(change.cluster, policy)) {
                if pool.selects(member.primary) {
                    self.count_in(pool, direction, member, wake);
                }
            }
            if member.is_marked() {
                wake.subject(member.joined().subject());
            }
        });
    }

    fn count_in(&mut self, pool: Pool, direction: Move, member: Host, wake: &mut Schedule) {
        let (id, is_healthy) = (pool.id(), pool.is_healthy(member));
        // An incident stays open while a condition is unknown, and must hear when that ends.
        let was_in_doubt = || pool.has_unknown_condition(member) || pool.alert_doubt(member).is_some();
        if !is_healthy || direction == Move::Out && was_in_doubt() {
            wake.subject(member.joined().subject());
        }
        if pool.kind() == Kind::CapiHealthCheck
            && member.machine().is_some_and(|machine| machine.health_check != Some(Status::True))
        {
            wake.report(member.subject());
        }
        if pool.counts(member) {
            let down = (!is_healthy).then(|| Place::of(pool.cluster, &member.primary.meta));
            self.tallies.get_or_default(&id).count(direction, down);
        }
        wake.subjects(pool.spec.alerts.as_ref().map(|_| pool.alert_source()));
        wake.pool(id);
    }

    fn members<'a>(pool: Pool<'a>, cluster: &'a Cluster) -> impl Iterator<Item = Host<'a>> {
        let candidates = pool.member_kinds().iter().flat_map(|kind| cluster.objects.all(*kind));
        candidates
            .filter(move |member| pool.selects(member))
            .map(move |member| Host::of(pool.cluster, cluster, member))
    }

    /// A policy has changed: its members are taken out under the old one, and put in under the new.
    pub(super) fn count_pool(
        &mut self,
        direction: Move,
        change: &Change,
        world: &World,
        wake: &mut Schedule,
    ) {
        let pool = direction
            .version(change)
            .filter(|_| world.stand_in(change.meta).is_none())
            .and_then(|policy| Pool::new(change.cluster, policy));
        let Some((pool, cluster)) = pool.zip(world.clusters.get(change.cluster)) else { return };
        for member in Self::members(pool, cluster) {
            self.count_in(pool, direction, member, wake);
        }
        if direction == Move::Out {
            self.tallies.remove(&pool.id());
        }
        wake.pool(pool.id());
        wake.waiters(&pool.id());
    }

    pub(super) fn count_all_again(&mut self, world: &World) {
        self.tallies = Lookup::default();
        for (name, cluster) in &world.clusters {
            for pool in pools(world, name) {
                let members = Self::members(pool, cluster).filter(|member| pool.counts(*member));
                let tally = self.tallies.get_or_default(&pool.id());
                for member in members {
                    tally.count(
                        Move::In,
                        (!pool.is_healthy(member)).then(|| Place::of(name, &member.primary.meta)),
                    );
                }
            }
        }
    }

    pub(super) fn note_notable(&mut self, change: &Change) {
        let is_notable = |object: &Seen| match &object.body {
            Body::Node(node) => is_marked(node),
            Body::Machine(machine) => {
                let lacks_verdict =
                    object.meta.kind == Kind::CapiMachine && machine.health_check != Some(Status::True);
                lacks_verdict || machine.skipped || machine.node.is_none()
            }
            _ => false,
        };
        match [change.old, change.new].map(|version| version.is_some_and(is_notable)) {
            [false, true] => _ = self.notable.get_or_default(change.cluster).insert(change.meta.key()),
            [true, false] => _ = self.notable.get_or_default(change.cluster).remove(&change.meta.key()),
            _ => {}
        }
    }

    pub(super) fn wake_pools(&self, name: &Name, world: &World, wake: &mut Schedule) {
        let Some(cluster) = world.clusters.get(name) else { return };
        let notable = self.notable.get(name).into_iter().flatten().filter_map(|key| cluster.objects.at(key));
        let notable = Vec::from_iter(notable.map(|object| Host::of(name, cluster, object)));
        for pool in pools(world, name) {
            wake.subjects(pool.spec.alerts.as_ref().map(|_| pool.alert_source()));
            if pool.spec.ignores_new_machines {
                let uncounted = notable.iter().filter(|it| pool.selects(it.primary) && !pool.counts(**it));
                wake.subjects(uncounted.map(Host::subject));
            }
            let down = self.tallies.get(&pool.id()).into_iter().flat_map(|tally| &tally.down);
            for member in down.filter_map(|place| world.at(place)) {
                wake.subject(Host::of(name, cluster, member).joined().subject());
            }
            wake.pool(pool.id());
        }
        let judges = pools(world, name).any(|pool| pool.kind() == Kind::CapiHealthCheck);
        for host in notable {
            let Some(machine) = host.machine() else {
                wake.subject(host.joined().subject());
                continue;
            };
            let is_capi = host.primary.meta.kind == Kind::CapiMachine;
            if is_capi && judges && machine.health_check != Some(Status::True) {
                wake.report(host.subject());
            }
            if is_capi && machine.skipped {
                wake.subject(host.subject());
            }
        }
    }

    /// Unhealthy and total, with each Machine that is being replaced and its successor as one unhealthy member.
    pub(super) fn counts(&self, pool: Pool, world: &World) -> (u32, u32) {
        let id = pool.id();
        let tally = self.tallies.get(&id);
        let (mut unhealthy, mut total) = tally.map_or((0, 0), |tally| (count(tally.down.len()), tally.total));
        let Some(cluster) = world.clusters.get(pool.cluster) else { return (unhealthy, total) };
        let repairs = self.repairs.in_cluster(pool.cluster).map(|(_, job)| job);
        for job in repairs.filter(|job| job.awaits_replacement(&cluster.objects) && job.pools.contains(&id)) {
            let old = if pool.spec.population == Population::Nodes {
                job.node.as_ref()
            } else {
                Some(&job.primary)
            };
            let hosts = [old, job.successor.as_ref()]
                .into_iter()
                .flatten()
                .filter_map(|life| find(&cluster.objects, life));
            let members = hosts
                .filter_map(|object| pool.member(Host::of(pool.cluster, cluster, object)))
                .filter(|member| pool.counts(*member));
            let mut counted: Vec<Place> =
                members.map(|member| Place::of(pool.cluster, &member.primary.meta)).collect();
            counted.dedup();
            let down =
                counted.iter().filter(|place| tally.is_some_and(|tally| tally.down.contains(place))).count();
            unhealthy = (unhealthy + 1).saturating_sub(count(down));
            total = (total + 1).saturating_sub(count(counted.len()));
        }
        (unhealthy, total)
    }

    pub(super) fn circuit_of(&self, pool: Pool, world: &World) -> Option<Circuit> {
        let (cluster, namespace) = (world.clusters.get(pool.cluster)?, &pool.object.meta.namespace);
        let workload = pool.capi_cluster().filter(|_| !namespace.is_empty());
        let nodes = workload.map(|name| Feed::within(Kind::Node, &cluster.node_scope(namespace, name)));
        nodes
            .is_none_or(|nodes| cluster.view.is_listed(&nodes) || cluster.is_unborn(&nodes))
            .then(|| self.count_circuit(pool, world))
    }

    pub(super) fn count_circuit(&self, pool: Pool, world: &World) -> Circuit {
        let (unhealthy, total) = self.counts(pool, world);
        let (open, limit, setting) = pool.judge(unhealthy, total);
        let members = if pool.spec.population == Population::Nodes { "nodes" } else { "machines" };
        let name = &pool.object.meta.name;
        Circuit {
            open,
            unhealthy,
            total,
            limit,
            message: format!(
                "{unhealthy} of {total} {members} in {name} are unhealthy and {setting} allows {limit}."
            ),
            cool_down: pool.spec.cool_down,
            mode: pool.spec.mode,
            policy: (!world.is_from_file(pool.object)).then(|| pool.object.meta.reference()),
        }
    }

    pub(super) fn pool_report(&self, pool: Pool, view: &View) -> Option<Report> {
        let (circuit, cluster) = (self.circuit_of(pool, view.world)?, view.world.clusters.get(pool.cluster)?);
        let targets = (pool.kind() == Kind::CapiHealthCheck)
            .then(|| Self::members(pool, cluster).filter(|member| pool.counts(*member)));
        Some(Report::Pool(PoolReport {
            policy: circuit.policy?,
            generation: pool.spec.generation,
            expected: circuit.total,
            healthy: circuit.total.saturating_sub(circuit.unhealthy),
            remediations_allowed: if circuit.open {
                circuit.limit.saturating_sub(circuit.unhealthy)
            } else {
                0
            },
            open: circuit.open,
            cooling_down: matches!(view.ledger.circuits.get(&pool.id()), Some(CircuitState::Cooling { .. })),
            paused: pool.is_paused(view.world),
            message: if circuit.open { String::new() } else { circuit.message },
            targets: targets
                .into_iter()
                .flatten()
                .take(TARGETS_MAX)
                .map(|member| member.primary.meta.name.clone())
                .collect(),
            unhealthy_nodes: if pool.kind() == Kind::NodeHealthCheck {
                self.unhealthy_nodes(pool, cluster, view)
            } else {
                Vec::new()
            },
        }))
    }

    fn unhealthy_nodes(&self, pool: Pool, cluster: &Cluster, view: &View) -> Vec<UnhealthyNode> {
        let down = self.tallies.get(&pool.id()).into_iter().flat_map(|tally| &tally.down);
        let nodes = down.filter_map(|place| view.world.at(place)).filter_map(|node| {
            let host = Host::of(pool.cluster, cluster, node).joined();
            let subject = host.subject();
            view.ledger.incidents.get(&subject)?;
            let steps = view.ledger.repairs.get(&subject).into_iter().flat_map(|repair| &repair.steps);
            let sent = |template| {
                let is_request = |change: &HostChange| matches!(change, HostChange::Remediate { template: sent, .. } if sent == template);
                let step = steps.clone().find(|step| host_effect(&step.command).is_some_and(|effect| is_request(&effect.change)));
                step.map(|step| step.began).or_else(|| Some(host.request_from(template)?.meta.created))
            };
            let templates = self.repairs.marks_on(&subject, host).templates;
            let remediations = templates.iter().filter_map(|template| Some((template.clone(), sent(template)?))).collect();
            Some(UnhealthyNode { name: node.meta.name.clone(), remediations })
        });
        nodes.collect()
    }

    /// Cluster API shows a health check's verdict on each Machine, even while the circuit is closed.
    pub(super) fn health_report<'a>(&self, host: Host<'a>, view: &View<'a>) -> Option<(Report, Pool<'a>)> {
        let machine = host
            .machine()
            .filter(|_| MACHINE_KINDS.contains(&host.primary.meta.kind) && !host.is_deleting())?;
        let judges = |pool: &Pool| {
            pool.kind() == Kind::CapiHealthCheck
                && pool.selects(host.primary)
                && pool.pause_on(host).is_none()
        };
        let pools: Vec<Pool> = pools(view.world, host.cluster_name).filter(judges).collect();
        let fault = pools.iter().find_map(|pool| {
            Some(pool.fault(host, &self.flips).filter(|fault| fault.due <= view.now)?.still(pool))
        });
        let is_news = match fault {
            // Beside a request that still stands, False would have the owner delete it past every guard.
            Some(_) => machine.health_check != Some(Status::False) && !machine.handed_over,
            None => {
                machine.health_check != Some(Status::True) && pools.iter().all(|pool| pool.is_healthy(host))
            }
        };
        let pool = pools.first().filter(|_| {
            is_news && host.needed_node_feed().is_none_or(|feed| host.cluster.view.is_listed(&feed))
        })?;
        Some((Report::MachineHealth { machine: host.primary.meta.reference(), fault }, *pool))
    }
}
