//! sled drops a damaged tail without a word, so where the log ends is also kept outside it.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use uuid::Uuid;

use crate::entry::Position;
use crate::error::{Doing, Error};
use crate::files;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Head {
    pub journal: Uuid,
    /// Everything up to here has been trimmed.
    pub base: Position,
    /// The log reaches at least this far. The file is written after the entry, so a crash leaves it behind.
    pub end: Position,
}

impl Head {
    pub fn to_bytes(self) -> Vec<u8> {
        let mut body = self.journal.as_bytes().to_vec();
        self.base.write(&mut body);
        self.end.write(&mut body);
        files::seal(&body)
    }

    pub fn read(path: &Path) -> Result<Option<Self>, Error> {
        let bytes = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes.doing("read", path)?,
        };
        files::unseal(&bytes, path, |fields| {
            let journal = Uuid::from_bytes(fields.array()?);
            Some(Some(Self { journal, base: Position::read(fields)?, end: Position::read(fields)? }))
        })
    }
}
