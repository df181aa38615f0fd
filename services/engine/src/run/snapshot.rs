//! The engine's state as bytes, and back.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_proto::wire::codec::{self, append, take};
use salve_proto::wire::{Labels, Meta, Mode, Object};
use salve_proto::{Name, Timestamp};
use uuid::Uuid;

use super::registry::Playbooks;
use crate::run::engine::Engine;
use crate::state::schedule::Schedule;
use crate::state::world::{ClusterView, Seen};

impl Engine {
    /// An engine restored from it decides exactly as this one does, from the next epoch or checkpoint on.
    pub fn snapshot(&self) -> Result<Vec<u8>, codec::Error> {
        let mut bytes = vec![codec::FORMAT];
        let files: Vec<&Seen> = self.state.world.files.iter().collect();
        append(
            &(self.journal, self.epoch, self.state.world.mode, files, self.state.world.clusters.len()),
            &mut bytes,
        )?;
        append(&self.state.ledger, &mut bytes)?;
        self.playbooks.append_format_1(&self.state.topology, &mut bytes)?;
        let mut writer = ObjectWriter::default();
        for (name, cluster) in &self.state.world.clusters {
            append(&(name, &cluster.view, cluster.objects.iter().count()), &mut bytes)?;
            cluster.objects.iter().try_for_each(|object| writer.write(object, &mut bytes))?;
        }
        Ok(bytes)
    }

    pub fn restore(snapshot: &[u8]) -> Result<Self, codec::Error> {
        let rest = &mut codec::after_format(snapshot)?;
        let (journal, epoch, mode, files, clusters): (Uuid, u64, Mode, Vec<Seen>, usize) = take(rest)?;
        let mut engine = Self { epoch, ..Self::new(journal) };
        engine.state.ledger = take(rest)?;
        (engine.state.topology, engine.playbooks) = Playbooks::take_format_1(rest)?;
        engine.state.ledger.incidents.reindex();
        engine.state.world.mode = mode;
        engine.state.world.set_files(files);
        let mut labels = Vec::new();
        for _ in 0..clusters {
            let (name, seen, objects): (Name, ClusterView, usize) = take(rest)?;
            engine.state.world.cluster_mut(&name, Timestamp::default()).view = seen;
            for _ in 0..objects {
                engine.index_again(&name, read_object(rest, &mut labels)?);
            }
            engine.schedule = Schedule::default();
        }
        Ok(engine)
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
        let Meta { kind, namespace, name, uid, labels, created, deleting, paused } = &seen.meta;
        let next = self.numbers.len();
        let number = match self.last {
            Some((last, number)) if last == labels => number,
            _ => *self.numbers.entry(labels).or_insert(next),
        };
        self.last = Some((labels, number));
        let meta = (kind, namespace, name, uid, created, deleting, paused);
        append(&(number, (number == next).then_some(labels), meta, &seen.body, seen.seq), to)
    }
}

fn read_object(from: &mut &[u8], known: &mut Vec<Labels>) -> Result<Seen, codec::Error> {
    let (number, first, meta, body, seq): (usize, Option<Labels>, _, _, _) = take(from)?;
    let (kind, namespace, name, uid, created, deleting, paused) = meta;
    known.extend(first);
    let missing = || codec::Error::Malformed(format!("there is no set of labels {number}"));
    let labels = known.get(number).ok_or_else(missing)?.clone();
    let meta = Meta { kind, namespace, name, uid, labels, created, deleting, paused };
    Ok(Seen { object: Arc::new(Object { meta, body }), seq })
}
