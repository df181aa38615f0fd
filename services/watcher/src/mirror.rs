//! A copy of the objects of a few kinds, which stays current while the bus is away.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use salve_adapters::api::Api;
use salve_proto::wire::{Body, Event, Key, Kind, Object};
use tokio::sync::watch;

use crate::options::Options;
use crate::session::{Extent, Session, SessionOutput};

#[derive(Default)]
pub struct Mirror {
    /// Each as it last was when valid, if it ever was.
    pub objects: BTreeMap<Key, Arc<Object>>,
    listed: BTreeSet<Kind>,
    /// What the lists under way have not shown yet.
    unconfirmed: BTreeSet<Key>,
}

impl Mirror {
    pub fn has_listed(&self, kinds: &[Kind]) -> bool {
        kinds.iter().all(|kind| self.listed.contains(kind))
    }

    /// Never returns.
    pub async fn keep(mirror: &watch::Sender<Self>, api: Api, kinds: &'static [Kind]) {
        loop {
            let mut session = Session::start(api.clone(), &Options::default(), Extent::Only(kinds));
            while let Some(output) = session.next().await {
                if let SessionOutput::Events(events) = output {
                    mirror.send_modify(|mirror| mirror.apply(events));
                }
            }
        }
    }

    fn apply(&mut self, events: Vec<Event>) {
        for event in events {
            match event {
                Event::ListBegin(feed) => {
                    self.unconfirmed.extend(self.objects.keys().filter(|key| key.kind == feed.kind).cloned())
                }
                Event::ListEnd(feed) => {
                    for key in self.unconfirmed.extract_if(.., |key| key.kind == feed.kind) {
                        self.objects.remove(&key);
                    }
                    self.listed.insert(feed.kind);
                }
                Event::Upsert(object) => {
                    self.unconfirmed.remove(&object.meta.key());
                    if !matches!(object.body, Body::Invalid { .. })
                        || !self.objects.contains_key(&object.meta.key())
                    {
                        self.objects.insert(object.meta.key(), object);
                    }
                }
                Event::Delete(key) => {
                    self.objects.remove(&key);
                }
                _ => {}
            }
        }
    }
}
