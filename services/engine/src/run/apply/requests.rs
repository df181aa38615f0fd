//! What a person has asked for.

use salve_proto::wire::{Ask, Command, Ending, FLEET, Order, Request, Subject};
use salve_proto::{Name, Timestamp};

use crate::model::Next;
use crate::run::engine::Engine;
use crate::state::ledger::{Answer, Pause, People, Repair, RepairRequest, Signature, Taken};

impl Engine {
    pub(crate) fn apply_request(&mut self, seq: u64, now: Timestamp, request: &Request) {
        let by = Signature { actor: request.actor.clone(), reason: request.reason.clone(), seq };
        let target = match &request.ask {
            Ask::Pause { reach, until } => {
                self.state
                    .ledger
                    .people
                    .pauses
                    .insert(reach.clone(), Pause { by, since: now, until: *until });
                self.call_off(|people, command, repair| {
                    people.pause_on(&command.target, &command.cluster, repair.policy.as_ref(), now).is_some()
                });
                return self.wake_incidents();
            }
            Ask::Resume(reach) => {
                self.state.ledger.people.pauses.remove(reach);
                return self.wake_incidents();
            }
            Ask::Forget(cluster) => return self.forget(cluster, now),
            Ask::Campaign { name, change } => return self.change_campaign(name, change, by, now),
            Ask::Approve { target, until } | Ask::Deny { target, until } => {
                let approved = matches!(request.ask, Ask::Approve { .. });
                let answer = self.awaited(target).map(|(action, uid)| Answer {
                    by,
                    approved,
                    action,
                    uid,
                    until: *until,
                });
                self.state.ledger.people.answers.extend(answer.map(|answer| (target.clone(), answer)));
                target
            }
            Ask::Repair { target, action, overrides, until } => {
                let wanted = RepairRequest {
                    overrides: overrides.clone(),
                    ..RepairRequest::new(by, action.clone(), now, *until)
                };
                self.state.ledger.people.requests.insert(target.clone(), wanted);
                self.forget_setback(target);
                target
            }
            Ask::Release(target) => {
                if self.view(target, now).campaign().is_some() {
                    self.conclude(
                        target,
                        Ending::Failed,
                        &format!("{} released it: {}", by.actor, by.reason),
                        now,
                    );
                }
                self.outbox.extend(
                    self.state.ledger.repairs.get(target).and_then(|repair| repair.last()).and_then(cancel),
                );
                self.end_repair(target, Ending::Abandoned, now);
                self.end_reservation(target, now);
                self.state.ledger.people.requests.remove(target);
                target
            }
            Ask::Reset(target) => target,
        };
        self.playbooks.get_mut(target.playbook).asked(target, request, now, &mut self.schedule);
        // Only now, since a target whose steps were all tried has no next step until its playbook has started over.
        if let Ask::Reset(_) = request.ask {
            self.reset(target, now);
        }
        self.schedule.subject(target.clone());
    }

    pub(super) fn forget_setback(&mut self, target: &Subject) {
        if let Some(incident) = self.state.ledger.incidents.get_mut(target) {
            incident.setback = None;
        }
    }

    /// Forgets the streaks of the target and of every scope that its next step would be counted in.
    fn reset(&mut self, target: &Subject, now: Timestamp) {
        let next = self.playbooks.get(target.playbook).assess(target, &self.view(target, now)).next;
        let counted = if let Next::Step(step) = next { step.futility } else { Vec::new() };
        let cause = self
            .state
            .ledger
            .incidents
            .get(target)
            .and_then(|incident| incident.current.ruling.cause.clone());
        for scope in counted.iter().map(|futility| futility.scope()).chain(&cause).chain([target]) {
            self.state.ledger.attempts.reset(scope);
            self.schedule.waiters(scope);
        }
        self.forget_setback(target);
    }

    /// Cancels the commands without a result that `is_meant` picks.
    pub(crate) fn call_off(&mut self, is_meant: impl Fn(&People, &Command, &Repair) -> bool) {
        let meant = self.state.ledger.repairs.all().iter().filter_map(|(subject, repair)| {
            let last =
                repair.last().filter(|last| is_meant(&self.state.ledger.people, &last.command, repair))?;
            Some((subject.clone(), cancel(last)?))
        });
        for (subject, order) in meant.collect::<Vec<_>>() {
            self.state.ledger.repairs.call_off(&subject);
            self.outbox.push(order);
        }
    }

    fn forget(&mut self, cluster: &Name, now: Timestamp) {
        let objects = self.state.world.objects(cluster);
        let keys: Vec<_> =
            objects.whole().map(|it| it.meta.key()).chain(objects.packed().map(|it| it.key())).collect();
        // From the end, where a removal moves nothing.
        for key in keys.iter().rev() {
            self.put(cluster, key, None, now, true);
        }
        self.end_list(now);
        self.state.world.clusters.shift_remove(cluster);
        let repairs = self.state.ledger.repairs.all().keys().filter(|subject| subject.cluster == *cluster);
        for subject in repairs.cloned().collect::<Vec<_>>() {
            self.end_repair(&subject, Ending::Abandoned, now);
        }
        self.state.ledger.circuits.retain(|pool, _| pool.cluster != *cluster);
        self.wake_cluster(cluster);
        self.wake_cluster(&FLEET);
    }
}

fn cancel(step: &Taken) -> Option<(Name, Order)> {
    step.outcome.is_none().then(|| (step.command.cluster.clone(), Order::Cancel(step.command.id)))
}
