//! What each command does to a simulated cluster. Like the real ones, each first looks whether it has been done.
//!
//! None asks a database whether it can stand the step, so the engine's guard is tested without that second line.

use std::collections::BTreeSet;

use salve_adapters::json::Json;
use salve_executor::still_holds;
use salve_proto::wire::machines::{self, Change, Cordon};
use salve_proto::wire::{Body, Command, Effect, ObjectRef, fdb, mongodb, pods};
use salve_proto::{Name, Timestamp, Uid};
use uuid::Uuid;

use super::foundation::Writes;
use crate::fdb::Kind;
use crate::fleet::Cluster;
use crate::fleet::foundation::is_stopping;
use crate::fleet::host::Host;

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
        self.write(host.uid.clone(), host.shows_health(), change)
    }

    fn was_claimed(&self) -> bool {
        self.claimed.contains(&self.command.id)
    }

    fn on_host(&mut self, effect: &machines::Effect) -> Ended {
        let now = self.now;
        let Some(index) = self.cluster.hosts.iter().position(|host| host.name == self.command.target.name)
        else {
            let is_moot =
                matches!(effect.change, Change::Delete | Change::Uncordon | Change::Withdraw { .. });
            return if is_moot { Ok("the Machine is gone") } else { refuse("the Machine is gone") };
        };
        let host = &self.cluster.hosts[index];
        let is_same_node =
            host.has_node() && effect.node.as_ref().is_some_and(|node| node.uid == host.node_uid);
        let still = self.expect_fault(effect, host);
        match &effect.change {
            Change::Delete if host.deleting.is_some() && host.uid == self.command.uid => {
                Ok("it is being deleted")
            }
            Change::Delete => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].delete(now, &mut cluster.store))?;
                Ok("deleted the Machine")
            }
            Change::Withdraw { .. } => Ok("nothing of Salve's was left to withdraw"),
            Change::Uncordon if !is_same_node || host.cordon != Cordon::BySalve => {
                Ok("no cordon of Salve's was left")
            }
            Change::Uncordon => {
                self.write_host(index, |cluster| cluster.hosts[index].cordon = Cordon::None)?;
                Ok("uncordoned the Node")
            }
            _ if !is_same_node => refuse("the Node is gone"),
            Change::Cordon if host.cordon != Cordon::None || self.was_claimed() => Ok("the Node is cordoned"),
            Change::Cordon => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].cordon = Cordon::BySalve)?;
                Ok("cordoned the Node")
            }
            Change::Drain if host.cordon == Cordon::None => refuse("the Node is not cordoned"),
            Change::Drain if !self.cluster.has_pods_on(host) => Ok("drained the Node"),
            Change::Drain => still.and_then(|()| self.drain(index)),
            Change::Reboot(_) if self.was_claimed() || host.is_rebooting() => {
                Ok("a reboot was already asked for")
            }
            Change::Reboot(_) => {
                still?;
                self.write_host(index, |cluster| cluster.hosts[index].reboot(now))?;
                Ok("asked for a reboot")
            }
            _ => refuse("no simulated policy has this step"),
        }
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
        let (writes, now) = (Writes::of(step, foundation).map_err(Stop::Refused)?, self.now);
        if writes.are_none() {
            return Ok("nothing was left to do");
        }
        self.write(self.command.uid.clone(), false, |cluster| {
            if let Some(foundation) = &mut cluster.foundation {
                foundation.wake(now);
                writes.make(foundation);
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
