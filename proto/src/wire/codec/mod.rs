//! The binary encoding: a version byte, then bincode in which a struct can grow.
//!
//! Version 1 is plain bincode, where only position tells fields apart. From version 2 on, a struct begins with the
//! number of its fields that follow, and those at its end that are a single zero byte are left out. A field that is
//! left out reads as that byte: `None`, empty, `false`, 0 or the first variant. So a field that is added at the end
//! of a struct is absent in older data, and older releases read newer data that does not use it.

mod error;
mod layout;
mod probe;
mod read;
#[cfg(test)]
mod tests;
mod write;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use error::{Error, MAX_BYTES};
pub use layout::{FORMAT_1, Layout, Term};
pub use probe::layout_of;
pub use read::Reader;
use write::Writer;

/// The versions of one kind of data that this release reads. It writes the newest.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    pub oldest: u8,
    pub newest: u8,
}

/// Messages between agents and planners.
pub const BUS: Format = Format { oldest: 1, newest: 2 };
/// The header and records in a journal entry.
pub const BATCH: Format = Format { oldest: 1, newest: 2 };
/// The planner's state.
pub const SNAPSHOT: Format = Format { oldest: 1, newest: 3 };

impl Format {
    /// The start of a sequence of values, to [`append`] to.
    pub fn begin(self) -> Vec<u8> {
        vec![self.newest]
    }

    pub fn open(self, bytes: &[u8]) -> Result<Reader<'_>, Error> {
        match bytes.split_first() {
            Some((&found, _)) if found > self.newest => {
                Err(Error::NewerFormat { found, newest: self.newest })
            }
            Some((&version, rest)) if version >= self.oldest => Ok(Reader::new(version, rest)),
            _ => Err(Error::Malformed("no format byte".into())),
        }
    }

    pub fn encode<T: Serialize + ?Sized>(self, value: &T) -> Result<Vec<u8>, Error> {
        let mut bytes = self.begin();
        append(value, &mut bytes)?;
        within_limit(&bytes)?;
        Ok(bytes)
    }

    pub fn decode<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T, Error> {
        within_limit(bytes)?;
        let mut reader = self.open(bytes)?;
        let value = reader.take()?;
        reader.finish()?;
        Ok(value)
    }
}

fn within_limit(bytes: &[u8]) -> Result<(), Error> {
    if bytes.len() > MAX_BYTES { Err(Error::TooLarge(bytes.len())) } else { Ok(()) }
}

/// A message for the bus.
pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    BUS.encode(value)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    BUS.decode(bytes)
}

/// A message in the oldest version that loses nothing of it, for a reader whose release is not certain.
pub fn encode_for_oldest<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    if terms_in(value)?.iter().any(Term::is_added) {
        return encode(value);
    }
    let mut bytes = vec![1];
    value.serialize(&mut Writer::format_1(&mut bytes))?;
    Ok(bytes)
}

/// Adds one value to a sequence, in the newest encoding.
pub fn append<T: Serialize + ?Sized>(value: &T, to: &mut Vec<u8>) -> Result<(), Error> {
    value.serialize(&mut Writer::new(to))
}

/// The variants in a value, and its fields that are not absent.
pub fn terms_in<T: Serialize + ?Sized>(value: &T) -> Result<Vec<Term>, Error> {
    let mut terms = Vec::new();
    value.serialize(&mut Writer::noting(&mut Vec::new(), &mut terms))?;
    Ok(terms)
}
