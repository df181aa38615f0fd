//! Builds a host's steps, with everything that the guards and the executor need.

use salve_proto::wire::hooks::Hook;
use salve_proto::wire::machines::{self, Change, Remedy, Rung, Still};
use salve_proto::wire::{Effect, Feed, Futility, Kind, ObjectRef, Playbook, Slot, Subject};
use salve_proto::{Timestamp, Uid};

use super::ladder::{CurrentRung, lasting};
use super::planner::HostPlanner;
use crate::model::{Next, Step};

/// An executor that does not know it works for its own minute, and the engine ends the step after that.
const DEADLINE: &str = "MachineEffect.until";

impl HostPlanner<'_> {
    pub fn first_possible(&self, rungs: &[Rung], last: Option<&CurrentRung>, preface: &str) -> Option<Next> {
        let rung = rungs.iter().find(|rung| self.obstacle(&rung.remedy).is_none())?;
        Some(self.step(rung, last.map(|last| last.change), preface).into())
    }

    pub fn step(&self, rung: &Rung, last: Option<&Change>, preface: &str) -> Step {
        let remedy = &rung.remedy;
        let (change, doing) = match remedy {
            Remedy::Cordon => (Change::Cordon, "Cordoning the Node.".into()),
            Remedy::Drain => (Change::Drain, "Evicting its pods.".into()),
            Remedy::Reboot(annotation) => (
                Change::Reboot(annotation.clone()),
                format!("Asking for a reboot with the annotation {}.", annotation.key),
            ),
            Remedy::Replace if self.asks_owner() => {
                (Change::AskOwner, "Asking its owner to replace the Machine.".into())
            }
            Remedy::DeleteNode if self.host.machine().is_none() => {
                (Change::DeleteNode, "Deleting the Node, for its provisioner to replace.".into())
            }
            Remedy::Fence(hook) => {
                let comes_back = matches!(hook, Hook::Redfish(redfish) if !redfish.stays_off);
                let after = if comes_back { "" } else { " Salve will not power it on again." };
                let doing = "Making sure that the host is off, then marking its Node out of service.";
                (Change::Fence(hook.clone()), format!("{doing}{after}"))
            }
            Remedy::Run(hook) => (Change::Run(hook.clone()), "Running the policy's own repair.".into()),
            Remedy::Replace | Remedy::DeleteNode => {
                (Change::Delete, "Deleting the Machine, for its owner to replace.".into())
            }
            Remedy::External(template) => {
                let timed_out = if let Some(Change::Remediate { template, .. }) = last {
                    Some(template.clone())
                } else {
                    None
                };
                (
                    Change::Remediate { template: template.clone(), timed_out },
                    format!("Creating a {} from {}.", template.request_kind(), template.name),
                )
            }
        };
        let still = self
            .due()
            .filter(|_| !self.is_forced())
            .map_or(Still::Anything, |(pool, fault)| fault.still(&pool));
        let pools: Vec<Subject> = self.concerned().map(|pool| pool.id()).collect();
        // A watcher that has not been told of a policy file does not watch its kind of request.
        let requests = match remedy {
            Remedy::External(template) => Some(Feed::within(Kind::Remediation, template.request_kind())),
            _ => None,
        };
        let requests = requests.filter(|feed| self.host.cluster.view.feeds.contains_key(feed));
        let until = lasting(&change)
            .filter(|_| self.host.cluster.view.executor_knows().terms.contains(DEADLINE))
            .map(|_| {
                self.attempted_since(remedy).unwrap_or(self.view.now)
                    + rung.timeout.unwrap_or(remedy.action().timeout())
            });
        let line = Futility::Relapses(self.machines.repairs.root(self.view.subject));
        let base = self.base(still, change, until, format!("{preface}{doing}"));
        let silence = self.due().filter(|_| !self.is_forced()).and_then(|(_, fault)| fault.silence());
        Step {
            paused: base.paused.clone().or(silence),
            feeds: self.host.needed_node_feed().into_iter().chain(requests).collect(),

            slots: self.slots(),
            futility: pools.iter().cloned().map(Futility::Failures).chain([line]).collect(),
            pools,
            ..base
        }
    }

    pub fn restore(&self, change: Change, message: &str) -> Step {
        self.base(Still::Anything, change, None, message.to_owned())
    }

    fn base(&self, still: Still, change: Change, until: Option<Timestamp>, message: String) -> Step {
        let host = self.host;
        let node = host.node_key().map(|key| ObjectRef {
            uid: host.node.map(|node| node.meta.uid.clone()).unwrap_or_default(),
            kind: key.kind,
            namespace: key.namespace,
            name: key.name,
        });
        let policy = self.lead().map(|pool| {
            let policy = pool.object.meta.reference();
            if self.view.world.is_from_file(pool.object) {
                ObjectRef { uid: Uid::default(), ..policy }
            } else {
                policy
            }
        });
        let machine = host.machine().map(|_| host.primary.meta.reference());
        let effect = Effect::Machines(machines::Effect { machine, node, policy, still, change, until });
        Step {
            paused: self.concerned().find_map(|pool| pool.pause_on(host)),
            places: host.places(self.view.world),
            ..Step::new(effect, message)
        }
    }

    fn slots(&self) -> Vec<Slot> {
        let (world, cluster) = (self.view.world, self.host.cluster_name);
        let pools = self.concerned().map(|pool| {
            let (_, total) = self.machines.counts(pool, world);
            Slot {
                scope: pool.id(),
                limit: world.in_flight_limit(cluster, pool.spec.in_flight, total),
                domain: None,
            }
        });
        let mut slots: Vec<Slot> = pools.collect();
        let one_at_a_time = |kind, name: &str| Slot {
            scope: Subject::new(Playbook::Machines, cluster, kind, "", name),
            limit: 1,
            domain: None,
        };
        if slots.is_empty() {
            slots.push(one_at_a_time("UnpooledMachines", cluster));
        }
        if self.host.is_control_plane() {
            let scope = self.host.node_scope();
            slots.push(one_at_a_time("ControlPlane", if scope.is_empty() { cluster } else { &scope }));
        }
        slots
    }
}
