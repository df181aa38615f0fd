//! The one binary encoding: a format byte, then bincode.

use bincode::config::{self, Config};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const FORMAT: u8 = 1;
/// Without a limit, a damaged length makes bincode allocate until the process aborts.
pub const MAX_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it has format {0}, and this release reads format {FORMAT}; upgrade Salve")]
    NewerFormat(u8),
    #[error("it takes {0} bytes, and the limit is {MAX_BYTES}")]
    TooLarge(usize),
    #[error("it is malformed: {0}")]
    Malformed(String),
}

fn settings() -> impl Config {
    // bincode charges a decoded integer its full width, up to 8 times the bytes that it was read from.
    config::standard().with_limit::<{ 8 * MAX_BYTES }>()
}

pub fn encode<T: Serialize + ?Sized>(value: &T) -> Result<Vec<u8>, Error> {
    let mut bytes = vec![FORMAT];
    append(value, &mut bytes)?;
    if bytes.len() > MAX_BYTES { Err(Error::TooLarge(bytes.len())) } else { Ok(bytes) }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::TooLarge(bytes.len()));
    }
    let mut rest = after_format(bytes)?;
    let value = take(&mut rest)?;
    if rest.is_empty() { Ok(value) } else { Err(Error::Malformed(format!("{} bytes left over", rest.len()))) }
}

/// Adds one value to a sequence too large to be a single one, such as a snapshot.
pub fn append<T: Serialize + ?Sized>(value: &T, to: &mut Vec<u8>) -> Result<(), Error> {
    bincode::serde::encode_into_std_write(value, to, settings()).map(drop).map_err(malformed)
}

/// Reads one value of such a sequence, and moves past it.
pub fn take<T: DeserializeOwned>(from: &mut &[u8]) -> Result<T, Error> {
    let (value, read) = bincode::serde::borrow_decode_from_slice(from, settings()).map_err(malformed)?;
    *from = &from[read..];
    Ok(value)
}

pub fn after_format(bytes: &[u8]) -> Result<&[u8], Error> {
    match bytes.split_first() {
        Some((&FORMAT, rest)) => Ok(rest),
        Some((&format, _)) if format > FORMAT => Err(Error::NewerFormat(format)),
        _ => Err(malformed("no format byte")),
    }
}

fn malformed(cause: impl ToString) -> Error {
    Error::Malformed(cause.to_string())
}
