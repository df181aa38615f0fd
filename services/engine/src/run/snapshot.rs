//! The engine's state as bytes, and back.

use salve_proto::wire::Mode;
use salve_proto::wire::codec::{self, Layout, Reader, SNAPSHOT, Term, append};
use salve_proto::{Name, Timestamp};
use serde::Serialize;
use uuid::Uuid;

use super::engine::Engine;
use super::registry::Playbooks;
use super::stored_objects::{ObjectReader, ObjectWriter};
use crate::state::ledger::Ledger;
use crate::state::schedule::Schedule;
use crate::state::topology::Topology;
use crate::state::world::{ClusterView, FeedState, Kept, Listing, Own, Seen, Store};

/// The part of the state that rules make, as against what watchers have shown.
type Memory = (Ledger, Topology, Playbooks);

impl Engine {
    /// An engine restored from it decides exactly as this one does, from the next epoch or checkpoint on.
    pub fn snapshot(&self) -> Result<Vec<u8>, codec::Error> {
        let mut bytes = SNAPSHOT.begin();
        for piece in self.freeze()?.pieces() {
            bytes.extend_from_slice(&piece?[1..]);
        }
        Ok(bytes)
    }

    /// It copies no object, so it takes no time to speak of.
    pub fn freeze(&self) -> Result<Frozen, codec::Error> {
        let (world, mut head) = (&self.state.world, SNAPSHOT.begin());
        let files: Vec<&Seen> = world.files.whole().collect();
        append(&(self.journal, self.epoch, world.mode, files, world.clusters.len()), &mut head)?;
        append(&self.remembered(), &mut head)?;
        let clusters =
            world.clusters.iter().map(|(name, it)| (name.clone(), it.view.clone(), it.objects.clone()));
        Ok(Frozen { head, clusters: clusters.collect() })
    }

    pub fn restore(snapshot: &[u8]) -> Result<Self, codec::Error> {
        let mut from = SNAPSHOT.open(snapshot)?;
        let (mut engine, clusters) = Self::restore_head(&mut from)?;
        let mut reader = ObjectReader::default();
        for _ in 0..clusters {
            engine.restore_cluster(&mut from, &mut reader)?;
        }
        from.finish()?;
        Ok(engine)
    }

    /// From what [`Frozen::pieces`] gave.
    pub fn restore_pieces(
        mut pieces: impl Iterator<Item = Result<Vec<u8>, codec::Error>>,
    ) -> Result<Self, codec::Error> {
        let mut next =
            || pieces.next().unwrap_or_else(|| Err(codec::Error::Malformed("it is cut short".into())));
        let head = next()?;
        let mut from = SNAPSHOT.open(&head)?;
        let (mut engine, clusters) = Self::restore_head(&mut from)?;
        from.finish()?;
        for _ in 0..clusters {
            let piece = next()?;
            let mut from = SNAPSHOT.open(&piece)?;
            engine.restore_cluster(&mut from, &mut ObjectReader::default())?;
            from.finish()?;
        }
        Ok(engine)
    }

    /// With how many clusters follow.
    fn restore_head(from: &mut Reader) -> Result<(Self, usize), codec::Error> {
        let (journal, epoch, mode, files, clusters): (Uuid, u64, Mode, Vec<Seen>, usize) = from.take()?;
        let mut engine = Self { epoch, ..Self::new(journal) };
        engine.take_memory(from)?;
        engine.state.world.mode = mode;
        engine.state.world.set_files(files);
        Ok((engine, clusters))
    }

    fn restore_cluster(&mut self, from: &mut Reader, reader: &mut ObjectReader) -> Result<(), codec::Error> {
        let (name, view): (Name, ClusterView) = from.take()?;
        let has_packed = from.version() >= 3;
        if has_packed {
            *reader = ObjectReader::default();
        }
        let cluster = self.state.world.cluster_mut(&name, Timestamp::default());
        cluster.view = view;
        for feed in cluster.view.feeds.values_mut().filter(|_| has_packed) {
            let FeedState::Listing(Listing(listed)) = feed else { continue };
            for _ in 0..from.take::<usize>()? {
                let Kept { seen, packed } = reader.read(from, &mut cluster.packer)?;
                listed.insert(&seen, packed);
            }
        }
        self.schedule = Schedule::deaf();
        for _ in 0..from.take::<usize>()? {
            let object =
                reader.read(from, &mut self.state.world.cluster_mut(&name, Timestamp::default()).packer)?;
            self.index_again(&name, object);
        }
        self.schedule = Schedule::default();
        Ok(())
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
        let mut scratch = Vec::new();
        let mut bytes = append(&cluster.view, &mut scratch).map_or(0, |()| scratch.len());
        bytes += (cluster.view.feeds.len() + cluster.view.invalid.len()) * OBJECT_OVERHEAD;
        for store in cluster.view.listings().map(|listing| &listing.0).chain([&cluster.objects]) {
            for object in store.whole() {
                scratch.clear();
                bytes += OBJECT_OVERHEAD + append(object, &mut scratch).map_or(0, |()| scratch.len());
            }
            // As though none shared its shape.
            bytes += store.packed().map(|packed| OBJECT_OVERHEAD + packed.bytes()).sum::<usize>();
        }
        bytes
    }

    /// Of every type in a snapshot.
    pub fn stored_layout() -> Result<Layout, codec::Error> {
        codec::layout_of::<(Memory, ClusterView, Own)>()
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

/// The engine's state at one moment, which another thread can write out.
pub struct Frozen {
    head: Vec<u8>,
    clusters: Vec<(Name, ClusterView, Store)>,
}

impl Frozen {
    pub fn objects(&self) -> usize {
        let stores = self
            .clusters
            .iter()
            .flat_map(|(_, view, objects)| view.listings().map(|it| &it.0).chain([objects]));
        stores.map(Store::size).sum()
    }

    /// One for what is remembered, and one for each cluster. Each begins with the format.
    pub fn pieces(self) -> impl Iterator<Item = Result<Vec<u8>, codec::Error>> {
        let clusters = self.clusters.into_iter().map(|(name, view, objects)| {
            let (mut bytes, mut writer) = (SNAPSHOT.begin(), ObjectWriter::default());
            append(&(name, &view), &mut bytes)?;
            for store in view.listings().map(|listing| &listing.0).chain([&objects]) {
                writer.write(store, &mut bytes)?;
            }
            Ok(bytes)
        });
        [Ok(self.head)].into_iter().chain(clusters)
    }
}
