//! What the playbook remembers of its repairs: who replaces whom, and what is left to undo.

use std::collections::BTreeMap;

use salve_proto::wire::machines::{
    self, Annotation, Change as HostChange, Cordon, Owner, OwnerKind, Still, Template,
};
use salve_proto::wire::{Body, Command, Effect, Ending, Key, Kind, ObjectRef, Playbook, Subject};
use salve_proto::{Name, OutcomeKind, Span, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::policy::pools;
use crate::model::{add_new, in_cluster};
use crate::state::ledger::Repair;
use crate::state::schedule::Schedule;
use crate::state::world::hosts::{machine, node};
use crate::state::world::{Change, Seen, Store, World};

/// After this, a command whose effect does not show did not run: it has expired and the view has caught up.
pub const NO_TRACE_AFTER: Span = Span::seconds(60);

/// An open repair.
#[derive(Serialize, Deserialize)]
pub struct HostRepair {
    pub primary: ObjectRef,
    pub node: Option<ObjectRef>,
    pub owner: Option<Owner>,
    /// The owner's object, if it was being watched when the repair began.
    owner_key: Option<Key>,
    /// Every pool that counted the host.
    pub pools: Vec<Subject>,
    /// The Node's boot when the last step was sent.
    pub boot: u32,
    /// A cordon has been sent, and no result has been recorded.
    cordoning: bool,
    /// The first Machine of the line that this one replaces.
    root: Subject,
    /// Machines of the same owner that appeared while this one was going.
    newcomers: Vec<ObjectRef>,
    pub successor: Option<ObjectRef>,
    /// An uncordon has been sent, and no result has been recorded.
    uncordoning: bool,
    /// The last change that was sent, and when it first was. A command that is refused leaves no step behind.
    pub attempt: Option<(HostChange, Timestamp)>,
    began: Option<Timestamp>,
}

/// What Salve has done to a host that still exists. It outlasts the repair, until the host is healthy.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Marks {
    pub uid: Uid,
    pub cordoned: bool,
    pub templates: Vec<Template>,
    pub reboot: Option<Annotation>,
    pub owner_request: bool,
    /// Every rung was tried.
    pub exhausted: bool,
    /// Someone uncordoned the Node in mid-repair.
    pub interrupted: bool,
    /// The Node's condition that was repaired.
    pub condition: Option<Name>,
    /// When the host was confirmed to be off, and its boot before that.
    pub fenced: Option<(Timestamp, u32)>,
    /// The host is safely off and its repair has given up its slot. A person is called if it is not back by then.
    pub returns_by: Option<Timestamp>,
    /// Why the Machine's owner would not replace it.
    pub owner_refusal: Option<Name>,
    /// The last reboot that was asked for was not seen to happen.
    pub never_rebooted: bool,
    /// It was repaired for an alert.
    pub alert: bool,
    /// Since when its alert has been seen not to fire.
    pub quiet_since: Option<Timestamp>,
    /// The policy whose rungs were all tried.
    pub exhausted_policy: Option<Name>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct HostRepairs {
    pub open: BTreeMap<Subject, HostRepair>,
    pub marks: BTreeMap<Subject, Marks>,
    pub lineage: BTreeMap<Subject, Subject>,
}

pub fn host_effect(command: &Command) -> Option<&machines::Effect> {
    if let Effect::Machines(effect) = &command.effect { Some(effect) } else { None }
}

/// The repair rests on a cordon that should show by now. It was lifted while the watcher was not looking.
pub fn misses_cordon(repair: &Repair, host: Host, now: Timestamp) -> bool {
    let mut steps = repair.steps.iter().rev().filter_map(|step| Some((step, host_effect(&step.command)?)));
    let Some((step, effect)) = steps.find(|(_, effect)| effect.change != HostChange::Drain) else {
        return false;
    };
    let is_same_node =
        effect.node.as_ref().zip(host.node).is_some_and(|(then, now)| then.uid == now.meta.uid);
    effect.change == HostChange::Cordon
        && step.outcome == Some(OutcomeKind::Done)
        && step.updated + NO_TRACE_AFTER <= now
        && is_same_node
        && host.cordon() == Cordon::None
        && host.cluster.view.is_whole()
}

/// The object, unless it is gone or another has taken its name.
pub fn find<'a>(objects: &'a Store, life: &ObjectRef) -> Option<&'a Seen> {
    objects.get(life.kind, &life.namespace, &life.name).filter(|found| found.meta.uid == life.uid)
}

fn find_living<'a>(objects: &'a Store, life: &ObjectRef) -> Option<&'a Seen> {
    find(objects, life).filter(|found| found.meta.deleting.is_none())
}

fn subject_of(cluster: &Name, life: &ObjectRef) -> Subject {
    Subject::new(Playbook::Machines, cluster, life.kind.as_str(), &life.namespace, &life.name)
}

impl HostRepair {
    /// Its Machine is going or gone, and the owner should make another; or the same for a Node without a Machine.
    pub fn awaits_replacement(&self, objects: &Store) -> bool {
        match &self.attempt {
            _ if self.primary.kind != Kind::Node => {
                self.owner.is_some() && find_living(objects, &self.primary).is_none()
            }
            Some((HostChange::DeleteNode, _)) => find_living(objects, &self.primary).is_none(),
            _ => self.may_register_again() && objects.at(&self.primary.key()).is_none(),
        }
    }

    /// Some remediators delete a Node while its host is off, and it registers again under its name.
    fn may_register_again(&self) -> bool {
        self.primary.kind == Kind::Node
            && matches!(self.attempt, Some((HostChange::Remediate { .. } | HostChange::Run(_), _)))
    }

    /// The owner has all the Machines that it wants without this one.
    pub fn is_scaled_away(&self, objects: &Store) -> bool {
        let Some(key) = &self.owner_key else { return false };
        let Some(Body::MachineOwner { replicas }) = objects.at(key).map(|owner| &owner.body) else {
            return true;
        };
        let siblings = objects.within(self.primary.kind, &self.primary.namespace);
        let living = siblings.filter(|found| {
            found.meta.deleting.is_none() && machine(found).is_some_and(|machine| machine.owner == self.owner)
        });
        living.count() >= *replicas as usize
    }

    /// Without the owner's object to go by, any new member of the same pool will do.
    fn could_be_succeeded_by(&self, host: Host, world: &World) -> bool {
        let meta = &host.primary.meta;
        let in_pool = || {
            pools(world, host.cluster_name)
                .any(|pool| pool.selects(host.primary) && self.pools.contains(&pool.id()))
        };
        (meta.kind, &meta.namespace) == (self.primary.kind, &self.primary.namespace)
            && meta.uid != self.primary.uid
            && (host.machine().is_some_and(|machine| machine.owner == self.owner)
                || self.owner_key.is_none() && in_pool())
    }
}

impl HostRepairs {
    /// Where repairs of this host are counted, across the names of the Machines that replace it.
    pub fn root(&self, subject: &Subject) -> Subject {
        self.lineage.get(subject).unwrap_or(subject).clone()
    }

    pub fn in_cluster<'a>(
        &'a self,
        cluster: &'a Name,
    ) -> impl Iterator<Item = (&'a Subject, &'a HostRepair)> {
        in_cluster(&self.open, Playbook::Machines, cluster)
    }

    /// The open repair whose Machine this one replaces.
    pub fn predecessor<'a>(&'a self, host: Host<'a>) -> Option<&'a Subject> {
        let life = host.primary.meta.reference();
        self.in_cluster(host.cluster_name)
            .find(|(_, job)| job.successor.as_ref() == Some(&life))
            .map(|it| it.0)
    }

    pub fn marks_on(&self, subject: &Subject, host: Host) -> Marks {
        self.marks
            .get(subject)
            .filter(|marks| marks.uid == host.primary.meta.uid)
            .cloned()
            .unwrap_or_default()
    }

    pub fn sent(&mut self, command: &Command, now: Timestamp, world: &World) {
        let Some((host, effect)) = Host::named(world, &command.target).zip(host_effect(command)) else {
            return;
        };
        if !command.restorative {
            return self.begin(command, &effect.change, host, now, world);
        }
        if let Some(job) = self.open.get_mut(&command.target) {
            job.uncordoning = effect.change == HostChange::Uncordon;
        }
        // Withdrawing the request takes the owner's answer with it.
        if let Some(refusal) = host.machine().and_then(|machine| machine.owner_refusal.clone()) {
            self.marks_mut(&command.target, &command.uid).owner_refusal = Some(refusal);
        }
    }

    pub fn marks_mut(&mut self, subject: &Subject, uid: &Uid) -> &mut Marks {
        self.marks.entry(subject.clone()).or_insert_with(|| Marks { uid: uid.clone(), ..Marks::default() })
    }

    fn begin(&mut self, command: &Command, change: &HostChange, host: Host, now: Timestamp, world: &World) {
        let (meta, root) = (&host.primary.meta, self.root(&command.target));
        let owner = host.machine().and_then(|machine| machine.owner.clone());
        let owner_key = owner.as_ref().and_then(|owner| {
            let kind = match (owner.kind, meta.kind) {
                (OwnerKind::MachineSet, Kind::CapiMachine) => Kind::CapiMachineSet,
                (OwnerKind::MachineSet, _) => Kind::OpenShiftMachineSet,
                (OwnerKind::KubeadmControlPlane, _) => Kind::KubeadmControlPlane,
                (OwnerKind::Other | OwnerKind::MachinePool, _) => return None,
            };
            Some(host.cluster.objects.get(kind, &meta.namespace, &owner.name)?.meta.key())
        });
        let job = self.open.entry(command.target.clone()).or_insert_with(|| HostRepair {
            primary: meta.reference(),
            node: host.node.map(|node| node.meta.reference()),
            owner,
            owner_key,
            pools: pools(world, host.cluster_name)
                .filter(|pool| pool.member(host).is_some())
                .map(|pool| pool.id())
                .collect(),
            boot: 0,
            cordoning: false,
            root,
            newcomers: Vec::new(),
            successor: None,
            uncordoning: false,
            attempt: None,
            began: Some(now),
        });
        job.boot = host.node_state().map_or(0, |node| node.boot);
        job.cordoning = *change == HostChange::Cordon;
        if job.attempt.as_ref().is_none_or(|(earlier, _)| earlier != change) {
            job.attempt = Some((change.clone(), now));
        }
    }

    /// Notes what a step has left on the host, if it ran or may have.
    pub fn answered(&mut self, command: &Command, may_have_run: bool, now: Timestamp) {
        let mut boot = 0;
        if let Some(job) = self.open.get_mut(&command.target) {
            (job.cordoning, job.uncordoning, boot) = (false, false, job.boot);
        }
        let Some(effect) = host_effect(command).filter(|_| may_have_run) else { return };
        let earlier = self.marks.remove(&command.target).filter(|marks| marks.uid == command.uid);
        let blank = Marks { uid: command.uid.clone(), ..Marks::default() };
        let mut marks = earlier.unwrap_or_else(|| blank.clone());
        match &effect.change {
            HostChange::Cordon => marks.cordoned = true,
            HostChange::Uncordon => marks.cordoned = false,
            HostChange::Reboot(annotation) => {
                // OpenShift's bare-metal controller removes its own annotation, once the host is back on.
                let is_metal =
                    effect.policy.as_ref().is_some_and(|policy| policy.kind == Kind::OpenShiftHealthCheck);
                marks.reboot = Some(annotation.clone()).filter(|_| !is_metal);
            }
            HostChange::AskOwner => marks.owner_request = true,
            HostChange::Remediate { template, .. } => {
                add_new(&mut marks.templates, std::slice::from_ref(template))
            }
            HostChange::Withdraw { .. } => {
                (marks.templates, marks.reboot, marks.owner_request) = (Vec::new(), None, false)
            }
            HostChange::Fence(_) => marks.fenced = Some((now, boot)),
            HostChange::Unfence => marks.fenced = None,
            HostChange::Drain
            | HostChange::Delete
            | HostChange::DeleteNode
            | HostChange::Run(_)
            | HostChange::PowerOn(_) => {}
        }
        if let Still::NodeCondition { kind, .. } = &effect.still {
            marks.condition = Some(kind.clone());
        }
        marks.alert |= matches!(effect.still, Still::Alert(_));
        if marks != blank {
            self.marks.insert(command.target.clone(), marks);
        }
    }

    pub fn end(&mut self, subject: &Subject, ending: Ending, policy: Option<&Name>, wake: &mut Schedule) {
        let Some(job) = self.open.remove(subject) else { return };
        wake.pools(&job.pools);
        if let Some(successor) = &job.successor {
            self.lineage.remove(subject);
            self.lineage.insert(subject_of(&subject.cluster, successor), job.root);
            wake.subject(subject_of(&subject.cluster, successor));
        } else if ending == Ending::Failed {
            let marks = self.marks_mut(subject, &job.primary.uid);
            (marks.exhausted, marks.exhausted_policy) = (true, policy.cloned());
        }
    }

    /// The host may be tried again from the first rung.
    pub fn start_over(&mut self, subject: &Subject) {
        let Some(marks) = self.marks.get_mut(subject) else { return };
        (marks.exhausted, marks.interrupted, marks.never_rebooted) = (false, false, false);
        (marks.condition, marks.returns_by, marks.owner_refusal) = (None, None, None);
        (marks.alert, marks.exhausted_policy) = (false, None);
        if *marks == (Marks { uid: marks.uid.clone(), quiet_since: marks.quiet_since, ..Marks::default() }) {
            self.marks.remove(subject);
        }
    }

    pub fn remember(&mut self, change: &Change, world: &World) {
        let is_new_life = change.old.map(|old| &old.meta.uid) != change.new.map(|new| &new.meta.uid);
        if is_new_life && change.old.is_some() {
            let subject = Subject::of(Playbook::Machines, change.cluster, change.meta);
            self.marks.remove(&subject);
            self.lineage.remove(&subject);
        }
        let is_idle = self.open.is_empty() && self.marks.is_empty();
        let Some(cluster) = world.clusters.get(change.cluster).filter(|_| !is_idle) else { return };
        let host = change.new.map(|new| Host::of(change.cluster, cluster, new));
        self.pair(change, host, world);
        let was_cordoned = change.old.and_then(|old| node(old)).is_some_and(|old| old.cordon != Cordon::None);
        if let Some(host) = host.filter(|host| was_cordoned && !is_new_life && host.cordon() == Cordon::None)
        {
            self.uncordoned(host.joined());
        }
    }

    pub fn uncordoned(&mut self, host: Host) {
        let subject = host.subject();
        let job = self.open.get(&subject);
        if job.is_some_and(|job| job.cordoning) {
            self.marks_mut(&subject, &host.primary.meta.uid).interrupted = true;
        } else if let Some(marks) = self.marks.get_mut(&subject).filter(|marks| marks.cordoned) {
            marks.cordoned = false;
            marks.interrupted |= job.is_some_and(|job| !job.uncordoning);
        }
    }

    /// Gives each Machine or Node that is going one successor, oldest newcomer first.
    fn pair(&mut self, change: &Change, changed: Option<Host>, world: &World) {
        let objects = world.objects(change.cluster);
        let changed = changed
            .filter(|host| !self.open.get(&host.subject()).is_some_and(HostRepair::may_register_again));
        let subjects: Vec<Subject> =
            self.in_cluster(change.cluster).map(|(subject, _)| subject.clone()).collect();
        let mut paired: Vec<ObjectRef> =
            self.in_cluster(change.cluster).filter_map(|(_, job)| job.successor.clone()).collect();
        for subject in &subjects {
            let Some(job) = self.open.get_mut(subject) else { continue };
            if (job.primary.kind == Kind::Node) != (change.meta.kind == Kind::Node) {
                continue;
            }
            let awaits = job.awaits_replacement(objects);
            let is_newcomer = |host: &Host| match job.primary.kind {
                // A provisioner answers the drain's pending pods, and may label its Node only after that registers.
                Kind::Node => {
                    (!change.is_same_life()
                        || job.began.is_some_and(|began| began < host.primary.meta.created))
                        && !self.lineage.contains_key(&host.subject())
                }
                // A list shows changes in no particular order.
                _ => !change.is_same_life() && (awaits || change.listed),
            };
            if let Some(host) =
                changed.filter(|host| is_newcomer(host) && job.could_be_succeeded_by(*host, world))
            {
                add_new(&mut job.newcomers, &[host.primary.meta.reference()]);
            }
            job.newcomers.retain(|life| find_living(objects, life).is_some() && !paired.contains(life));
            job.successor.take_if(|life| find_living(objects, life).is_none());
            if !awaits {
                job.newcomers.splice(..0, job.successor.take());
            } else if job.successor.is_none() && !job.newcomers.is_empty() {
                job.successor = Some(job.newcomers.remove(0));
                paired.extend(job.successor.clone());
            }
        }
    }
}
