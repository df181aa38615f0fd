//! Bounds the journal, and reads its old segments once for damage.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use salve_bus::Shared;
use salve_journal::{Journal, Position, Reader};
use salve_proto::{Span, Timestamp};
use tokio::sync::watch;

use super::handle::{Call, Handle};
use super::health::Role;
use super::{archive, blocking};
use crate::checkpoints::{CHECKPOINT_AGE, CHECKPOINT_BYTES};
use crate::core::Core;
use crate::error::Error;
use crate::history::History;
use crate::keys;
use crate::log::Recorded;
use crate::vouching::vouches_for;

const CHECK_EVERY: Duration = Duration::from_secs(2);
/// For a first snapshot, and the records until retention runs by itself.
const ROOM_TO_START_BYTES: usize = 64 << 20;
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
        archive::prepare(folder).map_err(unusable)
    }

    fn is_set(&self) -> bool {
        self.max_age.is_some() || self.max_bytes.is_some()
    }

    /// A planner's first act is a commit, so on a full disk it trims before anything else.
    pub(crate) fn make_room(&self, journal: &mut Journal, now: Timestamp) -> Result<(), Error> {
        let is_cramped = |journal: &Journal| journal.check_space(ROOM_TO_START_BYTES).is_err();
        if is_cramped(journal)
            && let Some((position, _)) = self.choose_and_archive(&History::of(journal.reader()), now, None)?
        {
            journal.trim(&position)?;
            tracing::info!("the disk is nearly full, so the records up to {} were dropped", position.seq);
        }
        // What follows the last snapshot can go only after another.
        if self.is_set() && is_cramped(journal) {
            journal.spend_half_the_reserve();
        }
        Ok(())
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
        while self.is_set() {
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
        if let Some((shared, _)) = sharing.filter(|(shared, _)| shared.is_full()) {
            return self.trim_full_stream(handle, shared).await;
        }
        let health = handle.health();
        let sharing = sharing.filter(|_| health.role == Role::Leader);
        let published = sharing.map(|(_, published)| *published.borrow());
        let (retention, history, now) = (self.clone(), handle.history(), confirmed_time(handle).await?);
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

    /// A full store takes no lease either, so any planner does this.
    async fn trim_full_stream(&self, handle: &Handle, shared: &Shared) -> Result<(), Error> {
        let (retention, history, now) = (self.clone(), handle.history(), (handle.clock)());
        let published = shared.feed().resume().await?.map_or(0, |cursor| cursor.seq);
        if let Some((position, _)) =
            blocking(move || retention.choose_and_archive(&history, now, Some(published))).await?
        {
            handle.call(|done| Call::Trim(position, done)).await?;
        }
        let reader = handle.history().reader;
        let base = reader.base();
        if reader.snapshots().iter().all(|snapshot| snapshot.seq == 0) {
            let cause = "NATS has no room, and the journal has no snapshot to begin at; only more room helps";
            return Err(Error::Unusable(cause.to_owned()));
        }
        if base.seq > 0 && shared.bounds().await?.0 <= base.number + 1 {
            let snapshot = blocking(move || Ok(reader.snapshot(&base)?)).await?;
            shared.drop_before(base.number + 1).await?;
            shared.trim(base.number + 1, snapshot.into()).await?;
        }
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
            if vouches_for(reader.entries_after(position), &snapshot)? {
                if let Some(folder) = &self.archive {
                    archive::write(history, position, folder)?;
                }
                return Ok(Some((position, snapshot)));
            }
        }
        Ok(None)
    }

    /// The snapshots before which everything is beyond a limit, oldest first.
    fn expendable(&self, reader: &Reader, now: Timestamp) -> Vec<Position> {
        let (mut start, mut expendable) = (reader.base(), Vec::new());
        let is_past_age = |position: &&Position| {
            self.max_age.is_some_and(|age| Timestamp::from_millis(position.at) + Span::from(age) <= now)
        };
        // One that a wrong clock has dated in the future is as old as any after it.
        let last_old = reader.snapshots().iter().rfind(is_past_age).map(|position| position.seq);
        for position in reader.snapshots().into_iter().filter(|position| position.seq > reader.base().seq) {
            let is_old = last_old.is_some_and(|last| position.seq <= last);
            if !is_old && self.max_bytes.is_none_or(|limit| reader.bytes_from(&start) <= limit) {
                break;
            }
            expendable.push(position);
            start = position;
        }
        expendable
    }
}

/// While no watcher vouches for the clock, nothing is old. One vouches only for the leader's, which the journal shows.
async fn confirmed_time(handle: &Handle) -> Result<Timestamp, Error> {
    let (is_confirmed, now) =
        (handle.with_engine(|engine, _| engine.is_clock_confirmed()).await?, (handle.clock)());
    Ok(match handle.health().role {
        _ if !is_confirmed => Timestamp::default(),
        Role::Leader => now,
        _ => now.min(handle.history().head().time),
    })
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
            Err(Error::Journal(salve_journal::Error::Io { cause, .. }))
                if cause.kind() == ErrorKind::StorageFull =>
            {
                tokio::time::sleep(RETRY_AFTER).await;
            }
            Err(error) => {
                let _ = handle.calls.send(Call::Halt(error)).await;
                return;
            }
        }
    }
}
