//! Holds a run to its invariants. It reads the journal and the simulated fleet, and calls nothing in the engine:
//! it keeps its own picture of each cluster and of each repair, and does its own sums.

mod guards;
mod hosts;
mod journal;
mod mirror;
mod planned;
mod repairs;
mod rest;
mod wire_tap;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use salve_proto::wire::gate::Disruption;
use salve_proto::wire::{Command, EventBatch, Mode, Order, Rate, Reach, Request, Ruling, Subject};
use salve_proto::{Guard, Name, Span, Timestamp};
use uuid::Uuid;

pub use self::hosts::leftover;
use self::mirror::Mirror;
use self::repairs::Repairs;
use crate::agent::Impact;
use crate::fleet::Cluster;

/// A database's poller, and then its members, may each take this long to notice a loss.
const STATUS_LAG: Span = Span::seconds(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invariant {
    Replay,
    Journal,
    CommitFirst,
    /// A step was admitted that this guard should have held.
    Guard(Guard),
    /// What the gate granted cost a quorum or broke a budget.
    Gate,
    OneRepair,
    AtMostOnce,
    RightTarget,
    ViewOrder,
    Ladder,
    Fence,
    /// Planned work went ahead of a failure, or out of its order.
    Planned,
    Success,
    Wait,
    Leftover,
    Decided,
    Bounded,
    Liveness,
    Settled,
    SameOutcome,
    NoPanic,
}

#[derive(Clone, Debug)]
pub struct Violation {
    pub invariant: Invariant,
    pub message: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.invariant, self.message)
    }
}

/// How often each thing worth reaching was reached.
pub type Paths = BTreeMap<String, u64>;

struct Issued {
    command: Command,
    /// The true time up to which the planner had seen the cluster.
    seen_until: Timestamp,
    is_requested: bool,
    effects: u32,
}

pub struct Checker {
    /// The first one. What follows it means little.
    pub violation: Option<Violation>,
    pub paths: Paths,
    /// Set while tracing.
    traced_from: Option<Timestamp>,
    cluster_rate: Rate,
    mirrors: BTreeMap<Name, Mirror>,
    repairs: Repairs,
    issued: BTreeMap<Uuid, Issued>,
    /// The current decision of each open incident.
    rulings: BTreeMap<Subject, Ruling>,
    mode: Mode,
    pauses: BTreeMap<Reach, Option<Timestamp>>,
    requests: Vec<Request>,
    /// The hosts that a campaign is working on.
    turns: BTreeSet<Subject>,
    /// Such a host has failed and keeps its slot, so its campaign may have moved on.
    has_escalated_in_turn: bool,
    /// Each approval that no step has used yet, with its expiry.
    approvals: BTreeMap<Subject, Timestamp>,
    /// The last epoch, and the planner that recorded it.
    leader: (u64, u32),
    /// The last entry's number and time.
    head: (u64, Timestamp),
    last_decided: Timestamp,
}

fn could_know(cluster: &Cluster, seen_until: Timestamp) -> bool {
    cluster.disturbed_at + STATUS_LAG < seen_until && cluster.revived_at <= seen_until
}

impl Checker {
    pub fn new(start: Timestamp, cluster_rate: Rate, traced: bool) -> Self {
        Self {
            violation: None,
            paths: Paths::new(),
            traced_from: traced.then_some(start),
            cluster_rate,
            mirrors: BTreeMap::new(),
            repairs: Repairs::default(),
            issued: BTreeMap::new(),
            rulings: BTreeMap::new(),
            mode: Mode::Observe,
            pauses: BTreeMap::new(),
            requests: Vec::new(),
            turns: BTreeSet::new(),
            has_escalated_in_turn: false,
            approvals: BTreeMap::new(),
            leader: (0, 0),
            head: (0, Timestamp::default()),
            last_decided: start,
        }
    }

    pub fn fail(&mut self, invariant: Invariant, message: String) {
        self.violation.get_or_insert(Violation { invariant, message });
    }

    pub fn reach(&mut self, path: &str) {
        *self.paths.entry(path.to_owned()).or_default() += 1;
    }

    pub fn trace(&self, now: Timestamp, line: impl FnOnce() -> String) {
        if let Some(start) = self.traced_from.filter(|_| self.violation.is_none()) {
            println!("{:>6} {}", (now - start).as_seconds(), line());
        }
    }

    pub fn commands(&self) -> usize {
        self.issued.len()
    }

    pub fn awaits_approval(&self) -> bool {
        self.rulings.values().any(|ruling| ruling.guard == Some(Guard::Approval))
    }

    pub fn sent(&mut self, cluster: &Name, batch: &EventBatch, now: Timestamp) {
        self.mirrors.entry(cluster.clone()).or_default().tap.sent(batch, now);
    }

    pub fn acknowledged(&mut self, request: &Request) {
        if !self.requests.contains(request) {
            self.fail(
                Invariant::Journal,
                format!("{:?} was acknowledged and is not in the journal", request.ask),
            );
        }
    }

    pub fn held_slots(&mut self, engines: u32) {
        let own = self.repairs.count();
        if own != engines as usize {
            self.fail(
                Invariant::OneRepair,
                format!("the journal leaves {own} repairs open, and the engine holds {engines}"),
            );
        }
    }

    pub fn ordered(&mut self, order: &Order) {
        let Order::Command { command, .. } = order else { return };
        // A pause calls a command off by bringing its expiry forward.
        let is_same = |issued: &Issued| {
            issued.command.effect == command.effect && command.expires <= issued.command.expires
        };
        if !self.issued.get(&command.id).is_some_and(is_same) {
            self.fail(
                Invariant::CommitFirst,
                format!("{} of {} was sent without a committed decision", command.action, command.target),
            );
        }
    }

    pub fn seen_until(&self, cluster: &Name) -> Timestamp {
        self.mirrors.get(cluster).map(|mirror| mirror.tap.seen_until().0).unwrap_or_default()
    }

    pub fn granted(
        &mut self,
        disruption: &Disruption,
        cost: &[&str],
        seen_until: Timestamp,
        cluster: &Cluster,
        now: Timestamp,
    ) {
        let Disruption { target, caller, .. } = disruption;
        self.trace(now, || format!("EFFECT {caller} takes {target} {cost:?}"));
        self.reach(&format!("outsider took a {}", target.kind));
        if !cost.is_empty() && could_know(cluster, seen_until) {
            self.fail(
                Invariant::Gate,
                format!("the grant of {target} to {caller} cost {}", cost.join(" and ")),
            );
        } else if !cost.is_empty() {
            self.reach(&format!("a grant met a change too new to be seen, and cost {}", cost.join(" and ")));
        }
    }

    pub fn effect(&mut self, impact: &Impact, cluster: &Cluster, now: Timestamp) {
        let Impact { command, hit, looked_healthy, cost } = impact;
        let step = format!("{} of {}", command.action, command.target);
        self.trace(now, || format!("EFFECT {step} {cost:?}"));
        self.reach(&format!("effect {}", command.action));
        self.tainted_or_lifted(command, cluster);
        let Some(issued) = self.issued.get_mut(&command.id) else {
            return self.fail(Invariant::CommitFirst, format!("{step} ran without a committed decision"));
        };
        issued.effects += 1;
        let could_know = could_know(cluster, issued.seen_until);
        let writes = match command.action.as_str() {
            "drain" => u32::MAX,
            "fence" => 2,
            _ => 1,
        };
        if issued.effects > writes && !command.restorative {
            self.fail(Invariant::AtMostOnce, format!("{step} ran twice"));
        } else if *hit != command.uid {
            self.fail(Invariant::RightTarget, format!("{step} hit {hit}, not {}", command.uid));
        } else if *looked_healthy && !command.restorative && !issued.is_requested {
            self.fail(Invariant::RightTarget, format!("{step} hit a target that had recovered"));
        } else if !cost.is_empty() && could_know {
            self.fail(Invariant::Guard(Guard::Database), format!("{step} cost {}", cost.join(" and ")));
        } else if !cost.is_empty() {
            self.reach(&format!("a step met a change too new to be seen, and cost {}", cost.join(" and ")));
        }
    }
}
