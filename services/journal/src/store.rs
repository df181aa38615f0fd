//! One segment: a sled database of entries cut into small values.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::entry::Entry;
use crate::error::{Doing, Error};
use crate::files::{self, Fields};
use crate::index::Key;

/// Larger values make sled spill pages into blob files, which it never syncs.
const CHUNK_BYTES: usize = 3072;
/// Entries are written once and mostly read in order, so a cache earns little.
const CACHE_BYTES: u64 = 1 << 20;

pub(crate) struct Store {
    db: sled::Db,
    /// sled's own file, for the sync that its flush does not do.
    file: File,
    path: PathBuf,
    _copy: Option<TempDir>,
}

impl Store {
    /// False also when a crash came while sled was still setting the folder up.
    pub fn exists(path: &Path) -> bool {
        files::size(&path.join("db")) > 0
    }

    pub fn open(path: &Path) -> Result<Self, Error> {
        if !Self::exists(path) {
            files::remove(path)?;
        }
        let store = Self::start(path, path)?;
        store.sync()?;
        for made in [&path.join("conf"), path, path.parent().unwrap_or(path)] {
            files::sync(made)?;
        }
        Ok(store)
    }

    /// Opening a sled database locks it and rewrites it, cutting off whatever it cannot read.
    /// Readers therefore open a copy: the writer may be running, and damage stays there to be seen.
    pub fn open_copy(path: &Path, scratch: &Path) -> Result<Self, Error> {
        if !Self::exists(path) {
            return Err(Error::Damaged(format!("{} is missing or empty", path.join("db").display())));
        }
        let copy = TempDir::with_prefix_in("salve-", scratch).doing("make a folder in", scratch)?;
        // sled's snapshots stay behind, so that it reads and checks its whole log.
        for name in ["conf", "db"] {
            let mut original = File::open(path.join(name)).doing("read", &path.join(name))?;
            File::create(copy.path().join(name))
                .and_then(|mut file| std::io::copy(&mut original, &mut file))
                .doing("copy a segment to", scratch)?;
        }
        Ok(Self::start(copy.path(), path)?.keeping(copy))
    }

    fn keeping(self, copy: TempDir) -> Self {
        // Without blobs the open file is all that sled needs, and a killed reader leaves nothing behind.
        let has_blobs = fs::read_dir(copy.path().join("blobs")).is_ok_and(|mut blobs| blobs.next().is_some());
        Self { _copy: has_blobs.then_some(copy), ..self }
    }

    fn start(path: &Path, shown_as: &Path) -> Result<Self, Error> {
        let open = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open();
        let mut attempts = 0;
        let db = loop {
            match std::panic::catch_unwind(open) {
                // The threads of a database that was just dropped hold its lock a moment longer.
                Ok(Err(sled::Error::Io(error))) if is_lock_error(&error) && attempts < 1000 => attempts += 1,
                Ok(result) => break result.doing("open", shown_as)?,
                Err(_) => return Err(Error::Damaged(format!("sled cannot read {}", shown_as.display()))),
            }
            std::thread::sleep(Duration::from_millis(10));
        };
        let file = File::open(path.join("db")).doing("open", shown_as)?;
        Ok(Self { db, file, path: shown_as.to_owned(), _copy: None })
    }

    /// Stores an entry and its keys atomically. Not durable before [`Store::sync`].
    pub fn put(&self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        let mut value = (keys.len() as u64).to_be_bytes().to_vec();
        for key in keys {
            key.write(&mut value);
        }
        value.extend_from_slice(entry.bytes());
        let mut batch = sled::Batch::default();
        for (part, chunk) in (0..).zip(value.chunks(CHUNK_BYTES)) {
            batch.insert(&chunk_key(entry.first_seq(), part), chunk);
        }
        self.db.apply_batch(batch).doing("write to", &self.path)
    }

    pub fn sync(&self) -> Result<(), Error> {
        self.db.flush().doing("write to", &self.path)?;
        self.file.sync_data().doing("sync", &self.path)
    }

    /// The entry that holds record `seq`, with its keys.
    pub fn get(&self, seq: u64) -> Result<Option<(Entry, Vec<Key>)>, Error> {
        let Some((last, _)) = self.db.get_lt(chunk_key(seq, u32::MAX)).doing("read", &self.path)? else {
            return Ok(None);
        };
        let damaged = || Error::Damaged(format!("{} is unreadable at record {seq}", self.path.display()));
        let mut fields = Fields(&last);
        let (first_seq, last_part) = fields.u64().zip(fields.u32()).ok_or_else(damaged)?;
        let mut value = Vec::new();
        for part in 0..=last_part {
            let chunk = self.db.get(chunk_key(first_seq, part)).doing("read", &self.path)?;
            value.extend_from_slice(&chunk.ok_or_else(damaged)?);
        }
        let mut fields = Fields(&value);
        let count = fields.u64().ok_or_else(damaged)?;
        let keys = (0..count).map(|_| Key::read(&mut fields)).collect::<Option<_>>().ok_or_else(damaged)?;
        value.drain(..value.len() - fields.0.len());
        let entry = Entry::from_bytes(value)?;
        Ok((entry.first_seq()..=entry.end().seq).contains(&seq).then_some((entry, keys)))
    }

    /// Whether anything is stored after record `seq`.
    pub fn continues_after(&self, seq: u64) -> Result<bool, Error> {
        Ok(self.db.get_gt(chunk_key(seq, u32::MAX)).doing("read", &self.path)?.is_some())
    }
}

fn is_lock_error(error: &std::io::Error) -> bool {
    error.kind() == ErrorKind::Other && error.to_string().starts_with("could not acquire lock")
}

fn chunk_key(first_seq: u64, part: u32) -> [u8; 12] {
    let mut key = [0; 12];
    key[..8].copy_from_slice(&first_seq.to_be_bytes());
    key[8..].copy_from_slice(&part.to_be_bytes());
    key
}
