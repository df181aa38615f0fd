//! What is known of a host that exists, and which of `first_step`, `next_step` and `undo` says what comes next.

use salve_proto::wire::machines::{Change, Condition, OwnerKind, Remedy, Rung, Still};
use salve_proto::wire::{Action, Ending, Kind};
use salve_proto::{Name, OutcomeKind, Timestamp};

use super::alerts::{self, Doubt};
use super::health::{Fault, FaultKind};
use super::host::Host;
use super::ladder::{self, CurrentRung, climb};
use super::memory::Machines;
use super::policy::{Pool, pools};
use super::repairs::{HostRepair, Marks, host_effect};
use crate::contract::View;
use crate::model::{Assessment, Finding, MAINTENANCE, Next, REQUESTED, soonest};
use crate::state::ledger::RepairRequest;

pub const NO_CONTROLLER: &str = "no controller that would replace it owns the Machine";

pub struct HostPlanner<'a> {
    pub machines: &'a Machines,
    pub view: &'a View<'a>,
    pub host: Host<'a>,
    pub marks: Marks,
    /// Every pool that selects the host, with what it finds.
    pub selecting: Vec<(Pool<'a>, Option<Fault<'a>>)>,
    /// The action that a campaign asks for, or is about to.
    pub planned: Option<Action>,
}

/// What to do, and when to look again.
pub type Plan = (Next, Option<Timestamp>);

pub fn wait(until: Timestamp) -> Plan {
    (Next::Wait, Some(until))
}

impl<'a> HostPlanner<'a> {
    pub fn new(machines: &'a Machines, view: &'a View<'a>, host: Host<'a>) -> Self {
        let members = Vec::from_iter(
            pools(view.world, host.cluster_name).filter_map(|pool| Some((pool, pool.member(host)?))),
        );
        let claimed = Vec::from_iter(members.iter().flat_map(|(pool, member)| pool.claims(*member)));
        let judge = |(pool, member): (Pool<'a>, Host<'a>)| {
            (pool, pool.fault_beside(member, &machines.flips, &claimed))
        };
        let mut selecting: Vec<_> = members.into_iter().map(judge).collect();
        // A repair keeps its policy. Otherwise the first with a due finding leads, and on a well host one that would
        // repair it if it were down: a policy for one rare fault may select every Node, and know nothing of their rebooters.
        let policy = view.repair().and_then(|repair| repair.policy.as_deref());
        selecting.sort_by_key(|(pool, fault)| {
            let is_due = fault.is_some_and(|fault| fault.due <= view.now);
            (
                policy.is_none_or(|policy| policy != pool.object.meta.qualified_name()),
                !is_due,
                fault.is_none(),
                fault.is_none() && pool.spec.node_rules.iter().all(|rule| rule.kind != "Ready"),
            )
        });
        let planned = view.campaign().map(|(_, campaign)| campaign.action());
        Self {
            machines,
            view,
            host,
            marks: machines.repairs.marks_on(view.subject, host),
            selecting,
            planned,
        }
    }

    pub fn assess(&self) -> Assessment {
        let (next, recheck) = self.plan();
        let dues = self.faults().map(|(_, fault)| Some(fault.due));
        let modes = self.concerned().filter_map(|pool| pool.spec.mode);
        Assessment {
            uid: self.host.primary.meta.uid.clone(),
            finding: self.finding(),
            next,
            recheck: soonest(self.view.now, dues.chain([recheck])),
            mode: modes.min(),
            object: Some(self.host.primary.meta.reference()),
            ..Assessment::default()
        }
    }

    pub fn faults(&self) -> impl Iterator<Item = (Pool<'a>, Fault<'a>)> {
        self.selecting.iter().filter_map(|(pool, fault)| Some((*pool, (*fault)?)))
    }

    pub fn due(&self) -> Option<(Pool<'a>, Fault<'a>)> {
        self.faults().find(|(_, fault)| fault.due <= self.view.now)
    }

    pub fn lead(&self) -> Option<Pool<'a>> {
        self.selecting.first().map(|(pool, _)| *pool)
    }

    /// The pools whose gates, pauses and modes apply: each that finds a due fault, or all if none does.
    pub fn concerned(&self) -> impl Iterator<Item = Pool<'a>> {
        let (now, any_due) = (self.view.now, self.due().is_some());
        let selecting = self.selecting.iter().enumerate();
        selecting
            .filter(move |(place, (_, fault))| {
                !any_due || *place == 0 || fault.is_some_and(|fault| fault.due <= now)
            })
            .map(|(_, (pool, _))| *pool)
    }

    fn finding(&self) -> Option<Finding> {
        // A Machine that is still starting is no finding yet.
        let pending = || self.faults().find(|(_, fault)| !matches!(fault.kind, FaultKind::NoNode(_)));
        let request = self.view.request();
        let (name, since, message) =
            match (self.due().or_else(|| pending().filter(|_| request.is_none())), request) {
                (_, Some(RepairRequest { by, campaign: Some(name), .. })) => (
                    MAINTENANCE,
                    None,
                    format!("Campaign {name}, by {}: {}.", by.actor, by.reason.trim_end_matches('.')),
                ),
                (Some((_, fault)), _) => (fault.finding(self.host), fault.since, fault.describe(self.host)),
                (None, Some(RepairRequest { by, .. })) => (
                    REQUESTED,
                    None,
                    format!("{} asked for it: {}.", by.actor, by.reason.trim_end_matches('.')),
                ),
                (None, None) => return None,
            };
        let lead = self.lead();
        let alerts = self.faults().filter_map(|(pool, _)| Some(pool.reading(self.host.cluster)?.1));
        Some(Finding {
            name: Name::new_static(name),
            since: since.unwrap_or(self.view.now),
            policy: lead.map(|pool| pool.object.meta.qualified_name().into()),
            evidence: self.host.evidence().chain(lead.map(|pool| pool.object.seq)).chain(alerts).collect(),
            message,
        })
    }

    /// A person's request goes ahead whether or not the host is unhealthy.
    pub fn is_forced(&self) -> bool {
        let first =
            self.view.repair().and_then(|repair| repair.steps.iter().find(|step| !step.command.restorative));
        let began_unprompted =
            first.and_then(|step| host_effect(&step.command)).map(|effect| effect.still == Still::Anything);
        self.planned.is_some()
            || self.view.request().is_some_and(|request| {
                request.action.is_some() || began_unprompted.unwrap_or(self.due().is_none())
            })
    }

    pub fn ladder(&self) -> Vec<Rung> {
        let own = self.lead().map(|pool| pool.ladder(self.host)).unwrap_or_default();
        let asked = self.view.request().and_then(|request| request.action.as_deref());
        let Some(action) = self.planned.map(Action::as_str).or(asked) else {
            return own;
        };
        let others = self
            .selecting
            .iter()
            .flat_map(|(pool, _)| pool.spec.workers.iter().chain(&pool.spec.control_plane).cloned());
        let asked = ladder::leading_to(action, &own, others);
        if self.planned.is_some() { Self::planned_ladder(asked) } else { asked }
    }

    pub fn job(&self) -> Option<&HostRepair> {
        self.machines.repairs.open.get(self.view.subject)
    }

    pub fn has_recovered(&self) -> bool {
        let is_handed_over = self.host.primary.meta.kind == Kind::OpenShiftMachine
            && self.host.machine().is_some_and(|machine| machine.handed_over);
        self.faults().next().is_none()
            && self.host.is_ready()
            && !is_handed_over
            && self.doubt().is_none()
            && self.alert_doubt().is_none()
            && !self.may_be_off()
    }

    /// Its incident is about an alert, and nothing shows that this has ended.
    pub fn alert_doubt(&self) -> Option<Doubt> {
        let finding = &self.view.ledger.incidents.get(self.view.subject)?.current.ruling.finding;
        let pools = self.selecting.iter().filter(|_| self.marks.alert || finding == alerts::FINDING);
        pools.map(|(pool, _)| pool).find_map(|pool| pool.alert_doubt(self.host))
    }

    /// The condition that was a fault, and is now unknown. Nothing shows that the fault has gone.
    pub fn doubt(&self) -> Option<&'a Condition> {
        self.view.ledger.incidents.get(self.view.subject)?;
        self.machines.doubt(self.host, &self.marks, self.selecting.iter().map(|(pool, _)| *pool))
    }

    /// A Node stays Ready for a while after its host has lost power.
    pub fn may_be_off(&self) -> bool {
        let Some(((at, boot), node)) = self.marks.fenced.zip(self.host.node_state()) else { return false };
        node.boot == boot && node.condition("Ready").is_none_or(|ready| ready.since <= at)
    }

    /// Why this host cannot take such a step.
    pub fn obstacle(&self, remedy: &Remedy) -> Option<&'static str> {
        let (machine, lacks_node) = (self.host.machine(), self.host.node.is_none());
        let needs_machine = match remedy {
            Remedy::Reboot(annotation) => annotation.on_machine,
            Remedy::External(template) => template.namespace.is_empty(),
            Remedy::Replace => true,
            Remedy::DeleteNode => machine.is_some(),
            Remedy::Cordon | Remedy::Drain | Remedy::Fence(_) | Remedy::Run(_) => false,
        };
        let owner = machine.and_then(|machine| machine.owner.as_ref());
        let replaces = needs_machine && remedy.action() == Action::ReplaceMachine;
        if needs_machine && machine.is_none() {
            Some(if replaces {
                "the Node has no Machine, and the step lacks deleteNode"
            } else {
                "the Node has no Machine"
            })
        } else if !needs_machine && lacks_node {
            Some("the Machine has no Node")
        } else if self.lead().is_some_and(|pool| pool.disowns(self.host)) || replaces && owner.is_none() {
            Some(NO_CONTROLLER)
        } else if replaces
            && self.asks_owner()
            && owner.is_some_and(|owner| owner.kind == OwnerKind::MachinePool)
        {
            Some("a MachinePool does not replace a Machine at a health check's request")
        } else {
            None
        }
    }

    /// Under a Cluster API health check, the owner deletes the Machine.
    pub fn asks_owner(&self) -> bool {
        self.lead().is_some_and(|pool| pool.kind() == Kind::CapiHealthCheck) && !self.is_forced()
    }

    pub fn has_rebooted(&self) -> bool {
        self.job().zip(self.host.node_state()).is_some_and(|(job, node)| job.boot != node.boot)
    }

    fn plan(&self) -> Plan {
        let ladder = self.ladder();
        let (last, above) = climb(&ladder, self.view.repair());
        let concluded = self.view.request().and_then(|request| request.concluded.as_ref());
        match (last, concluded, self.view.campaign()) {
            (Some(last), ..) if last.step.outcome == Some(OutcomeKind::Unknown) => {
                self.look_for(last.step, last.change)
            }
            // Its cordon stays for the repair that follows.
            (_, Some((ending, _)), _) if !self.host.is_ready() => (Next::End(*ending), None),
            (_, Some((ending, _)), _) => self.wind_up(*ending),
            (.., Some((_, campaign))) => self.maintain(campaign, &ladder),
            (Some(_), ..) if self.has_worse_fault() => (Next::End(Ending::Abandoned), None),
            (Some(last), ..) => {
                self.request_gives_way(&last, above).unwrap_or_else(|| self.go_on(&last, above, &ladder))
            }
            (None, ..) => self.begin(&ladder),
        }
    }

    /// It was only cordoned, for a fault that has since become one which another policy knows by its reason or its alert.
    fn has_worse_fault(&self) -> bool {
        let is_only_cordoned = self
            .view
            .repair()
            .is_some_and(|repair| repair.steps.iter().all(|step| step.action() == Action::Cordon));
        let is_over = self.selecting.first().is_some_and(|(_, fault)| fault.is_none());
        is_only_cordoned
            && is_over
            && !self.is_forced()
            && self.due().is_some_and(|(_, fault)| fault.is_specific())
    }

    /// A person's request that is only preparing a healthy host. One for a cordon or a drain is what they wanted.
    fn request_gives_way(&self, last: &CurrentRung, above: &[Rung]) -> Option<Plan> {
        let is_preparing = matches!(last.change, Change::Cordon | Change::Drain)
            && above.iter().any(|it| it.remedy != Remedy::Drain);
        if !is_preparing || !self.is_forced() || !self.has_recovered() {
            return None;
        }
        Some((Next::Conclude(Ending::GaveWay, self.make_way()?), None))
    }
}
