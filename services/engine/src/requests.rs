//! Checks a person's request, and applies it.

use salve_proto::wire::{Ask, Command, Ending, FLEET, Kind, Order, Reach, Request, Subject};
use salve_proto::{Guard, Name, Timestamp, Uid};

use crate::Engine;
use crate::ledger::{Repair, Taken};
use crate::people::{Answer, Pause, People, Signature, Wish};
use crate::playbook::Next;
use crate::view::View;

impl Engine {
    /// Whether a request would have any effect, and if not, why not. Ask before journaling it.
    pub fn admit(&self, request: &Request, now: Timestamp) -> Result<(), String> {
        let refuse_if = |wrong: bool, why: String| if wrong { Err(why) } else { Ok(()) };
        let not_past = |until: &Timestamp| refuse_if(*until <= now, format!("the expiry {until} has passed"));
        refuse_if(request.actor.trim().is_empty(), "a request needs a name".into())?;
        refuse_if(request.reason.trim().is_empty(), "a request needs a reason".into())?;
        match &request.ask {
            Ask::Pause { reach, until } => {
                until.iter().try_for_each(not_past)?;
                match reach {
                    Reach::Cluster(name) | Reach::Policy { cluster: Some(name), .. } => {
                        self.known_cluster(name)
                    }
                    _ => Ok(()),
                }?;
                if let Reach::Policy { name, .. } = reach {
                    let why = format!("no policy is named {name}; give NAMESPACE/NAME if it has a namespace");
                    refuse_if(!self.knows_policy(name), why)?;
                }
                // A new pause takes the old one's place, and must not end it early.
                let end = |until: Option<Timestamp>| (until.is_none(), until);
                match self.pause_of(reach, now).filter(|pause| end(*until) <= end(pause.until)) {
                    Some(Pause { by, .. }) => {
                        Err(format!("{} has already paused this for at least as long: {}", by.actor, by.reason))
                    }
                    None => Ok(()),
                }
            }
            Ask::Resume(reach) => refuse_if(
                self.pause_of(reach, now).is_none(),
                "no person's pause has that very scope; `salve status` lists them, and a ConfigMap's is ended with kubectl".into(),
            ),
            Ask::Approve { target, until } | Ask::Deny { target, until } => {
                not_past(until)?;
                refuse_if(self.awaited(target).is_none(), format!("no step on {target} awaits approval"))
            }
            Ask::Repair { target, action, overrides, until } => {
                not_past(until)?;
                let known = self.playbooks.get(target.playbook).requestable(target);
                refuse_if(known.is_empty(), format!("no repair can be requested for {target}"))?;
                if let Some(action) = action.as_ref().filter(|action| !known.contains(&action.as_str())) {
                    return Err(format!(
                        "{action} cannot be requested for {target}; these can: {}",
                        known.join(", ")
                    ));
                }
                refuse_if(
                    overrides.contains(&Guard::StaleView) && !self.world.is_fresh(&target.cluster),
                    format!(
                        "cluster {} is stale and gets no command, whatever is overridden",
                        target.cluster
                    ),
                )?;
                let assessed =
                    self.playbooks.get(target.playbook).assess(target, &View::new(self, target, now));
                let exists = !matches!(assessed.next, Next::Gone) || !assessed.uid.is_empty();
                refuse_if(!exists, format!("{target} does not exist"))
            }
            Ask::Release(target) => {
                let is_requested = View::new(self, target, now).request().is_some();
                let is_idle = self.ledger.repairs.get(target).is_none() && !is_requested;
                refuse_if(is_idle, format!("{target} has no open repair or request"))
            }
            Ask::Reset(target) => {
                let stopped = self.ledger.incidents.get(target).is_some()
                    || self.ledger.attempts.get(target, now).is_some();
                refuse_if(!stopped, format!("nothing is counted against {target}"))
            }
            Ask::Forget(cluster) => {
                self.known_cluster(cluster)?;
                refuse_if(
                    self.world.is_fresh(cluster),
                    format!("cluster {cluster} is still reporting; stop its watcher first"),
                )
            }
        }
    }

    fn pause_of(&self, reach: &Reach, now: Timestamp) -> Option<&Pause> {
        self.ledger.people.pauses.get(reach).filter(|pause| pause.is_in_force(now))
    }

    fn known_cluster(&self, name: &Name) -> Result<(), String> {
        self.world.sight(name).map(drop).ok_or_else(|| format!("no cluster is named {name}"))
    }

    fn knows_policy(&self, name: &str) -> bool {
        let (namespace, name) = name.split_once('/').unwrap_or(("", name));
        let stores = self.world.clusters.values().map(|cluster| &cluster.objects).chain([&self.world.files]);
        stores
            .into_iter()
            .any(|store| POLICY_KINDS.iter().any(|kind| store.get(*kind, namespace, name).is_some()))
    }

    /// The step for which the target awaits an answer, or has been denied one.
    fn awaited(&self, target: &Subject) -> Option<(Name, Uid)> {
        let ruling = &self.ledger.incidents.get(target)?.current.ruling;
        let denied = self.ledger.people.answers.get(target).is_some_and(|answer| !answer.approved);
        let awaits = ruling.guard == Some(Guard::Approval) || denied && ruling.guard == Some(Guard::Paused);
        Some((ruling.action.clone().filter(|_| awaits)?, ruling.uid.clone()))
    }

    pub(crate) fn apply_request(&mut self, seq: u64, now: Timestamp, request: &Request) {
        let by = Signature { actor: request.actor.clone(), reason: request.reason.clone(), seq };
        let target = match &request.ask {
            Ask::Pause { reach, until } => {
                self.ledger.people.pauses.insert(reach.clone(), Pause { by, since: now, until: *until });
                self.call_off(|people, command, repair| {
                    people.pause_on(&command.target, &command.cluster, repair.policy.as_ref(), now).is_some()
                });
                return self.wake_incidents();
            }
            Ask::Resume(reach) => {
                self.ledger.people.pauses.remove(reach);
                return self.wake_incidents();
            }
            Ask::Forget(cluster) => return self.forget(cluster, now),
            Ask::Approve { target, until } | Ask::Deny { target, until } => {
                let approved = matches!(request.ask, Ask::Approve { .. });
                let answer = self.awaited(target).map(|(action, uid)| Answer {
                    by,
                    approved,
                    action,
                    uid,
                    until: *until,
                });
                self.ledger.people.answers.extend(answer.map(|answer| (target.clone(), answer)));
                target
            }
            Ask::Repair { target, action, overrides, until } => {
                let wish = Wish {
                    by,
                    action: action.clone(),
                    overrides: overrides.clone(),
                    since: now,
                    until: *until,
                    started: false,
                };
                self.ledger.people.wishes.insert(target.clone(), wish);
                self.forget_setback(target);
                target
            }
            Ask::Release(target) => {
                self.outbox.extend(
                    self.ledger.repairs.get(target).and_then(|repair| repair.last()).and_then(cancel),
                );
                self.end_repair(target, Ending::Abandoned, now);
                self.ledger.people.wishes.remove(target);
                target
            }
            Ask::Reset(target) => {
                self.reset(target, now);
                target
            }
        };
        self.playbooks.get_mut(target.playbook).asked(target, request, now, &mut self.schedule);
        self.schedule.subject(target.clone());
    }

    fn forget_setback(&mut self, target: &Subject) {
        self.ledger.incidents.get_mut(target).into_iter().for_each(|incident| incident.setback = None);
    }

    /// Forgets the streaks of the target and of every scope that its next step would be counted in.
    fn reset(&mut self, target: &Subject, now: Timestamp) {
        let next = self.playbooks.get(target.playbook).assess(target, &View::new(self, target, now)).next;
        let counted = if let Next::Step(step) = next { step.futility } else { Vec::new() };
        let cause =
            self.ledger.incidents.get(target).and_then(|incident| incident.current.ruling.cause.clone());
        for scope in counted.iter().map(|futility| futility.scope()).chain(&cause).chain([target]) {
            self.ledger.attempts.reset(scope);
            self.schedule.waiters(scope);
        }
        self.forget_setback(target);
    }

    /// Cancels the commands without a result that `is_meant` picks.
    pub(crate) fn call_off(&mut self, is_meant: impl Fn(&People, &Command, &Repair) -> bool) {
        let meant = self.ledger.repairs.all().iter().filter_map(|(subject, repair)| {
            let last = repair.last().filter(|last| is_meant(&self.ledger.people, &last.command, repair))?;
            Some((subject.clone(), cancel(last)?))
        });
        for (subject, order) in meant.collect::<Vec<_>>() {
            self.ledger.repairs.call_off(&subject);
            self.outbox.push(order);
        }
    }

    fn forget(&mut self, cluster: &Name, now: Timestamp) {
        let keys: Vec<_> = self.world.objects(cluster).iter().map(|object| object.meta.key()).collect();
        // From the end, where a removal moves nothing.
        keys.iter().rev().for_each(|key| self.put(cluster, key, None, Some(now), true));
        self.world.clusters.shift_remove(cluster);
        let repairs = self.ledger.repairs.all().keys().filter(|subject| subject.cluster == *cluster);
        for subject in repairs.cloned().collect::<Vec<_>>() {
            self.end_repair(&subject, Ending::Abandoned, now);
        }
        self.ledger.gates.retain(|pool, _| pool.cluster != *cluster);
        self.wake_cluster(cluster);
        self.wake_cluster(&FLEET);
    }
}

const POLICY_KINDS: [Kind; 9] = {
    use Kind::*;
    [
        RemediationPolicy,
        NodeHealthCheck,
        OpenShiftHealthCheck,
        LegacyHealthCheck,
        CapiHealthCheck,
        WorkloadPolicy,
        DatabasePolicy,
        PerconaServerMongoDB,
        FoundationDBCluster,
    ]
};

fn cancel(step: &Taken) -> Option<(Name, Order)> {
    step.outcome.is_none().then(|| (step.command.cluster.clone(), Order::Cancel(step.command.id)))
}
