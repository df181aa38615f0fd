//! One process group: its pod, volume and processes joined, and how far its removal has come.

use salve_proto::wire::fdb::{
    Arguments, Difference, Exclusion, Group, Process, START_JITTER, Status, differences, is_stateful,
};
use salve_proto::wire::pods::{ContainerState, Phase};
use salve_proto::wire::volumes::{self, Reclaim};
use salve_proto::wire::{Body, Kind, Meta};
use salve_proto::{Name, Timestamp, Uid};
use serde::{Deserialize, Serialize};

use super::source::Source;
use crate::state::topology::{SeenPod, volume};
use crate::state::world::{Seen, Store, hosts};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename = "FdbSiteMember")]
pub(super) struct Member {
    /// From the cluster object, or made up from the pod. The last known, once it is no longer `listed`.
    pub group: Group,
    pub listed: bool,
    pub pod: Option<Pod>,
    pub claim: Option<Claim>,
    /// The volume that holds its data. It stays this one when its claim goes, or is made again.
    pub home: Option<Volume>,
    /// An earlier home that Salve kept, and that the group now does without.
    pub former_home: Option<Name>,
    /// Places in the current status's list.
    pub processes: Vec<usize>,
    /// What status last said, which it forgets when the process dies.
    pub zone: Option<Name>,
    pub seen_as: Option<Exclusion>,
    /// Its pod runs, and status lists no process of an earlier pod in place of this one's.
    pub up: bool,
    pub down_since: Option<Timestamp>,
    /// Since when an available database has been without a working process of it.
    pub failing_since: Option<Timestamp>,
    pub stage: Stage,
    /// How often, and when last, Salve has tried to restore it.
    pub restores: Option<(u32, Timestamp)>,
    pub bounce: Option<Bounce>,
    /// The home that it had before it came back on another volume. Only status says that it is spare.
    pub left_volume: Option<Volume>,
    /// Since when status has listed a process of it as excluded.
    pub excluded_since: Option<Timestamp>,
    /// How often `include` has run since it was last seen to be included.
    pub includes: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Stage {
    #[default]
    Unproved,
    /// The direct driver has excluded it, which is its mark.
    Excluded,
    Proved,
    /// Its teardown has been allowed, and is over when the objects with these UIDs are gone.
    Released(Vec<Uid>),
    Removed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Bounce {
    pub at: Timestamp,
    pub started_before: Timestamp,
    pub wanted: Arguments,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "FdbSitePod")]
pub(super) struct Pod {
    pub uid: Uid,
    pub seq: u64,
    pub created: Timestamp,
    pub node: Option<Name>,
    pub ip: Option<Name>,
    pub running: bool,
    /// When the container that holds fdbserver started.
    pub started: Option<Timestamp>,
    pub images: Vec<Name>,
    /// The image of a container that cannot start, and why.
    pub stuck: Option<(Name, ContainerState)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "FdbSiteClaim")]
pub(super) struct Claim {
    pub name: Name,
    pub uid: Uid,
    pub deleting: bool,
    pub volume: Option<Volume>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename = "FdbSiteVolume")]
pub(super) struct Volume {
    pub name: Name,
    pub uid: Uid,
    pub seq: u64,
    pub retained: bool,
    /// Salve has replaced its own reclaim policy.
    pub kept: bool,
    /// Its data goes with a machine: one of these, or else the pod's.
    pub local: Option<Vec<Name>>,
}

impl Pod {
    pub fn read(object: &Seen, objects: &Store, container: &str) -> Option<Self> {
        use ContainerState::{BackingOff, ImageUnavailable, Misconfigured, Running};
        let (Meta { uid, created, deleting, .. }, pod) = (&object.meta, SeenPod::new(object)?.spec);
        let node = pod.node.as_ref().and_then(|name| hosts::node(objects.get(Kind::Node, "", name)?));
        // Objects that were saved for `plan` may include no nodes at all.
        let is_node_ready =
            node.map_or_else(|| objects.within(Kind::Node, "").next().is_none(), |node| node.is_ready());
        let all_run = pod.phase == Phase::Running && pod.containers.iter().all(|it| it.state == Running);
        let stuck = pod
            .containers
            .iter()
            .find(|it| matches!(it.state, BackingOff | ImageUnavailable | Misconfigured));
        Some(Self {
            uid: uid.clone(),
            seq: object.seq,
            created: *created,
            node: pod.node.clone(),
            ip: pod.ip.clone(),
            running: all_run && pod.ready && is_node_ready && deleting.is_none(),
            started: pod.containers.iter().find(|it| it.name == container).and_then(|it| it.running_since),
            images: pod.containers.iter().map(|it| it.image.clone()).collect(),
            stuck: stuck.map(|it| (it.image.clone(), it.state)),
        })
    }
}

impl Claim {
    pub fn read(object: &Seen, objects: &Store) -> Option<Self> {
        let Body::Volumes(body) = &object.body else { return None };
        let volumes::Object::Claim(claim) = &**body else { return None };
        Some(Self {
            name: object.meta.name.clone(),
            uid: object.meta.uid.clone(),
            deleting: object.meta.deleting.is_some(),
            volume: claim.volume.as_ref().and_then(|name| Volume::named(name, objects)),
        })
    }
}

impl Volume {
    pub fn named(name: &str, objects: &Store) -> Option<Self> {
        let object = objects.get(Kind::PersistentVolume, "", name)?;
        let volume = volume(object)?;
        Some(Self {
            name: name.into(),
            uid: object.meta.uid.clone(),
            seq: object.seq,
            retained: volume.reclaim == Reclaim::Retain,
            kept: volume.original_reclaim.is_some(),
            local: (volume.local || !volume.hosts.is_empty()).then(|| volume.hosts.clone()),
        })
    }
}

impl Member {
    pub fn id(&self) -> &Name {
        &self.group.id
    }

    /// A group whose zone is unknown is a fault domain of its own.
    pub fn domain(&self) -> &Name {
        self.zone.as_ref().unwrap_or(self.id())
    }

    pub fn is_marked(&self) -> bool {
        self.group.marked || self.stage != Stage::Unproved
    }

    pub fn is_drained(&self) -> bool {
        !matches!(self.stage, Stage::Unproved | Stage::Excluded)
    }

    /// The database counts on it.
    pub fn matters(&self) -> bool {
        self.listed && !self.is_drained() && self.group.class != "test"
    }

    /// It may be at work, even if its node has stopped reporting.
    pub fn may_serve(&self) -> bool {
        self.up || (self.pod.is_some() && !self.processes.is_empty())
    }

    pub fn is_quiet(&self) -> bool {
        let is_plain = self.listed && self.up && self.failing_since.is_none() && self.former_home.is_none();
        is_plain && !self.is_marked() && self.excluded_since.is_none() && self.unprotected().is_none()
    }

    pub fn node(&self) -> Option<&Name> {
        self.pod.as_ref()?.node.as_ref()
    }

    /// The machines that hold its data.
    pub fn data_hosts(&self) -> impl Iterator<Item = &Name> {
        let pinned = self.home.as_ref().and_then(|home| home.local.as_ref());
        let left = self.left_volume.iter().flat_map(|volume| volume.local.iter().flatten());
        pinned.into_iter().flat_map(|hosts| hosts.iter().chain(self.node())).chain(left)
    }

    /// Its data is in a place that Salve does not know. A pod gets its IP only once its volumes are mounted.
    pub fn lacks_volume(&self) -> bool {
        let has_started = self.pod.as_ref().is_some_and(|pod| pod.ip.is_some());
        self.matters() && is_stateful(&self.group.class) && has_started && self.home.is_none()
    }

    /// The volume that its claim is bound to now.
    pub fn bound(&self) -> Option<&Volume> {
        self.claim.as_ref()?.volume.as_ref()
    }

    pub fn unprotected(&self) -> Option<&Volume> {
        let given_back =
            |volume: &&Volume| self.stage == Stage::Removed && Some(*volume) == self.home.as_ref();
        self.home.iter().chain(self.bound()).find(|volume| !volume.retained && !given_back(volume))
    }

    /// The UIDs of its pod and claim.
    pub fn parts(&self) -> impl Iterator<Item = &Uid> {
        self.pod.iter().map(|pod| &pod.uid).chain(self.claim.iter().map(|claim| &claim.uid))
    }

    pub fn processes<'a>(&'a self, status: &'a Status) -> impl Iterator<Item = &'a Process> {
        self.processes.iter().filter_map(|index| status.processes.get(*index))
    }

    /// Status goes on listing a dead process for a while, and an older one than the pod's container is that.
    pub fn has_current_process(&self, status: &Status) -> bool {
        let earliest =
            self.pod.as_ref().and_then(|pod| pod.started).map(|started| started - START_JITTER * 2);
        !self.processes.is_empty()
            && self.processes(status).all(|it| it.started.is_none() || it.started >= earliest)
    }

    /// What to exclude it by.
    pub fn exclusion(&self) -> Exclusion {
        let by_locality = || Exclusion { group: self.id().clone(), entries: vec![locality(self.id())] };
        self.seen_as.clone().unwrap_or_else(by_locality)
    }

    /// The entries of status's list that exclude it, whoever made them.
    pub fn exclusion_in(&self, status: &Status) -> Option<Exclusion> {
        let Exclusion { group, entries } = self.exclusion();
        let is_own = |entry: &&Name| {
            entries.contains(entry)
                || **entry == locality(&group)
                || self.group.addresses.contains(entry)
                || self.processes(status).any(|process| Exclusion::matches(entry, process))
        };
        let listed: Vec<_> = status.exclusions.iter().filter(is_own).cloned().collect();
        (!listed.is_empty()).then_some(Exclusion { group, entries: listed })
    }

    pub fn drift(&self, source: &Source) -> Vec<Difference> {
        let Some((status, wanted)) = source.live_status().zip(source.wanted_arguments(&self.group.class))
        else {
            return Vec::new();
        };
        self.processes(status)
            .filter_map(|it| it.arguments.as_ref())
            .flat_map(|it| differences(wanted, it))
            .collect()
    }

    pub fn has_restarted_since(&self, started_before: Timestamp, status: &Status) -> bool {
        self.up && self.processes(status).all(|process| process.started > Some(started_before + START_JITTER))
    }
}

pub(super) fn locality(group: &str) -> Name {
    format!("{}{group}", Exclusion::LOCALITY).into()
}
