//! A sealed segment's bounds and sorted keys, in a flat file that is searched without opening sled.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::entry::Position;
use crate::error::{Doing, Error};
use crate::files::{self, Fields};
use crate::hash::Hash;

/// Says that record `seq` is about `term`, a number that the journal's owner chooses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub term: u64,
    pub seq: u64,
}

impl Key {
    const BYTES: u64 = 16;

    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.term.to_be_bytes());
        out.extend(self.seq.to_be_bytes());
    }

    pub(crate) fn read(fields: &mut Fields<'_>) -> Option<Self> {
        Some(Self { term: fields.u64()?, seq: fields.u64()? })
    }
}

const HEADER_BYTES: u64 = (files::SEAL_BYTES + 2 * Position::BYTES + 32) as u64;

pub(crate) struct Sealed {
    pub start: Position,
    pub end: Position,
    path: PathBuf,
    digest: Hash,
    checked: OnceLock<()>,
}

impl Sealed {
    pub fn write(path: &Path, start: Position, end: Position, keys: &BTreeSet<Key>) -> Result<Self, Error> {
        let mut body = Vec::new();
        for key in keys {
            key.write(&mut body);
        }
        let digest = Hash::of(&[&body]);
        let mut header = Vec::new();
        start.write(&mut header);
        end.write(&mut header);
        header.extend(digest.0);
        files::write_whole(path, &[&files::seal(&header), &body])?;
        Ok(Self { start, end, path: path.to_owned(), digest, checked: OnceLock::new() })
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut header = Vec::new();
        File::open(path)
            .and_then(|file| file.take(HEADER_BYTES).read_to_end(&mut header))
            .doing("read", path)?;
        files::unseal(&header, path, |fields| {
            let (start, end, digest) = (Position::read(fields)?, Position::read(fields)?, fields.hash()?);
            Some(Self { start, end, path: path.to_owned(), digest, checked: OnceLock::new() })
        })
    }

    /// A damaged key would silently hide a record, so the file is checked before its first use.
    pub fn check(&self) -> Result<(), Error> {
        if self.checked.get().is_none() {
            let bytes = fs::read(&self.path).doing("read", &self.path)?;
            if Hash::of(&[bytes.get(HEADER_BYTES as usize..).unwrap_or_default()]) != self.digest {
                return Err(Error::Damaged(format!("{} does not match its checksum", self.path.display())));
            }
            self.checked.get_or_init(|| ());
        }
        Ok(())
    }

    /// Adds the records from `from.seq` on that are about `from.term`, until `found` holds `limit`.
    pub fn find(&self, from: Key, limit: usize, found: &mut Vec<u64>) -> Result<(), Error> {
        self.check()?;
        let file = File::open(&self.path).doing("read", &self.path)?;
        let key_at = |slot: u64| {
            let mut bytes = [0; Key::BYTES as usize];
            file.read_exact_at(&mut bytes, HEADER_BYTES + slot * Key::BYTES).doing("read", &self.path)?;
            Ok(Key::read(&mut Fields(&bytes)).expect("the buffer is one key long"))
        };
        let count = files::size(&self.path).saturating_sub(HEADER_BYTES) / Key::BYTES;
        let (mut low, mut high) = (0, count);
        while low < high {
            let middle = low.midpoint(high);
            if key_at(middle)? < from { low = middle + 1 } else { high = middle }
        }
        for slot in low..count {
            let key = key_at(slot)?;
            if key.term != from.term || found.len() >= limit {
                break;
            }
            found.push(key.seq);
        }
        Ok(())
    }
}
