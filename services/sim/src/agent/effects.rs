//! What each command does to a simulated cluster. Like the real ones, each first looks whether it has been done.
//!
//! None asks a database whether it can stand the step, so the engine's guard is tested without that second line.

use std::collections::BTreeSet;

use salve_adapters::json::Json;
use salve_executor::still_holds;
use salve_proto::wire::machines::{self, Annotation, Change, Cordon, Template};
use salve_proto::wire::{Body, Command, Effect, ObjectRef, fdb, mongodb, pods};
use salve_proto::{Name, Timestamp, Uid};
use uuid::Uuid;

use super::foundation::Writes;
use super::repairs::may_destroy;
use crate::fdb::Kind;
use crate::fleet::Cluster;
use crate::fleet::foundation::is_stopping;
use crate::fleet::host::{EndedBy, Handover, Host, Malfunction};
use crate::fleet::operators::Trouble;
use crate::fleet::remediation::Remediator;

/// A change that a command made.
#[derive(Debug)]
pub struct Impact {
    pub command: Command,
    /// The Machine or pod that it was made to.
    pub hit: Uid,
    pub looked_healthy: bool,
    /// The vitals that the cluster had before it, and not after.
    pub cost: Vec<&'static str>,
}

pub enum Stop {
    Refused(String),
    Unknown,
    /// It needs another round.
    Busy,
}

type Ended = Result<&'static str, Stop>;

pub struct Attempt<'a> {
    pub cluster: &'a mut Cluster,
    pub command: &'a Command,
    pub barred: &'a Option<String>,
    pub claimed: &'a mut BTreeSet<Uuid>,
    pub impacts: &'a mut Vec<Impact>,
    pub now: Timestamp,
}

fn refuse<T>(why: &str) -> Result<T, Stop> {
    Err(Stop::Refused(why.to_owned()))
}

impl Attempt<'_> {
    pub fn run(mut self) -> Ended {
        match &self.command.effect {
            Effect::Machines(effect) => self.on_host(effect),
            Effect::Pods(pods::Effect::Evict { unless_recovered }) => self.evict(*unless_recovered),
            Effect::Mongodb(effect) => match effect.step {
                mongodb::Step::Restart { unless_recovered } => self.evict(unless_recovered),
                mongodb::Step::StepDown => self.step_down(),
            },
            Effect::Fdb(effect) => self.on_foundation(&effect.step),
            Effect::Unused => unreachable!("no playbook makes it"),
        }
    }

    /// Makes a change, unless the command is barred, and notes what it cost.
    fn write(
        &mut self,
        hit: Uid,
        looked_healthy: bool,
        change: impl FnOnce(&mut Cluster),
    ) -> Result<(), Stop> {
        self.barred.as_deref().map_or(Ok(()), refuse)?;
        let mut cost = self.cluster.vitals();
        change(self.cluster);
        self.cluster.advance(self.now);
        let left = self.cluster.vitals();
        cost.retain(|vital| !left.contains(vital));
        self.claimed.insert(self.command.id);
        self.impacts.push(Impact { command: self.command.clone(), hit, looked_healthy, cost });
        Ok(())
    }

    fn write_host(&mut self, index: usize, change: impl FnOnce(&mut Cluster)) -> Result<(), Stop> {
        let host = &self.cluster.hosts[index];
        let is_reckless = matches!(&self.command.effect, Effect::Machines(effect) if may_destroy(&effect.change))
            && self.cluster.needs_disks_of(host);
        self.write(host.target_uid().clone(), host.shows_health(), change)?;
        if let Some(impact) = self.impacts.last_mut().filter(|_| is_reckless) {
            impact.cost.push("the safety of a MongoDB volume that could not be spared");
        }
        Ok(())
    }

    fn was_claimed(&self) -> bool {
        self.claimed.contains(&self.command.id)
    }

    fn on_host(&mut self, effect: &machines::Effect) -> Ended {
        let now = self.now;
        if let Change::Withdraw { templates, owner_request, reboot } = &effect.change {
            return self.withdraw(effect, templates, *owner_request, reboot.as_ref());
        }
        let Some(index) = self.cluster.hosts.iter().position(|host| host.name == self.command.target.name)
        else {
            let is_moot = matches!(
                effect.change,
                Change::Delete | Change::AskOwner | Change::DeleteNode | Change::Uncordon | Change::Unfence
            );
            return if is_moot { Ok("the Machine is gone") } else { refuse("the Machine is gone") };
        };
        let host = &self.cluster.hosts[index];
        let is_same_node =
            host.has_node() && effect.node.as_ref().is_some_and(|node| node.uid == host.node_uid);
        let is_on_machine = matches!(&effect.change, Change::Reboot(annotation) if annotation.on_machine);
        let still = self.expect_fault(effect, host);
        match &effect.change {
            Change::Delete | Change::AskOwner | Change::DeleteNode
                if host.deleting.is_some() && *host.target_uid() == self.command.uid =>
            {
                Ok("it is being deleted")
            }
            Change::Delete => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].delete(now, &mut cluster.store))?;
                Ok("deleted the Machine")
            }
            Change::AskOwner if host.handover.is_some() => Ok("its owner has already been asked"),
            Change::AskOwner => {
                still?;
                let asked = Some(Handover::Owner { since: now, refused: false });
                self.write_host(index, |cluster| cluster.hosts[index].hand_over(asked, &mut cluster.store))?;
                Ok("asked its owner")
            }
            Change::Remediate { template, .. } if self.cluster.has_request(&host.name, template) => {
                Ok("the request already exists")
            }
            Change::Unfence if !is_same_node || !host.is_fenced => Ok("no taint of Salve's was left"),
            Change::Uncordon if !is_same_node || host.cordon != Cordon::BySalve => {
                Ok("no cordon of Salve's was left")
            }
            Change::Uncordon => {
                self.write_host(index, |cluster| {
                    cluster.hosts[index].cordon = Cordon::None;
                    if cluster.operators.has(Trouble::FailsUnderLoad) {
                        cluster.operators.end(Trouble::FailsUnderLoad);
                        cluster.hosts[index].break_down(Malfunction::Deadlock, EndedBy::Reboot, now);
                    }
                })?;
                Ok("uncordoned the Node")
            }
            _ if !is_same_node && !is_on_machine => refuse("the Node is gone"),
            Change::Cordon if host.cordon != Cordon::None || self.was_claimed() => Ok("the Node is cordoned"),
            Change::Cordon => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].cordon = Cordon::BySalve)?;
                Ok("cordoned the Node")
            }
            Change::Drain if host.cordon == Cordon::None => refuse("the Node is not cordoned"),
            Change::Drain if !self.cluster.has_pods_on(host) => Ok("drained the Node"),
            Change::Drain if self.cluster.operators.has(Trouble::DrainsRefused) && !host.shows_ready() => {
                refuse("no eviction was let through")
            }
            Change::Drain => still.and_then(|()| self.drain(index)),
            Change::Reboot(_)
                if self.was_claimed()
                    || host.is_rebooting()
                    || host.reboot_annotation.is_some()
                    || host.handover.is_some() =>
            {
                Ok("a reboot was already asked for")
            }
            Change::Reboot(annotation) => {
                still?;
                self.write_host(index, |cluster| cluster.ask_for_reboot(index, annotation, now))?;
                Ok("asked for a reboot")
            }
            Change::Remediate { template, timed_out } => {
                still?;
                let Some(remediator) = Remediator::of(template) else { return refuse("no such template") };
                self.write_host(index, |cluster| {
                    cluster.request(index, remediator, timed_out.as_ref(), now)
                })?;
                Ok("created the request")
            }
            Change::Run(_) if self.was_claimed() => Ok("the webhook has already been called"),
            Change::Run(_) => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].reboot(now))?;
                Ok("called the webhook")
            }
            Change::DeleteNode => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].delete(now, &mut cluster.store))?;
                Ok("deleted the Node")
            }
            Change::Fence(_) => self.fence(index, still),
            Change::PowerOn(_) => self.power_on(index),
            Change::Unfence => {
                self.write_host(index, |cluster| cluster.hosts[index].is_fenced = false)?;
                Ok("lifted the taint")
            }
            Change::Withdraw { .. } => unreachable!("it needs no host, and is handled above"),
        }
    }

    /// Two writes, so an executor can die with the host off and its Node not yet tainted.
    fn fence(&mut self, index: usize, still: Result<(), Stop>) -> Ended {
        let (host, now) = (&self.cluster.hosts[index], self.now);
        if self.was_claimed() || host.is_switched_off() && host.is_fenced {
            return Ok("it is already fenced");
        }
        self.reach_power_controller()?;
        if host.is_switched_off() {
            self.write(host.target_uid().clone(), false, |cluster| cluster.hosts[index].is_fenced = true)?;
            return Ok("the host is off, and its Node is out of service");
        }
        still?;
        self.write_host(index, |cluster| cluster.hosts[index].switch_off(now))?;
        self.claimed.remove(&self.command.id);
        Err(Stop::Busy)
    }

    fn power_on(&mut self, index: usize) -> Ended {
        let now = self.now;
        self.reach_power_controller()?;
        if self.cluster.hosts[index].is_switched_off() {
            self.write_host(index, |cluster| cluster.hosts[index].switch_on(now))?;
        }
        Ok("the host is on")
    }

    fn reach_power_controller(&self) -> Result<(), Stop> {
        self.barred.as_deref().map_or(Ok(()), refuse)?;
        if self.cluster.operators.has(Trouble::ControllersUnreachable) { Err(Stop::Busy) } else { Ok(()) }
    }

    /// A request is found by its Node's name alone. What is on a Node or a Machine is found by its UID.
    fn withdraw(
        &mut self,
        effect: &machines::Effect,
        templates: &[Template],
        owner_request: bool,
        reboot: Option<&Annotation>,
    ) -> Ended {
        let (name, hosts) = (&self.command.target.name, &self.cluster.hosts);
        let is = |meant: &Option<ObjectRef>, live: &Uid| meant.as_ref().is_some_and(|it| it.uid == *live);
        let annotated = hosts.iter().position(|host| {
            is(&effect.node, &host.node_uid)
                && reboot.is_some_and(|it| host.reboot_mark.as_ref() == Some(&it.key))
        });
        let handed_over = hosts.iter().position(|host| {
            owner_request
                && is(&effect.machine, &host.uid)
                && host.deleting.is_none()
                && host.handover.is_some()
        });
        let has_request = templates.iter().any(|template| self.cluster.has_request(name, template));
        if !has_request && annotated.or(handed_over).is_none() {
            return Ok("nothing of Salve's was left to withdraw");
        }
        self.write(self.command.uid.clone(), false, |cluster| {
            cluster.withdraw_requests(name, templates);
            if let Some(index) = annotated {
                (cluster.hosts[index].reboot_annotation, cluster.hosts[index].reboot_mark) = (None, None);
            }
            if let Some(index) = handed_over {
                cluster.hosts[index].hand_over(None, &mut cluster.store);
            }
        })?;
        Ok("withdrew what Salve had asked for")
    }

    fn expect_fault(&self, effect: &machines::Effect, host: &Host) -> Result<(), Stop> {
        let is_another = |meant: &Option<ObjectRef>, live: &Uid| {
            meant.as_ref().is_some_and(|it| !it.uid.is_empty() && it.uid != *live)
        };
        if is_another(&effect.machine, &host.uid)
            || host.has_node() && is_another(&effect.node, &host.node_uid)
        {
            return refuse("it has been created again under the same name");
        }
        let live =
            |meant: &Option<ObjectRef>| Some(&self.cluster.store.objects().get(&meant.as_ref()?.key())?.body);
        let machine =
            if let Some(Body::Machine(machine)) = live(&effect.machine) { Some(machine) } else { None };
        let node = if let Some(Body::Node(node)) = live(&effect.node) { Some(node) } else { None };
        still_holds(effect, machine, node).map_err(Stop::Refused)
    }

    fn drain(&mut self, index: usize) -> Ended {
        let (host, now) = (&self.cluster.hosts[index], self.now);
        let staying = self.cluster.pods().filter(|pod| pod.is_on(host) && !pod.is_stopping());
        let names: Vec<Name> = staying.map(|pod| pod.meta.name.clone()).collect();
        self.barred.as_deref().map_or(Ok(()), refuse)?;
        let processes =
            self.cluster.foundation.iter().flat_map(|it| it.pods_on(host)).filter(|pod| !is_stopping(pod));
        let processes: Vec<Name> = processes.map(|pod| pod.text("metadata.name").into()).collect();
        if !names.is_empty() || !processes.is_empty() {
            self.write_host(index, |cluster| {
                if let Some(foundation) = &mut cluster.foundation {
                    foundation.wake(now);
                    for pod in &processes {
                        foundation.api.delete(Kind::Pod, pod);
                    }
                }
                for pod in cluster.pods_mut().filter(|pod| names.contains(&pod.meta.name)) {
                    pod.evict(now);
                }
            })?;
        }
        Err(Stop::Busy)
    }

    fn evict(&mut self, unless_recovered: bool) -> Ended {
        let (uid, now) = (&self.command.uid, self.now);
        let Some(pod) = self.cluster.pods().find(|pod| pod.meta.uid == *uid && !pod.is_stopping()) else {
            return Ok("the pod is gone, or already stopping");
        };
        let is_ready = pod.is_ready();
        if unless_recovered && is_ready {
            return refuse("the pod has recovered");
        }
        self.write(uid.clone(), is_ready, |cluster| {
            for pod in cluster.pods_mut().filter(|pod| pod.meta.uid == *uid) {
                pod.evict(now);
            }
        })?;
        Ok("the pod was evicted")
    }

    fn on_foundation(&mut self, step: &fdb::Step) -> Ended {
        let Some(foundation) = &self.cluster.foundation else { return refuse("the database is gone") };
        if matches!(step, fdb::Step::Bounce { .. }) && self.was_claimed() {
            return Err(Stop::Unknown);
        }
        let (writes, now) = (Writes::of(step, foundation).map_err(Stop::Refused)?, self.now);
        if writes.are_none() {
            return Ok("nothing was left to do");
        }
        self.write(self.command.uid.clone(), false, |cluster| {
            if let Some(foundation) = &mut cluster.foundation {
                foundation.wake(now);
                writes.make(foundation, now);
            }
        })?;
        Ok("done")
    }

    fn step_down(&mut self) -> Ended {
        let uid = &self.command.uid;
        let Some(mongo) = &self.cluster.mongo else { return refuse("the database is gone") };
        let Some(pod) = mongo.members.pods.iter().find(|pod| pod.meta.uid == *uid) else {
            return refuse("the pod is gone");
        };
        let member = pod.ordinal;
        if mongo.set.primary() != Some(member) {
            return Ok("the member is no longer the primary");
        }
        if self.was_claimed() {
            return Err(Stop::Unknown);
        }
        if !mongo.set.clone().step_down(member) {
            return refuse("no secondary could take over");
        }
        self.write(uid.clone(), false, |cluster| {
            if let Some(mongo) = &mut cluster.mongo {
                mongo.set.step_down(member);
            }
        })?;
        Ok("the primary stepped down")
    }
}
