//! Finds a type's layout by reading made-up values of it, so that no list of fields is kept by hand.

use std::any::type_name;
use std::collections::BTreeMap;

use serde::de::value::U32Deserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::error::Error;
use super::layout::{Layout, Owner};

/// The only bytes that are stored as such.
const UUID: &[u8] = &[0; 16];

/// Of `T` and of every type in it. Fails if two of them have one name.
pub fn layout_of<T: DeserializeOwned>() -> Result<Layout, Error> {
    let mut probe = Probe::default();
    loop {
        let before = probe.unfinished;
        T::deserialize(&mut probe)?;
        if probe.unfinished == before {
            return Ok(probe.layout);
        }
    }
}

#[derive(Default)]
struct Probe {
    layout: Layout,
    /// For each enum, how many of its variants have been explored to the end.
    explored: BTreeMap<&'static str, usize>,
    /// Rises whenever an enum is met that has more to explore.
    unfinished: usize,
}

impl Probe {
    fn fields<'de, V: Visitor<'de>>(
        &mut self,
        owner: Owner,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.layout.add(owner, fields)?;
        self.deserialize_tuple(fields.len(), visitor)
    }
}

struct Elements<'p>(&'p mut Probe, usize);

impl<'de> SeqAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let Some(left) = self.1.checked_sub(1) else { return Ok(None) };
        self.1 = left;
        seed.deserialize(&mut *self.0).map(Some)
    }
}

impl<'de> MapAccess<'de> for Elements<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(&mut *self.0)
    }
}

struct Variant<'p>(&'p mut Probe, Owner, u32);

impl<'de> EnumAccess<'de> for Variant<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::<Error>::new(self.2))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.0.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.0.fields(self.1, fields, visitor)
    }
}

macro_rules! made_up {
    ($($method:ident => $visit:ident($($value:expr)?);)+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit($($value)?)
        }
    )+};
}

impl<'de> Deserializer<'de> for &mut Probe {
    type Error = Error;

    serde::forward_to_deserialize_any!(i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char identifier ignored_any unit_struct);

    made_up! {
        deserialize_any => visit_u8(0);
        deserialize_bool => visit_bool(false);
        deserialize_unit => visit_unit();
        deserialize_str => visit_borrowed_str("");
        deserialize_string => visit_borrowed_str("");
        deserialize_bytes => visit_bytes(UUID);
        deserialize_byte_buf => visit_bytes(UUID);
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(1, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(Elements(self, 1))
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Elements(self, length))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.fields(Owner::named(name), fields, visitor)
    }

    /// Takes the same variant until nothing in it is left to explore, and then the next.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.layout.add(Owner::named(name), variants)?;
        let key = type_name::<V::Value>();
        let (explored, before) = (self.explored.get(key).copied().unwrap_or(0), self.unfinished);
        let index = if explored < variants.len() { explored } else { 0 };
        let variant =
            *variants.get(index).ok_or_else(|| Error::malformed(format!("{name} has no variant")))?;
        let value = visitor.visit_enum(Variant(self, Owner { name, variant }, index as u32))?;
        let explored = explored + usize::from(explored < variants.len() && self.unfinished == before);
        self.explored.insert(key, explored);
        self.unfinished += usize::from(explored < variants.len());
        Ok(value)
    }
}
