//! The objects of a list that is not whole yet.

use std::collections::BTreeMap;

use salve_proto::wire::Key;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::{Packer, is_packed};
use super::seen::Seen;
use super::store::Store;

/// Before format 3, a snapshot had them in the view. Since then they follow it, and the view has none.
#[derive(Clone, Default)]
pub struct Listing(pub Store);

impl Listing {
    /// An object that `known` has already takes no memory, so a second list costs little.
    pub fn add(&mut self, seen: &Seen, known: &Store, packer: &mut Packer) {
        let packed = is_packed(seen.meta.kind).then(|| packer.pack(seen)).map(|packed| {
            known
                .packed_at(&packed.key())
                .filter(|old| old.is_same_object(&packed))
                .cloned()
                .unwrap_or(packed)
        });
        self.0.insert(seen, packed);
    }
}

impl Serialize for Listing {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        BTreeMap::<Key, Seen>::new().serialize(to)
    }
}

impl<'de> Deserialize<'de> for Listing {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (mut listing, mut packer) = (Self::default(), Packer::default());
        for seen in BTreeMap::<Key, Seen>::deserialize(from)?.values() {
            listing.add(seen, &Store::default(), &mut packer);
        }
        Ok(listing)
    }
}
