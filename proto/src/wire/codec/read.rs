//! Bytes to values, in any version.

use bincode::BorrowDecode;
use bincode::config::{self, Config};
use serde::Deserialize;
use serde::de::value::{I64Deserializer, U32Deserializer};
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::error::{Error, MAX_BYTES};
use super::layout::{FORMAT_1, Owner};
use crate::Timestamp;

/// What a field that is left out is read from. A tuple takes more than one.
const ZEROS: &[u8] = &[0; 64];

pub struct Reader<'de> {
    rest: &'de [u8],
    version: u8,
    /// Instants after the first are moved by the second, in milliseconds.
    shift: Option<(i64, i64)>,
}

fn settings() -> impl Config {
    config::standard().with_limit::<MAX_BYTES>()
}

impl<'de> Reader<'de> {
    pub(super) fn new(version: u8, rest: &'de [u8]) -> Self {
        Self { rest, version, shift: None }
    }

    /// Reads each instant that is later than `after` as moved by so many milliseconds.
    #[must_use]
    pub fn shifting(self, after: Timestamp, millis: i64) -> Self {
        Self { shift: Some((after.millis(), millis)), ..self }
    }

    pub fn version(&self) -> u8 {
        self.version
    }

    /// The next value of the sequence.
    pub fn take<T: Deserialize<'de>>(&mut self) -> Result<T, Error> {
        T::deserialize(self)
    }

    /// What has not been read.
    pub fn rest(self) -> &'de [u8] {
        self.rest
    }

    pub fn finish(self) -> Result<(), Error> {
        match self.rest.len() {
            0 => Ok(()),
            left => Err(Error::malformed(format!("{left} bytes are left over"))),
        }
    }

    #[inline]
    fn get<T: BorrowDecode<'de, ()>>(&mut self) -> Result<T, Error> {
        let (value, read) =
            bincode::borrow_decode_from_slice(self.rest, settings()).map_err(Error::malformed)?;
        self.rest = &self.rest[read..];
        Ok(value)
    }

    /// Every element takes a byte at least, so a damaged length is found before anything is allocated for it.
    #[inline]
    fn length(&mut self) -> Result<usize, Error> {
        let length: usize = self.get()?;
        if length > self.rest.len() {
            return Err(Error::malformed(format!("a length of {length} runs past the end")));
        }
        Ok(length)
    }

    #[cold]
    fn unknown(&self, name: &'static str) -> Error {
        if self.version == 1 {
            Error::malformed(format!("format 1 has no such {name}"))
        } else {
            Error::NewerTerm(name)
        }
    }

    #[inline]
    fn fields<V: Visitor<'de>>(&mut self, owner: Owner, known: usize, visitor: V) -> Result<V::Value, Error> {
        let stored = if self.version == 1 { FORMAT_1.members(owner).len() } else { self.get()? };
        let absent = known.checked_sub(stored).ok_or_else(|| self.unknown(owner.name))?;
        visitor.visit_seq(Elements { reader: self, stored, absent })
    }
}

struct Elements<'r, 'de> {
    reader: &'r mut Reader<'de>,
    stored: usize,
    absent: usize,
}

impl<'de> SeqAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Error> {
        let mut zeros = Reader::new(u8::MAX, ZEROS);
        let reader = if self.stored > 0 {
            self.stored -= 1;
            &mut *self.reader
        } else if self.absent > 0 {
            self.absent -= 1;
            &mut zeros
        } else {
            return Ok(None);
        };
        seed.deserialize(reader).map(Some)
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.stored + self.absent)
    }
}

impl<'de> MapAccess<'de> for Elements<'_, 'de> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, Error> {
        self.next_element_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Error> {
        seed.deserialize(&mut *self.reader)
    }
}

struct Variant<'r, 'de> {
    reader: &'r mut Reader<'de>,
    owner: Owner,
    index: u32,
}

impl<'de> EnumAccess<'de> for Variant<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<V: DeserializeSeed<'de>>(self, seed: V) -> Result<(V::Value, Self), Error> {
        Ok((seed.deserialize(U32Deserializer::<Error>::new(self.index))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<T: DeserializeSeed<'de>>(self, seed: T) -> Result<T::Value, Error> {
        seed.deserialize(self.reader)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.reader.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.reader.fields(self.owner, fields.len(), visitor)
    }
}

macro_rules! as_bincode {
    ($($method:ident $visit:ident),+) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit(self.get()?)
        }
    )+};
}

impl<'de> Deserializer<'de> for &mut Reader<'de> {
    type Error = Error;

    as_bincode! {
        deserialize_bool visit_bool, deserialize_char visit_char, deserialize_f32 visit_f32, deserialize_f64 visit_f64,
        deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32, deserialize_i64 visit_i64,
        deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_str visit_borrowed_str, deserialize_string visit_borrowed_str,
        deserialize_bytes visit_borrowed_bytes, deserialize_byte_buf visit_borrowed_bytes
    }

    serde::forward_to_deserialize_any!(identifier ignored_any);

    fn is_human_readable(&self) -> bool {
        false
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::malformed("a stored type must not be tagged, untagged or flattened"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.get()? { visitor.visit_some(self) } else { visitor.visit_none() }
    }

    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.shift {
            Some((after, by)) if name == "StoredInstant" => {
                let millis: i64 = self.get()?;
                let moved = if millis > after { millis.saturating_add(by) } else { millis };
                visitor.visit_newtype_struct(I64Deserializer::new(moved))
            }
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let length = self.length()?;
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let stored = self.length()?;
        visitor.visit_map(Elements { reader: self, stored, absent: 0 })
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(Elements { reader: self, stored: length, absent: 0 })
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
        self.fields(Owner::named(name), fields.len(), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let index: u32 = self.get()?;
        let variant = *variants.get(index as usize).ok_or_else(|| self.unknown(name))?;
        visitor.visit_enum(Variant { reader: self, owner: Owner { name, variant }, index })
    }
}
