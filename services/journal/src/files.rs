//! Where things lie on disk, and how small files are written so that a crash leaves them whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::error::{Doing, Error};
use crate::hash::Hash;

/// The first byte of every entry and file.
pub(crate) const FORMAT: u8 = 1;

#[derive(Clone)]
pub(crate) struct Layout(pub PathBuf);

impl Layout {
    pub fn head(&self) -> PathBuf {
        self.0.join("head")
    }

    pub fn segments(&self) -> PathBuf {
        self.0.join("segments")
    }

    pub fn segment(&self, after: u64) -> PathBuf {
        self.segments().join(format!("{after:020}"))
    }

    pub fn index(&self, after: u64) -> PathBuf {
        self.segment(after).with_extension("index")
    }

    pub fn snapshots(&self) -> PathBuf {
        self.0.join("snapshots")
    }

    pub fn snapshot(&self, seq: u64) -> PathBuf {
        self.snapshots().join(format!("{seq:020}.snapshot"))
    }
}

/// The numbers that name the files of one kind, in order. Folders have the extension "".
pub(crate) fn numbered(folder: &Path, extension: &str) -> Result<Vec<u64>, Error> {
    let listing = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        listing => listing.doing("list", folder)?,
    };
    let mut numbers = Vec::new();
    for item in listing {
        let path = item.doing("list", folder)?.path();
        if path.extension().unwrap_or_default() == extension {
            numbers.extend(path.file_stem().and_then(|stem| stem.to_str()?.parse::<u64>().ok()));
        }
    }
    numbers.sort_unstable();
    Ok(numbers)
}

pub(crate) fn write_whole(path: &Path, parts: &[&[u8]]) -> Result<(), Error> {
    let draft = path.with_file_name("draft");
    let write = || {
        let mut file = File::create(&draft)?;
        for part in parts {
            file.write_all(part)?;
        }
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().doing("write", path)?;
    sync(path.parent().unwrap_or(path))
}

pub(crate) fn sync(path: &Path) -> Result<(), Error> {
    File::open(path).and_then(|file| file.sync_all()).doing("sync", path)
}

pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    match if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result.doing("remove", path),
    }
}

pub(crate) fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |metadata| metadata.len())
}

/// Frames `body` with the format and a checksum.
pub(crate) fn seal(body: &[u8]) -> Vec<u8> {
    [&[FORMAT], body, &Hash::of(&[&[FORMAT], body]).0].concat()
}

pub(crate) const SEAL_BYTES: usize = 33;

/// Reads what [`seal`] wrote.
pub(crate) fn unseal<T>(
    bytes: &[u8],
    path: &Path,
    read: impl FnOnce(&mut Fields<'_>) -> Option<T>,
) -> Result<T, Error> {
    let damaged = || Error::Damaged(format!("{} does not match its checksum", path.display()));
    let (framed, checksum) = bytes.split_last_chunk::<32>().ok_or_else(damaged)?;
    match framed.split_first() {
        Some((&found, _)) if found != FORMAT => {
            Err(Error::UnknownFormat { what: path.display().to_string(), found })
        }
        Some((_, body)) if Hash::of(&[framed]).0 == *checksum => read(&mut Fields(body)).ok_or_else(damaged),
        _ => Err(damaged()),
    }
}

/// Big-endian fields, read from the front.
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (field, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*field)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_be_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_be_bytes)
    }

    pub fn hash(&mut self) -> Option<Hash> {
        self.array().map(Hash)
    }
}
