//! Leading: gather what has arrived, commit it with its decisions, and only then acknowledge and send.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use salve_bus::{Appended, Arrival, Inbox, LEASE, Shared, Stored, Trace, Uplink};
use salve_journal::{Entry, Key, Position, SnapshotSlot};
use salve_proto::wire::{Input, Order};

use super::gate::Askers;
use super::handle::{Call, Receipt, Reply};
use super::health::Role;
use super::traces::Traces;
use super::worker::Worker;
use super::write_behind;
use crate::core::{Committed, Core};
use crate::error::Error;
use crate::log::Log;
use crate::quota::{Admitted, CLUSTER_BYTES_MAX, Quota};

/// One step takes in about this much, which bounds how long a decision waits behind other clusters' events.
const STEP_BYTES: usize = 2 << 20;
/// The clock may jump or, in the demo, run fast, so the time is read again this often.
const LONGEST_SLEEP: Duration = Duration::from_millis(250);
const RETRY_PAUSE: Duration = Duration::from_millis(250);
/// NATS's default limit, less room for headers.
const ENTRY_BYTES_MAX: usize = (1 << 20) - 1024;

/// What one term as leader keeps beside the core.
struct Term {
    inbox: Inbox,
    receipts: Vec<salve_bus::Receipt>,
    traces: Traces,
    asker: Option<(u64, Reply)>,
    gate: Askers,
    quota: Quota,
}

impl Worker {
    pub fn lead(&mut self, core: &mut Core) -> Result<(), Error> {
        let now = self.now();
        self.handle.term_start.store(core.position().seq, Ordering::Relaxed);
        core.lead(self.options.opening.clone(), now);
        let opening = core.step(now, self)?;
        tracing::info!(epoch = core.epoch(), seq = core.position().seq, "leading");
        let inbox = self.wait(self.hub.inbox(core.epoch()))??;
        let mut term = Term {
            inbox,
            receipts: Vec::new(),
            traces: Traces::default(),
            asker: None,
            gate: Askers::default(),
            quota: Quota::new(CLUSTER_BYTES_MAX),
        };
        self.dispatch(opening, &mut term)?;
        loop {
            self.handle.metrics.sample(core, &self.journal.reader());
            self.handle.metrics.sample_disk(&self.journal);
            self.report(Role::Leader, core, None);
            self.gather(core, &mut term)?;
            let step =
                if self.may_lead() { write_behind::step(core, self.now(), self) } else { Err(Error::Fenced) };
            if let Some((seq, reply)) = term.asker.take() {
                self.report(Role::Leader, core, None);
                let receipt =
                    |step: &Committed| Receipt { seq, decisions: step.decisions().cloned().collect() };
                let _ = reply.send(step.as_ref().map(receipt).map_err(|_| Error::Unconfirmed));
            }
            let step = step?;
            self.reply(&step, core, &mut term)?;
            self.dispatch(step, &mut term)?;
        }
    }

    /// Waits for something to do, and queues it.
    fn gather(&mut self, core: &mut Core, term: &mut Term) -> Result<(), Error> {
        let sleep =
            core.next_wake().map_or(LONGEST_SLEEP, |wake| LONGEST_SLEEP.min((wake - self.now()).into()));
        let (mut arrival, call) = self.runtime.block_on(async {
            tokio::select! {
                arrival = term.inbox.next() => (arrival, None),
                call = self.calls.recv() => (None, call),
                () = self.stop.cancelled() => (None, None),
                () = tokio::time::sleep(sleep) => (None, None),
            }
        });
        if self.stop.is_cancelled() {
            return Err(Error::Stopped);
        }
        // Up to the first that records something, so that a pause does not wait a step for each reader ahead of it.
        let waiting = self.calls.len();
        if let Some(call) = call {
            self.take_call(call, core, term)?;
        }
        for _ in 0..waiting {
            let Some(call) = core.is_settled().then(|| self.calls.try_recv().ok()).flatten() else { break };
            self.take_call(call, core, term)?;
        }
        let mut bytes = 0;
        while let Some(arrival) =
            arrival.take().or_else(|| (bytes < STEP_BYTES).then(|| term.inbox.try_next())?)
        {
            // Even an empty message costs something.
            bytes += arrival.bytes + 256;
            self.receive(arrival, core, term)?;
        }
        Ok(())
    }

    fn take_call(&mut self, call: Call, core: &mut Core, term: &mut Term) -> Result<(), Error> {
        match call {
            Call::Submit(input, reply) if self.may_lead() => self.admit(input, reply, core, term),
            Call::Reserve(disruption, reply) if self.may_lead() => {
                term.gate.hear_api(disruption, reply, core)
            }
            Call::Configure(opening) => {
                for input in &opening {
                    core.submit(input.clone());
                }
                self.options.opening = opening;
            }
            call => self.serve(call, core)?,
        }
        Ok(())
    }

    fn admit(&self, input: Input, reply: Reply, core: &mut Core, term: &mut Term) {
        if let Input::Request(request) = &input
            && let Err(why) = core.engine().admit(request, core.time(self.now()))
        {
            let _ = reply.send(Err(Error::Refused(why)));
            return;
        }
        term.asker = Some((core.next_seq(), reply));
        core.submit(input);
    }

    fn receive(&self, arrival: Arrival, core: &mut Core, term: &mut Term) -> Result<(), Error> {
        let Arrival { cluster, message, bytes, trace, receipt } = arrival;
        let (first, metrics) = (core.next_seq(), &self.handle.metrics);
        match message {
            Uplink::Events(batch) => {
                if let Some(was) = self.host_clock.as_ref().and_then(|clock| clock.hear(&batch)) {
                    return Err(Error::ClockSet { was });
                }
                let now = self.now();
                metrics.count_events(&batch, now);
                match term.quota.admit(&cluster, &batch, bytes, core.engine()) {
                    Admitted::Yes => core.receive_events(&cluster, batch, now),
                    Admitted::No(cause) => cause.into_iter().for_each(|cause| core.submit(cause)),
                }
            }
            Uplink::Result(result) => core.receive_result(&cluster, *result),
            Uplink::Executor(hello) => core.receive_hello(&cluster, *hello),
            Uplink::Question(question) => term.gate.hear_gate(cluster, *question, core),
            Uplink::SetAside(why) => {
                // A flood of bad messages must not become a flood of log lines.
                if metrics.count_set_aside(&cluster, why.reason).is_power_of_two() {
                    tracing::warn!(%cluster, reason = why.reason, "a message was set aside: {}", why.detail);
                }
            }
        }
        term.traces.remember(first..core.next_seq(), trace);
        term.receipts.push(receipt);
        Ok(())
    }

    fn reply(&self, committed: &Committed, core: &Core, term: &mut Term) -> Result<(), Error> {
        // A grant that is only given again commits nothing, so nothing else would find that the lead is lost.
        if !committed.permissions.is_empty() && !self.may_lead() {
            return Err(Error::Fenced);
        }
        for (cluster, reply) in term.gate.answer(committed, core) {
            if let Err(error) = self.wait(self.hub.reply(&cluster, &reply))? {
                tracing::warn!(%cluster, "{error}");
            }
        }
        Ok(())
    }

    fn dispatch(&self, committed: Committed, term: &mut Term) -> Result<(), Error> {
        for receipt in term.receipts.drain(..) {
            receipt.ack();
        }
        for event in &committed.events {
            self.handle.metrics.count(event);
            term.traces.record(event);
        }
        for cluster in &committed.relists {
            tracing::info!(%cluster, "events are missing, so the cluster is asked to list again");
            self.handle.metrics.relists.inc();
            if let Err(error) = self.wait(self.hub.request_relist(cluster))? {
                tracing::warn!(%cluster, "{error}");
            }
        }
        for (cluster, order) in &committed.orders {
            // The process may have been frozen since the commit.
            if !self.may_lead() {
                return Err(Error::Fenced);
            }
            let trace = match order {
                Order::Command { command, .. } => term.traces.of_command(command.id),
                _ => Trace::default(),
            };
            if let Err(error) = self.wait(self.hub.send_order(cluster, order, &trace))? {
                tracing::warn!(%cluster, "{error}");
            }
        }
        Ok(())
    }

    /// Gives up with the lease, or after as long. An entry that lands later is read back like any other leader's.
    pub fn append_shared(&self, shared: &Shared, entry: &Entry) -> Result<(), Error> {
        if entry.bytes().len() > ENTRY_BYTES_MAX {
            return Err(Error::TooLarge(format!("record {}", entry.end().seq)));
        }
        let stored = Stored { journal: self.journal.reader().id(), bytes: entry.bytes().to_vec().into() };
        let began = Instant::now();
        while self.may_lead() && began.elapsed() < LEASE {
            match self.wait(shared.append(entry.end().number, &stored))? {
                Ok(Appended::Committed) => return Ok(()),
                Ok(Appended::Fenced) => break,
                Err(error) => tracing::warn!("{error}; trying again"),
            }
            std::thread::sleep(RETRY_PAUSE);
        }
        Err(Error::Fenced)
    }
}

impl Log for Worker {
    fn append(&mut self, entry: &Entry, keys: &[Key]) -> Result<(), Error> {
        let began = Instant::now();
        if let Some(shared) = self.hub.shared() {
            self.journal.check_space(entry.bytes().len())?;
            self.append_shared(shared, entry)?;
        }
        self.journal.append(entry, keys)?;
        self.handle.metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        Ok(())
    }

    fn save_snapshot(&mut self, _: &Position, state: &[u8]) -> Result<(), Error> {
        Ok(self.journal.save_snapshot(state)?)
    }

    fn snapshot_slot(&mut self) -> Result<Option<SnapshotSlot>, Error> {
        Log::snapshot_slot(&mut self.journal)
    }
}
