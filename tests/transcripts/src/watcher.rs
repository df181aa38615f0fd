//! Stands in for a cluster's watcher: lists each feed once, then sends what has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use anyhow::{Context, Result, ensure};
use salve_proto::Timestamp;
use salve_proto::wire::{Event, EventBatch, Feed, Key, Object};
use uuid::Uuid;

use crate::cluster::Cluster;

type Listing = BTreeMap<Key, Object>;

#[derive(Default)]
pub struct Watcher {
    pub is_silent: bool,
    incarnation: u128,
    events_sent: u64,
    known: BTreeMap<Feed, Listing>,
    lost: BTreeSet<Feed>,
    unsent: Vec<Event>,
}

impl Watcher {
    /// Starts again from nothing, and so lists everything.
    pub fn restart(&mut self) {
        *self = Self { incarnation: self.incarnation + 1, ..Self::default() };
    }

    /// With a namespace, the feed need never have been listed.
    pub fn lose(&mut self, kind: &str, namespace: Option<&str>) -> Result<()> {
        let mut feeds: Vec<_> =
            self.known.keys().filter(|feed| feed.kind.as_str() == kind).cloned().collect();
        if let Some(namespace) = namespace {
            feeds.truncate(1);
            for feed in &mut feeds {
                feed.namespace = Some(namespace.into());
            }
        }
        ensure!(!feeds.is_empty(), "no feed is of the kind {kind}");
        for feed in feeds {
            self.lost.insert(feed.clone());
            self.unsent.push(Event::Lost { feed, cause: "the transcript says so".into() });
        }
        Ok(())
    }

    pub fn look(&mut self, cluster: &Cluster, now: Timestamp) -> Result<()> {
        if self.known.is_empty() {
            self.unsent.extend(Event::opening());
        }
        for (feed, listing) in feeds(cluster, now)? {
            if self.lost.contains(&feed) {
                continue;
            }
            match self.known.insert(feed.clone(), listing.clone()) {
                Some(known) => {
                    let gone = known.keys().filter(|key| !listing.contains_key(key));
                    self.unsent.extend(gone.cloned().map(Event::Delete));
                    let changed = listing.into_iter().filter(|(key, object)| known.get(key) != Some(object));
                    self.unsent.extend(changed.map(|(_, object)| Event::from(object)));
                }
                None => {
                    self.unsent.push(Event::ListBegin(feed.clone()));
                    self.unsent.extend(listing.into_values().map(Event::from));
                    self.unsent.push(Event::ListEnd(feed));
                }
            }
        }
        Ok(())
    }

    /// What it has seen, if anything, and then a heartbeat.
    pub fn batches(&mut self, now: Timestamp) -> Vec<EventBatch> {
        let mut batches = Vec::new();
        if !self.is_silent {
            if !self.unsent.is_empty() {
                batches.push(self.batch(now));
            }
            batches.push(self.batch(now));
        }
        batches
    }

    fn batch(&mut self, now: Timestamp) -> EventBatch {
        let (seq, events) = (self.events_sent, mem::take(&mut self.unsent));
        self.events_sent += events.len() as u64;
        EventBatch { incarnation: Uuid::from_u128(self.incarnation + 1), seq, sent_at: now, events }
    }
}

fn feeds(cluster: &Cluster, now: Timestamp) -> Result<Vec<(Feed, Listing)>> {
    let (events, others) = cluster.project(now)?;
    let (mut feeds, mut objects) = (Vec::new(), Vec::new());
    for event in events {
        match event {
            Event::ListBegin(feed) => feeds.push((feed, Listing::new())),
            Event::Upsert(object) => objects.push(Object::clone(&object)),
            _ => {}
        }
    }
    for object in objects.into_iter().chain(others) {
        let key = object.meta.key();
        let feed = feeds.iter_mut().find(|(feed, _)| feed.covers(key.kind, &key.namespace));
        feed.with_context(|| format!("no feed carries {key}"))?.1.insert(key, object);
    }
    Ok(feeds)
}
