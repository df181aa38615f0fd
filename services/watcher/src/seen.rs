//! The whole objects of the few kinds that tell pollers where databases are.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_adapters::Watched;
use salve_adapters::input::Document;
use salve_proto::wire::{Body, Key, Kind};
use serde_json::Value;

use crate::view::Update;

#[derive(Clone, Default)]
pub(crate) struct Seen {
    live: BTreeMap<Key, Arc<Value>>,
    from_files: BTreeMap<Key, Arc<Value>>,
}

impl Seen {
    pub fn with_files(documents: &[Document]) -> Self {
        let kept = |document: &Document| {
            let watched =
                Watched::of(&document.value).filter(|watched| watched.is_kept && watched.is_policy)?;
            Some((watched.project(&document.value).ok()?.meta.key(), Arc::new(document.value.clone())))
        };
        Self { live: BTreeMap::new(), from_files: documents.iter().filter_map(kept).collect() }
    }

    /// `whole` holds the update's objects, in its order.
    pub fn update(&mut self, kind: Kind, update: &Update, whole: Vec<(Key, Arc<Value>)>) {
        match update {
            Update::Listed(_) => {
                self.live.retain(|key, _| key.kind != kind || whole.iter().any(|(listed, _)| listed == key))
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
        let live = self.live.iter().filter(|(key, _)| !self.from_files.contains_key(key));
        live.chain(&self.from_files)
            .filter(move |(key, _)| key.kind.as_str() == kind)
            .map(|(_, object)| &**object)
    }
}
