//! Everything that is known about one replica set at the time of a decision.

use std::collections::BTreeSet;

use salve_proto::wire::mongodb::{Answer, Database, Member, Reading, Status};
use salve_proto::wire::{FLEET, Kind, Mode, Place, Playbook, Subject};
use salve_proto::{Guard, Name, Span, Timestamp};

use super::catalog::{SET_KIND, SetId, databases, operation_on, policy_of, reading};
use super::memory::{Memory, Mongodb};
use crate::contract::{BadRollout, View, bad_rollout};
use crate::model::{Assessment, Finding, Hold};
use crate::state::topology::{PodHost, SeenPod, workload_object, workload_of};
use crate::state::world::Seen;

/// The operator initiates a new set well within this, and a restarted member finds its configuration.
const JOIN_TIMEOUT: Span = Span::minutes(5);

pub(super) struct Set<'a> {
    playbook: &'a Mongodb,
    pub id: SetId,
    pub view: View<'a>,
    pub object: &'a Seen,
    pub database: &'a Database,
    pub memory: Option<&'a Memory>,
    reading: Option<(&'a Reading, u64)>,
}

impl<'a> Set<'a> {
    pub fn new(playbook: &'a Mongodb, id: SetId, view: &View<'a>) -> Option<Self> {
        let (object, database) = databases(view.world, &id.cluster, &id.database.namespace)
            .find(|(_, database)| database.id == id.database)?;
        let seen = view.world.objects(&id.cluster).at(&id.database.reading_key(&id.set));
        let reading = seen.and_then(|seen| Some((reading(seen)?, seen.seq)));
        Some(Self {
            playbook,
            memory: playbook.memories.get(&id),
            id,
            view: *view,
            object,
            database,
            reading,
        })
    }

    /// `None` once the set is neither declared nor has pods.
    pub fn named(playbook: &'a Mongodb, subject: &Subject, view: &View<'a>) -> Option<Self> {
        databases(view.world, &subject.cluster, &subject.namespace).find_map(|(_, database)| {
            let rest = subject.name.strip_prefix(database.id.name.as_str())?;
            let set = if rest.is_empty() { rest } else { rest.strip_prefix('-')? };
            let id =
                SetId { cluster: subject.cluster.clone(), database: database.id.clone(), set: set.into() };
            Self::new(playbook, id, view).filter(|set| set.declared_pods() > 0 || set.pods().next().is_some())
        })
    }

    pub fn pod(&self, name: &str) -> Option<SeenPod<'a>> {
        SeenPod::get(self.view.world, &self.id.cluster, &self.id.database.namespace, name)
    }

    pub fn pods(&self) -> impl Iterator<Item = SeenPod<'a>> {
        self.playbook.pods.get(&self.id).into_iter().flatten().filter_map(|name| self.pod(name))
    }

    pub fn declared_pods(&self) -> u32 {
        self.database.sets.iter().find(|set| set.name == self.id.set).map_or(0, |set| set.pods)
    }

    pub fn is_config_server(&self) -> bool {
        self.database.sets.iter().any(|set| set.name == self.id.set && set.config_server)
    }

    /// The sets of its database that have pods, itself among them.
    pub fn siblings(&self) -> impl Iterator<Item = Self> {
        let from =
            self.playbook.pods.range(SetId { set: Name::default(), ..self.id.clone() }..).map(|(id, _)| id);
        let same = from.take_while(|id| id.cluster == self.id.cluster && id.database == self.id.database);
        same.filter_map(|id| Self::new(self.playbook, id.clone(), &self.view))
    }

    /// The parts of the same set that other clusters hold.
    pub fn other_parts(&self) -> impl Iterator<Item = Self> {
        let parts = self.memory.and_then(|memory| self.playbook.parts.get(memory.id.as_ref()?));
        parts
            .into_iter()
            .flatten()
            .filter(|id| **id != self.id)
            .filter_map(|id| Self::new(self.playbook, id.clone(), &self.view))
    }

    /// What its repairs are counted by, in all of its clusters together.
    pub fn scope(&self) -> Subject {
        match self
            .memory
            .and_then(|memory| memory.id.as_ref())
            .filter(|_| self.other_parts().next().is_some())
        {
            Some(id) => Subject::new(Playbook::Mongodb, &FLEET, SET_KIND, "", id),
            None => self.id.subject(),
        }
    }

    pub fn has_reading(&self) -> bool {
        self.reading.is_some()
    }

    /// It was asked, and no pod answered at all.
    pub fn is_silent(&self) -> bool {
        self.reading.is_some_and(|(reading, _)| {
            !reading.probes.is_empty() && reading.probes.iter().all(|probe| probe.answer == Answer::Silent)
        })
    }

    pub fn status(&self) -> Result<&'a Status, Box<Hold>> {
        let cause = match self.reading.map(|(reading, _)| &reading.status) {
            Some(Ok(status)) => return Ok(status),
            Some(Err(cause)) => cause,
            None => "it has not been read",
        };
        let message = format!("No member of {} gives a usable status: {cause}.", self.id.title());
        Err(Box::new(Hold::new(Guard::StaleView, self.id.subject(), message)))
    }

    pub fn member_on(&self, pod: &str) -> Option<&'a Member> {
        let host = self.memory?.hosts.get(pod)?;
        self.status().ok()?.members.iter().find(|member| member.host == *host)
    }

    pub fn pod_of(&self, member: &Member) -> Option<&'a Name> {
        self.memory?.pod_of(&member.host)
    }

    /// What this very pod said, and not an earlier one of its name.
    pub fn answer_of(&self, pod: SeenPod) -> Option<Answer> {
        let probes = &self.reading?.0.probes;
        probes
            .iter()
            .find(|probe| probe.pod == pod.meta.name && probe.uid == pod.meta.uid)
            .map(|probe| probe.answer)
    }

    /// Its pod is there to stay and answers. A status lags behind both.
    pub fn is_present(&self, pod: &str) -> bool {
        self.pod(pod)
            .is_some_and(|pod| pod.meta.deleting.is_none() && self.answer_of(pod) == Some(Answer::Member))
    }

    /// Another subject has reserved or is repairing the pod, or the machine under it.
    pub fn is_under_repair(&self, pod: &str) -> bool {
        let place = Place::new(&self.id.cluster, Kind::Pod, &self.id.database.namespace, pod);
        let node = self.pod(pod).and_then(|pod| pod.spec.node.clone());
        let host = node.map(|name| PodHost { cluster: self.id.cluster.clone(), name });
        self.view.holder(&place).is_some() || host.is_some_and(|host| self.view.disturbed(&host.place()))
    }

    /// When the set counts as never joined, if most of its pods wait for a configuration and none has one.
    pub fn never_joined_from(&self) -> Option<Timestamp> {
        let memory = self.memory.filter(|_| self.status().is_err())?;
        let expected = self.pods().count().max(self.declared_pods() as usize);
        let is_current = |pod: &Name| self.pod(pod).is_some();
        let has_joined = memory.configured.iter().any(|(pod, configured)| *configured && is_current(pod));
        let waiting = memory.configured.values().filter(|configured| !**configured).count();
        if has_joined || 2 * waiting <= expected {
            return None;
        }
        let oldest = self.pods().map(|pod| pod.meta.created).min().unwrap_or_default();
        Some(match memory.unreadable_since.filter(|_| memory.was_readable) {
            Some(since) => since + JOIN_TIMEOUT,
            None if self.database.unmanaged => Timestamp::default(),
            None => oldest + JOIN_TIMEOUT,
        })
    }

    /// It is unmanaged and unread, and nothing shows that it has ever joined.
    pub fn may_never_have_joined(&self) -> bool {
        let initialized = self.database.sets.iter().any(|set| set.name == self.id.set && set.initialized);
        let has_joined =
            |memory: &Memory| memory.was_readable || memory.configured.values().any(|joined| *joined);
        self.database.unmanaged
            && self.status().is_err()
            && !initialized
            && !self.memory.is_some_and(has_joined)
    }

    pub fn has_never_joined(&self) -> bool {
        self.never_joined_from().is_some_and(|from| from <= self.view.now)
    }

    /// Of every workload of its database.
    pub fn workloads(&self) -> BTreeSet<Subject> {
        let of_set =
            |set: Self| set.pods().filter_map(|pod| workload_of(&set.id.cluster, pod)).collect::<Vec<_>>();
        self.siblings().flat_map(of_set).collect()
    }

    pub fn bad_rollouts(&self) -> Vec<BadRollout<'a>> {
        self.workloads().iter().filter_map(|workload| bad_rollout(workload, &self.view)).collect()
    }

    /// A clause, if its operator is in the middle of something that the loss of a member would spoil.
    pub fn busy(&self) -> Option<String> {
        let world = self.view.world;
        let marked =
            || self.workloads().iter().find_map(|workload| workload_object(workload, world)?.1.busy.clone());
        let marked_itself = self.database.paused.clone().filter(|_| !self.database.stopped);
        match operation_on(world, &self.id) {
            Some(operation) => Some(format!("{} has not finished", operation.meta.key())),
            None => marked_itself.or_else(marked).map(String::from),
        }
    }

    /// Its only member is silent on a failed node, so nothing but that node's repair can bring it back.
    pub fn is_lone_member_stranded(&self) -> bool {
        let is_alone = self.declared_pods() <= 1
            && self.pods().count() == 1
            && self.other_parts().next().is_none()
            && !self.database.unmanaged;
        is_alone
            && self.status().is_err()
            && self.pods().all(|pod| pod.is_on_failed_node(&self.id.cluster, self.view.world))
    }

    /// A sentence, if its owner or its policy wants its members left alone.
    pub fn pause(&self) -> Option<String> {
        let name = self.object.meta.qualified_name();
        let mut owners =
            [self.object].into_iter().chain(policy_of(self.view.world, &self.id).map(|(policy, _)| policy));
        let objects = self.view.world.objects(&self.id.cluster);
        match (&self.database.paused, owners.find(|owner| objects.pauses(&owner.meta))) {
            (Some(why), _) => Some(format!("{name} is left alone because {why}.")),
            (None, Some(owner)) => Some(format!("{} is annotated salve.dev/paused.", owner.meta.key())),
            (None, None) => self
                .database
                .unmanaged
                .then(|| format!("{name} is unmanaged, so its members are another site's to repair.")),
        }
    }

    pub fn policy_name(&self) -> Option<Name> {
        policy_of(self.view.world, &self.id).map(|(policy, _)| policy.meta.qualified_name().into())
    }

    pub fn evidence(&self) -> impl Iterator<Item = u64> + use<> {
        self.reading.map(|(_, seq)| seq).into_iter()
    }

    pub fn finding(&self, name: &'static str, message: String) -> Finding {
        let evidence = self.evidence().chain([self.object.seq]).collect();
        Finding {
            name: Name::new_static(name),
            since: self.view.now,
            policy: self.policy_name(),
            evidence,
            message,
        }
    }

    /// The part of an assessment that comes from the database. One that no policy names is only observed.
    pub fn about(&self, assessment: Assessment) -> Assessment {
        let is_in_cluster = !self.view.world.is_from_file(self.object);
        Assessment {
            uid: self.object.meta.uid.clone(),
            mode: policy_of(self.view.world, &self.id).map_or(Some(Mode::Observe), |(_, policy)| policy.mode),
            object: is_in_cluster.then(|| self.object.meta.reference()),
            ..assessment
        }
    }
}
