//! What a watcher has seen.

use std::sync::Arc;

use salve_proto::wire::text::{MESSAGE_BYTES_MAX, clipped};
use salve_proto::wire::{Body, Event, Feed, Key, Kind};
use salve_proto::{Name, Timestamp};

use crate::model::invalid_subject;
use crate::run::engine::Engine;
use crate::state::world::{Cluster, FeedState, Kept, Listing, Seen, dated};

impl Engine {
    pub(super) fn apply_event(&mut self, seq: u64, now: Timestamp, cluster: &Name, event: &Event) {
        let Cluster { view, objects, packer, .. } = self.state.world.cluster_mut(cluster, now);
        let (key, new) = match event {
            Event::Upsert(object) => (object.meta.key(), Some(Seen { object: object.clone(), seq })),
            Event::Delete(key) => (key.clone(), None),
            Event::Started => {
                view.feeds.clear();
                view.watcher = None;
                view.stale_since = view.stale_since.or(Some(now));
                return self.wake_cluster(cluster);
            }
            Event::Knows(knows) => {
                view.watcher = Some(knows.clone().into());
                return self.wake_cluster(cluster);
            }
            Event::Unvouched(cause) => return self.note_stale_cause(now, cluster, cause),
            Event::ListBegin(feed) => {
                view.feeds.insert(feed.clone(), FeedState::Listing(Listing::default()));
                return;
            }
            Event::ListEnd(feed) => return self.swap_in(now, cluster, feed),
            Event::Lost { feed, cause } => {
                let since = view.lost().find(|(lost, _)| *lost == feed).map_or(now, |(_, since)| since);
                view.feeds.insert(
                    feed.clone(),
                    FeedState::Lost { cause: clipped(cause, MESSAGE_BYTES_MAX), since },
                );
                return self.wake_cluster(cluster);
            }
        };
        match (view.listing_for(key.kind, &key.namespace), new) {
            (Some(listing), Some(new)) => listing.add(&new, objects, packer),
            (Some(listing), None) => listing.0.remove(&key),
            (None, new) => self.observe(now, cluster, &key, new.map(Kept::from), false),
        }
    }

    /// No list would ever remove the Nodes of a workload cluster that went while the watcher was down.
    fn drop_unwatched_nodes(&mut self, now: Timestamp, cluster: &Name) {
        let Cluster { objects, view, .. } = &*self.state.world.cluster_mut(cluster, now);
        let is_unwatched =
            |scope: &&Name| !scope.is_empty() && !view.feeds.contains_key(&Feed::within(Kind::Node, scope));
        let nodes = objects
            .namespaces(Kind::Node)
            .filter(is_unwatched)
            .flat_map(|scope| objects.within(Kind::Node, scope));
        for key in nodes.map(|node| node.meta.key()).collect::<Vec<_>>() {
            self.put(cluster, &key, None, now, true);
        }
        self.end_list(now);
    }

    fn swap_in(&mut self, now: Timestamp, cluster: &Name, feed: &Feed) {
        let known = self.state.world.cluster_mut(cluster, now);
        let Some(state) = known.view.feeds.get_mut(feed) else { return };
        let FeedState::Listing(listed) = state else { return };
        let Listing(listed) = std::mem::take(listed);
        *state = FeedState::Listed;
        let keys = known.objects.keys(feed.kind).chain(known.view.invalid.keys().cloned());
        let gone: Vec<Key> =
            keys.filter(|key| feed.covers(key.kind, &key.namespace) && !listed.contains(key)).collect();
        let is_fresh = known.view.is_fresh();
        for key in gone.iter().rev() {
            self.observe(now, cluster, key, None, true);
        }
        let (whole, packed) = listed.into_parts();
        for new in whole {
            self.observe(now, cluster, &new.meta.key(), Some(new.into()), true);
        }
        for new in packed {
            let (key, known) = (new.key(), self.state.world.cluster_mut(cluster, now));
            let is_known = known.objects.packed_at(&key).is_some_and(|old| old.is_same_object(&new));
            if !is_known || known.view.invalid.contains_key(&key) {
                self.observe(now, cluster, &key, Some(new.into()), true);
            }
        }
        self.end_list(now);
        if is_fresh {
            self.wake_cluster(cluster);
        }
    }

    fn observe(&mut self, now: Timestamp, cluster: &Name, key: &Key, new: Option<Kept>, listed: bool) {
        let invalid = &mut self.state.world.cluster_mut(cluster, now).view.invalid;
        match new {
            Some(new) if matches!(new.seen.body, Body::Invalid { .. }) => {
                invalid.insert(key.clone(), new.seen);
                self.schedule.subject(invalid_subject(cluster, key));
                return self.wake_cluster(cluster);
            }
            _ if invalid.remove(key).is_some() => self.wake_cluster(cluster),
            _ => {}
        }
        let new = new.map(|Kept { seen, packed }| {
            let given = Arc::as_ptr(&seen.object);
            let seen = dated(seen, self.state.world.objects(cluster), now);
            Kept { packed: packed.filter(|_| Arc::as_ptr(&seen.object) == given), seen }
        });
        self.put(cluster, key, new, now, listed);
    }

    pub(super) fn note_stale_cause(&mut self, now: Timestamp, cluster: &Name, cause: &str) {
        self.state.world.cluster_mut(cluster, now).view.stale_cause = Some(clipped(cause, MESSAGE_BYTES_MAX));
    }

    pub(super) fn apply_view(&mut self, now: Timestamp, cluster: &Name, fresh: bool) {
        let view = &mut self.state.world.cluster_mut(cluster, now).view;
        view.stale_since = if fresh { None } else { view.stale_since.or(Some(now)) };
        view.ever_fresh |= fresh;
        view.taken_over = false;
        view.stale_cause.take_if(|_| fresh);
        if fresh {
            self.drop_unwatched_nodes(now, cluster);
        }
        self.wake_cluster(cluster);
    }
}
