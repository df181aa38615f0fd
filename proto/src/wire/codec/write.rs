//! Values to bytes. Numbers and text are bincode's; only structs are written differently.

use bincode::Encode;
use serde::Serialize;
use serde::ser::{self, Serializer};

use super::error::Error;
use super::layout::{FORMAT_1, Owner, Term};

pub struct Writer<'a> {
    out: &'a mut Vec<u8>,
    is_format_1: bool,
    terms: Option<&'a mut Vec<Term>>,
}

impl<'a> Writer<'a> {
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        Self { out, is_format_1: false, terms: None }
    }

    /// Leaves out the fields that format 1 lacks, so the caller checks that they are absent.
    pub fn format_1(out: &'a mut Vec<u8>) -> Self {
        Self { is_format_1: true, ..Self::new(out) }
    }

    pub fn noting(out: &'a mut Vec<u8>, terms: &'a mut Vec<Term>) -> Self {
        Self { terms: Some(terms), ..Self::new(out) }
    }

    #[inline]
    fn put(&mut self, value: impl Encode) -> Result<(), Error> {
        bincode::encode_into_std_write(value, self.out, bincode::config::standard())
            .map_err(Error::malformed)?;
        Ok(())
    }

    #[inline]
    fn note(&mut self, owner: Owner, member: &'static str, is_first_variant: bool) {
        if let Some(terms) = &mut self.terms {
            terms.push(Term { owner, member, is_first_variant });
        }
    }

    #[inline]
    fn variant(&mut self, name: &'static str, index: u32, variant: &'static str) -> Result<(), Error> {
        self.note(Owner::named(name), variant, index == 0);
        self.put(index)
    }

    #[inline]
    fn sequence(&mut self, length: Option<usize>) -> Result<&mut Self, Error> {
        self.put(length.ok_or_else(|| Error::malformed("a sequence does not know its length"))?)?;
        Ok(self)
    }

    #[inline]
    fn fields<'w>(&'w mut self, owner: Owner) -> Fields<'w, 'a> {
        let count_at = self.out.len();
        if !self.is_format_1 {
            self.out.push(0);
        }
        Fields { owner, count_at, written: 0, present_end: self.out.len(), writer: self }
    }
}

/// A struct that is being written.
pub struct Fields<'w, 'a> {
    writer: &'w mut Writer<'a>,
    owner: Owner,
    /// One byte, which is bincode's form of any number up to 250.
    count_at: usize,
    written: u8,
    /// Where the last field that is not absent ends.
    present_end: usize,
}

impl ser::SerializeStruct for Fields<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        let Self { writer, owner, .. } = self;
        self.written += 1;
        if writer.is_format_1 && usize::from(self.written) > FORMAT_1.members(*owner).len() {
            return Ok(());
        }
        let start = writer.out.len();
        value.serialize(&mut **writer)?;
        if writer.is_format_1 {
            self.present_end = writer.out.len();
        } else if writer.out[start..] != [0] {
            writer.note(*owner, name, false);
            (writer.out[self.count_at], self.present_end) = (self.written, writer.out.len());
        }
        Ok(())
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
        Err(Error::malformed(format!(
            "{}.{name} is skipped, which would shift the fields after it",
            self.owner
        )))
    }

    #[inline]
    fn end(self) -> Result<(), Error> {
        self.writer.out.truncate(self.present_end);
        Ok(())
    }
}

impl ser::SerializeStructVariant for Fields<'_, '_> {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        ser::SerializeStruct::serialize_field(self, name, value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
        ser::SerializeStruct::skip_field(self, name)
    }

    fn end(self) -> Result<(), Error> {
        ser::SerializeStruct::end(self)
    }
}

macro_rules! one_after_another {
    ($($compound:ident: $($method:ident),+;)+) => {$(
        impl ser::$compound for &mut Writer<'_> {
            type Ok = ();
            type Error = Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                value.serialize(&mut **self)
            })+

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )+};
}

one_after_another! {
    SerializeSeq: serialize_element;
    SerializeTuple: serialize_element;
    SerializeTupleStruct: serialize_field;
    SerializeTupleVariant: serialize_field;
    SerializeMap: serialize_key, serialize_value;
}

macro_rules! as_bincode {
    ($($method:ident($type:ty)),+) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<(), Error> {
            self.put(value)
        }
    )+};
}

impl<'w, 'a> Serializer for &'w mut Writer<'a> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Fields<'w, 'a>;
    type SerializeStructVariant = Fields<'w, 'a>;

    as_bincode! {
        serialize_bool(bool), serialize_char(char), serialize_str(&str), serialize_bytes(&[u8]),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_f32(f32),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_f64(f64)
    }

    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_none(self) -> Result<(), Error> {
        self.put(false)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.put(true)?;
        value.serialize(self)
    }

    fn serialize_unit(self) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    #[inline]
    fn serialize_seq(self, length: Option<usize>) -> Result<Self, Error> {
        self.sequence(length)
    }

    fn serialize_map(self, length: Option<usize>) -> Result<Self, Error> {
        self.sequence(length)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    #[inline]
    fn serialize_struct(self, name: &'static str, _: usize) -> Result<Fields<'w, 'a>, Error> {
        Ok(self.fields(Owner::named(name)))
    }

    #[inline]
    fn serialize_unit_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
    ) -> Result<(), Error> {
        self.variant(name, index, variant)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        self.variant(name, index, variant)?;
        value.serialize(self)
    }

    fn serialize_tuple_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Self, Error> {
        self.variant(name, index, variant)?;
        Ok(self)
    }

    fn serialize_struct_variant(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Fields<'w, 'a>, Error> {
        self.variant(name, index, variant)?;
        Ok(self.fields(Owner { name, variant }))
    }
}
