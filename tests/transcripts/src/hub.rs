//! The planner's core on a journal in memory, and all that it has sent.

use anyhow::{Context, Result, bail, ensure};
use salve_engine::Engine;
use salve_planner::{Core, MemoryLog, ReplayOptions, replay};
use salve_proto::wire::gate::{Disruption, Permission};
use salve_proto::wire::{Command, Input, Order, Record, Report, Subject};
use salve_proto::{Decision, Timestamp};
use uuid::Uuid;

pub struct Hub {
    pub core: Core,
    journal: MemoryLog,
    pub decisions: Vec<Decision>,
    pub commands: Vec<Command>,
    pub reports: Vec<Report>,
    cancelled: Vec<Uuid>,
    asked: Vec<Subject>,
}

/// What one step brought that had not been said before.
pub struct News {
    pub decisions: Vec<Decision>,
    pub cancelled: Vec<Command>,
    pub answers: Vec<(Subject, Permission)>,
}

impl Hub {
    pub fn start(configuration: Input, now: Timestamp) -> Self {
        let mut core = Core::new(Uuid::nil());
        core.lead(vec![configuration], now);
        let (decisions, commands, reports, cancelled, asked) = Default::default();
        Self { core, journal: MemoryLog::new(Uuid::nil()), decisions, commands, reports, cancelled, asked }
    }

    pub fn ask(&mut self, disruption: Disruption, is_dry_run: bool) {
        self.asked.push(disruption.target.clone());
        self.core.ask(Uuid::nil(), disruption, is_dry_run);
    }

    pub fn step(&mut self, now: Timestamp) -> Result<News> {
        self.core.expect_hellos();
        let committed = self.core.step(now, &mut self.journal)?;
        let answers =
            self.asked.drain(..).zip(committed.permissions.iter().map(|(_, it)| it.clone())).collect();
        let mut news =
            News { decisions: committed.decisions().cloned().collect(), cancelled: Vec::new(), answers };
        self.decisions.extend(news.decisions.iter().cloned());
        for (_, order) in committed.orders {
            match order {
                Order::Command { command, .. } if !self.commands.contains(&command) => {
                    self.commands.push(*command)
                }
                Order::Cancel(id) if !self.cancelled.contains(&id) => {
                    self.cancelled.push(id);
                    news.cancelled.extend(self.commands.iter().find(|command| command.id == id).cloned());
                }
                Order::Report(report) => self.reports.push(report),
                _ => {}
            }
        }
        Ok(news)
    }

    /// Makes the next step take a snapshot, unless the last one outweighs the records since.
    pub fn ask_for_snapshot(&mut self) {
        self.core.set_checkpoint_bytes(0);
    }

    /// A new planner recovers from the journal, and takes the lead.
    pub fn restart(&mut self, configuration: Input, now: Timestamp) -> Result<()> {
        self.core = self.recover()?;
        self.core.lead(vec![configuration], now);
        Ok(())
    }

    fn recover(&self) -> Result<Core> {
        let recovered = Core::recover(&self.journal)?;
        let is_same = recovered.engine().snapshot()? == self.core.engine().snapshot()?;
        ensure!(is_same, "recovery from the journal gives another state");
        Ok(recovered)
    }

    /// Checks that the journal replays and recovers, and that no decision was missed.
    pub fn finish(self) -> Result<MemoryLog> {
        for stretch in replay(&self.journal, &ReplayOptions::default(), &mut |_, _| {})?.stretches {
            ensure!(stretch.different + stretch.reworded == 0, "the journal does not replay: {stretch:#?}");
        }
        let head = self.recover()?.position();
        // Whatever a look at everything finds now, some change should already have woken.
        let mut restored =
            Engine::restore(&self.core.engine().snapshot()?).context("restoring a snapshot")?;
        let at = Timestamp::from_millis(head.at);
        restored.apply(head.seq + 1, at, &Record::Input(Input::Checkpoint));
        if let Some(missed) = restored.decide(head.seq + 2, at) {
            bail!("a checkpoint finds a decision that was missed: {missed:#?}");
        }
        Ok(self.journal)
    }
}
