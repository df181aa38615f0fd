//! Objects in a snapshot. Each set of labels and each shape has a number, and only its first object spells it out.

use std::hash::Hash;
use std::sync::Arc;

use salve_proto::Name;
use salve_proto::wire::codec::{self, Reader, append};
use salve_proto::wire::{Body, Kind, Labels, Meta, Object};
use serde::{Serialize, Serializer};

use crate::model::IndexSet;
use crate::state::world::{Kept, Packed, Packer, Parts, Seen, Shape, Store, is_packed};

#[derive(Default)]
pub(super) struct ObjectWriter<'a> {
    labels: IndexSet<&'a Labels>,
    shapes: IndexSet<&'a Shape>,
}

/// With the value itself, the first time.
fn numbered<'a, T: Hash + Eq>(value: &'a T, known: &mut IndexSet<&'a T>) -> (usize, Option<&'a T>) {
    let (number, is_new) = known.insert_full(value);
    (number, is_new.then_some(value))
}

struct Bytes<'a>(&'a [u8]);

impl Serialize for Bytes<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self.0)
    }
}

impl<'a> ObjectWriter<'a> {
    /// Their count, and then each after whether it is packed.
    pub fn write(&mut self, store: &'a Store, to: &mut Vec<u8>) -> Result<(), codec::Error> {
        append(&store.size(), to)?;
        for seen in store.whole() {
            let meta = Meta { labels: Labels::default(), ..seen.meta.clone() };
            append(&(false, numbered(&seen.meta.labels, &mut self.labels), meta, &seen.body, seen.seq), to)?;
        }
        for packed in store.packed() {
            let (number, first) = numbered(&*packed.shape, &mut self.shapes);
            let first = first.map(|it| (it.kind, &it.namespace, &it.labels, Bytes(&it.body)));
            append(&(true, number, first, &packed.name, Bytes(&packed.own), packed.seq), to)?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct ObjectReader {
    labels: Vec<Labels>,
    shapes: Vec<Arc<Shape>>,
    /// Siblings follow each other, and a copy is quicker than decoding.
    last: Option<(Arc<Shape>, Body)>,
}

fn known<T: Clone>(among: &[T], number: usize, what: &str) -> Result<T, codec::Error> {
    among.get(number).cloned().ok_or_else(|| codec::Error::Malformed(format!("there is no {what} {number}")))
}

impl ObjectReader {
    pub fn read(&mut self, from: &mut Reader, packer: &mut Packer) -> Result<Kept, codec::Error> {
        if from.version() >= 3 && from.take()? {
            let packed = self.read_packed(from, packer)?;
            let body = match self.last.take().filter(|(shape, _)| Arc::ptr_eq(shape, &packed.shape)) {
                Some((_, body)) => body,
                None => packed.shape.body()?,
            };
            let seen = packed.unpack_onto(body.clone())?;
            self.last = Some((packed.shape.clone(), body));
            return Ok(Kept { seen, packed: Some(packed) });
        }
        let seen = self.read_whole(from)?;
        Ok(Kept { packed: is_packed(seen.meta.kind).then(|| packer.pack(&seen)), seen })
    }

    fn read_packed(&mut self, from: &mut Reader, packer: &mut Packer) -> Result<Packed, codec::Error> {
        let number = from.take()?;
        if let Some((kind, namespace, labels, body)) = from.take::<Option<(Kind, Name, Labels, &[u8])>>()? {
            self.shapes.push(packer.share(Shape { kind, namespace, labels, body: body.into() }));
        }
        let (name, own, seq): (Name, &[u8], u64) = from.take()?;
        Ok(Parts { name, shape: known(&self.shapes, number, "shape")?, own: own.into(), seq }.into())
    }

    fn read_whole(&mut self, from: &mut Reader) -> Result<Seen, codec::Error> {
        let (number, first): (usize, Option<Labels>) = from.take()?;
        self.labels.extend(first);
        let mut meta = if from.version() == 1 {
            let (kind, namespace, name, uid, created, deleting, paused) = from.take()?;
            Meta { namespace, name, uid, created, deleting, paused, ..Meta::new(kind, "", "") }
        } else {
            from.take()?
        };
        meta.labels = known(&self.labels, number, "set of labels")?;
        let (body, seq) = from.take()?;
        Ok(Seen { object: Arc::new(Object { meta, body }), seq })
    }
}
