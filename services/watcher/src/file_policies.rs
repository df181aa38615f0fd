//! An agent's `--policy` files, shown to the planner as policies of this cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_adapters::input::Document;
use salve_proto::wire::{FROM_AGENT_FILE, Key, Kind, Labels, Object};

use crate::view::Update;

pub(crate) struct FilePolicies {
    files: BTreeMap<Key, Object>,
    /// The cluster's own policies that a file stands in for, and whether each is annotated as paused.
    shadowed: BTreeMap<Key, bool>,
}

impl FilePolicies {
    pub fn new(documents: &[Document]) -> Self {
        let mut files = BTreeMap::new();
        for mut policy in salve_adapters::policies(documents).unwrap_or_default() {
            policy.meta.labels = Labels::new(&policy.meta.name, [(FROM_AGENT_FILE, "")]);
            files.insert(policy.meta.key(), policy);
        }
        Self { files, shadowed: BTreeMap::new() }
    }

    /// The update, with the files in place of the policies that they stand in for.
    pub fn merge(&mut self, kind: Kind, update: Update) -> Update {
        match update {
            Update::Listed(mut objects) => {
                self.shadowed.retain(|key, _| key.kind != kind);
                for own in
                    Vec::from_iter(objects.extract_if(.., |own| self.stand_in(&own.meta.key()).is_some()))
                {
                    self.shadowed.insert(own.meta.key(), own.meta.paused);
                }
                objects.extend(
                    self.files.values().filter(|file| file.meta.kind == kind).map(|file| self.shown(file)),
                );
                Update::Listed(objects)
            }
            Update::Applied(own) if self.stand_in(&own.meta.key()).is_some() => {
                self.shadowed.insert(own.meta.key(), own.meta.paused);
                Update::Applied(self.stand_in(&own.meta.key()).map_or(own, |file| self.shown(file)))
            }
            Update::Deleted(key) => {
                self.shadowed.remove(&key);
                self.stand_in(&key).map_or(Update::Deleted(key), |file| Update::Applied(self.shown(file)))
            }
            other => other,
        }
    }

    /// A file without a namespace stands in for that name in all of them.
    fn stand_in(&self, own: &Key) -> Option<&Object> {
        self.files.get(own).or_else(|| self.files.get(&Key { namespace: Default::default(), ..own.clone() }))
    }

    /// kubectl can still pause it, through an object that it stands in for.
    fn shown(&self, file: &Object) -> Arc<Object> {
        let mut shown = file.clone();
        shown.meta.paused |=
            self.shadowed.iter().any(|(own, paused)| *paused && self.stand_in(own) == Some(file));
        Arc::new(shown)
    }
}
