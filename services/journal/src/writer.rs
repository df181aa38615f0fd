use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use uuid::Uuid;

use crate::catalog::{Active, Catalog};
use crate::entry::{Entry, Position};
use crate::error::{Doing, Error};
use crate::files::{self, Layout};
use crate::head::Head;
use crate::index::{Key, Sealed};
use crate::lock::Lock;
use crate::reader::Reader;
use crate::slot::SnapshotSlot;
use crate::snapshot;
use crate::store::Store;

/// A full segment takes about 16 MiB, and so does each copy of one.
const RESERVE_BYTES: u64 = 96 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// sled's memory and opening time grow with a database, so a new one is begun after this much.
    pub segment_bytes: u64,
    /// Writing stops while this much is still free, so that neither sled nor a reader's copy of a segment meets a full disk.
    pub reserve_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { segment_bytes: 8 << 20, reserve_bytes: RESERVE_BYTES }
    }
}

/// The one writer of a journal folder.
pub struct Journal {
    reader: Reader,
    limits: Limits,
    head_file: File,
    /// After a failed write or sync nobody knows what the disk holds until it is read again.
    failed: bool,
    _lock: Lock,
}

impl Journal {
    /// Opens the journal in `dir`, or begins one there with the given id.
    pub fn open(dir: &Path, id_if_new: Uuid) -> Result<Self, Error> {
        let layout = Layout(dir.to_owned());
        fs::create_dir_all(dir).doing("create", dir)?;
        let lock = Lock::take(dir)?;
        let scratch = dir.join("copies");
        files::remove(&scratch)?;
        for folder in [&scratch, &layout.segments(), &layout.snapshots()] {
            fs::create_dir_all(folder).doing("create", folder)?;
        }
        let mut catalog = match Catalog::load(&layout, &scratch) {
            Err(Error::Missing(_)) => {
                let origin = Position::origin(id_if_new);
                let head = Head { journal: id_if_new, base: origin, end: origin };
                files::write_whole(&layout.head(), &[&head.to_bytes()])?;
                files::sync(&dir.join(".."))?;
                Catalog::empty(head)
            }
            catalog => catalog?,
        };
        if catalog.active.store.take().is_some() {
            let (path, end) = (layout.segment(catalog.active.start.seq), catalog.head.end);
            let store = Store::open(&path)?;
            let is_whole = end == catalog.active.start || store.get(end.seq)?.is_some();
            if !is_whole || store.continues_after(end.seq)? {
                return Err(Error::Damaged(format!("{} does not end at record {}", path.display(), end.seq)));
            }
            catalog.active.store = Some(Arc::new(store));
        }
        let head_file = File::options().write(true).open(layout.head()).doing("open", &layout.head())?;
        let head = catalog.head;
        let reader = Reader::new(layout, scratch, catalog);
        let journal = Self { reader, limits: Limits::default(), head_file, failed: false, _lock: lock };
        journal.write_head(head)?;
        journal.remove_trimmed()?;
        Ok(journal)
    }

    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// For an owner that has to write a snapshot before it can trim.
    pub fn spend_half_the_reserve(&mut self) {
        self.limits.reserve_bytes = self.limits.reserve_bytes.min(RESERVE_BYTES / 2);
    }

    /// Sees every entry as soon as it is appended.
    pub fn reader(&self) -> Reader {
        self.reader.clone()
    }

    pub fn head(&self) -> Position {
        self.reader.head()
    }

    /// Returns once the entry is on disk. Readers see it no sooner.
    pub fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        self.add(entry, keys, true)
    }

    /// For copying entries that are safe elsewhere. Follow the last with [`Journal::sync`].
    pub fn append_unsynced(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        self.add(entry, keys, false)
    }

    pub fn sync(&mut self) -> Result<(), Error> {
        self.writing(Self::sync_all)
    }

    fn add(&mut self, entry: &Entry, keys: &[Key], sync: bool) -> Result<(), Error> {
        entry.check_follows(&self.head())?;
        self.check_space(entry.bytes().len())?;
        self.writing(|journal| {
            if journal.reader.catalog().active.bytes >= journal.limits.segment_bytes {
                journal.seal()?;
            }
            let store = journal.active_store()?;
            store.put(entry, keys)?;
            let head = Head { end: entry.end(), ..journal.reader.catalog().head };
            if sync {
                store.sync()?;
                journal.write_head(head)?;
            }
            let mut catalog = journal.reader.catalog_mut();
            catalog.head = head;
            catalog.active.keys.extend(keys);
            catalog.active.bytes += entry.bytes().len() as u64;
            Ok(())
        })
    }

    /// Stores the owner's state as of the head. The next entry begins a segment, so that
    /// everything before the snapshot can be dropped whole.
    pub fn save_snapshot(&mut self, state: &[u8]) -> Result<(), Error> {
        self.check_space(state.len())?;
        self.writing(|journal| {
            let head = journal.head();
            journal.seal()?;
            snapshot::write(&journal.reader.layout().snapshot(head.seq), &head, state)?;
            let snapshots = &mut journal.reader.catalog_mut().snapshots;
            snapshots.retain(|older| older.seq < head.seq);
            snapshots.push(head);
            Ok(())
        })
    }

    /// Like [`Journal::save_snapshot`], for a state whose bytes another thread has yet to make.
    pub fn snapshot_slot(&mut self) -> Result<SnapshotSlot, Error> {
        self.writing(Self::seal)?;
        let reserve = self.limits.reserve_bytes;
        let room = self.free_bytes()?.saturating_sub(reserve);
        Ok(SnapshotSlot { reader: self.reader(), position: self.head(), room, reserve })
    }

    /// Drops everything before the snapshot at `position`, having checked that it can be read.
    pub fn trim(&mut self, position: &Position) -> Result<(), Error> {
        assert!(self.reader.snapshots().contains(position), "history is trimmed only behind a snapshot");
        self.reader.snapshot(position)?;
        self.trim_unread(position)
    }

    /// The same for a snapshot that the caller has just read. It does nothing if that has been replaced since.
    pub fn trim_unread(&mut self, position: &Position) -> Result<(), Error> {
        let reader = self.reader();
        let _dropping = reader.dropping();
        if !reader.snapshots().contains(position) {
            return Ok(());
        }
        self.writing(|journal| {
            journal.sync_all()?;
            let head = Head { base: *position, ..journal.reader.catalog().head };
            journal.write_head(head)?;
            journal.sync_head()?;
            let mut catalog = journal.reader.catalog_mut();
            catalog.head = head;
            catalog.sealed.retain(|sealed| sealed.start.seq >= position.seq);
            catalog.snapshots.retain(|snapshot| snapshot.seq >= position.seq);
            drop(catalog);
            journal.remove_trimmed()
        })
    }

    /// Becomes a copy of journal `id`, from its origin or from a snapshot that lies beyond the head.
    pub fn restart(&mut self, id: Uuid, snapshot: Option<(Position, &[u8])>) -> Result<(), Error> {
        let base = snapshot.map_or(Position::origin(id), |(position, _)| position);
        let old = self.head();
        assert!(old.seq == 0 || (id == self.reader.id() && base.seq > old.seq), "a journal never goes back");
        self.writing(|journal| {
            let head = Head { journal: id, base, end: base };
            let mut catalog = Catalog::empty(head);
            if let Some((position, state)) = snapshot {
                snapshot::write(&journal.reader.layout().snapshot(position.seq), &position, state)?;
                catalog.snapshots.push(position);
            }
            journal.write_head(head)?;
            journal.sync_head()?;
            *journal.reader.catalog_mut() = catalog;
            journal.remove_trimmed()
        })
    }

    pub fn free_bytes(&self) -> Result<u64, Error> {
        let path = &self.reader.layout().0;
        let disk = rustix::fs::fstatvfs(&self.head_file)
            .map_err(Into::<std::io::Error>::into)
            .doing("measure", path)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Fails unless `bytes` more would fit on the disk.
    pub fn check_space(&self, bytes: usize) -> Result<(), Error> {
        let (path, free) = (&self.reader.layout().0, self.free_bytes()?);
        let needed = self.limits.reserve_bytes.saturating_add(bytes as u64);
        if free < needed { Err(Error::DiskFull { path: path.clone(), free, needed }) } else { Ok(()) }
    }

    fn writing(&mut self, write: impl FnOnce(&Self) -> Result<(), Error>) -> Result<(), Error> {
        if self.failed {
            return Err(Error::Failed);
        }
        let written = write(self);
        self.failed = written.is_err();
        written
    }

    fn active_store(&self) -> Result<Arc<Store>, Error> {
        let (start, store) = {
            let active = &self.reader.catalog().active;
            (active.start, active.store.clone())
        };
        if let Some(store) = store {
            return Ok(store);
        }
        let store = Arc::new(Store::open(&self.reader.layout().segment(start.seq))?);
        self.reader.catalog_mut().active.store = Some(store.clone());
        Ok(store)
    }

    fn sync_all(&self) -> Result<(), Error> {
        let catalog = self.reader.catalog();
        catalog.active.store.as_ref().map_or(Ok(()), |store| store.sync())?;
        self.write_head(catalog.head)?;
        self.sync_head()
    }

    fn seal(&self) -> Result<(), Error> {
        self.sync_all()?;
        let catalog = self.reader.catalog();
        let (start, end) = (catalog.active.start, catalog.head.end);
        let Some(store) = catalog.active.store.clone().filter(|_| end != start) else { return Ok(()) };
        let sealed = Sealed::write(&self.reader.layout().index(start.seq), start, end, &catalog.active.keys)?;
        drop(catalog);
        *self.reader.last_used() = Some((start.seq, store));
        let mut catalog = self.reader.catalog_mut();
        catalog.sealed.push(Arc::new(sealed));
        catalog.active = Active::empty(end);
        Ok(())
    }

    /// Not synced each time: it is a lower bound, and it fits in one sector, so it cannot tear.
    fn write_head(&self, head: Head) -> Result<(), Error> {
        self.head_file.write_all_at(&head.to_bytes(), 0).doing("write", &self.reader.layout().head())
    }

    fn sync_head(&self) -> Result<(), Error> {
        self.head_file.sync_data().doing("sync", &self.reader.layout().head())
    }

    fn remove_trimmed(&self) -> Result<(), Error> {
        let (layout, base) = (self.reader.layout(), self.reader.base().seq);
        self.reader.last_used().take_if(|(start, _)| *start < base);
        let mut starts = files::numbered(&layout.segments(), "")?;
        starts.extend(files::numbered(&layout.snapshots(), "snapshot")?);
        for seq in starts.into_iter().filter(|&seq| seq < base) {
            for path in [layout.index(seq), layout.segment(seq), layout.snapshot(seq)] {
                files::remove(&path)?;
            }
        }
        Ok(())
    }
}
