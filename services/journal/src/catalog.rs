//! What a journal folder holds, checked against its head file.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use crate::entry::Position;
use crate::error::Error;
use crate::files::{self, Layout};
use crate::head::Head;
use crate::index::{Key, Sealed};
use crate::snapshot;
use crate::store::Store;

pub(crate) struct Catalog {
    pub head: Head,
    pub sealed: Vec<Arc<Sealed>>,
    pub active: Active,
    pub snapshots: Vec<Position>,
}

/// The segment that is being written.
pub(crate) struct Active {
    pub start: Position,
    /// None while it is empty.
    pub store: Option<Arc<Store>>,
    pub keys: BTreeSet<Key>,
    pub bytes: u64,
}

impl Active {
    pub fn empty(start: Position) -> Self {
        Self { start, store: None, keys: BTreeSet::new(), bytes: 0 }
    }
}

impl Catalog {
    pub fn empty(head: Head) -> Self {
        Self { head, sealed: Vec::new(), active: Active::empty(head.base), snapshots: Vec::new() }
    }

    /// Reads a folder without changing it. The active store in the result is a copy.
    pub fn load(layout: &Layout, scratch: &Path) -> Result<Self, Error> {
        let segments = files::numbered(&layout.segments(), "")?;
        let Some(head) = Head::read(&layout.head())? else {
            return Err(match segments.is_empty() {
                true => Error::Missing(layout.0.clone()),
                false => Error::Damaged(format!("{} is missing", layout.head().display())),
            });
        };
        let mut catalog = Self::empty(head);
        catalog.load_sealed(layout)?;
        if segments.last().is_some_and(|&last| last > catalog.active.start.seq) {
            let index = layout.index(catalog.active.start.seq);
            return Err(Error::Damaged(format!("{} is missing", index.display())));
        }
        catalog.load_active(layout, scratch)?;
        catalog.load_snapshots(layout)?;
        Ok(catalog)
    }

    fn load_sealed(&mut self, layout: &Layout) -> Result<(), Error> {
        while layout.index(self.active.start.seq).exists() {
            let after = self.active.start.seq;
            let sealed = Sealed::open(&layout.index(after))?;
            let path = layout.segment(after);
            if sealed.start != self.active.start || sealed.end.seq <= after {
                return Err(Error::Damaged(format!(
                    "{} does not follow from record {after}",
                    path.display()
                )));
            }
            if !Store::exists(&path) {
                return Err(Error::Damaged(format!("{} is missing or empty", path.display())));
            }
            self.active.start = sealed.end;
            self.sealed.push(Arc::new(sealed));
        }
        Ok(())
    }

    fn load_active(&mut self, layout: &Layout, scratch: &Path) -> Result<(), Error> {
        let (recorded, mut end) = (self.head.end, self.active.start);
        let path = layout.segment(end.seq);
        let mut reached = recorded == end || recorded.seq < end.seq;
        if Store::exists(&path) {
            let store = Store::open_copy(&path, scratch)?;
            while let Some((entry, keys)) = store.get(end.seq + 1)? {
                entry.check_follows(&end)?;
                end = entry.end();
                reached |= end == recorded;
                self.active.keys.extend(keys);
                self.active.bytes += entry.bytes().len() as u64;
            }
            reached &= !store.continues_after(end.seq)?;
            self.active.store = Some(Arc::new(store));
        }
        if !reached {
            return Err(Error::Damaged(format!(
                "{} can be read up to record {}, but the head file expects record {} with hash {}",
                path.display(),
                end.seq,
                recorded.seq,
                recorded.hash
            )));
        }
        self.head.end = end;
        Ok(())
    }

    fn load_snapshots(&mut self, layout: &Layout) -> Result<(), Error> {
        let Head { base, end, .. } = self.head;
        for seq in files::numbered(&layout.snapshots(), "snapshot")? {
            if (base.seq..=end.seq).contains(&seq) {
                let path = layout.snapshot(seq);
                let position = snapshot::position(&path)?;
                if position != base && !self.sealed.iter().any(|sealed| sealed.end == position) {
                    return Err(Error::Damaged(format!("{} belongs to another journal", path.display())));
                }
                self.snapshots.push(position);
            }
        }
        if base.seq > 0 && self.snapshots.first() != Some(&base) {
            return Err(Error::Damaged(format!("{} is missing", layout.snapshot(base.seq).display())));
        }
        Ok(())
    }
}
