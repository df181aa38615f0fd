//! What each cluster's executor knows, and whether it is still heard. Only changes reach the journal.

use std::collections::{BTreeMap, BTreeSet};

use salve_engine::Engine;
use salve_proto::wire::{Input, Vocabulary};
use salve_proto::{Name, Span, Timestamp};

use crate::sources::Sources;

/// Three hellos in a row.
const SILENT_AFTER: Span = Span::seconds(90);

#[derive(Default)]
pub(crate) struct Executors {
    /// They run apart from the planner, and so can be missing.
    pub are_remote: bool,
    /// What they have said that they know. It is recorded once their cluster has a watcher.
    said: BTreeMap<Name, Vocabulary>,
    /// The watcher's first batch since the last hello. Silence counts only while the view stays fresh, so a takeover
    /// or a cut link starts it afresh.
    unheard_since: BTreeMap<Name, Timestamp>,
    overdue: BTreeSet<Name>,
}

impl Executors {
    pub fn hello(&mut self, cluster: &Name, knows: Vocabulary) {
        self.said.insert(cluster.clone(), knows);
        self.start_afresh(cluster);
    }

    /// An executor of the first release may have connected under a planner that did not record it.
    pub fn answered(&mut self, cluster: &Name, engine: &Engine) {
        if engine.executor_of(cluster).is_none() {
            self.said.entry(cluster.clone()).or_insert_with(|| Vocabulary::of_first_release().clone());
        }
    }

    pub fn start_afresh(&mut self, cluster: &Name) {
        self.unheard_since.remove(cluster);
        self.overdue.remove(cluster);
    }

    /// The watcher of a fresh cluster has been heard.
    pub fn watched(&mut self, cluster: &Name, now: Timestamp) {
        if self.are_remote && now - *self.unheard_since.entry(cluster.clone()).or_insert(now) >= SILENT_AFTER
        {
            self.overdue.insert(cluster.clone());
        }
    }

    /// What the engine does not know yet.
    pub fn news(&mut self, engine: &Engine, sources: &Sources) -> Vec<Input> {
        let mut news = Vec::new();
        for cluster in std::mem::take(&mut self.overdue) {
            if engine.expects_hellos_from(&cluster) && !engine.is_executor_silent(&cluster) {
                news.push(Input::ExecutorSilence { cluster, is_silent: true });
            }
        }
        for (cluster, knows) in self.said.extract_if(.., |cluster, _| sources.has_events_of(cluster)) {
            if engine.is_executor_silent(&cluster) {
                news.push(Input::ExecutorSilence { cluster: cluster.clone(), is_silent: false });
            }
            if engine.executor_of(&cluster) != Some(&knows) {
                news.push(Input::Executor { cluster, knows: knows.into() });
            }
        }
        news
    }
}
