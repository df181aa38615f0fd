//! Bounds the journal, and reads its old segments once for damage.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use salve_bus::Shared;
use salve_journal::{Position, Reader};
use salve_proto::{Span, Timestamp};
use tokio::sync::watch;

use super::blocking;
use super::handle::{Call, Handle};
use super::health::Role;
use crate::core::{CHECKPOINT_AGE, CHECKPOINT_BYTES, Core};
use crate::error::Error;
use crate::fold::vouches_for;
use crate::history::History;
use crate::keys;

const CHECK_EVERY: Duration = Duration::from_secs(2);
const RETRY_AFTER: Duration = Duration::from_secs(30);
/// Between pieces of this size the scrub rests, so that it never competes with deciding.
const SCRUB_BYTES: usize = 1 << 20;
const SCRUB_REST: Duration = Duration::from_millis(100);

/// With neither limit, everything is kept.
#[derive(Clone, Debug, Default)]
pub struct Retention {
    pub max_age: Option<Duration>,
    pub max_bytes: Option<u64>,
    /// Where an export of each stretch is written before it is dropped.
    pub archive: Option<PathBuf>,
}

impl Retention {
    pub(super) fn prepare(&self) -> Result<(), Error> {
        let Some(folder) = &self.archive else { return Ok(()) };
        let unusable = |cause| Error::Unusable(format!("cannot archive to {}: {cause}", folder.display()));
        fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).map(drop).map_err(unusable)
    }

    /// History goes one checkpoint at a time, so a tight limit needs frequent ones.
    pub(super) fn pace_checkpoints(&self, core: &mut Core) {
        core.set_checkpoint_bytes(
            self.max_bytes.map_or(CHECKPOINT_BYTES, |bytes| CHECKPOINT_BYTES.min(bytes / 8)),
        );
        core.set_checkpoint_age(
            self.max_age.map_or(CHECKPOINT_AGE, |age| CHECKPOINT_AGE.min((age / 4).into())),
        );
    }

    /// On NATS, `sharing` has the stream and how far the feed is published.
    pub(super) async fn run(self, handle: Handle, sharing: Option<(Shared, watch::Receiver<u64>)>) {
        while self.max_age.is_some() || self.max_bytes.is_some() {
            tokio::time::sleep(CHECK_EVERY).await;
            if let Err(error) = self.trim(&handle, sharing.as_ref()).await {
                tracing::warn!("old records are kept for now: {error}");
                tokio::time::sleep(RETRY_AFTER).await;
            }
        }
    }

    async fn trim(
        &self,
        handle: &Handle,
        sharing: Option<&(Shared, watch::Receiver<u64>)>,
    ) -> Result<(), Error> {
        let health = handle.health();
        let sharing = sharing.filter(|_| health.role == Role::Leader);
        let published = sharing.map(|(_, published)| *published.borrow());
        let (retention, history, now) = (self.clone(), handle.history(), (handle.clock)());
        let chosen = blocking(move || retention.choose_and_archive(&history, now, published));
        let Some((position, snapshot)) = (if health.is_ready() { chosen.await? } else { None }) else {
            return Ok(());
        };
        if let Some((shared, _)) = sharing {
            shared.trim(position.number + 1, snapshot.into()).await?;
        }
        handle.call(|done| Call::Trim(position, done)).await?;
        tracing::info!("the records up to {} were dropped", position.seq);
        Ok(())
    }

    /// The snapshot at which the journal should begin from now on, if that is a later one.
    fn choose_and_archive(
        &self,
        history: &History,
        now: Timestamp,
        published: Option<u64>,
    ) -> Result<Option<(Position, Vec<u8>)>, Error> {
        let reader = &history.reader;
        let unpublished =
            published.map(|seq| reader.find(keys::FEED, seq, 1)).transpose()?.and_then(|mut next| next.pop());
        let limit = unpublished.unwrap_or(reader.head().seq);
        for position in self.expendable(reader, now).into_iter().rev().filter(|position| position.seq < limit)
        {
            let snapshot = reader.snapshot(&position)?;
            // An export can begin only at a snapshot that the chain vouches for.
            if vouches_for(&reader.entry(position.seq + 1)?, &snapshot)? {
                if let Some(folder) = &self.archive {
                    archive(history, position, folder)?;
                }
                return Ok(Some((position, snapshot)));
            }
        }
        Ok(None)
    }

    /// The snapshots before which everything is beyond a limit, oldest first.
    fn expendable(&self, reader: &Reader, now: Timestamp) -> Vec<Position> {
        let (mut start, mut expendable) = (reader.base(), Vec::new());
        for position in reader.snapshots().into_iter().filter(|position| position.seq > reader.base().seq) {
            let is_old =
                self.max_age.is_some_and(|age| Timestamp::from_millis(position.at) + Span::from(age) <= now);
            if !is_old && self.max_bytes.is_none_or(|limit| reader.bytes_from(&start) <= limit) {
                break;
            }
            expendable.push(position);
            start = position;
        }
        expendable
    }
}

fn archive(history: &History, end: Position, folder: &Path) -> Result<(), Error> {
    let path = folder.join(format!("{}-{:020}.jsonl", history.reader.id(), history.reader.base().seq + 1));
    let failed = || Error::io(format!("write {}", path.display()));
    let mut draft = tempfile::NamedTempFile::new_in(folder).map_err(failed())?;
    history.export_until(end, &mut draft)?;
    let stored = draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&path)?));
    stored.and_then(|_| File::open(folder)?.sync_all()).map_err(failed())
}

/// Recovery reads only from the last snapshot on. This reads the rest, and halts the planner if it is damaged.
pub(super) async fn scrub(handle: Handle) {
    let reader = handle.history().reader;
    let end = reader.snapshots().last().map_or(0, |position| position.seq);
    let mut position = reader.base();
    while position.seq < end {
        tokio::time::sleep(SCRUB_REST).await;
        let entries = reader.entries(position);
        let piece = blocking(move || {
            let mut bytes = 0;
            for entry in entries {
                let entry = entry?;
                (position, bytes) = (entry.end(), bytes + entry.bytes().len());
                if bytes >= SCRUB_BYTES || position.seq >= end {
                    break;
                }
            }
            Ok(position)
        });
        match piece.await {
            Ok(reached) => position = reached,
            Err(Error::Journal(salve_journal::Error::Trimmed { .. })) => position = reader.base(),
            Err(error) => {
                let _ = handle.calls.send(Call::Halt(error)).await;
                return;
            }
        }
    }
}
