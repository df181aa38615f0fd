//! The engine's state as bytes, and back.

use std::collections::BTreeMap;
use std::sync::Arc;

use salve_proto::wire::codec::{self, append, take};
use salve_proto::wire::{Labels, Meta, Mode, Object};
use salve_proto::{Name, Timestamp};
use uuid::Uuid;

use crate::Engine;
use crate::schedule::Schedule;
use crate::world::{Seen, Sight};

impl Engine {
    /// An engine restored from it decides exactly as this one does, from the next epoch or checkpoint on.
    pub fn snapshot(&self) -> Result<Vec<u8>, codec::Error> {
        let mut bytes = vec![codec::FORMAT];
        let files: Vec<&Seen> = self.world.files.iter().collect();
        append(&(self.journal, self.epoch, self.world.mode, files, self.world.clusters.len()), &mut bytes)?;
        append(&self.ledger, &mut bytes)?;
        append(&self.playbooks, &mut bytes)?;
        let mut writer = ObjectWriter::default();
        for (name, cluster) in &self.world.clusters {
            append(&(name, &cluster.sight, cluster.objects.iter().count()), &mut bytes)?;
            cluster.objects.iter().try_for_each(|object| writer.write(object, &mut bytes))?;
        }
        Ok(bytes)
    }

    pub fn restore(snapshot: &[u8]) -> Result<Self, codec::Error> {
        let rest = &mut codec::after_format(snapshot)?;
        let (journal, epoch, mode, files, clusters): (Uuid, u64, Mode, Vec<Seen>, usize) = take(rest)?;
        let mut engine = Self { epoch, ledger: take(rest)?, playbooks: take(rest)?, ..Self::new(journal) };
        engine.ledger.incidents.reindex();
        engine.world.mode = mode;
        engine.world.set_files(files);
        let mut labels = Vec::new();
        for _ in 0..clusters {
            let (name, sight, objects): (Name, Sight, usize) = take(rest)?;
            engine.world.cluster_mut(&name, Timestamp::default()).sight = sight;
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
