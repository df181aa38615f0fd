//! Following: keep the local journal a copy of the stream, and halt if it turns out not to be one.

use std::time::{Duration, Instant};

use salve_bus::{Shared, Stored};
use salve_journal::Entry;

use super::health::Role;
use super::worker::Worker;
use crate::core::Core;
use crate::error::Error;
use crate::fold::Fold;
use crate::log::Copying;
use crate::vouching::vouches_for;

const POLL: Duration = Duration::from_millis(200);
const COMPARE_EVERY: Duration = Duration::from_secs(5);
/// A node that has just taken over a stream may not have caught up, so a short stream is looked at again.
const LOOKS_AT_A_SHORT_STREAM: u32 = 4;
/// Between these many entries of a long catch-up, calls are answered.
const ENTRIES_PER_TURN: usize = 256;

impl Worker {
    /// Returns once this planner holds the lease and has read the stream to its end.
    pub fn follow(&mut self, shared: &Shared, core: &mut Core) -> Result<(), Error> {
        let mut compared: Option<Instant> = None;
        loop {
            let holds_lease = self.may_lead();
            // Each call to NATS would wait for its timeout, and people's questions behind it.
            if !shared.is_connected() {
                self.report(self.handle.health().role, core, Some("cannot reach NATS".to_owned()));
                compared = None;
                self.idle(POLL, core)?;
                continue;
            }
            if holds_lease || compared.is_some_and(|at| at.elapsed() >= COMPARE_EVERY) {
                compared = None;
            }
            let mut turn = Ok(());
            if compared.is_none() {
                turn = self.compare(shared, core);
                compared = turn.is_ok().then(Instant::now);
            }
            let role = self.handle.health().role;
            let mut pause = POLL;
            match turn.and_then(|()| self.catch_up(shared, core)) {
                Ok(true) if holds_lease => {
                    self.report(role, core, shared.trouble());
                    // Retention makes room meanwhile, through calls that only this thread can answer.
                    return if shared.is_full() { self.idle(POLL, core) } else { Ok(()) };
                }
                Ok(true) => {
                    if let Some(lease) = &self.lease {
                        lease.stand();
                    }
                    // Not ready before the first election, lest a request find no leader where there is one planner.
                    let has_lost = self.lease.as_ref().is_some_and(|lease| lease.is_anothers());
                    self.report(if has_lost { Role::Follower } else { role }, core, shared.trouble());
                }
                Ok(false) => {
                    self.report(role, core, None);
                    pause = Duration::ZERO;
                }
                Err(Error::Bus(error)) => {
                    if self.handle.health().cause.is_none() {
                        tracing::warn!("{error}; trying again");
                    }
                    self.report(role, core, Some(error.to_string()));
                    let _ =
                        self.wait(async { tokio::time::timeout(COMPARE_EVERY, shared.refresh()).await })?;
                    compared = None;
                }
                Err(error) => return Err(error),
            }
            self.handle.metrics.sample_journal(&self.journal.reader());
            self.handle.metrics.sample_disk(&self.journal);
            self.idle(pause, core)?;
        }
    }

    fn idle(&mut self, pause: Duration, core: &Core) -> Result<(), Error> {
        let until = tokio::time::Instant::now() + pause;
        loop {
            let call = self
                .stop
                .run_until_cancelled(async { tokio::time::timeout_at(until, self.calls.recv()).await });
            let Ok(Some(call)) = self.runtime.block_on(call).ok_or(Error::Stopped)? else { return Ok(()) };
            self.serve(call, core)?;
            if tokio::time::Instant::now() >= until {
                return Ok(());
            }
        }
    }

    /// True if the stream had no more.
    fn catch_up(&mut self, shared: &Shared, core: &mut Core) -> Result<bool, Error> {
        let before = core.position();
        let mut is_at_end = false;
        for _ in 0..ENTRIES_PER_TURN {
            let Some((entry, stored)) = self.fetch(shared, core.position().number + 1)? else {
                is_at_end = true;
                break;
            };
            if core.position().seq == 0 && stored != self.journal.reader().id() {
                self.journal.restart(stored, None)?;
                *core = Core::new(stored);
            }
            if !entry.follows(&core.position()) {
                return Err(self.forked(stored, core.position().seq));
            }
            core.copy(&entry, &mut Copying(&mut self.journal))?;
        }
        if core.position() != before {
            self.journal.sync()?;
        }
        Ok(is_at_end)
    }

    fn fetch(&self, shared: &Shared, number: u64) -> Result<Option<(Entry, uuid::Uuid)>, Error> {
        let Some(Stored { journal, bytes }) = self.wait(shared.entry(number))?? else { return Ok(None) };
        let damaged = |error| Error::unreadable(format!("message {number} of the JetStream journal"), error);
        Ok(Some((Entry::from_bytes(bytes.into()).map_err(damaged)?, journal)))
    }

    /// Checks that the local journal is a beginning of the stream, and rebuilds one that the stream has left behind.
    fn compare(&mut self, shared: &Shared, core: &mut Core) -> Result<(), Error> {
        let local = core.position();
        let (mut first, mut last) = self.wait(shared.bounds())??;
        if self.options.seed_stream && last == 0 && local.number > 0 {
            return self.seed(shared, core);
        }
        for _ in 1..LOOKS_AT_A_SHORT_STREAM {
            if last < local.number {
                self.idle(Duration::from_secs(1), core)?;
                (first, last) = self.wait(shared.bounds())??;
            }
        }
        if last < local.number {
            return Err(Error::Forked(format!(
                "the stream has {last} entries, and {} has {}; docs/journal.md says how to restore the stream",
                self.options.data_dir.display(),
                local.number
            )));
        }
        let probe = local.number.max(first);
        match self.fetch(shared, probe)? {
            Some((entry, journal)) if probe == local.number && entry.end() != local => {
                Err(self.forked(journal, local.seq))
            }
            Some((entry, journal)) if probe > local.number + 1 => self.rebuild(shared, &entry, journal, core),
            None if local.number < last && self.wait(shared.bounds())?? == (first, last) => {
                Err(Error::Forked(format!("the stream has lost entry {probe}")))
            }
            _ => Ok(()),
        }
    }

    fn rebuild(
        &mut self,
        shared: &Shared,
        first: &Entry,
        journal: uuid::Uuid,
        core: &mut Core,
    ) -> Result<(), Error> {
        if core.position().seq > 0 && journal != self.journal.reader().id() {
            return Err(self.forked(journal, core.position().seq));
        }
        let (number, seq) = (first.end().number, first.first_seq() - 1);
        let following = (number..).map_while(|number| self.fetch(shared, number).transpose());
        let state = self.wait(shared.snapshot(number))??;
        let is_vouched = state.as_ref().map(|state| vouches_for(following.map(|it| Ok(it?.0)), state));
        let is_vouched = is_vouched.transpose()? == Some(true);
        let Some(state) = state.filter(|_| is_vouched) else {
            // Trimmed again meanwhile, it has a newer snapshot for the next turn.
            if self.wait(shared.bounds())??.0 > number {
                return Ok(());
            }
            return Err(Error::Forked(format!(
                "the stream begins after record {seq} without a snapshot of that point"
            )));
        };
        tracing::info!(seq, "the stream begins beyond the local journal, which is rebuilt from its snapshot");
        core.finish_snapshot()?;
        self.journal.restart(journal, Some((Fold::place_of(&state, seq)?.1, &state)))?;
        *core = Core::recover(&self.journal.reader())?;
        self.options.retention.pace_checkpoints(core);
        Ok(())
    }

    /// Copies the local journal to a stream that was never written. A failure here is a halt, not a retry.
    fn seed(&mut self, shared: &Shared, core: &Core) -> Result<(), Error> {
        if let Some(lease) = &self.lease {
            lease.stand();
        }
        while !self.may_lead() {
            if self.wait(shared.bounds())??.1 > 0 {
                return Ok(());
            }
            self.idle(POLL, core)?;
        }
        let (reader, base) = (self.journal.reader(), self.journal.reader().base());
        tracing::info!(seq = core.position().seq, "copying the local journal to JetStream");
        if base.seq > 0 {
            self.wait(shared.begin_at(base.number + 1))??;
            self.wait(shared.trim(base.number + 1, reader.snapshot(&base)?.into()))??;
        }
        for entry in reader.entries(base) {
            self.append_shared(shared, &entry?)?;
        }
        Ok(())
    }

    fn forked(&self, journal: uuid::Uuid, seq: u64) -> Error {
        let (dir, local) = (self.options.data_dir.display(), self.journal.reader().id());
        Error::Forked(match journal == local {
            true => format!("{dir} and the stream differ at or before record {seq}"),
            false => format!("{dir} holds journal {local}, and the stream holds journal {journal}"),
        })
    }
}
