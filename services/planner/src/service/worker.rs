//! The planner's thread: recover, follow until it may lead, lead until it may not.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use salve_bus::Hub;
use salve_journal::Journal;
use salve_proto::Timestamp;
use salve_proto::wire::Input;
use tokio::sync::{mpsc, watch};
use tokio_util::sync::CancellationToken;

use super::handle::{Call, Handle};
use super::health::{Health, Role};
use super::host_clock::HostClock;
use super::lease::Lease;
use super::options::Options;
use crate::core::Core;
use crate::error::Error;

pub(super) struct Worker {
    pub runtime: tokio::runtime::Handle,
    pub hub: Hub,
    /// None on the in-process bus, where the journal's lock makes this the only planner.
    pub lease: Option<Lease>,
    pub options: Options,
    pub journal: Journal,
    pub handle: Handle,
    pub health: watch::Sender<Health>,
    pub calls: mpsc::Receiver<Call>,
    pub stop: CancellationToken,
    pub host_clock: Option<Arc<HostClock>>,
    /// The inputs on which the engine has broken down.
    pub poisons: Vec<Input>,
    /// The time just before the clock was set, and just after.
    pub clock_was: Option<(Timestamp, Timestamp)>,
}

impl Worker {
    pub fn run(mut self) -> Result<(), Error> {
        loop {
            match self.term() {
                Ok(()) | Err(Error::Stopped) => return Ok(()),
                Err(Error::Fenced) => tracing::warn!("this planner has lost the lead, and follows"),
                Err(Error::Poisonous(input)) => {
                    tracing::error!("the engine broke down on an input, which is set aside");
                    self.poisons.push(*input);
                }
                Err(Error::ClockSet { was }) => {
                    tracing::warn!(
                        "the clock has been set from {was} to {}, and a watcher's agrees",
                        self.now()
                    );
                    self.clock_was = Some((was, self.now()));
                }
                Err(error) => return Err(error),
            }
            self.health.send_modify(|health| health.role = Role::Follower);
            self.handle.metrics.step_down();
        }
    }

    fn term(&mut self) -> Result<(), Error> {
        let now = self.now();
        self.options.retention.make_room(&mut self.journal, now)?;
        let mut core = Core::recover(&self.journal.reader())?;
        self.handle.metrics.sample_disk(&self.journal);
        self.options.retention.pace_checkpoints(&mut core);
        if let Some(shared) = self.hub.shared().cloned() {
            self.follow(&shared, &mut core)?;
            core.expect_hellos();
        }
        // A standby's own snapshot is vouched for by the leader that began it, or not at all.
        core.finish_snapshot()?;
        self.options.retention.pace_checkpoints(&mut core);
        core.avoid(self.poisons.clone());
        if let Some((was, set_to)) = self.clock_was.take() {
            let now = self.now();
            core.note_clock_set(was + (now - set_to), now);
        }
        self.lead(&mut core)
    }

    pub fn now(&self) -> Timestamp {
        (self.handle.clock)()
    }

    /// Waits for `future`, or for the order to stop.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> Result<T, Error> {
        self.runtime.block_on(self.stop.run_until_cancelled(future)).ok_or(Error::Stopped)
    }

    pub fn may_lead(&self) -> bool {
        self.lease.as_ref().is_none_or(Lease::may_lead)
    }

    pub fn report(&self, role: Role, core: &Core, cause: Option<String>) {
        let health = Health { role, epoch: core.epoch(), seq: core.position().seq, cause };
        self.handle.metrics.set_health(&health);
        self.health.send_if_modified(|old| std::mem::replace(old, health.clone()) != health);
    }

    /// Answers a call in the way that a planner does which is not recording anything.
    pub fn serve(&mut self, call: Call, core: &Core) -> Result<(), Error> {
        match call {
            // Its caller finds the reply dropped, and the panic is in the log.
            Call::Query(read) => {
                _ = catch_unwind(AssertUnwindSafe(|| read(core.engine(), core.time(self.now()))))
            }
            Call::Submit(_, reply) => {
                let _ = reply.send(Err(Error::NotLeader));
            }
            Call::Reserve(_, reply) => {
                let _ = reply.send(Err(Error::NotLeader));
            }
            Call::Configure(opening) => self.options.opening = opening,
            Call::Trim(position, done) => {
                self.journal.trim_unread(&position)?;
                let _ = done.send(());
            }
            Call::Halt(error) => return Err(error),
        }
        Ok(())
    }
}
