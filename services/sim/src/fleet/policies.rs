//! The policies of a simulated cluster.

use salve_proto::wire::hooks::{Hook, Redfish, Webhook};
use salve_proto::wire::machines::{
    self, Annotation, BARE_METAL_REMEDIATION, CapiCluster, Gate, Remedy, Rule, Rung, Status,
};
use salve_proto::wire::{
    Amount, Body, Budget, BudgetLimit, FleetPolicy, Freeze, Kind, Meta, Object, Population, Rounding,
    Selector, pods,
};
use salve_proto::{Span, Timestamp};

use super::host::{DEADLOCK, MACHINES, POOL_LABEL};
use super::platform::{CAPI_CLUSTER, Platform};
use super::remediation::Remediator;

pub const APPS: &str = "apps";
pub const FAULT_TIMEOUT: Span = Span::seconds(60);
pub const STARTUP_TIMEOUT: Span = Span::seconds(90);
pub const DRAIN_TIMEOUT: Span = Span::seconds(90);
const REBOOT_TIMEOUT: Span = Span::seconds(90);
const REMEDIATION_TIMEOUT: Span = Span::minutes(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ladder {
    Replace,
    Reboot,
    RebootThenReplace,
    /// Cordon, drain, reboot, replace.
    Full,
    /// One remediator, or two in turn.
    External(Option<Remediator>, Remediator),
    Fence {
        stays_off: bool,
        then_deletes: bool,
    },
    /// The user's own repair, which reboots the host.
    Run,
    /// Cordon, drain, delete the Node.
    DeleteNode,
    BareMetal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PolicyLimits {
    pub ladder: Ladder,
    pub max_unhealthy_percent: u32,
    pub in_flight: u32,
}

impl Ladder {
    fn rungs(self) -> Vec<Rung> {
        let rung = |remedy, timeout| Rung { remedy, timeout };
        let annotation =
            Annotation { on_machine: false, key: "example.com/reboot".into(), value: "now".into() };
        let (reboot, replace) =
            (rung(Remedy::Reboot(annotation), Some(REBOOT_TIMEOUT)), rung(Remedy::Replace, None));
        let timed = |remedy| rung(remedy, Some(REMEDIATION_TIMEOUT));
        let (cordon, drain) = (rung(Remedy::Cordon, None), rung(Remedy::Drain, Some(DRAIN_TIMEOUT)));
        match self {
            Self::Replace => vec![replace],
            Self::Reboot => vec![reboot],
            Self::RebootThenReplace => vec![reboot, replace],
            Self::Full => vec![cordon, drain, reboot, replace],
            Self::External(first, last) => {
                first.into_iter().chain([last]).map(|it| timed(Remedy::External(it.template()))).collect()
            }
            Self::Fence { stays_off, then_deletes } => {
                let fence = timed(Remedy::Fence(Hook::Redfish(Redfish { stays_off, ..Redfish::default() })));
                [fence].into_iter().chain(then_deletes.then(|| rung(Remedy::DeleteNode, None))).collect()
            }
            Self::Run => vec![timed(Remedy::Run(Hook::Webhook(Webhook::default())))],
            Self::DeleteNode => vec![cordon, drain, rung(Remedy::DeleteNode, None)],
            Self::BareMetal => {
                let key = BARE_METAL_REMEDIATION.into();
                vec![timed(Remedy::Reboot(Annotation { on_machine: true, key, value: "".into() }))]
            }
        }
    }
}

fn object(kind: Kind, namespace: &str, name: &str, body: Body) -> Object {
    Object { meta: Meta::new(kind, namespace, name), body }
}

pub fn remediation(platform: Platform, pool: &str, terms: PolicyLimits) -> Object {
    object(Kind::RemediationPolicy, "", pool, machine_policy(platform, pool, terms))
}

pub fn health_check(platform: Platform, pool: &str, terms: PolicyLimits) -> Object {
    let (kind, namespace) = match platform {
        Platform::OpenShift => (Kind::OpenShiftHealthCheck, MACHINES),
        Platform::ClusterApi(_) => (Kind::CapiHealthCheck, MACHINES),
        Platform::Nodes => (Kind::NodeHealthCheck, ""),
    };
    object(kind, namespace, pool, machine_policy(platform, pool, terms))
}

pub fn capi_cluster(ready: Timestamp) -> Object {
    let cluster = CapiCluster {
        own_nodes: true,
        infrastructure_ready: Some(ready),
        control_plane_initialized: Some(ready),
        ..CapiCluster::default()
    };
    object(Kind::CapiCluster, MACHINES, CAPI_CLUSTER, Body::CapiCluster(cluster))
}

fn machine_policy(platform: Platform, pool: &str, terms: PolicyLimits) -> Body {
    let faults = [("Ready", Status::False), ("Ready", Status::Unknown), (DEADLOCK, Status::True)];
    Body::MachinePolicy(Box::new(machines::Policy {
        generation: 1,
        clusters: Vec::new(),
        population: if platform == Platform::Nodes { Population::Nodes } else { Population::Machines },
        selector: Selector::equals([(POOL_LABEL, pool)].into_iter().chain(platform.label())),
        node_rules: faults
            .map(|(kind, status)| Rule {
                kind: kind.into(),
                status,
                timeout: FAULT_TIMEOUT,
                reasons: Vec::new(),
            })
            .into(),
        machine_rules: Vec::new(),
        startup_timeout: Some(STARTUP_TIMEOUT),
        gate: Gate::MaxUnhealthy(Amount::Percent(terms.max_unhealthy_percent, Rounding::Down)),
        paused: None,
        workers: terms.ladder.rungs(),
        control_plane: terms.ladder.rungs(),
        mode: None,
        in_flight: Some(Amount::Count(terms.in_flight)),
        cool_down: None,
        healthy_delay: Span::ZERO,
        ignores_new_machines: false,
        disabled: false,
        adopted: false,
        alerts: None,
    }))
}

/// Over all of the cluster's Nodes.
pub fn budget(max_unavailable: u32) -> Object {
    budget_over(Population::Nodes, "capacity", Selector::default(), max_unavailable)
}

pub fn pod_budget(max_unavailable: u32) -> Object {
    budget_over(Population::Pods, "web", Selector::equals([("app", "web")]), max_unavailable)
}

fn budget_over(population: Population, name: &str, selector: Selector, max_unavailable: u32) -> Object {
    let budget = Budget {
        generation: 1,
        clusters: Vec::new(),
        population,
        namespaces: Vec::new(),
        selector,
        limit: BudgetLimit::MaxUnavailable(Amount::Count(max_unavailable)),
    };
    object(Kind::DisruptionBudget, "", name, Body::Budget(Box::new(budget)))
}

pub fn workloads() -> Object {
    let max_unhealthy = Amount::Percent(50, Rounding::Down);
    let policy =
        pods::Policy { selector: Selector::default(), max_unhealthy, timeout: FAULT_TIMEOUT, mode: None };
    object(Kind::WorkloadPolicy, APPS, "apps", Body::Pods(Box::new(pods::Object::Policy(policy))))
}

pub fn freeze(until: Timestamp) -> Object {
    let freeze = Freeze { reason: "A release is under way.".into(), end: Some(until), ..Freeze::default() };
    object(Kind::FreezeWindow, "", "release", Body::Freeze(Box::new(freeze)))
}

pub fn brake(paused: bool) -> Object {
    Object { meta: Meta { paused, ..Meta::new(Kind::Brake, "salve", "salve") }, body: Body::Brake }
}

pub fn fleet(policy: FleetPolicy) -> Object {
    object(Kind::FleetPolicy, "", "fleet", Body::Fleet(Box::new(policy)))
}
