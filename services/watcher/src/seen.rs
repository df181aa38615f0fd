//! The whole objects of the few kinds that tell pollers where databases and alerts are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use salve_adapters::Watched;
use salve_adapters::input::Document;
use salve_adapters::safety::Origin;
use salve_proto::wire::{Body, Key, Kind};
use serde_json::Value;

use crate::view::Update;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    live: BTreeMap<Key, Arc<Value>>,
    from_files: BTreeMap<Key, Arc<Value>>,
    /// Salve's namespace.
    pub home: String,
    /// It is listed once, and no later event would bring a status that is slow.
    pub awaits_every_status: bool,
}

impl Seen {
    pub fn new(documents: &[Document], home: String, awaits_every_status: bool) -> Self {
        let kept = |document: &Document| {
            let watched =
                Watched::of(&document.value).filter(|watched| watched.is_kept && watched.is_policy)?;
            Some((watched.project(&document.value).ok()?.meta.key(), Arc::new(document.value.clone())))
        };
        Self {
            live: BTreeMap::new(),
            from_files: documents.iter().filter_map(kept).collect(),
            home,
            awaits_every_status,
        }
    }

    /// `whole` holds the update's objects, in its order.
    pub fn update(&mut self, kind: Kind, update: &Update, whole: Vec<(Key, Arc<Value>)>) {
        match update {
            Update::Listed(_) => {
                let listed = BTreeSet::from_iter(whole.iter().map(|(key, _)| key));
                self.live.retain(|key, _| key.kind != kind || listed.contains(key));
            }
            Update::Deleted(key) => {
                self.live.remove(key);
            }
            _ => {}
        }
        let valid = whole
            .into_iter()
            .zip(update.objects())
            .filter(|(_, object)| !matches!(object.body, Body::Invalid { .. }));
        self.live.extend(valid.map(|(entry, _)| entry));
    }

    /// Each as it last was when valid. A policy in a file stands in for the cluster's of the same name.
    pub fn of_kind<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = &'s Value> {
        self.with_origin(kind).map(|(object, _)| object)
    }

    pub fn with_origin<'s>(&'s self, kind: &'s str) -> impl Iterator<Item = (&'s Value, Origin)> {
        let live = self.live.iter().filter(|(key, _)| !self.from_files.contains_key(key));
        let all =
            live.map(|it| (it, Origin::Cluster)).chain(self.from_files.iter().map(|it| (it, Origin::File)));
        all.filter(move |((key, _), _)| key.kind.as_str() == kind)
            .map(|((_, object), origin)| (&**object, origin))
    }
}
