//! Machine `m1` runs on Node `n1`, and belongs to the MachineSet `set`.

mod families;
mod fleet;
mod guards;
mod ladders;
mod outlook;
mod people;

use salve_proto::wire::machines::{self, Condition, Gate, Owner, OwnerKind, Remedy, Rule, Rung, Status};
use salve_proto::wire::*;
use salve_proto::{OutcomeKind, Span, Timestamp};

use crate::testing::{Bench, START};

const NAMESPACE: &str = "machines";
const TIMEOUT: Span = Span::minutes(5);
pub const LONG_AGO: Timestamp = Timestamp::from_millis(START.millis() - 3_600_000);

fn seconds(count: u64) -> Span {
    Span::seconds(count)
}

pub fn object(kind: Kind, namespace: &str, name: &str, body: Body) -> Object {
    Object {
        meta: Meta { uid: format!("uid-{name}").as_str().into(), ..Meta::new(kind, namespace, name) },
        body,
    }
}

pub fn labelled(mut object: Object, labels: &[(&str, &str)]) -> Object {
    object.meta.labels = Labels::new(&object.meta.name, labels.iter().copied());
    object
}

fn node_with(
    index: u32,
    conditions: &[(&str, Status, Timestamp)],
    edit: impl FnOnce(&mut machines::Node),
) -> Object {
    let conditions = conditions
        .iter()
        .map(|&(kind, status, since)| Condition { kind: kind.into(), status, since, detail: None })
        .collect();
    let mut node = machines::Node { conditions, ..Default::default() };
    edit(&mut node);
    object(Kind::Node, "", &format!("n{index}"), Body::Node(node))
}

pub fn node(index: u32, ready: Status, since: Timestamp) -> Object {
    node_with(index, &[("Ready", ready, since)], |_| {})
}

pub fn up(index: u32) -> Object {
    node(index, Status::True, LONG_AGO)
}

pub fn down(index: u32) -> Object {
    node(index, Status::Unknown, LONG_AGO)
}

fn machine_with(index: u32, edit: impl FnOnce(&mut machines::Machine)) -> Object {
    let owner = Some(Owner { kind: OwnerKind::MachineSet, name: "set".into() });
    let mut machine =
        machines::Machine { node: Some(format!("n{index}").into()), owner, ..Default::default() };
    edit(&mut machine);
    object(Kind::OpenShiftMachine, NAMESPACE, &format!("m{index}"), Body::Machine(machine))
}

pub fn machine(index: u32) -> Object {
    machine_with(index, |_| {})
}

fn provisioning(index: u32, since: Timestamp) -> Object {
    machine_with(index, |machine| (machine.node, machine.starting_since) = (None, Some(since)))
}

pub fn percent(percent: u32) -> Amount {
    Amount::Percent(percent, Rounding::Down)
}

pub fn rungs(remedies: impl IntoIterator<Item = Remedy>) -> Vec<Rung> {
    remedies.into_iter().map(|remedy| Rung { remedy, timeout: None }).collect()
}

pub fn policy(kind: Kind, edit: impl FnOnce(&mut machines::Policy)) -> Object {
    let selects_nodes = matches!(kind, Kind::NodeHealthCheck | Kind::RemediationPolicy);
    let mut policy = machines::Policy {
        generation: 1,
        clusters: Vec::new(),
        population: if selects_nodes { Population::Nodes } else { Population::Machines },
        selector: Selector::default(),
        node_rules: [Status::False, Status::Unknown]
            .map(|status| Rule { kind: "Ready".into(), status, timeout: TIMEOUT, reasons: Vec::new() })
            .into(),
        machine_rules: Vec::new(),
        startup_timeout: Some(Span::minutes(10)),
        gate: Gate::MaxUnhealthy(percent(100)),
        paused: None,
        workers: rungs([Remedy::Replace]),
        control_plane: rungs([Remedy::Replace]),
        mode: None,
        in_flight: None,
        cool_down: None,
        healthy_delay: Span::ZERO,
        ignores_new_machines: false,
        disabled: false,
        adopted: false,
        alerts: None,
    };
    edit(&mut policy);
    object(kind, if selects_nodes { "" } else { NAMESPACE }, "workers", Body::MachinePolicy(Box::new(policy)))
}

pub fn health_check(max_unhealthy: Amount) -> Object {
    policy(Kind::OpenShiftHealthCheck, |policy| policy.gate = Gate::MaxUnhealthy(max_unhealthy))
}

fn fleet_policy(edit: impl FnOnce(&mut FleetPolicy)) -> Object {
    let mut policy = FleetPolicy::default();
    edit(&mut policy);
    object(Kind::FleetPolicy, "", "fleet", Body::Fleet(Box::new(policy)))
}

fn hosts(total: u32) -> impl Iterator<Item = Object> {
    (1..=total).flat_map(|index| [up(index), machine(index)])
}

fn pool_in(mode: Mode, total: u32, policy: Object) -> Bench {
    let mut bench = Bench::new(mode);
    bench.put(hosts(total).chain([policy]));
    bench
}

fn pool(total: u32, policy: Object) -> Bench {
    pool_in(Mode::Enforce, total, policy)
}

impl Bench {
    fn done(&mut self) -> Vec<Command> {
        self.answer(OutcomeKind::Done)
    }

    fn remove(&mut self, index: u32) {
        self.delete([machine(index).meta.key(), up(index).meta.key()]);
    }

    /// The pending command succeeds, and the machine controller brings up a healthy successor.
    fn replace(&mut self, old: u32, new: u32) {
        self.done();
        self.remove(old);
        self.put([up(new), machine(new)]);
    }

    fn pool_report(&mut self) -> PoolReport {
        let reports = self.orders().into_iter().filter_map(|order| match order {
            Order::Report(Report::Pool(report)) => Some(report),
            _ => None,
        });
        reports.last().expect("a report")
    }

    fn change(&self) -> machines::Change {
        let [Command { effect: Effect::Machines(effect), .. }] = &self.pending()[..] else {
            panic!("{:?}", self.pending())
        };
        effect.change.clone()
    }
}
