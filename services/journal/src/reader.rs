use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

use uuid::Uuid;

use crate::catalog::Catalog;
use crate::entry::{Entry, Position};
use crate::error::Error;
use crate::files::{self, Layout};
use crate::index::Key;
use crate::snapshot;
use crate::store::Store;

/// A copy taken while the writer works can be torn, and is then taken again.
const LOAD_ATTEMPTS: usize = 20;

/// Reads a journal, checking every entry against its hash. Cheap to clone.
#[derive(Clone)]
pub struct Reader(Arc<Shared>);

struct Shared {
    layout: Layout,
    scratch: PathBuf,
    catalog: RwLock<Catalog>,
    /// The sealed segment that was used last, by the record before it. Each costs several MiB while it is open.
    last_used: Mutex<Option<(u64, Arc<Store>)>>,
    /// Held by whoever drops snapshots, so that the one at which the journal is about to begin stays.
    dropping: Mutex<()>,
}

impl Reader {
    /// The journal in `dir` as it is now. Takes no lock and writes nothing there, so a writer may be running.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        let (layout, scratch) = (Layout(dir.to_owned()), std::env::temp_dir());
        let activity = || (std::fs::read(layout.head()).ok(), files::numbered(&layout.segments(), "").ok());
        let mut attempts = 1;
        loop {
            let before = activity();
            match Catalog::load(&layout, &scratch) {
                Err(_) if attempts < LOAD_ATTEMPTS && (attempts == 1 || activity() != before) => {
                    attempts += 1
                }
                catalog => return Ok(Self::new(layout, scratch, catalog?)),
            }
        }
    }

    pub(crate) fn new(layout: Layout, scratch: PathBuf, catalog: Catalog) -> Self {
        let (last_used, dropping) = Default::default();
        Self(Arc::new(Shared { layout, scratch, catalog: RwLock::new(catalog), last_used, dropping }))
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(crate) fn catalog(&self) -> RwLockReadGuard<'_, Catalog> {
        self.0.catalog.read().expect("no holder of the catalog panics")
    }

    pub(crate) fn catalog_mut(&self) -> RwLockWriteGuard<'_, Catalog> {
        self.0.catalog.write().expect("no holder of the catalog panics")
    }

    pub fn id(&self) -> Uuid {
        self.catalog().head.journal
    }

    /// Where the kept entries begin: the origin, or a snapshot.
    pub fn base(&self) -> Position {
        self.catalog().head.base
    }

    pub fn head(&self) -> Position {
        self.catalog().head.end
    }

    /// Oldest first.
    pub fn snapshots(&self) -> Vec<Position> {
        self.catalog().snapshots.clone()
    }

    pub fn snapshot(&self, position: &Position) -> Result<Vec<u8>, Error> {
        snapshot::read(&self.layout().snapshot(position.seq))
            .map_err(|error| self.explain(position.seq + 1, error))
    }

    /// The disk space that segments and snapshots from `position` on take.
    pub fn bytes_from(&self, position: &Position) -> u64 {
        let (catalog, layout) = (self.catalog(), self.layout());
        let starts = catalog.sealed.iter().map(|sealed| sealed.start.seq).chain([catalog.active.start.seq]);
        let paths = |seq| [layout.segment(seq).join("db"), layout.index(seq), layout.snapshot(seq)];
        starts.filter(|&seq| seq >= position.seq).flat_map(paths).map(|path| files::size(&path)).sum()
    }

    /// The entry that holds record `seq`.
    pub fn entry(&self, seq: u64) -> Result<Entry, Error> {
        self.entry_from(&mut None, seq)
    }

    /// Looks in `store` first, and leaves there the store that held the entry.
    fn entry_from(&self, store: &mut Option<Arc<Store>>, seq: u64) -> Result<Entry, Error> {
        let mut read = || {
            if let Some((entry, _)) = store.as_ref().map(|store| store.get(seq)).transpose()?.flatten() {
                return Ok(entry);
            }
            *store = None;
            let found = store.insert(self.store_of(seq)?).get(seq)?;
            found.map(|(entry, _)| entry).ok_or_else(|| Error::Damaged(format!("record {seq} is missing")))
        };
        read().map_err(|error| self.explain(seq, error))
    }

    /// The entries after `position`, up to the present head.
    pub fn entries(&self, position: Position) -> Entries {
        Entries { reader: self.clone(), position, head: self.head(), store: None }
    }

    /// Up to `limit` records after `after` that were appended with a key for `term`, in order.
    pub fn find(&self, term: u64, after: u64, limit: usize) -> Result<Vec<u64>, Error> {
        let from = Key { term, seq: after.saturating_add(1) };
        let (sealed, recent) = {
            let catalog = self.catalog();
            let keys = catalog.active.keys.range(from..=Key { term, seq: u64::MAX });
            let first = catalog.sealed.partition_point(|sealed| sealed.end.seq <= after);
            (catalog.sealed[first..].to_vec(), keys.take(limit).map(|key| key.seq).collect::<Vec<_>>())
        };
        let mut found = Vec::new();
        for segment in sealed {
            if found.len() < limit {
                segment
                    .find(from, limit, &mut found)
                    .map_err(|error| self.explain(segment.end.seq, error))?;
            }
        }
        found.extend(recent);
        found.truncate(limit);
        Ok(found)
    }

    /// Retention may remove files under a reader, even from another process. That is not damage.
    fn explain(&self, seq: u64, error: Error) -> Error {
        match crate::head::Head::read(&self.layout().head()) {
            Ok(Some(head)) if seq <= head.base.seq => Error::Trimmed { seq, first: head.base.seq + 1 },
            _ => error,
        }
    }

    fn store_of(&self, seq: u64) -> Result<Arc<Store>, Error> {
        let after = {
            let catalog = self.catalog();
            if seq <= catalog.head.base.seq {
                return Err(Error::Trimmed { seq, first: catalog.head.base.seq + 1 });
            }
            match catalog.sealed.get(catalog.sealed.partition_point(|sealed| sealed.end.seq < seq)) {
                Some(sealed) => sealed.start.seq,
                None => {
                    let store = catalog.active.store.clone();
                    return store.ok_or_else(|| Error::Damaged(format!("record {seq} is missing")));
                }
            }
        };
        let known = self.last_used().clone().filter(|(start, _)| *start == after);
        if let Some((_, store)) = known {
            return Ok(store);
        }
        self.last_used().take();
        let store = Arc::new(Store::open_copy(&self.layout().segment(after), &self.0.scratch)?);
        *self.last_used() = Some((after, store.clone()));
        Ok(store)
    }

    pub(crate) fn dropping(&self) -> MutexGuard<'_, ()> {
        self.0.dropping.lock().expect("no holder of this lock panics")
    }

    pub(crate) fn last_used(&self) -> MutexGuard<'_, Option<(u64, Arc<Store>)>> {
        self.0.last_used.lock().expect("no holder of the last segment panics")
    }
}

/// Ends after its first error.
pub struct Entries {
    reader: Reader,
    position: Position,
    head: Position,
    store: Option<Arc<Store>>,
}

impl Iterator for Entries {
    type Item = Result<Entry, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position.seq >= self.head.seq {
            return None;
        }
        let entry = self.reader.entry_from(&mut self.store, self.position.seq + 1).and_then(|entry| {
            entry.check_follows(&self.position)?;
            if entry.end().seq >= self.head.seq && entry.end() != self.head {
                return Err(Error::Damaged(format!("record {} is not the recorded head", entry.end().seq)));
            }
            Ok(entry)
        });
        self.position = entry.as_ref().map_or(self.head, Entry::end);
        Some(entry)
    }
}
