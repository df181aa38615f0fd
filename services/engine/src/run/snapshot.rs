//! The engine's state as bytes, and back.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_proto::wire::codec::{self, Layout, Reader, SNAPSHOT, Term, append};
use salve_proto::wire::{Labels, Meta, Mode, Object};
use salve_proto::{Name, Timestamp};
use serde::Serialize;
use uuid::Uuid;

use super::engine::Engine;
use super::registry::Playbooks;
use crate::state::ledger::Ledger;
use crate::state::schedule::Schedule;
use crate::state::topology::Topology;
use crate::state::world::{ClusterView, FeedState, Seen};

/// The part of the state that rules make, as against what watchers have shown.
type Memory = (Ledger, Topology, Playbooks);

impl Engine {
    /// An engine restored from it decides exactly as this one does, from the next epoch or checkpoint on.
    pub fn snapshot(&self) -> Result<Vec<u8>, codec::Error> {
        let (world, mut bytes) = (&self.state.world, SNAPSHOT.begin());
        let files: Vec<&Seen> = world.files.iter().collect();
        append(&(self.journal, self.epoch, world.mode, files, world.clusters.len()), &mut bytes)?;
        append(&self.remembered(), &mut bytes)?;
        let mut writer = ObjectWriter::default();
        for (name, cluster) in &world.clusters {
            append(&(name, &cluster.view, cluster.objects.iter().count()), &mut bytes)?;
            for object in cluster.objects.iter() {
                writer.write(object, &mut bytes)?;
            }
        }
        Ok(bytes)
    }

    pub fn restore(snapshot: &[u8]) -> Result<Self, codec::Error> {
        let mut from = SNAPSHOT.open(snapshot)?;
        let (journal, epoch, mode, files, clusters): (Uuid, u64, Mode, Vec<Seen>, usize) = from.take()?;
        let mut engine = Self { epoch, ..Self::new(journal) };
        engine.take_memory(&mut from)?;
        engine.state.world.mode = mode;
        engine.state.world.set_files(files);
        let mut labels = Vec::new();
        for _ in 0..clusters {
            let (name, view, objects): (Name, ClusterView, usize) = from.take()?;
            engine.state.world.cluster_mut(&name, Timestamp::default()).view = view;
            for _ in 0..objects {
                engine.index_again(&name, read_object(&mut from, &mut labels)?);
            }
            engine.schedule = Schedule::default();
        }
        from.finish()?;
        Ok(engine)
    }

    /// The ledger and every playbook's memory, without the objects.
    pub fn memory(&self) -> Result<Vec<u8>, codec::Error> {
        let mut bytes = SNAPSHOT.begin();
        append(&self.remembered(), &mut bytes)?;
        Ok(bytes)
    }

    /// Goes on from the memory of another engine, which has seen the same objects.
    pub fn adopt_memory(&mut self, memory: &[u8], now: Timestamp) -> Result<(), codec::Error> {
        let mut from = SNAPSHOT.open(memory)?;
        self.take_memory(&mut from)?;
        self.reindex();
        self.checkpoint(now);
        from.finish()
    }

    /// About how much memory the cluster's objects take. It reads them all.
    pub fn bytes_of(&self, cluster: &str) -> usize {
        const OBJECT_OVERHEAD: usize = 256;
        let Some(cluster) = self.state.world.clusters.get(cluster) else { return 0 };
        let listed = cluster.view.feeds.values().filter_map(|feed| {
            if let FeedState::Listing(objects) = feed { Some(objects.len()) } else { None }
        });
        let mut entries = listed.sum::<usize>() + cluster.view.feeds.len() + cluster.view.invalid.len();
        let mut scratch = Vec::new();
        let mut bytes = append(&cluster.view, &mut scratch).map_or(0, |()| scratch.len());
        for object in cluster.objects.iter() {
            scratch.clear();
            bytes += append(object, &mut scratch).map_or(0, |()| scratch.len());
            entries += 1;
        }
        bytes + entries * OBJECT_OVERHEAD
    }

    /// Of every type in a snapshot.
    pub fn stored_layout() -> Result<Layout, codec::Error> {
        codec::layout_of::<(Memory, ClusterView)>()
    }

    /// The fields and variants that its memory and its views hold now.
    pub fn stored_terms(&self) -> Result<Vec<Term>, codec::Error> {
        let views: Vec<_> = self.state.world.clusters.values().map(|cluster| &cluster.view).collect();
        codec::terms_in(&(self.remembered(), views))
    }

    /// For asking the guards about work that has not begun.
    pub(crate) fn copy_of_ledger(&self) -> Ledger {
        let mut bytes = SNAPSHOT.begin();
        let copy = append(&self.state.ledger, &mut bytes).and_then(|()| SNAPSHOT.open(&bytes)?.take());
        let mut copy: Ledger = copy.expect("memory is read back as it was written");
        copy.incidents.reindex();
        copy.gate.reindex();
        copy
    }

    fn remembered(&self) -> impl Serialize {
        (&self.state.ledger, &self.state.topology, &self.playbooks)
    }

    pub(super) fn take_ledger(&mut self, from: &mut Reader) -> Result<(), codec::Error> {
        self.state.ledger = from.take()?;
        self.state.ledger.incidents.reindex();
        self.state.ledger.gate.reindex();
        Ok(())
    }

    pub(super) fn take_memory(&mut self, from: &mut Reader) -> Result<(), codec::Error> {
        self.take_ledger(from)?;
        (self.state.topology, self.playbooks) =
            if from.version() == 1 { Playbooks::take_format_1(from)? } else { from.take()? };
        Ok(())
    }
}

/// Labels are most of an object's bytes. So each set has a number, and only its first object spells it out.
#[derive(Default)]
struct ObjectWriter<'a> {
    numbers: BTreeMap<&'a Labels, usize>,
    last: Option<(&'a Labels, usize)>,
}

impl<'a> ObjectWriter<'a> {
    fn write(&mut self, seen: &'a Seen, to: &mut Vec<u8>) -> Result<(), codec::Error> {
        let (labels, next) = (&seen.meta.labels, self.numbers.len());
        let number = match self.last {
            Some((last, number)) if last == labels => number,
            _ => *self.numbers.entry(labels).or_insert(next),
        };
        self.last = Some((labels, number));
        let meta = Meta { labels: Labels::default(), ..seen.meta.clone() };
        append(&(number, (number == next).then_some(labels), meta, &seen.body, seen.seq), to)
    }
}

fn read_object(from: &mut Reader, known: &mut Vec<Labels>) -> Result<Seen, codec::Error> {
    let (number, first): (usize, Option<Labels>) = from.take()?;
    known.extend(first);
    let mut meta = if from.version() == 1 {
        let (kind, namespace, name, uid, created, deleting, paused) = from.take()?;
        Meta { namespace, name, uid, created, deleting, paused, ..Meta::new(kind, "", "") }
    } else {
        from.take()?
    };
    let missing = || codec::Error::Malformed(format!("there is no set of labels {number}"));
    meta.labels = known.get(number).ok_or_else(missing)?.clone();
    let (body, seq) = from.take()?;
    Ok(Seen { object: Arc::new(Object { meta, body }), seq })
}
