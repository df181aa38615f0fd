//! What the planner has been told, and the events that bring it up to date.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, DefaultHasher, Hasher};
use std::sync::Arc;

use salve_proto::wire::text::{MESSAGE_BYTES_MAX, clipped};
use salve_proto::wire::{Body, Event, Feed, Key, Object, codec};

use crate::publish::EVENT_BYTES_MAX;

#[derive(Debug)]
pub(crate) enum Update {
    Listed(Vec<Arc<Object>>),
    /// The same as `Listed`, with the objects applied in between.
    ListBegun,
    ListEnded,
    Applied(Arc<Object>),
    Deleted(Key),
    /// The watch has fallen too far behind to resume, and a new list is under way.
    Behind,
    Lost(String),
    /// This Cluster API cluster's Nodes turn out to be the watcher's own, so they need no feed.
    HostsItself(Key),
}

impl Update {
    pub fn objects(&self) -> &[Arc<Object>] {
        match self {
            Self::Listed(objects) => objects,
            Self::Applied(object) => std::slice::from_ref(object),
            _ => &[],
        }
    }
}

#[derive(Default)]
pub(crate) struct View {
    feeds: BTreeMap<Feed, State>,
    events: Vec<Event>,
}

enum State {
    Listing(Digests),
    Current(Digests),
    Behind,
    Lost(String),
}

/// A digest of each object is enough to tell a change from a kubelet's heartbeat. Its key is a digest too.
#[derive(Default)]
struct Digests(HashMap<u64, u64>);

impl Digests {
    /// Whether that is news.
    fn set(&mut self, key: &Key, digest: Option<u64>) -> bool {
        let key = self.0.hasher().hash_one(key);
        digest != if let Some(digest) = digest { self.0.insert(key, digest) } else { self.0.remove(&key) }
    }
}

impl View {
    pub fn started() -> Self {
        Self { events: Event::opening(), ..Self::default() }
    }

    pub fn update(&mut self, feed: &Feed, update: Update) {
        match (update, self.feeds.get_mut(feed)) {
            (Update::Listed(objects), _) => {
                let applied = objects.into_iter().map(Update::Applied);
                for update in [Update::ListBegun].into_iter().chain(applied).chain([Update::ListEnded]) {
                    self.update(feed, update);
                }
            }
            (Update::ListBegun, _) => {
                self.events.push(Event::ListBegin(feed.clone()));
                self.feeds.insert(feed.clone(), State::Listing(Digests::default()));
            }
            (Update::ListEnded, Some(State::Listing(digests))) => {
                let current = State::Current(std::mem::take(digests));
                self.events.push(Event::ListEnd(feed.clone()));
                self.feeds.insert(feed.clone(), current);
            }
            (Update::Applied(object), Some(State::Listing(digests) | State::Current(digests))) => {
                let (object, digest) = digested(object);
                if digests.set(&object.meta.key(), Some(digest)) {
                    self.events.push(Event::Upsert(object));
                }
            }
            (Update::Deleted(key), Some(State::Current(digests))) => {
                self.events.extend(digests.set(&key, None).then_some(Event::Delete(key)));
            }
            (Update::Behind, Some(state @ (State::Listing(_) | State::Current(_)))) => *state = State::Behind,
            (Update::Lost(cause), Some(State::Lost(known))) if cause == *known => {}
            (Update::Lost(cause), _) => {
                tracing::warn!(kind = %feed.kind, within = feed.namespace.as_deref(), "cannot watch: {cause}");
                self.events
                    .push(Event::Lost { feed: feed.clone(), cause: clipped(&cause, MESSAGE_BYTES_MAX) });
                self.feeds.insert(feed.clone(), State::Lost(cause));
            }
            _ => {}
        }
    }

    pub fn withhold_heartbeats(&mut self, cause: String) {
        tracing::warn!("this cluster gets no heartbeat. {cause}");
        self.events.push(Event::Unvouched(cause));
    }

    /// Whether the feed has been listed or reported lost.
    pub fn has_heard(&self, feed: &Feed) -> bool {
        self.feeds.get(feed).is_some_and(|state| !matches!(state, State::Listing(_)))
    }

    /// The planner takes such a feed for current, so no heartbeat may vouch for it.
    pub fn is_behind(&self) -> bool {
        self.feeds.values().any(|state| matches!(state, State::Behind))
    }

    pub fn take_events(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.events)
    }
}

/// An object that the bus could not carry is reported in its place, so that it blocks no other.
fn digested(object: Arc<Object>) -> (Arc<Object>, u64) {
    let bytes = codec::encode(&object).ok().filter(|bytes| bytes.len() <= EVENT_BYTES_MAX);
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes.as_deref().unwrap_or_default());
    if bytes.is_some() {
        return (object, hasher.finish());
    }
    let meta = salve_proto::wire::Meta { labels: Default::default(), ..object.meta.clone() };
    let cause =
        format!("the fields that Salve reads take more than the limit of {} KiB", EVENT_BYTES_MAX >> 10);
    (Arc::new(Object { meta, body: Body::Invalid { cause } }), hasher.finish())
}

#[cfg(test)]
mod tests {
    use salve_proto::wire::{Kind, Meta};

    use super::*;

    fn set(name: &str, replicas: u32) -> Arc<Object> {
        Arc::new(Object {
            meta: Meta::new(Kind::CapiMachineSet, "a", name),
            body: Body::MachineOwner { replicas },
        })
    }

    fn listed() -> (View, Feed) {
        let (mut view, feed) = (View::default(), Feed::of(Kind::CapiMachineSet));
        view.update(&feed, Update::Listed(vec![set("x", 1)]));
        let bracketed =
            [Event::ListBegin(feed.clone()), Event::Upsert(set("x", 1)), Event::ListEnd(feed.clone())];
        assert_eq!(view.take_events(), bracketed);
        (view, feed)
    }

    #[test]
    fn only_a_change_is_published() {
        let (mut view, feed) = listed();
        for replicas in [1, 2, 2, 1] {
            view.update(&feed, Update::Applied(set("x", replicas)));
        }
        let key = set("x", 1).meta.key();
        view.update(&feed, Update::Deleted(key.clone()));
        view.update(&feed, Update::Deleted(key.clone()));
        assert_eq!(
            view.take_events(),
            [Event::Upsert(set("x", 2)), Event::Upsert(set("x", 1)), Event::Delete(key)]
        );
    }

    #[test]
    fn a_feed_that_is_behind_stays_so_until_it_is_listed_or_reported_once() {
        let (mut view, feed) = listed();
        view.update(&feed, Update::Behind);
        assert!(view.is_behind());
        view.update(&feed, Update::Lost("refused".into()));
        view.update(&feed, Update::Lost("refused".into()));
        assert!(!view.is_behind());
        assert_eq!(view.take_events(), [Event::Lost { feed, cause: "refused".into() }]);
    }

    #[test]
    fn a_list_in_pages_counts_as_heard_only_at_its_end() {
        let (mut view, feed) = (View::default(), Feed::of(Kind::CapiMachineSet));
        view.update(&feed, Update::ListBegun);
        view.update(&feed, Update::Applied(set("x", 1)));
        assert!(!view.has_heard(&feed));
        view.update(&feed, Update::ListEnded);
        view.update(&feed, Update::Applied(set("x", 1)));
        assert!(view.has_heard(&feed));
        let bracketed = [Event::ListBegin(feed.clone()), Event::Upsert(set("x", 1)), Event::ListEnd(feed)];
        assert_eq!(view.take_events(), bracketed);
    }

    #[test]
    fn an_object_too_large_for_the_bus_is_reported_in_its_place() {
        let (mut view, feed) = listed();
        let huge =
            Object { meta: set("x", 1).meta.clone(), body: Body::Invalid { cause: "x".repeat(1 << 20) } };
        view.update(&feed, Update::Applied(huge.into()));
        let events = view.take_events();
        let [Event::Upsert(object)] = events.as_slice() else { panic!("expected one event") };
        assert!(matches!(&object.body, Body::Invalid { cause } if cause.ends_with("limit of 511 KiB")));
    }
}
