//! Lists a store, then sends its changes and heartbeats.

use salve_proto::wire::{Event, EventBatch, Feed, Kind};
use salve_proto::{Span, Timestamp};
use uuid::Uuid;

use crate::fleet::remediation::REQUEST_KINDS;
use crate::fleet::store::{Objects, Store};

const HEARTBEAT_EVERY: Span = Span::seconds(10);
/// Small, so that a list takes several messages and can be cut or reordered.
const BATCH_EVENTS: usize = 32;
const KINDS: [Kind; 25] = {
    use Kind::*;
    [
        Node,
        OpenShiftMachine,
        OpenShiftMachineSet,
        CapiMachine,
        CapiMachineSet,
        CapiCluster,
        RemediationPolicy,
        NodeHealthCheck,
        CapiHealthCheck,
        OpenShiftHealthCheck,
        DisruptionBudget,
        FreezeWindow,
        Brake,
        WorkloadPolicy,
        DatabasePolicy,
        Pod,
        Deployment,
        StatefulSet,
        Service,
        PersistentVolumeClaim,
        PersistentVolume,
        PerconaServerMongoDB,
        MongodbStatus,
        FoundationDBCluster,
        FdbStatus,
    ]
};

#[derive(Default)]
pub struct Watcher {
    incarnation: u64,
    sent: u64,
    is_listed: bool,
    next_heartbeat: Timestamp,
    /// What an API server with a lagging cache listed, and when it will have caught up.
    behind: Option<(Objects, Timestamp)>,
    /// A feed that cannot be read, and until when.
    lost: Option<(Kind, Timestamp)>,
    pending: Vec<Event>,
}

impl Watcher {
    pub fn relist(&mut self) {
        *self = Self { incarnation: self.incarnation, ..Self::default() };
    }

    pub fn relist_from(&mut self, cache: Objects, until: Timestamp) {
        self.relist();
        self.behind = Some((cache, until));
    }

    pub fn lose(&mut self, kind: Kind, until: Timestamp) {
        if self.is_listed && self.lost.is_none() {
            self.lost = Some((kind, until));
            self.pending.push(Event::Lost { feed: Feed::of(kind), cause: "the watch timed out".into() });
        }
    }

    /// `clock` is what its own clock shows at `now`.
    pub fn poll(&mut self, store: &mut Store, now: Timestamp, clock: Timestamp) -> Vec<EventBatch> {
        let mut changes = store.take_changes();
        if !self.is_listed {
            (self.is_listed, self.incarnation) = (true, self.incarnation + 1);
            let objects = self.behind.as_ref().map_or(store.objects(), |(cache, _)| cache);
            self.pending.extend(Event::opening());
            let requests = REQUEST_KINDS.map(|kind| Feed::within(Kind::Remediation, kind));
            let feeds = KINDS.map(Feed::of).into_iter().chain(requests);
            self.pending.extend(feeds.flat_map(|feed| list(objects, feed)));
            changes.clear();
        } else if let Some((cache, _)) = self.behind.take_if(|(_, until)| *until <= now) {
            changes = difference(&cache, store.objects());
        } else if self.behind.is_some() {
            changes.clear();
        }
        let lost = self.lost.map(|(kind, _)| kind);
        self.pending.extend(changes.into_iter().filter(|change| lost.is_none() || kind_of(change) != lost));
        if let Some((kind, _)) = self.lost.take_if(|(_, until)| *until <= now && self.behind.is_none()) {
            self.pending.extend(list(store.objects(), Feed::of(kind)));
        }
        let pending = std::mem::take(&mut self.pending);
        let mut batches: Vec<_> =
            pending.chunks(BATCH_EVENTS).map(|events| self.batch(events, clock)).collect();
        if self.next_heartbeat <= now {
            self.next_heartbeat = now + HEARTBEAT_EVERY;
            batches.push(self.batch(&[], clock));
        }
        batches
    }

    fn batch(&mut self, events: &[Event], sent_at: Timestamp) -> EventBatch {
        let seq = self.sent;
        self.sent += events.len() as u64;
        EventBatch {
            incarnation: Uuid::from_u64_pair(0, self.incarnation),
            seq,
            sent_at,
            events: events.to_vec(),
        }
    }
}

fn list(objects: &Objects, feed: Feed) -> impl Iterator<Item = Event> {
    let (begin, end) = (Event::ListBegin(feed.clone()), Event::ListEnd(feed.clone()));
    let listed = objects.values().filter(move |object| feed.covers(object.meta.kind, &object.meta.namespace));
    [begin].into_iter().chain(listed.cloned().map(Event::Upsert)).chain([end])
}

fn difference(old: &Objects, new: &Objects) -> Vec<Event> {
    let gone = old.keys().filter(|key| !new.contains_key(key)).cloned().map(Event::Delete);
    let changed = new.iter().filter(|(key, object)| old.get(key) != Some(object));
    gone.chain(changed.map(|(_, object)| Event::Upsert(object.clone()))).collect()
}

fn kind_of(change: &Event) -> Option<Kind> {
    match change {
        Event::Upsert(object) => Some(object.meta.kind),
        Event::Delete(key) => Some(key.kind),
        _ => None,
    }
}
