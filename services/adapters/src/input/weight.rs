//! How much memory a text's values will take. A mapping takes a hundred times its shortest text.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// For all the files of one command. `kubectl get pods -A -o json` of 150,000 pods fits.
pub(super) const WEIGHT_MAX: usize = 8 << 30;
/// No text weighs more for each of its bytes, aliases apart.
pub(super) const WEIGHT_A_BYTE_MAX: usize = 256;

/// Its place in a list that has just doubled.
const VALUE: usize = 64;
/// The smallest block of a tree or a list.
const MAPPING: usize = 640;
const LIST: usize = 128;

#[derive(Default)]
pub(super) struct Weight(pub usize);

impl<'de> Deserialize<'de> for Weight {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(VALUE))
    }
}

macro_rules! scalars {
    ($($method:ident($($scalar:ty)?)),*) => {
        $(fn $method<E: Error>(self $(, _: $scalar)?) -> Result<Self, E> { Ok(self) })*
    };
}

impl<'de> Visitor<'de> for Weight {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(self.0 + text.len()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        let mut total = self.0 + LIST;
        while let Some(Self(item)) = items.next_element()? {
            total += item;
        }
        Ok(Self(total))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let mut total = self.0 + MAPPING;
        while let Some((Self(key), Self(value))) = entries.next_entry()? {
            total += key + value;
        }
        Ok(Self(total))
    }
}
