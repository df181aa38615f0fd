//! A snapshot that is stored while the journal goes on.

use std::time::Duration;

use crate::entry::Position;
use crate::error::Error;
use crate::reader::Reader;
use crate::{files, snapshot};

/// The place for the state as of one position. Fill each before asking for the next.
pub struct SnapshotSlot {
    pub(crate) reader: Reader,
    pub(crate) position: Position,
    /// What was free beyond the reserve.
    pub(crate) room: u64,
    pub(crate) reserve: u64,
}

impl SnapshotSlot {
    /// Snapshots are frequent so that a restart is quick, and must not outweigh the records on disk for that. So this one
    /// replaces the last, unless that is the first for `keep_every` or follows four times its weight of records.
    pub fn fill(self, state: &[u8], keep_every: Duration) -> Result<(), Error> {
        let Self { reader, position, room, reserve } = self;
        let (layout, size) = (reader.layout(), state.len() as u64);
        if size > room {
            return Err(Error::DiskFull {
                path: layout.0.clone(),
                free: room + reserve,
                needed: size + reserve,
            });
        }
        snapshot::write(&layout.snapshot(position.seq), &position, state)?;
        let (dropping, mut catalog) = (reader.dropping(), reader.catalog_mut());
        catalog.snapshots.retain(|older| older.seq < position.seq);
        let base = catalog.head.base;
        let mut earlier = catalog.snapshots.iter().rev().copied().filter(|it| it.seq > base.seq);
        let (last, kept) = (earlier.next(), earlier.next().unwrap_or(base));
        let is_spare = |last: &Position| {
            let between = catalog.sealed.iter().filter(|it| (kept.seq..last.seq).contains(&it.start.seq));
            let records: u64 = between.map(|it| files::size(&layout.segment(it.start.seq).join("db"))).sum();
            let age = u64::try_from(last.at - kept.at).map(Duration::from_millis);
            records < 4 * files::size(&layout.snapshot(last.seq)) && age.is_ok_and(|age| age < keep_every)
        };
        let spare = last.filter(is_spare);
        catalog.snapshots.retain(|snapshot| Some(*snapshot) != spare);
        catalog.snapshots.push(position);
        drop((catalog, dropping));
        spare.map_or(Ok(()), |spare| files::remove(&layout.snapshot(spare.seq)))
    }
}
